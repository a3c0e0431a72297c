"""The path that every layout shares: from bytes to text, cells, checked rows and posts."""

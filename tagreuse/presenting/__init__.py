"""Results as tables and sentences, and progress on a terminal."""

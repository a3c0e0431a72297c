"""What a file may hold. The limits on one post are in `tagreuse_state.limits`."""

MAX_LINE_LENGTH = 4_000_000
"""Characters in a line of a table, or in one XML tag."""
HEADER_SEARCH = 50
"""Lines within which a table must start."""
MAX_COLUMNS = 2_000
MAX_FILES = 200_000
"""Files in a folder or an archive."""
MAX_EXPANSION = 250
"""How many times its own size an archive may unpack to. Real tag logs stay under 30."""
FREE_EXPANSION = 32 * 2**20
"""Bytes that any archive may unpack to, whatever its size."""
MAX_SHEET_CELLS = 50_000_000
"""Rows times columns of the part of a worksheet that is in use."""

"""Keeps users' text from running as a formula when a spreadsheet opens a CSV file."""

import polars as pl

# Apostrophes count too, or text that starts with '= would lose one on the way back.
FORMULA = r"('*[=+\-@\t\r])"


def escape(text: pl.Expr) -> pl.Expr:
    """Put an apostrophe before text that starts like a formula."""
    return text.str.replace(f"^{FORMULA}", "'$1")


def unescape(text: pl.Expr) -> pl.Expr:
    """Undo `escape` exactly."""
    return text.str.replace(f"^'{FORMULA}", "$1")

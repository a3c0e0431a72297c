"""TagRec's format: `"user";"resource";"seconds";"tag,tag";""`, and maybe more columns.

It has no escapes of its own. We write a character that would break a row, or start a
spreadsheet's formula, as `%u` and four hex digits. To TagRec that is just part of the name.

TagRec fails on a user that isn't an integer. So we number other users, and keep their names in a
seventh column, which it ignores. If any post is private, an eighth says which.
"""

import re

import polars as pl

from producers.reading import delimited, text
from producers.reading.delimited import Dialect
from producers.reading.files import File
from producers.reading.table import Layout, Reading, SourceTable

ROW = r'^"(?P<user>.*?)";"(?P<resource>.*?)";"(?P<time>.*?)";"(?P<tags>.*?)"(?:;".*|;*)$'
NAME_MARK = "user="
NAMED_ROW = (
    r'^"\d+";"(?P<resource>[^"]*)";"(?P<time>[^"]*)";"(?P<tags>[^"]*)"'
    rf';"";"";"{NAME_MARK}(?P<user>[^"]*)"'
)
PRIVATE_MARK = "hide="  # "private=" would look like a header
PRIVATE_ROW = rf'{NAMED_ROW};"(?P<private>{PRIVATE_MARK}[^"]*)"'
SIMULATED_MARK = ';"";"simulated"'
"""Ends the first row of simulated data, in columns that TagRec doesn't use for tags."""
CODES = {character: f"%u{ord(character):04x}" for character in '%",;\r\n=+-@'}


def unescape(names: pl.Expr) -> pl.Expr:
    return names.str.replace_many(list(CODES.values()), list(CODES))


def read(file: File, lines: list[str], reading: Reading) -> SourceTable | None:
    blocks = text.blocks(file, reading)
    if any(re.match(r'\s*"[^"]*";"[^"]*";"-?\d*";"', line) for line in lines):
        # Not read as CSV: TagRec doesn't double the quotes in a tag.
        pattern = next((it for it in (PRIVATE_ROW, NAMED_ROW) if re.match(it, lines[0])), ROW)
        rows = delimited.matches(blocks, pattern, '"user";"resource";"seconds";"tags"')
    elif any(re.match(r'[^;"]+;[^;"]+;\d{9,10};[^;]*;', line) for line in lines):
        # A spreadsheet has saved it without the quotes.
        places = {"user": 0, "resource": 1, "time": 2, "tags": 3}
        places |= {"private": 7} if f";{PRIVATE_MARK}" in lines[0] else {}
        rows = delimited.rows(
            blocks, Dialect(";", 8 if "private" in places else 5, places, allow_more=True)
        )
    else:
        return None
    reading.simulated |= lines[0].rstrip().endswith(SIMULATED_MARK)
    tags = pl.col("tags").str.split(",").list.eval(unescape(pl.element()))
    private = pl.col("^private$").str.strip_prefix(PRIVATE_MARK)
    batches = (it.with_columns(unescape(pl.col("user", "resource")), tags, private) for it in rows)
    return SourceTable(file.label, Layout("TagRec", time_unit="by size"), batches)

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
from tagreuse_state.prefetch import prefetched

PLACES = {"user": 0, "resource": 1, "time": 2, "tags": 3}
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


def _cells(lines: pl.Series) -> pl.DataFrame:
    """Not read as CSV: TagRec doesn't double the quotes in a tag."""
    parts = lines.str.slice(1).str.split('";"')
    cells = {name: parts.list.get(place, null_on_oob=True) for name, place in PLACES.items()}
    last = (parts.list.len() == len(PLACES)).arg_true()
    tags = cells["tags"].scatter(last, cells["tags"].gather(last).str.extract('^(.*)";*$'))
    sound = lines.str.starts_with('"') & tags.is_not_null()
    return pl.DataFrame(cells).select(pl.when(sound).then(pl.all()))


def read(file: File, lines: list[str], reading: Reading) -> SourceTable | None:
    escaped = False

    def watched(block: str) -> str:
        nonlocal escaped
        escaped |= "%" in block  # far quicker to tell than for each cell
        return block

    def listed(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(pl.col("^private$").str.strip_prefix(PRIVATE_MARK))
        tags = pl.col("tags").str.split(",")
        if not escaped:
            return rows.with_columns(tags)
        names = unescape(pl.col("user", "resource"))
        return rows.with_columns(names, tags.list.eval(unescape(pl.element())))

    blocks = map(watched, text.blocks(file, reading))
    if any(re.match(r'\s*"[^"]*";"[^"]*";"-?\d*";"', line) for line in lines):
        named = (it for it in (PRIVATE_ROW, NAMED_ROW) if re.match(it, lines[0]))
        cells = next(map(delimited.groups, named), _cells)
        rows = delimited.matches(blocks, cells, '"user";"resource";"seconds";"tags"')
    elif any(re.match(r'[^;"]+;[^;"]+;\d{9,10};[^;]*;', line) for line in lines):
        # A spreadsheet has saved it without the quotes.
        width, more = (8, {"private": 7}) if f";{PRIVATE_MARK}" in lines[0] else (5, {})
        rows = delimited.rows(blocks, Dialect(";", width, PLACES | more, allow_more=True))
    else:
        return None
    reading.simulated |= lines[0].rstrip().endswith(SIMULATED_MARK)
    layout = Layout("TagRec", time_unit="by size")
    return SourceTable(file.label, layout, prefetched(map(listed, rows)))

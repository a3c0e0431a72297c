"""Anyone's CSV or TSV: its separator, and the header that may stand under a title."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from producers import formulas
from producers.layouts import columns
from producers.options import LoadOptions
from producers.reading import delimited, text
from producers.reading.delimited import SEPARATORS, Dialect
from producers.reading.files import File
from producers.reading.limits import HEADER_SEARCH, MAX_COLUMNS
from producers.reading.rows import NAMES
from producers.reading.table import Reading, SourceTable
from tagreuse_state.errors import TagreuseError

WRITTEN_BY_US = ["user", "resource", "tag", "time", "title"]
"""Under this header, an apostrophe before a formula's first character is an escape."""


class Header(NamedTuple):
    known: int
    """How many of its columns we recognise."""
    place: int
    separator: str
    rows: list[list[str]]
    """The file's first rows, of which it is the one at `place`."""


def find_header(rows: Iterable[Sequence[str]], options: LoadOptions) -> tuple[int, int]:
    """How many known columns the likeliest header names, and its place among the rows."""
    known = [len(columns.recognise(row[:MAX_COLUMNS], options)) for row in rows] or [0]
    return max(known), known.index(max(known))


def likeliest_header(lines: list[str], options: LoadOptions) -> Header:
    found = {}
    for separator in SEPARATORS:
        rows = [delimited.split_line(line, separator) for line in lines]
        found[separator] = Header(*find_header(rows, options), separator, rows)
    spaced = found.pop(" ")
    best = max(found.values(), key=lambda header: (header.known, max(map(len, header.rows))))
    # A sentence may well have a few of the names in it, and so may one padded name.
    if spaced.known > max(best.known, 3) and (spaced.place != best.place or best.known < 2):
        return spaced
    if best.known > 1:
        return best
    return best._replace(place=next((at for at, row in enumerate(best.rows) if any(row)), 0))


def read(file: File, found: Header, reading: Reading) -> SourceTable:
    header, skip = found.rows[found.place], found.place + 1
    if len(header) < 2:
        raise TagreuseError(
            f"{file.label} is the wrong kind of file: it is text, but no table or tag log starts "
            f"in its first {HEADER_SEARCH} lines."
        )
    if len(header) > MAX_COLUMNS:
        raise TagreuseError(f"{file.label} has more columns than the limit of {MAX_COLUMNS:,}.")
    numbered = any(map(str.isdecimal, columns.chosen_names(reading.options).values()))
    time_cell = header[columns.recognise(header, reading.options).get("time", 0)]
    if numbered and re.search(r"\d\d|^\d$", time_cell):  # so this is already a row
        header, skip = [""] * len(header), found.place
    elif not found.known and any(re.fullmatch(r"[\d\W]+", cell) for cell in header):
        raise TagreuseError(
            f"{file.label} has no header, and is in no layout that we know. Add a header, or give "
            "the columns by number, as in --user-column 1 --resource-column 2 --tag-column 3 "
            "--time-column 4."
        )
    roles = columns.roles(header, file.label, reading)
    reading.skip("line(s) above the header", sum(map(any, found.rows[: found.place])))
    dialect = Dialect(found.separator, len(header), roles.places, skip)
    batches = delimited.rows(text.blocks(file, reading), dialect)
    if set(header) >= set(WRITTEN_BY_US):
        names = pl.col(name for name in (*NAMES, "tag") if name in roles.places)
        batches = (batch.with_columns(formulas.unescape(names)) for batch in batches)
    return roles.table(f"a table divided by {SEPARATORS[found.separator]}", batches)

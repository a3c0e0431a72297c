"""TagRec's format: `"user";"resource";"seconds";"tag,tag";""`, and maybe more columns.

It has no escapes of its own. We write a character that would break a row, or start a
spreadsheet's formula, as `%u` and four hex digits. To TagRec that is just part of the name.

TagRec fails on a user that isn't an integer. So we number other users, and keep their names in a
seventh column, which it ignores.
"""

import re

import polars as pl

from producers.reading import delimited, text
from producers.reading.delimited import Dialect
from producers.reading.files import File
from producers.reading.table import Reading, Table

ROW = r'^"(?P<user>.*?)";"(?P<resource>.*?)";"(?P<time>.*?)";"(?P<tags>.*?)"(?:;".*|;*)$'
NAME_MARK = "user="
NAMED_ROW = (
    r'^"\d+";"(?P<resource>[^"]*)";"(?P<time>[^"]*)";"(?P<tags>[^"]*)"'
    rf';"";"";"{NAME_MARK}(?P<user>[^"]*)"'
)
SIMULATED_MARK = ';"";"simulated"'
"""Ends the first row of simulated data, in columns that TagRec doesn't use for tags."""
CODES = {character: f"%u{ord(character):04x}" for character in '%",;\r\n=+-@'}
ANYWHERE = {"%u00": "%u0025u00", "%U00": "%u0025U00"} | {c: CODES[c] for c in '",;\r\n'}


def escape(names: pl.Expr) -> pl.Expr:
    names = names.str.replace_many(ANYWHERE)
    first = names.str.head(1)
    starts = {character: CODES[character] for character in "=+-@"}
    return first.replace(starts) + names.str.slice(1)


def unescape(names: pl.Expr) -> pl.Expr:
    return names.str.replace_many(list(CODES.values()), list(CODES))


def with_user_numbers(posts: pl.DataFrame) -> pl.DataFrame:
    """Add a `user_number` if TagRec needs one. The parts of a split must share theirs."""
    if "user_number" in posts or posts["user"].str.contains(r"^(0|[1-9][0-9]{0,8})$").all():
        return posts
    return posts.with_columns(user_number=pl.col("user").rank("dense"))


def read(file: File, head: str, reading: Reading) -> Table | None:
    lines = text.head_lines(head)
    if any(re.match(r'\s*"[^"]*";"[^"]*";"-?\d*";"', line) for line in lines):
        # Not read as CSV: TagRec doesn't double the quotes in a tag.
        pattern = NAMED_ROW if re.match(NAMED_ROW, lines[0]) else ROW
        rows = delimited.matches(
            text.blocks(file, reading), pattern, '"user";"resource";"seconds";"tags"'
        )
    elif any(re.match(r'[^;"]+;[^;"]+;\d{9,10};[^;]*;', line) for line in lines):
        # A spreadsheet has saved it without the quotes.
        places = {"user": 0, "resource": 1, "time": 2, "tags": 3}
        rows = delimited.rows(text.blocks(file, reading), Dialect(";", 5, places, allow_more=True))
    else:
        return None
    reading.simulated |= lines[0].rstrip().endswith(SIMULATED_MARK)
    tags = pl.col("tags").str.split(",").list.eval(unescape(pl.element()))
    batches = (batch.with_columns(unescape(pl.col("user", "resource")), tags) for batch in rows)
    return Table(file.label, "TagRec", batches)

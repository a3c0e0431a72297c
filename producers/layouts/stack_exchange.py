"""A Stack Exchange dump's Posts.xml, whose questions are the posts."""

import re
from collections.abc import Iterator
from itertools import chain
from xml.parsers import expat

import polars as pl

from producers.reading import text
from producers.reading.files import File
from producers.reading.limits import MAX_LINE_LENGTH
from producers.reading.table import Reading, Table
from producers.reading.tag_lists import STACK_EXCHANGE
from tagreuse_state.errors import TagreuseError

ATTRIBUTES = {
    "kind": "PostTypeId",
    "user": "OwnerUserId",
    "resource": "Id",
    "time": "CreationDate",
    "tags": "Tags",
    "title": "Title",
}
SCHEMA = {"line": pl.UInt32, **dict.fromkeys(ATTRIBUTES, pl.String)}


def is_posts_xml(head: str) -> bool:
    return bool(re.search(r"<(!DOCTYPE\s+)?posts\b", head)) and "<post " not in head


def read(file: File, reading: Reading) -> Table:
    def questions(rows: pl.DataFrame) -> pl.DataFrame:
        is_other = pl.col("kind").str.strip_chars().ne_missing("1")
        rows = reading.leave_out(rows, is_other, "answer(s) and wiki page(s)")
        no_owner = pl.col("user").fill_null("") == ""
        return reading.leave_out(rows, no_owner, "question(s) without an owner").drop("kind")

    batches = map(questions, _rows(file, reading))
    return Table(file.label, "Stack Exchange posts", batches, tag_separator=STACK_EXCHANGE)


def _rows(file: File, reading: Reading) -> Iterator[pl.DataFrame]:
    parser = expat.ParserCreate()
    found: list[tuple[object, ...]] = []

    def start(element: str, attributes: dict[str, str]) -> None:
        if element == "row":
            found.append((parser.CurrentLineNumber, *map(attributes.get, ATTRIBUTES.values())))

    def refuse(cause: str) -> TagreuseError:
        return TagreuseError(f"{file.label}, line {parser.CurrentLineNumber}: {cause}.")

    def entity(*declaration: object) -> None:
        raise refuse("the XML declares an entity. The limit is none, as no dump has any")

    parser.StartElementHandler, parser.EntityDeclHandler = start, entity
    since_row = 0
    for piece in chain(filter(None, text.pieces(file, reading)), [""]):
        try:
            parser.Parse(piece, not piece)
        except expat.ExpatError as error:
            raise refuse(
                f"the XML is cut off or malformed ({expat.ErrorString(error.code)})"
            ) from error
        since_row = 0 if found else since_row + len(piece)
        if since_row > MAX_LINE_LENGTH:
            raise refuse(f"a row is longer than the limit of {MAX_LINE_LENGTH:,} characters")
        yield pl.DataFrame(found, schema=SCHEMA, orient="row")
        found.clear()

"""HTML and XML: each link, `post` or `row` is a record of its attributes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from html.entities import html5
from itertools import chain
from typing import NoReturn
from xml.parsers import expat

from selectolax.lexbor import LexborHTMLParser

from producers.layouts import records
from producers.layouts.exports import QUESTIONS
from producers.layouts.records import Part, Record
from producers.reading import text
from producers.reading.files import File
from producers.reading.limits import MAX_LINE_LENGTH
from producers.reading.table import Reading, Table
from tagreuse_state.errors import TagreuseError

# XML forbids control characters, even escaped, but dumps have them.
BLANKED = bytes(32 if code < 32 and code not in b"\t\n\r" else code for code in range(256))
ESCAPED = rb"&#(?:x0*(?i:[0-8bcef]|1[\da-f]|d[89a-f]\w\w|fff[ef])|0*(?:[0-8]|1[124-9]|2\d|3[01]));"


def read(file: File, head: str, reading: Reading) -> Table:
    if re.search(r"<(!DOCTYPE\s+)?posts\b", head[:1000]):
        parts: Iterable[Part] = _elements(file, reading)
        keys = set(QUESTIONS.columns.values())
        if re.search(r"<post\s", head):  # one person's bookmarks, so they fit in memory
            keys = records.keys_of(parts := list(parts))
        return records.table(parts, keys, file.label, head, reading)
    if re.search(r"(?i)<!DOCTYPE\s+NETSCAPE-Bookmark|<DT>\s*<A\s|\stime_added=", head):
        return replace(_bookmarks(file, head, reading), place="bookmark")
    raise TagreuseError(
        f"{file.label} is the wrong kind of file: HTML or XML, but neither a bookmark export "
        "nor Stack Exchange's Posts.xml."
    )


def _elements(file: File, reading: Reading) -> Iterator[Part]:
    parser, since_row = expat.ParserCreate("utf-8"), 0
    lines, found = list[int](), list[Record]()

    def start(element: str, attributes: dict[str, str]) -> None:
        if element in ("row", "post"):
            lines.append(parser.CurrentLineNumber)
            found.append(attributes)

    def refuse(cause: str) -> NoReturn:
        raise TagreuseError(f"{file.label}, line {parser.CurrentLineNumber}: {cause}.")

    parser.StartElementHandler = start
    parser.EntityDeclHandler = lambda *_: refuse("the XML declares an entity. The limit is none")
    for block in chain(text.blocks(file, reading), [""]):
        try:
            parser.Parse(re.sub(ESCAPED, b" ", block.encode().translate(BLANKED)), not block)
        except expat.ExpatError as error:
            refuse(f"the XML is cut off or malformed ({expat.ErrorString(error.code)})")
        since_row = 0 if found else since_row + len(block)
        if since_row > MAX_LINE_LENGTH:
            refuse(f"a row is longer than the limit of {MAX_LINE_LENGTH:,} characters")
        yield lines, found
        lines, found = [], []


def _bookmarks(file: File, head: str, reading: Reading) -> Table:
    page = "".join(text.pieces(file, reading)).replace("<![", "&lt;![")
    if len(re.findall(r"(?i)<[du]l[\s>]", page)) > len(re.findall(r"(?i)</[du]l\s*>", page)):
        reading.reject(file.label, "the file is cut off")
    # Some apps don't escape a URL, and HTML would read its `&reg_id=` as `®_id=`.
    page = re.sub(r"&(?!#\w+;)(?=(\w+;)?)", lambda it: "&" if it[1] in html5 else "&amp;", page)
    found = LexborHTMLParser(page).css(":is(dt > a, a[tags], a[time_added])")
    links = [link.attributes | {"title": link.text()} for link in found]
    part, keys = (range(1, len(links) + 1), links), {"href", "add_date", "tags"}.union(*links)
    cells = [cell.strip() for link in links if (cell := link.get("tags"))]
    table = records.table([part], keys, file.label, head, reading)
    if (spaces := "".join(cells).count(" ")) and "," not in "".join(cells):
        if spaces > len(cells):  # more words than one tag tends to have
            reading.note("tags divided by spaces (else pass --tag-separator none)")
            return replace(table, layout=replace(table.layout, tag_separator="space"))
        reading.note("one tag a bookmark (else pass --tag-separator space)")
    return table

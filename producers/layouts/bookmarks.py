"""Netscape bookmark HTML, as browsers, linkding and Shaarli export it."""

import re
from html.parser import HTMLParser

import polars as pl

from producers.reading import text
from producers.reading.files import File
from producers.reading.limits import MAX_LINE_LENGTH
from producers.reading.table import Reading, Table
from tagreuse_state.errors import TagreuseError

ATTRIBUTES = {"resource": "href", "time": "add_date", "tags": "tags", "private": "private"}


def owner(file: File) -> str:
    """An export is one user's, and its file is named after them."""
    return str(file.plain.with_suffix(""))


def is_netscape(head: str) -> bool:
    return bool(re.search(r"(?i)<!DOCTYPE\s+NETSCAPE-Bookmark|<DT>\s*<A\s", head))


class Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[tuple[int, dict[str, str | None], list[str]]] = []
        self.title: list[str] = []
        self.open_lists = 0
        self.expecting_link = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.open_lists += tag == "dl"
        if tag in ("dt", "dd", "dl"):
            self.expecting_link = tag != "dd"  # a description may have links of its own
            self.title = []
        elif tag == "a" and self.expecting_link:
            self.title = []
            self.found.append((self.getpos()[0], dict(attrs), self.title))

    def handle_endtag(self, tag: str) -> None:
        self.open_lists -= tag == "dl"
        if tag == "a":
            self.title = []

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        self.title.append("<![")  # is text here, but makes the base class fail
        return i + 3

    def handle_data(self, data: str) -> None:
        self.title.append(data)


def netscape(file: File, reading: Reading) -> Table:
    links = Links()
    for piece in text.pieces(file, reading):
        links.feed(piece)
        if len(links.rawdata) > MAX_LINE_LENGTH:
            raise TagreuseError(
                f"{file.label}, line {links.getpos()[0]}: an HTML tag is longer than the limit of "
                f"{MAX_LINE_LENGTH:,} characters."
            )
    # What the parser holds back is a tag that never ended.
    if links.rawdata.strip().startswith("<") or links.open_lists > 0:
        reading.reject(f"{file.label}, line {links.getpos()[0]}", "the file is cut off")
    rows = pl.DataFrame(
        [
            (line, *(attributes.get(name) for name in ATTRIBUTES.values()), "".join(title))
            for line, attributes, title in links.found
        ],
        schema={"line": pl.UInt32, **dict.fromkeys([*ATTRIBUTES, "title"], pl.String)},
        orient="row",
    )
    batches = [rows.with_columns(user=pl.lit(owner(file)))]
    return Table(file.label, "Netscape bookmarks", batches, tag_separator=",")

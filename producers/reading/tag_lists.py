"""From a cell that holds several tags to a list of them."""

import ast
import json
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from producers.reading.table import Reading
from tagreuse_state.errors import TagreuseError

BRACKETED = r"""(?s)^(?:\[\s*(?:["'].*)?\]|\{.*\})$"""
"""A list as JSON, Python or PostgreSQL writes it."""
ITEM = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^,\s][^,]*"""
WORD = r'"[^"]+"|\S+'
STACK_EXCHANGE = "><"
MARKS = [STACK_EXCHANGE, ",", ";", "|", "\n"]


def hashtags(text: pl.Expr) -> pl.Expr:
    """Words after a #, except numbers, and except in links, entities and other words."""
    found = text.str.extract_all(r"://\S+|[\w&]?[#＃]\w+")  # noqa: RUF001
    is_tag = pl.element().str.contains(r"^[#＃]\w*\p{L}")  # noqa: RUF001
    return found.list.eval(pl.element().filter(is_tag).str.slice(1))


@dataclass
class TagLists:
    """Splits one table's cells, at a separator that is given or that its first lists show."""

    reading: Reading
    label: str
    separator: str | None

    def split(self, rows: pl.DataFrame) -> pl.Series:
        cells = rows["tags"].str.strip_chars()
        bracketed = cells.str.contains(BRACKETED).fill_null(False)
        if (loosely := cells.str.contains(r"(?s)^\[.*\]$")).sum() * 2 >= cells.count():
            bracketed |= loosely.fill_null(False)  # these lists don't quote their items
        if self.separator or not bracketed.any():
            self.separator = self.separator or self._find_separator(rows, cells)
            return self._at_separator(cells)
        others = self.split(rows.with_columns(cells.set(bracketed, None)))
        return _items(cells).zip_with(bracketed, others)

    def _at_separator(self, cells: pl.Series) -> pl.Series:
        if self.separator in (None, "none"):
            return cells.reshape((-1, 1)).arr.to_list()
        if self.separator in ("space", " "):
            unquoted = pl.element().str.replace(r'^"(.*\s.*)"$', "$1")
            return cells.str.extract_all(WORD).list.eval(unquoted)
        if self.separator == STACK_EXCHANGE:
            return cells.str.extract_all("[^<>|]+")
        return cells.str.split(self.separator).list.filter(pl.element() != "")

    def _find_separator(self, rows: pl.DataFrame, cells: pl.Series) -> str | None:
        counts = {mark: int(cells.str.contains(mark, literal=True).sum()) for mark in MARKS}
        counts[STACK_EXCHANGE] = int(cells.str.contains("^<.+>$").sum())
        mark = max(counts, key=counts.__getitem__)
        spaced = int((cells.str.contains(r"\s") & ~cells.str.contains(mark, literal=True)).sum())
        if not counts[mark] and not spaced:
            return None
        earlier = self.reading.tag_separator
        if earlier and (earlier == mark or not counts[mark]):
            return earlier  # a small test file may show too little by itself
        found = self.reading.tag_separator = self._likeliest(rows, mark, counts[mark], spaced)
        if earlier not in (None, found) and {earlier, found} & {"space", "none"}:
            raise TagreuseError(
                f"{self.label}: {found!r} seems to divide the tags here, but {earlier!r} in an "
                "earlier file. Pass --tag-separator with one of them."
            )
        return found

    def _likeliest(self, rows: pl.DataFrame, mark: str, marked: int, spaced: int) -> str:
        post = [name for name in ("user", "resource") if name in rows.columns]
        repeats = rows.height - rows.n_unique(post) if len(post) == 2 else 0
        if repeats > marked and repeats * 5 > rows.height:
            self.reading.note("one tag a row")
            return "none"
        if not marked:
            self.reading.note("tags divided by spaces (else pass --tag-separator none)")
            return "space"
        if marked * 5 < spaced:
            raise TagreuseError(
                f"{self.label}: can't tell whether spaces or {mark!r} divide the tags. "
                f"Pass --tag-separator with space, {mark!r} or none."
            )
        self.reading.note(f"tags divided by {mark!r}")
        return mark


def _items(cells: pl.Series) -> pl.Series:
    lists = cells.str.slice(1).str.head(-1).str.extract_all(ITEM)
    distinct = lists.explode().drop_nulls().unique()
    unquoted = pl.Series([_unquote(item) for item in distinct], dtype=pl.String)
    return lists.list.eval(pl.element().replace(distinct, unquoted))


def _unquote(item: str) -> str:
    if len(item) < 2 or item[0] != item[-1] or item[0] not in "\"'":
        return item
    if "\\" in item:
        with suppress(ValueError, SyntaxError):
            text: str = json.loads(item) if item[0] == '"' else ast.literal_eval(item)
            return text.encode().decode()  # refuses half a surrogate pair
    return item[1:-1]

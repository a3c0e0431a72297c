"""From a cell that holds several tags to a list of them."""

import ast
import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import polars as pl

from producers.reading.table import Reading
from tagreuse_state.errors import TagreuseError

BRACKETED = r"""(?s)^(?:\[\s*(?:["'].*)?\]|\{.*\})$"""
"""A list as JSON, Python or PostgreSQL writes it."""
JSON_LIST = r'^\[(".*")?\]$'
ITEM = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^,\s][^,]*"""
WORD = r'"[^"]+"|\S+'
STACK_EXCHANGE = "><"
MARKS = {STACK_EXCHANGE: "^<.+>$", ",": ",", ";": ";", "|": r"\|", "\n": "\n"}
LOOSELY_BRACKETED = r"(?s)^\[.*\]$"
"""A list that doesn't quote its items, if most cells are like it."""


@dataclass
class TagLists:
    """Splits one table's cells, at a separator that is given or that all of its cells show."""

    reading: Reading
    label: str
    separator: str | None
    seen: Counter[str] = field(default_factory=Counter)
    posts: list[pl.Series] = field(default_factory=list)
    """A hash of each row's user and resource."""

    def observe(self, rows: pl.DataFrame) -> None:
        """Take in what a batch shows. Once anything is `seen`, `split` must wait for the last."""
        if self.separator or rows.schema.get("tags") != pl.String:
            return
        cells = rows["tags"].str.strip_chars()
        loose = cells.str.contains(LOOSELY_BRACKETED)
        plain = cells.filter(~loose & ~cells.str.contains(BRACKETED))
        patterns = MARKS | {"space": r"^[^,;|<\n]*[^\S\n][^,;|\n]*$"}
        self.seen.update({mark: int(plain.str.contains(it).sum()) for mark, it in patterns.items()})
        self.seen.update(cells=int((cells != "").sum()), loose=int(loose.sum()))
        self.posts.append(rows.select("user", "resource").hash_rows())

    def split(self, cells: pl.Series) -> pl.Series:
        cells = cells.str.strip_chars()
        if self.separator == "none" and not self.seen:
            return self._at_separator(cells)
        self.separator = self.separator or self._find_separator()
        lists = BRACKETED if self.seen else JSON_LIST
        if self.seen["loose"] * 2 >= self.seen["cells"] > 0:
            lists += f"|{LOOSELY_BRACKETED}"
        bracketed = cells.str.contains(lists).fill_null(False)
        others = self._at_separator(cells)
        return _items(cells).zip_with(bracketed, others) if bracketed.any() else others

    def _at_separator(self, cells: pl.Series) -> pl.Series:
        if self.separator in (None, "none"):
            return as_lists(cells)
        if self.separator in ("space", " "):
            unquoted = pl.element().str.replace(r'^"(.*\s.*)"$', "$1")
            return cells.str.extract_all(WORD).list.eval(unquoted)
        if self.separator == STACK_EXCHANGE:
            return cells.str.extract_all("[^<>|]+")
        return cells.str.split(self.separator).list.filter(pl.element() != "")

    def _find_separator(self) -> str:
        mark, earlier = max(MARKS, key=self.seen.__getitem__), self.reading.tag_separator
        marked, spaced = self.seen[mark], self.seen["space"]
        if not marked and not spaced:
            return "none"
        if earlier and (earlier == mark or not marked):
            return earlier  # a small test file may show too little by itself
        found = self.reading.tag_separator = self._likeliest(mark, marked, spaced)
        if earlier not in (None, found) and {earlier, found} & {"space", "none"}:
            raise TagreuseError(
                f"{self.label}: {found!r} seems to divide the tags here, but {earlier!r} in an "
                "earlier file. Pass --tag-separator with one of them."
            )
        return found

    def _likeliest(self, mark: str, marked: int, spaced: int) -> str:
        posts = pl.concat(self.posts)
        repeats = posts.len() - posts.n_unique()
        if repeats > marked and repeats * 5 > posts.len():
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


def as_lists(cells: pl.Series) -> pl.Series:
    return cells if cells.dtype == pl.List else cells.reshape((-1, 1)).arr.to_list()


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

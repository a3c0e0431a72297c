"""Text to row numbers and back.

A table of names (users, resources, tags, phrases) is keyed by a hash of the text, which lies in a
shared table of bytes. Posts hold references to names, and a name is wiped with its last one.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry, inlined, kernel, pasted
from tagreuse_state.compiled.lanes import prefetch
from tagreuse_state.compiled.table import (
    Table,
    append,
    edit,
    filled,
    find,
    find_or_add,
    new_table,
    note_change,
    with_room,
)
from tagreuse_state.posts import Texts, starts_of

NAME_FIELDS = {"key": "i8", "text_start": "i8", "text_length": "i4", "references": "i4"}


def text_of(text: Table, names: Table, name: int) -> str:
    row = names.rows[name]
    return str(text.rows[row["text_start"] :][: row["text_length"]].data, "utf-8", "replace")


def strings_of(text: Table, names: Table, rows: NDArray[np.integer]) -> list[str]:
    starts, lengths = (names.rows[it][rows].tolist() for it in ("text_start", "text_length"))
    data, spans = text.rows.data, zip(starts, lengths, strict=True)
    return [str(data[start : start + length], "utf-8", "replace") for start, length in spans]


def texts_of(text: Table, names: Table, rows: NDArray[np.int32]) -> Texts:
    starts = starts_of(names.rows["text_length"][rows])
    texts = Texts(np.empty(starts[-1], np.uint8), starts)
    if len(texts.data):
        _copy_texts(text.rows, names.rows["text_start"][rows], texts)
    return texts


@entry
def _copy_texts(text: NDArray[np.uint8], sources: NDArray[np.int64], into: Texts) -> None:
    for index, source in enumerate(sources):
        prefetch(text, sources[min(index + 16, len(sources) - 1)])
        target = into.data[into.starts[index] : into.starts[index + 1]]
        for offset in range(len(target)):
            target[offset] = text[source + offset]


@pasted
def bytes_of(text: Table, names: Table, name: int) -> NDArray[np.uint8]:
    row = names.rows[name]
    found: NDArray[np.uint8] = text.rows[row.text_start : row.text_start + row.text_length]
    return found


def look_up(text: Table, names: Table, strings: Iterable[str]) -> NDArray[np.int32]:
    """Each string's row, or 0 where it is unknown."""
    texts = Texts.of(strings)
    rows = np.zeros(len(texts.starts) - 1, np.int32)
    _look_up(text, _only_names(names), texts, rows)
    return rows


def hashes_of(texts: Texts) -> NDArray[np.int64]:
    _hash_all(texts, hashes := np.zeros(len(texts.starts) - 1, np.int64))
    return hashes


@entry
def _hash_all(texts: Texts, hashes: NDArray[np.int64]) -> None:
    for index in range(len(hashes)):
        hashes[index] = text_hash(texts, index)


def with_text_of(old: Table, tables: Iterable[Table]) -> Table:
    """A new table with just these names' text, to which they then refer."""
    text = new_table(old.rows.dtype)
    for names in tables:
        text = with_room(text, int(filled(names)["text_length"].sum()))
        _move_text(old, text, _only_names(names))
    return text


@entry
def _move_text(old: Table, text: Table, names: Table) -> None:
    for name in names.rows[1 : names.head.used]:
        start = append(text, name.text_length)
        for offset in range(name.text_length):
            text.rows[start + offset] = old.rows[name.text_start + offset]
        name.text_start = start


@inlined
def intern(text: Table, names: Table, texts: Texts, index: int) -> int:
    """The row of `texts[index]`, added without references if it is new."""
    start, stop = texts.starts[index], texts.starts[index + 1]
    name = find_or_add(names, _key(text, names, texts, index))
    row = names.rows[name]
    if not row.text_start:
        row.text_start = append(text, stop - start)
        row.text_length = stop - start
        for offset in range(stop - start):
            text.rows[row.text_start + offset] = texts.data[start + offset]
    return name


@inlined
def row_of(text: Table, names: Table, texts: Texts, index: int) -> int:
    """That of `texts[index]`, or 0."""
    return find(names, _key(text, names, texts, index))


@inlined
def hold(names: Table, name: int) -> int:
    edit(names, name).references += 1
    return name


@kernel
def release(text: Table, names: Table, name: int) -> None:
    if not name:
        return
    row = edit(names, name)
    row.references -= 1
    if not row.references:
        for position in range(row.text_start, row.text_start + row.text_length):
            text.rows[position] = 0
            if position < text.head.saved:
                note_change(text, position)
        text.head.wiped += row.text_length
        row.key = row.text_start = row.text_length = 0
        names.head.wiped += 1


@inlined
def text_hash(texts: Texts, index: int) -> int:
    return span_hash(texts.data, texts.starts[index], texts.starts[index + 1])


@inlined
def span_hash(data: NDArray[np.uint8], start: int, stop: int) -> int:
    """FNV-1a, made odd so that it is never 0."""
    hashed = -0x340D631B7BDDDCDB
    for position in range(start, stop):
        hashed = (hashed ^ data[position]) * 0x100000001B3
    return hashed | 1


@inlined
def _key(text: Table, names: Table, texts: Texts, index: int) -> int:
    """The text's hash, moved on past any other text that has it."""
    start, length = texts.starts[index], texts.starts[index + 1] - texts.starts[index]
    key = text_hash(texts, index)
    while True:
        row = names.rows[find(names, key)]
        same = row.text_length == length
        for offset in range(length if same else 0):
            same &= text.rows[row.text_start + offset] == texts.data[start + offset]
        if same or not row.key:
            return key
        key += 2


def _only_names(names: Table) -> Table:
    """A view without the fields that differ between tables, so that one compilation serves all."""
    return names._replace(rows=names.rows.getfield(_NAME))


_NAME = np.dtype(list(NAME_FIELDS.items()))


@entry
def _look_up(text: Table, names: Table, texts: Texts, rows: NDArray[np.int32]) -> None:
    for index in range(len(rows)):
        rows[index] = row_of(text, names, texts, index)

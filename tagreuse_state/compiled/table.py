"""The one container that all state is made of.

A table is an array of records that only grows at the end, so a row's number is an id, which
lasts until the run is compacted.
Row 0 is never used and stays zero. Hence 0 means "none" in every link, a fresh row is an empty
one, and an unknown user or pair reads as one with nothing counted.

A table whose rows start with a `key` also has a hash index, which is derived and never stored.
Kernels change rows through `edit`, so that a checkpoint knows what to write.
"""

import secrets
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry, inlined
from tagreuse_state.compiled.lanes import LINE, prefetch, trailing_zeros, zero_or_alike
from tagreuse_state.compiled.scratch import SMALL, enlarged, opaque, untouched, zeros
from tagreuse_state.errors import TagreuseError

type Row = Any
"""A record: `row.count` in a kernel, `row["count"]` in Python."""
type Rows = Any
"""An array of records."""
type Piece = tuple[int | NDArray[np.integer], Rows]
"""Rows of a table, after the number of the first or of each."""

MAX_ROWS = 2**31 - 1
_CACHED_SLOTS = 1 << 20
_KEY = np.dtype([("key", "i8")])
_HEAD = np.dtype([(name, "i8") for name in ("used", "wiped", "saved", "journaled", "salt", "idle")])


class TableFull(TagreuseError):
    """A kernel needed more room than was made for it, which is our fault and not the input's."""


class Table(NamedTuple):
    rows: Rows
    slots: NDArray[np.uint32]
    """Open addressing. A slot holds a row, and in its spare high bits some of the key's hash."""
    journal: NDArray[np.int64]
    """The saved rows that have changed since the last checkpoint."""
    head: Row
    """How many rows are `used`, `wiped` (no longer live), `saved` and `journaled`.

    An `idle` table is left empty, since nothing will read it.
    """


def row_type(**fields: Any) -> np.dtype[np.void]:
    """The record with these fields, and the flag that keeps a row from being journaled twice."""
    return np.dtype([*fields.items(), ("saved", "?")])


def new_table(dtype: np.dtype[Any]) -> Table:
    head = np.array([(1, 0, 0, 0, secrets.randbits(62), 0)], _HEAD)[0]
    return Table(np.zeros(1, dtype), np.zeros(LINE, np.uint32), np.zeros(1, np.int64), head)


def table_of(rows: int, **fields: Any) -> Table:
    """With this many blank rows after row 0."""
    table = with_room(new_table(row_type(**fields)), rows)
    table.head["used"] += rows
    return table


def used(table: Table) -> int:
    """The number of the next row."""
    return int(table.head["used"])


def live(table: Table) -> int:
    return used(table) - 1 - int(table.head["wiped"])


def is_saved(table: Table) -> bool:
    return bool(table.head["saved"] == used(table) and not table.head["journaled"])


def filled(table: Table) -> Rows:
    """The rows so far, row 0 included, as a view."""
    return table.rows[: used(table)]


def copied(table: Table) -> Rows:
    """The rows so far."""
    rows = zeros(used(table), table.rows.dtype)
    opaque(rows)[:] = opaque(filled(table))
    return rows


def assembled(dtype: np.dtype[Any], count: int, wiped: int, pieces: Iterable[Piece]) -> Table:
    table = new_table(dtype)
    table = table._replace(rows=zeros(count + 1, dtype), journal=untouched(count + 1, np.int64))
    table.head["used"], table.head["wiped"] = count, wiped
    rows = opaque(filled(table))
    for places, values in pieces:
        at = slice(places, places + len(values)) if isinstance(places, int) else places
        rows[at] = opaque(values)
    return with_room(table._replace(slots=table.slots[:0]), 1)


def for_writing(table: Table, row: int) -> Row:
    """`edit`, for Python."""
    if table.rows[row]["saved"]:
        table.rows[row]["saved"] = False
        table.journal[table.head["journaled"]] = row
        table.head["journaled"] += 1
    return table.rows[row]


def with_room(table: Table, extra: int, growth: float = 1) -> Table:
    """The table, or its larger replacement, able to take this many more rows.

    If it needs a larger index, that allows for the `growth` that is foreseen, as a factor.
    """
    size = used(table)
    needed = size + extra
    if needed > MAX_ROWS and table.rows.dtype.names:  # Text has no fields, and no limit.
        raise TagreuseError(f"this run is full: a table can't exceed {MAX_ROWS:,} rows")
    if needed > len(table.rows):
        spare = max(needed // 8, min(needed, SMALL // table.rows.itemsize))
        derived = "saved" not in (table.rows.dtype.names or ["saved"])
        table = table._replace(rows=enlarged(table.rows, size, needed + spare, index=derived))
        if len(table.rows) > len(table.journal):  # Addresses are cheap, and mapping them isn't.
            journal, journaled = untouched(4 * len(table.rows), "i8"), table.head["journaled"]
            journal[:journaled] = table.journal[:journaled]
            table = table._replace(journal=journal)
    # A sparse index has fewer collisions, and is worth its size until it outgrows the cache.
    wanted = max(needed * 3 // 2, min(needed * 2, _CACHED_SLOTS - 1))
    if wanted >= len(table.slots) and "key" in (table.rows.dtype.names or ())[:1]:
        wanted = max(wanted, LINE, min(int(size * growth * 1.5), MAX_ROWS))
        table = table._replace(slots=zeros(1 << wanted.bit_length(), np.uint32, index=True))
        if size > 1:
            _index(table.slots, filled(table).getfield(_KEY), table.head["salt"])
    return table


def extended(table: Table, rows: Rows) -> Table:
    """The table, or its larger replacement, with these rows added. It must have no key."""
    table, start = with_room(table, len(rows)), used(table)
    table.head["used"] += len(rows)
    filled(table)[start:] = rows
    return table


@inlined
def append(table: Table, count: int) -> int:
    """Add zeroed rows and return the first one's number."""
    row: int = table.head.used
    if row + count > len(table.rows):
        raise TableFull("a table is full; please report this as a bug")
    table.head.used += count
    return row


@inlined
def edit(table: Table, row: int) -> Row:
    """The row, for writing."""
    record = table.rows[row]
    if record.saved:
        record.saved = False
        note_change(table, row)
    return record


@inlined
def note_change(table: Table, row: int) -> None:
    table.journal[table.head.journaled] = row
    table.head.journaled += 1


@inlined
def pair_key(first: int, second: int) -> int:
    return np.int64(first) << 32 | second  # type: ignore[return-value]


@inlined
def find(table: Table, key: int) -> int:
    """The row with this key, or 0."""
    row: int = table.slots[_locate(table, key, True)] & _mask(table)
    return row


@inlined
def find_or_add(table: Table, key: int) -> int:
    """The row with this key, added if need be. Setting a row's key to 0 retires it."""
    slot, mask = _locate(table, key, True), _mask(table)
    if not table.slots[slot]:
        if table.head.used >= len(table.slots):  # A search ends only at an empty slot.
            raise TableFull("a table's index is full; please report this as a bug")
        added = append(table, 1)
        table.rows[added].key = key
        table.slots[slot] = _check_bits(scramble(key + table.head.salt), mask) | added
    row: int = table.slots[slot] & mask
    return row


@inlined
def outgrows_cache(table: Table) -> bool:
    return len(table.slots) > _CACHED_SLOTS


@inlined
def expect(table: Table, key: int) -> None:
    """Start fetching a key's slot from memory."""
    prefetch(table.slots, _first_slot(table, key))


@inlined
def expect_row(table: Table, key: int) -> int:
    """Start fetching the row that most likely has this key, and return it, or 0."""
    row: int = table.slots[_locate(table, key, False)] & _mask(table)
    prefetch(table.rows, row)
    return row


@inlined
def scramble(value: int) -> int:
    """64 well-mixed bits (SplitMix64's finaliser). It also makes seeded random numbers."""
    bits = np.uint64(value)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ bits >> np.uint64(31))  # type: ignore[return-value]


@inlined
def _mask(table: Table) -> int:
    """Visibly not negative, which spares each look-up numba's wrapping of negative indexes."""
    return len(table.slots) - 1 & 0xFFFFFFFF


@inlined
def _first_slot(table: Table, key: int) -> int:
    return scramble(key + table.head.salt) & _mask(table)


@inlined
def _locate(table: Table, key: int, surely: bool) -> int:
    """The key's slot, or the empty one where it belongs. Unless `surely`, it reads no row.

    It looks at a cache line of slots at once, as a branch for each would often be mispredicted.
    """
    slot, mask = _first_slot(table, key), _mask(table)
    check = _check_bits(scramble(key + table.head.salt), mask)
    while True:
        stops = zero_or_alike(table.slots, slot & -LINE, ~mask, check) >> (slot & LINE - 1)
        if stops:
            slot = slot + trailing_zeros(stops) & mask
            held = table.slots[slot]
            if not surely or (held == 0) | (table.rows[held & mask].key == key):
                return slot
            slot = (slot + 1) & mask
        else:
            slot = (slot + LINE) & -LINE & mask


@inlined
def _check_bits(hashed: int, mask: int) -> int:
    """They settle most misses without a look at the row."""
    return hashed >> 32 & 0xFFFFFFFF & ~mask


@entry
def _index(slots: NDArray[np.uint32], rows: Rows, salt: int) -> None:
    mask = len(slots) - 1
    for row in range(len(rows)):
        prefetch(slots, scramble(rows[min(row + 48, len(rows) - 1)].key + salt) & mask)
        if rows[row].key:
            hashed = scramble(rows[row].key + salt)
            slot = hashed & mask
            while slots[slot]:
                slot = (slot + 1) & mask
            slots[slot] = _check_bits(hashed, mask) | row

"""Finding the tags that a person may be shown, and that complete what they have typed."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry, inlined
from tagreuse_state.compiled.table import Row, Table, find, pair_key, scramble, used
from tagreuse_state.engine import Engine
from tagreuse_state.memory.names import look_up
from tagreuse_state.tags import normalise

NO_MATCH, WITHIN, AT_START = range(3)
_BLOCK = 64
_HASHES = 1024
_START, _ANY = 256, 257
"""Stand-ins for the byte before another: at a tag's start, and anywhere."""

Bytes = NDArray[np.uint8]
TagRows = NDArray[np.int32]
Merits = NDArray[np.int64]


class _Vocabulary(NamedTuple):
    """The tables that completion reads. A call pays for every table that it is passed."""

    text: Table
    tags: Table
    user_tags: Table


class _Blocks(NamedTuple):
    """For each block of 64 tags, what rules most of them out unread."""

    holders: NDArray[np.int64]
    """By hash of a byte or a pair of bytes, and by block: a bit for each tag that has it."""
    ceilings: NDArray[np.int32]
    """By block: no tag of it has more users."""


class _Index:
    """Keeps an engine's blocks up to date. A deletion can leave them loose, but never wrong."""

    def __init__(self) -> None:
        self._blocks = _Blocks(np.zeros((_HASHES, 0), np.int64), np.zeros(0, np.int32))
        self._adopters = np.zeros(0, np.int32)
        """By tag: the rows that it has ever had in `user_tags`, one for each of its users."""
        self._seen = 0, 0

    def blocks(self, words: _Vocabulary) -> _Blocks:
        tags, _ = sizes = used(words.tags), used(words.user_tags)
        if tags > len(self._adopters):
            more = tags // _BLOCK + 1
            holders, ceilings = self._blocks
            self._blocks = _Blocks(
                np.pad(holders, ((0, 0), (0, more))), np.pad(ceilings, (0, more))
            )
            self._adopters = np.pad(self._adopters, (0, more * _BLOCK))
        if sizes != self._seen:
            _update(words, *self._seen, self._adopters, self._blocks)
            self._seen = sizes
        return self._blocks


_indexes: WeakKeyDictionary[Engine, _Index] = WeakKeyDictionary()


class Completer:
    """One user's view of the tags, while the engine stands still: theirs, and the shared ones."""

    def __init__(self, engine: Engine, user: int, min_people: int, typed: str) -> None:
        self._engine, state = engine, engine.state
        self._words = _Vocabulary(state.text, state.tags, state.user_tags)
        self._user, self._user_row = user, state.users.rows[user]
        self._min_people = min_people
        folded = typed.replace("\u03c2", "\u03c3").replace("i\u0307", "i")  # as `_letter` does
        self._typed = np.frombuffer(bytearray(folded.encode()), np.uint8)

    def levels(self, tags: TagRows) -> NDArray[np.int8]:
        """How well each tag completes the text. One that the user may not see is no match."""
        return self._levels(tags, self._typed)

    def visible(self, spellings: list[str]) -> list[int]:
        """Each one's tag, or 0 if there is none that the user may see."""
        tags = look_up(self._words.text, self._words.tags, map(normalise, spellings))
        rows: list[int] = np.where(self._levels(tags, self._typed[:0]), tags, 0).tolist()
        return rows

    def complete(self, count: int) -> TagRows:
        """Up to this many of the user's own matches, and as many shared ones, likeliest first."""
        words, typed = self._words, self._typed
        index = _indexes.get(self._engine) or _indexes.setdefault(self._engine, _Index())
        blocks = index.blocks(words)
        found, merits = np.zeros((2, count), np.int32), np.zeros((2, count), np.int64)
        _find_own(words, blocks, self._user_row, typed, found[0], merits[0])
        _find_shared(words, blocks, self._min_people, typed, found[1], merits[1])
        return found[found > 0]

    def _levels(self, tags: TagRows, typed: Bytes) -> NDArray[np.int8]:
        levels = np.zeros(len(tags), np.int8)
        _match_levels(self._words, self._user, self._min_people, typed, tags, levels)
        return levels


@inlined
def _merit(level: int, amount: float, first_use: int = 0) -> int:
    """A number that sorts by level, then by amount, then by the earlier first use."""
    return (level << 61) + int(amount * 2.0**31) - first_use


@inlined
def _hash(before: int, byte: int) -> int:
    return scramble(pair_key(before, byte)) & (_HASHES - 1)


@inlined
def _possible(blocks: _Blocks, block: int, typed: Bytes, level: int) -> int:
    """A bit for each of the block's tags that may match."""
    bits, before = -1, _START if level == AT_START else _ANY
    for byte in typed:
        bits &= blocks.holders[_hash(before, byte), block]
        if not bits:
            break
        before = byte
    return bits


@inlined
def _letter(text: Bytes, place: int) -> tuple[int, int]:
    """A tag's byte, and the next one's place, as it would be typed.

    Lower-casing gives a word's last Σ a form of its own (CF 82 for CF 83), and İ a dot (CC 87).
    """
    byte, after = text[place], place + 1
    if byte == 0x82 and place and text[place - 1] == 0xCF:
        return 0x83, after
    if byte == 0x69 and after + 1 < len(text) and text[after] == 0xCC and text[after + 1] == 0x87:
        return byte, after + 2
    return byte, after


@inlined
def _level(words: _Vocabulary, tag: int, typed: Bytes) -> int:
    row = words.tags.rows[tag]
    text = words.text.rows[row.text_start :][: row.text_length]
    for start in range(len(text) - len(typed) + 1):
        if len(typed) and text[start] != typed[0]:
            continue
        same, place = 0, start
        while same < len(typed) and place < len(text):
            byte, place = _letter(text, place)
            if byte != typed[same]:
                break
            same += 1
        if same == len(typed):
            return WITHIN if start else AT_START
    return NO_MATCH


@entry
def _update(
    words: _Vocabulary,
    first_tag: int,
    first_user_tag: int,
    adopters: NDArray[np.int32],
    blocks: _Blocks,
) -> None:
    for tag in range(first_tag, words.tags.head.used):
        name, place, before = words.tags.rows[tag], 0, _START
        text = words.text.rows[name.text_start :][: name.text_length]
        while place < len(text):
            byte, place = _letter(text, place)
            blocks.holders[_hash(before, byte), tag // _BLOCK] |= 1 << tag % _BLOCK
            blocks.holders[_hash(_ANY, byte), tag // _BLOCK] |= 1 << tag % _BLOCK
            before = byte
    for row in range(first_user_tag, words.user_tags.head.used):
        tag = words.user_tags.rows[row].tag
        adopters[tag] += 1
        blocks.ceilings[tag // _BLOCK] = max(blocks.ceilings[tag // _BLOCK], adopters[tag])


@entry
def _match_levels(
    words: _Vocabulary,
    user: int,
    min_people: int,
    typed: Bytes,
    tags: TagRows,
    levels: NDArray[np.int8],
) -> None:
    for place, tag in enumerate(tags):
        shared = words.tags.rows[tag].users >= min_people
        if shared or words.user_tags.rows[find(words.user_tags, pair_key(user, tag))].count:
            levels[place] = _level(words, tag, typed)


@entry
def _find_own(
    words: _Vocabulary, blocks: _Blocks, user: Row, typed: Bytes, found: TagRows, merits: Merits
) -> None:
    row = user.latest_tag
    while row:
        use = words.user_tags.rows[row]
        row = use.next
        activation = use.count / math.sqrt(user.posts - use.last_post)
        # Reading a tag's text is what takes the time, so ask only for a level that would place it.
        if _merit(AT_START, activation) <= merits[-1]:
            continue
        needed = WITHIN if _merit(WITHIN, activation) > merits[-1] else AT_START
        if _possible(blocks, use.tag // _BLOCK, typed, needed) >> use.tag % _BLOCK & 1:
            level = _level(words, use.tag, typed)
            if level:
                _offer(use.tag, _merit(level, activation), found, merits)


@entry
def _find_shared(
    words: _Vocabulary,
    blocks: _Blocks,
    min_people: int,
    typed: Bytes,
    found: TagRows,
    merits: Merits,
) -> None:
    for level in range(AT_START, NO_MATCH if len(typed) else WITHIN, -1):
        for block, ceiling in enumerate(blocks.ceilings):
            if ceiling < min_people or _merit(level, ceiling) <= merits[-1]:
                continue
            bits = _possible(blocks, block, typed, level)
            while bits:
                tag = block * _BLOCK + trailing_zeros(bits)
                bits &= bits - 1
                row = words.tags.rows[tag if tag < words.tags.head.used else 0]
                # Not by row number, which a private post may have settled.
                merit = _merit(level, row.users, row.first_use)
                if row.users < min_people or merit <= merits[-1]:
                    continue
                if _level(words, tag, typed) == level:
                    _offer(tag, merit, found, merits)


@inlined
def _offer(tag: int, merit: int, found: TagRows, merits: Merits) -> None:
    """Keep the best tags so far in order. Of equals, the first to be offered wins."""
    place = len(found) - 1
    if merit > merits[place]:
        while place and merits[place - 1] < merit:
            found[place], merits[place] = found[place - 1], merits[place - 1]
            place -= 1
        found[place], merits[place] = tag, merit

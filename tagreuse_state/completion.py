"""Finding the tags that a person may be shown, and that complete what they have typed."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.engine import Engine
from tagreuse_state.jit import entry, inlined
from tagreuse_state.names import look_up
from tagreuse_state.table import Table, find, pair_key, scramble, used
from tagreuse_state.tags import normalise

NO_MATCH, WITHIN, AT_START = range(3)
_START = 256
"""Stands for the byte before a tag's first."""

Bytes = NDArray[np.uint8]
TagRows = NDArray[np.int32]


class _Vocabulary(NamedTuple):
    """The tables that completion reads. A call pays for every table that it is passed."""

    text: Table
    tags: Table
    user_tags: Table


class _Signatures:
    """For each tag, 64 bits set by its bytes and pairs of bytes. They rule most tags out unread.

    A row's text never changes, except that it is wiped, so signatures are only ever added.
    """

    def __init__(self) -> None:
        self._bits = np.zeros(0, np.int64)
        self._signed = 0

    def of(self, words: _Vocabulary) -> NDArray[np.int64]:
        count = used(words.tags)
        if count > len(self._bits):
            self._bits = np.concatenate([self._bits, np.zeros(count, np.int64)])
        if count > self._signed:
            _sign(words, self._signed, self._bits[:count])
            self._signed = count
        return self._bits[:count]


_signatures: WeakKeyDictionary[Engine, _Signatures] = WeakKeyDictionary()


class Completer:
    """One user's view of the tags, while the engine stands still: theirs, and the shared ones."""

    def __init__(self, engine: Engine, user: int, min_people: int, typed: str) -> None:
        state = engine.state
        self._words = _Vocabulary(state.text, state.tags, state.user_tags)
        self._signatures = _signatures.get(engine) or _signatures.setdefault(engine, _Signatures())
        self._user, self._user_row = user, state.users.rows[user]
        self._min_people = min_people
        self._typed = np.frombuffer(bytearray(typed.encode()), np.uint8)

    def levels(self, tags: TagRows) -> NDArray[np.int8]:
        """How well each tag completes the text. One that the user may not see is no match."""
        return self._levels(tags, self._typed)

    def visible(self, spellings: list[str]) -> list[int]:
        """Each one's tag, or 0 if there is none that the user may see."""
        tags = look_up(self._words.text, self._words.tags, map(normalise, spellings))
        rows: list[int] = np.where(self._levels(tags, self._typed[:0]), tags, 0).tolist()
        return rows

    def complete(self, shared: int) -> TagRows:
        """All the user's own matches, and then this many of the shared ones.

        Those are the most widely used that start with the text, and then the ones that hold it.
        """
        found = np.zeros(self._user_row["tags"] + shared, np.int32)
        words, typed = self._words, self._typed
        own = _own_matches(words, int(self._user_row["latest_tag"]), typed, found)
        signatures = self._signatures.of(words)
        others = _shared_matches(words, signatures, self._min_people, typed, found[own:][:shared])
        return found[: own + others]

    def _levels(self, tags: TagRows, typed: Bytes) -> NDArray[np.int8]:
        levels = np.zeros(len(tags), np.int8)
        _match_levels(self._words, self._user, self._min_people, typed, tags, levels)
        return levels


@inlined
def _bit(before: int, byte: int) -> int:
    return 1 << (scramble(pair_key(before, byte)) & 63)


@inlined
def _signature(text: Bytes, at_start: bool) -> int:
    bits = _bit(_START, text[0]) if at_start and len(text) else 0
    for place in range(len(text)):
        bits |= _bit(0, text[place])
        if place:
            bits |= _bit(text[place - 1], text[place])
    return bits


@inlined
def _level(words: _Vocabulary, tag: int, typed: Bytes) -> int:
    row = words.tags.rows[tag]
    text = words.text.rows[row.text_start :][: row.text_length]
    for start in range(len(text) - len(typed) + 1):
        same = 0
        while same < len(typed) and text[start + same] == typed[same]:
            same += 1
        if same == len(typed):
            return WITHIN if start else AT_START
    return NO_MATCH


@entry
def _sign(words: _Vocabulary, first: int, signatures: NDArray[np.int64]) -> None:
    for tag in range(first, len(signatures)):
        row = words.tags.rows[tag]
        signatures[tag] = _signature(words.text.rows[row.text_start :][: row.text_length], True)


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
def _own_matches(words: _Vocabulary, row: int, typed: Bytes, found: TagRows) -> int:
    count = 0
    while row:
        user_tag = words.user_tags.rows[row]
        if _level(words, user_tag.tag, typed):
            found[count] = user_tag.tag
            count += 1
        row = user_tag.next
    return count


@entry
def _shared_matches(
    words: _Vocabulary, signatures: NDArray[np.int64], min_people: int, typed: Bytes, found: TagRows
) -> int:
    rows = words.tags.rows
    count = 0
    for level in (AT_START, WITHIN):
        first = count
        if first == len(found) or (level == WITHIN and not len(typed)):
            break
        wanted = _signature(typed, level == AT_START)
        fewest = min_people
        for tag in range(len(signatures)):
            if signatures[tag] & wanted != wanted or rows[tag].users < fewest:
                continue
            if _level(words, tag, typed) != level:
                continue
            count = min(count + 1, len(found))
            place = count - 1
            while place > first and rows[found[place - 1]].users < rows[tag].users:
                found[place] = found[place - 1]
                place -= 1
            found[place] = tag
            if count == len(found):
                fewest = rows[found[count - 1]].users + 1
    return count

"""Finding the tags that a person may be shown, and that complete what they have typed."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.lanes import trailing_zeros
from tagreuse_state.compiled.table import Row, pair_key, scramble
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.tags import normalise

NO_MATCH, WITHIN, AT_START = range(3)
_BLOCK = 64
_HASHES = 1024
_START, _ANY = 256, 257
"""Stand-ins for the byte before another: at a tag's start, and anywhere."""

Bytes = NDArray[np.uint8]
TagRows = NDArray[np.int32]
Merits = NDArray[np.int64]


class Blocks(NamedTuple):
    """For each block of 64 tags, what rules most of them out unread.

    It is derived, and never stored. A deletion can leave it loose, but never wrong.
    """

    holders: NDArray[np.int64]
    """By hash of a byte or a pair of bytes, and by block: a bit for each tag that has it."""
    ceilings: NDArray[np.int32]
    """By block: no tag of it has more users."""
    adopters: NDArray[np.int32]
    """By tag: the rows that it has ever had in `user_tags`, one for each of its users."""
    seen: Row
    """How many rows of `tags` and of `user_tags` it covers."""

    @classmethod
    def empty(cls) -> "Blocks":
        seen = np.zeros(1, [("tags", "i8"), ("user_tags", "i8")])[0]
        return cls(np.zeros((_HASHES, 0), np.int64), *np.zeros((2, 0), np.int32), seen)  # type: ignore[call-arg]

    def with_room(self, tags: int) -> "Blocks":
        if tags <= len(self.adopters):
            return self
        more = (tags + tags // 8) // _BLOCK + 1 - len(self.ceilings)
        return self._replace(
            holders=np.pad(self.holders, ((0, 0), (0, more))),
            ceilings=np.pad(self.ceilings, (0, more)),
            adopters=np.pad(self.adopters, (0, more * _BLOCK)),
        )


def as_typed(prefix: str) -> Bytes:
    folded = normalise(prefix).replace("\u03c2", "\u03c3").replace("i\u0307", "i")  # as `_letter`
    return np.frombuffer(bytearray(folded.encode()), np.uint8)


@inlined
def _merit(level: int, amount: float, first_use: int = 0) -> int:
    """A number that sorts by level, then by amount, then by the earlier first use."""
    return (level << 61) + int(amount * 2.0**31) - first_use


@inlined
def _hash(before: int, byte: int) -> int:
    return scramble(pair_key(before, byte)) & (_HASHES - 1)


@inlined
def _possible(blocks: Blocks, block: int, typed: Bytes, level: int) -> int:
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
def level_of(state: Folksonomy, tag: int, typed: Bytes) -> int:
    """How well the tag completes the text."""
    if not len(typed):
        return AT_START
    row = state.tags.rows[tag]
    text = state.text.rows[row.text_start :][: row.text_length]
    for start in range(len(text) - len(typed) + 1):
        if text[start] != typed[0]:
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


@kernel
def update(state: Folksonomy, blocks: Blocks) -> None:
    for tag in range(blocks.seen.tags, state.tags.head.used):
        name, place, before = state.tags.rows[tag], 0, _START
        text = state.text.rows[name.text_start :][: name.text_length]
        while place < len(text):
            byte, place = _letter(text, place)
            blocks.holders[_hash(before, byte), tag // _BLOCK] |= 1 << tag % _BLOCK
            blocks.holders[_hash(_ANY, byte), tag // _BLOCK] |= 1 << tag % _BLOCK
            before = byte
    for row in range(blocks.seen.user_tags, state.user_tags.head.used):
        tag = state.user_tags.rows[row].tag
        blocks.adopters[tag] += 1
        blocks.ceilings[tag // _BLOCK] = max(blocks.ceilings[tag // _BLOCK], blocks.adopters[tag])
    blocks.seen.tags, blocks.seen.user_tags = state.tags.head.used, state.user_tags.head.used


@kernel
def find_own(
    state: Folksonomy, blocks: Blocks, user: Row, typed: Bytes, found: TagRows, merits: Merits
) -> None:
    """The user's own matches, likeliest first."""
    _empty(found, merits)
    row = user.latest_tag
    while row:
        use = state.user_tags.rows[row]
        row = use.next
        activation = use.count / math.sqrt(user.posts - use.last_post)
        # Reading a tag's text is what takes the time, so ask only for a level that would place it.
        if _merit(AT_START, activation) <= merits[-1]:
            continue
        needed = WITHIN if _merit(WITHIN, activation) > merits[-1] else AT_START
        if _possible(blocks, use.tag // _BLOCK, typed, needed) >> use.tag % _BLOCK & 1:
            level = level_of(state, use.tag, typed)
            if level:
                _keep(use.tag, _merit(level, activation), found, merits)


@kernel
def find_shared(
    state: Folksonomy,
    blocks: Blocks,
    min_people: int,
    typed: Bytes,
    found: TagRows,
    merits: Merits,
) -> None:
    """The shared matches, those with the most users first."""
    _empty(found, merits)
    for level in range(AT_START, NO_MATCH if len(typed) else WITHIN, -1):
        for block, ceiling in enumerate(blocks.ceilings[: state.tags.head.used // _BLOCK + 1]):
            if ceiling < min_people or _merit(level, ceiling) <= merits[-1]:
                continue
            bits = _possible(blocks, block, typed, level)
            while bits:
                tag = block * _BLOCK + trailing_zeros(bits)
                bits &= bits - 1
                row = state.tags.rows[tag if tag < state.tags.head.used else 0]
                # Not by row number, which a private post may have settled.
                merit = _merit(level, row.users, row.first_use)
                if row.users < min_people or merit <= merits[-1]:
                    continue
                if level_of(state, tag, typed) == level:
                    _keep(tag, merit, found, merits)


@inlined
def _empty(found: TagRows, merits: Merits) -> None:
    for place in range(len(found)):
        found[place] = merits[place] = 0


@inlined
def _keep(tag: int, merit: int, found: TagRows, merits: Merits) -> None:
    """Keep the best tags so far in order. Of equals, the first to be offered wins."""
    place = len(found) - 1
    if merit > merits[place]:
        while place and merits[place - 1] < merit:
            found[place], merits[place] = found[place - 1], merits[place - 1]
            place -= 1
        found[place], merits[place] = tag, merit

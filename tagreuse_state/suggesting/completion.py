"""Finding the tags that a person may be shown, and that complete what they have typed."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry, inlined, kernel, pasted
from tagreuse_state.compiled.lanes import trailing_zeros
from tagreuse_state.compiled.table import (
    Row,
    Table,
    extended,
    new_table,
    pair_key,
    scramble,
    used,
)
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import strings_of
from tagreuse_state.memory.threshold import in_vocabulary, own_tag
from tagreuse_state.suggesting.matching import (
    AT_START,
    CLOSE,
    NO_MATCH,
    WITHIN,
    Letters,
    as_typed,
    letters_of,
    matches,
)

_BLOCK = 64
_HASHES = 1024
_START, _ANY, _END = range(0x110000, 0x110003)
"""Stand-ins for the letter beside another."""
_TAGS_AT_ONCE = 100_000
_NO_CEILING = 1 << 29

TagRows = NDArray[np.int32]
Merits = NDArray[np.int64]


class Blocks(NamedTuple):
    """The tags as they would be typed and, for each block of 64, what rules most out unread.

    It is derived, and never stored. A deletion can leave it loose, but never wrong.
    """

    letters: Table
    ends: Table
    """By tag: where its letters end, and the next one's start."""
    holders: NDArray[np.int64]
    """By hash of a letter or a pair of letters, and by block: a bit for each tag that has it."""
    ceilings: NDArray[np.int32]
    """By block: no tag of it has more users."""
    adopters: NDArray[np.int32]
    """By tag: the rows that it has ever had in `user_tags`, one for each of its users."""
    seen: Row
    """How many rows of `tags` and of `user_tags` the ceilings cover."""

    @classmethod
    def empty(cls) -> Blocks:
        letters, ends = new_table(np.dtype(np.uint32)), new_table(np.dtype(np.int64))
        letters.head["used"] = 0
        holders, seen = (
            np.zeros((_HASHES, 0), np.int64),
            np.zeros(1, [("tags", "i8"), ("user_tags", "i8")])[0],
        )
        return cls(letters, ends, holders, np.zeros(0, np.int32), np.zeros(0, np.int32), seen)

    def with_room(self, tags: int) -> Blocks:
        if tags <= len(self.adopters):
            return self
        more = (tags + tags // 8) // _BLOCK + 1 - len(self.ceilings)
        return self._replace(
            holders=np.pad(self.holders, ((0, 0), (0, more))),
            ceilings=np.pad(self.ceilings, (0, more)),
            adopters=np.pad(self.adopters, (0, more * _BLOCK)),
        )

    def spelling(self, state: Folksonomy) -> Blocks:
        """With the letters of all the state's tags, for which it has room."""
        blocks = self
        while (first := used(blocks.ends)) < used(state.tags):
            rows = np.arange(first, min(first + _TAGS_AT_ONCE, used(state.tags)))
            names = list(map(as_typed, strings_of(state.text, state.tags, rows)))
            ends = used(blocks.letters) + np.cumsum(list(map(len, names)))
            letters = extended(blocks.letters, letters_of("".join(names)))
            blocks = blocks._replace(letters=letters, ends=extended(blocks.ends, ends))
            _mark_holders(blocks, first)
        return blocks


@entry
def _mark_holders(blocks: Blocks, first: int) -> None:
    for tag in range(first, blocks.ends.head.used):
        before, holders, bit = _START, blocks.holders[:, tag // _BLOCK], 1 << tag % _BLOCK
        for letter in _letters(blocks, tag):
            holders[_hash(before, letter)] |= bit
            holders[_hash(_ANY, letter)] |= bit
            before = letter
        holders[_hash(before, _END)] |= bit


@pasted
def _letters(blocks: Blocks, tag: int) -> Letters:
    letters: Letters = blocks.letters.rows[blocks.ends.rows[tag - 1] : blocks.ends.rows[tag]]
    return letters


@inlined
def completes(blocks: Blocks, tag: int, typed: Letters, level: int) -> bool:
    return matches(_letters(blocks, tag), typed, level) if len(typed) else level == AT_START


@inlined
def _merit(level: int, amount: float, first_use: int = 0) -> int:
    """A number that sorts by level, then by amount, then by the earlier first use."""
    return (level << 61) + int(amount * 2.0**31) - first_use


@inlined
def _hash(before: int, letter: int) -> int:
    return scramble(pair_key(before, letter)) & (_HASHES - 1)


@inlined
def _possible(blocks: Blocks, block: int, typed: Letters, level: int) -> int:
    """A bit for each of the block's tags that may match."""
    if level == CLOSE:  # One slip leaves one half whole.
        half = len(typed) // 2
        return _holding(blocks, block, _START, typed[:half]) | _holding(
            blocks, block, _ANY, typed[half + 1 :]
        )
    return _holding(blocks, block, _START if level == AT_START else _ANY, typed)


@inlined
def _holding(blocks: Blocks, block: int, before: int, letters: Letters) -> int:
    bits = -1
    for letter in letters:
        bits &= blocks.holders[_hash(before, letter), block]
        if not bits:
            break
        before = letter
    return bits


@kernel
def update(state: Folksonomy, blocks: Blocks) -> None:
    for row in range(blocks.seen.user_tags, state.user_tags.head.used):
        tag = state.user_tags.rows[row].tag
        blocks.adopters[tag] += 1
        blocks.ceilings[tag // _BLOCK] = max(blocks.ceilings[tag // _BLOCK], blocks.adopters[tag])
    for tag in range(blocks.seen.tags, state.tags.head.used):
        if state.tags.rows[tag].public:
            blocks.ceilings[tag // _BLOCK] = _NO_CEILING
    blocks.seen.tags, blocks.seen.user_tags = state.tags.head.used, state.user_tags.head.used


@kernel
def find_own(
    state: Folksonomy,
    blocks: Blocks,
    query: Row,
    typed: Letters,
    close: bool,
    found: TagRows,
    merits: Merits,
) -> None:
    """The user's own matches or `close` ones, likeliest first."""
    _empty(found, merits)
    user = state.users.rows[query.user]
    row = user.latest_tag
    while row:
        use = state.user_tags.rows[row]
        row = use.next
        activation = use.count / math.sqrt(user.posts - use.last_post)
        for level in _levels(typed, close):
            # Reading a tag's letters is what takes the time.
            if (
                _merit(level, activation) > merits[-1]
                and _possible(blocks, use.tag // _BLOCK, typed, level) >> use.tag % _BLOCK & 1
                and completes(blocks, use.tag, typed, level)
                and in_vocabulary(state, query, use.tag)
            ):
                _keep(use.tag, _merit(level, activation), found, merits)


@kernel
def find_shared(
    state: Folksonomy,
    blocks: Blocks,
    query: Row,
    typed: Letters,
    close: bool,
    found: TagRows,
    merits: Merits,
) -> None:
    """The shared and public matches or `close` ones, those with the most users first."""
    _empty(found, merits)
    for level in _levels(typed, close):
        for block, ceiling in enumerate(blocks.ceilings[: state.tags.head.used // _BLOCK + 1]):
            if ceiling < min(query.min_people, _NO_CEILING) or _merit(level, ceiling) <= merits[-1]:
                continue
            bits = _possible(blocks, block, typed, level)
            while bits:
                tag = block * _BLOCK + trailing_zeros(bits)
                bits &= bits - 1
                row = state.tags.rows[tag if tag < state.tags.head.used else 0]
                merit = _shared_merit(row, query, level) * (len(typed) > 0 or not row.main)
                if (
                    merit > merits[-1]
                    and in_vocabulary(state, query, tag)
                    and completes(blocks, tag, typed, level)
                ):
                    _keep(tag, merit, found, merits)


@inlined
def _shared_merit(tag: Row, query: Row, level: int) -> int:
    """Not by row number, which a private post may have settled."""
    if tag.users >= max(query.min_people, 1):
        return _merit(level, tag.users, tag.first_use)
    return _merit(level, 0, tag.public) if tag.public else 0


@kernel
def find_whole(state: Folksonomy, blocks: Blocks, query: Row, typed: Letters) -> int:
    """A tag that has been typed to its end, or 0. The user's own goes first."""
    best = most = 0
    for block, bits in enumerate(blocks.holders[_hash(typed[-1], _END)]):
        bits = bits and bits & _holding(blocks, block, _START, typed)
        while bits:
            tag = block * _BLOCK + trailing_zeros(bits)
            bits &= bits - 1
            if len(_letters(blocks, tag)) == len(typed) and completes(blocks, tag, typed, AT_START):
                row, own = state.tags.rows[tag], own_tag(state, query, tag)
                merit = (
                    _merit(AT_START, own.count, -own.latest_use)
                    if own.count
                    else _shared_merit(row, query, WITHIN)
                )
                if merit > most and in_vocabulary(state, query, tag):
                    best, most = tag, merit
    return best


@inlined
def _levels(typed: Letters, close: bool) -> range:
    if close:
        return range(CLOSE, NO_MATCH, -1)
    return range(AT_START, CLOSE if len(typed) else WITHIN, -1)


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

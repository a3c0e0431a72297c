"""The shared tags that occur most often with a given one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.adaptive.memory import SHORTLIST
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import Row, expect, expect_row, find
from tagreuse_state.memory.candidates import follow_pair
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import tag_pair_key
from tagreuse_state.memory.threshold import is_shared

_BLOCK, _LOOKED_UP_AT_ONCE = 32, 64
_HIGHEST = 255
_TAGS_PER_STEP = 128
"""So many tags can be passed over in the time of one step along a chain of pairs."""


class Partners(NamedTuple):
    """It is derived, and never stored. A deletion can leave it loose, but never wrong."""

    ceilings: NDArray[np.uint8]
    """By tag: its posts, up to `_HIGHEST`, or 0 unless it is shared. No pair of it has more."""
    likely: NDArray[np.int32]
    head: Row
    """The threshold of the ceilings, and how many assignments they have `seen`."""

    @classmethod
    def for_tags(cls, capacity: int) -> Partners:
        head = np.zeros(1, [("min_people", "i8"), ("seen", "i8")])[0]
        likely = np.zeros(_LOOKED_UP_AT_ONCE + _BLOCK, np.int32)
        return cls(np.zeros(capacity + _BLOCK, np.uint8), likely, head)

    def forget(self) -> None:
        """A tag has gained posts without a new assignment, or has got another number."""
        self.head["min_people"] = 0


@kernel
def list_partners(state: Folksonomy, case: Row, partners: Partners, tag: int, into: Row) -> None:
    """Fill an empty shortlist, in order. Either way of finding them gives the same."""
    tags = state.tags
    if not is_shared(state, case, tag):
        return
    if tags.rows[tag].pairs * _TAGS_PER_STEP < tags.head.used:
        row = tags.rows[tag].latest_pair
        while row:
            partner, together, row = follow_pair(state.tag_pairs, row, tag)
            _rank(state, case, into, partner, together)
        return
    _catch_up(state, case, partners)
    ceilings, likely, count = partners.ceilings, partners.likely, 0
    for start in range(0, tags.head.used, _BLOCK):
        least, highest = np.uint8(min(max(into.counts[-1], 1), _HIGHEST)), np.uint8(0)
        for offset in range(_BLOCK):
            highest = max(highest, ceilings[np.uint64(start + offset)])
        for partner in range(start, start + _BLOCK * (highest >= least)):  # It has no branch.
            likely[count], count = partner, count + (ceilings[partner] >= least)
        if count >= _LOOKED_UP_AT_ONCE or start + _BLOCK >= tags.head.used:
            _look_up(state, case, tag, likely[:count], into)
            count = 0


@inlined
def _catch_up(state: Folksonomy, case: Row, partners: Partners) -> None:
    head, uses, tags = partners.head, state.assignments.head.used, state.tags.head.used
    afresh = head.min_people != case.min_people or uses - head.seen > tags
    for row in range(tags) if afresh else range(head.seen, uses):
        tag = row if afresh else state.assignments.rows[row].tag
        posts = min(state.tags.rows[tag].posts, _HIGHEST)
        partners.ceilings[tag] = posts * is_shared(state, case, tag)
    head.min_people, head.seen = case.min_people, uses


@inlined
def _look_up(state: Folksonomy, case: Row, tag: int, likely: NDArray[np.int32], into: Row) -> None:
    pairs, count = state.tag_pairs, 0
    for partner in likely:
        expect(pairs, tag_pair_key(tag, partner))
    for partner in likely:
        likely[count], count = partner, count + (expect_row(pairs, tag_pair_key(tag, partner)) > 0)
    for partner in likely[:count]:
        _rank(state, case, into, partner, pairs.rows[find(pairs, tag_pair_key(tag, partner))].count)


@inlined
def _rank(state: Folksonomy, case: Row, shortlist: Row, tag: int, count: int) -> None:
    """Insert a tag by its count, and then by the earlier first use."""
    if count < max(shortlist.counts[-1], 1) or not is_shared(state, case, tag):
        return
    tags = state.tags
    for place in range(SHORTLIST - 1, -1, -1):
        rival, rivals_count = shortlist.tags[place], shortlist.counts[place]
        if (count, tags.rows[rival].first_use) < (rivals_count, tags.rows[tag].first_use):
            break
        if place + 1 < SHORTLIST:
            shortlist.tags[place + 1], shortlist.counts[place + 1] = rival, rivals_count
        shortlist.tags[place], shortlist.counts[place] = tag, count

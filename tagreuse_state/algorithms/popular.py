"""The most popular tags, kept up without a look at all the others."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.lanes import aligned_zeros
from tagreuse_state.compiled.table import Row, Table
from tagreuse_state.memory.candidates import Candidates
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.threshold import is_shared, public_posts
from tagreuse_state.ranking import NOT_OFFERED, Query

_KEPT = 32
"""More than a list holds, so that deletions seldom call for a search of all tags."""
_HEAD = np.dtype([("seen", "i8"), ("bound", "i8")])


class Leaders(NamedTuple):
    """Derived, and never stored. Of the tags' first `seen` uses, no outsider is above `bound`."""

    tags: NDArray[np.int32]
    merits: NDArray[np.int64]
    head: Row

    @classmethod
    def empty(cls) -> Leaders:
        return cls(
            aligned_zeros(_KEPT, np.int32),
            aligned_zeros(_KEPT, np.int64),
            aligned_zeros(1, _HEAD)[0],
        )


@kernel
def list_leaders(
    state: Folksonomy,
    leaders: Leaders,
    counted: int,
    tags: NDArray[np.int32],
    scores: NDArray[np.float64],
) -> None:
    """Fill a ranking. The assignments before `counted` are in the folksonomy's counts."""
    head = leaders.head
    for place in range(_KEPT):
        _settle(leaders, place, leaders.tags[place], _merit(state.tags, leaders.tags[place]))
    far_behind = counted - head.seen > state.tags.head.used
    for use in range(head.seen, 0 if far_behind else counted):
        _admit(state.tags, leaders, state.assignments.rows[use].tag)
    if far_behind or leaders.merits[len(tags) - 1] < head.bound:
        head.bound = 0
        for tag in range(state.tags.head.used):
            _admit(state.tags, leaders, tag)
    head.seen = counted
    for place in range(len(tags)):
        if leaders.merits[place]:
            tags[place] = leaders.tags[place]
            scores[place] = state.tags.rows[tags[place]].posts


@entry
def score_all(
    state: Folksonomy, query: Query, candidates: Candidates, scores: NDArray[np.float64]
) -> int:
    """List c(i) of every tag, as far as the user may know it, and return how many there are."""
    listed, row = 0, state.users.rows[query.user].latest_tag
    for tag in range(state.tags.head.used):
        if state.tags.rows[tag].posts and is_shared(state, query, tag):
            candidates.tags[listed], scores[listed] = tag, state.tags.rows[tag].posts
            listed += 1
    while row:
        own = state.user_tags.rows[row]
        if own.public_count and not is_shared(state, query, own.tag):
            candidates.tags[listed], scores[listed] = own.tag, own.public_count
            listed += 1
        row = own.next
    return listed


@kernel
def score_leaders(
    state: Folksonomy,
    query: Query,
    leaders: Leaders,
    counted: int,
    wanted: int,
    candidates: Candidates,
    scores: NDArray[np.float64],
) -> int:
    """`score_all`, for as many tags as are sure to hold the best `wanted`."""
    shared = 0
    if state.tags.head.used > _KEPT:
        list_leaders(state, leaders, counted, candidates.tags[:_KEPT], scores)
        for place in range(_KEPT * (leaders.merits[_KEPT - 1] > 0)):
            scores[place] = public_posts(state, query, candidates.tags[place]) or NOT_OFFERED
            shared += is_shared(state, query, candidates.tags[place])
    return _KEPT if shared >= wanted else score_all(state, query, candidates, scores)


@inlined
def _merit(tags: Table, tag: int) -> int:
    """It sorts by posts, and then by the earlier first use. A tag without posts has 0."""
    row = tags.rows[tag]
    return int((np.int64(row.posts) << 32) - row.first_use) if row.posts else 0


@kernel
def _admit(tags: Table, leaders: Leaders, tag: int) -> None:
    merit, last = _merit(tags, tag), leaders.merits[_KEPT - 1]
    if merit <= leaders.head.bound:
        return
    for leader in leaders.tags:
        if leader == tag:
            return
    leaders.head.bound = max(leaders.head.bound, min(merit, last))
    if merit > last:
        _settle(leaders, _KEPT - 1, tag, merit)


@inlined
def _settle(leaders: Leaders, place: int, tag: int, merit: int) -> None:
    """Put a tag in this place, and move it up past those of less merit."""
    while place and leaders.merits[place - 1] < merit:
        leaders.tags[place] = leaders.tags[place - 1]
        leaders.merits[place] = leaders.merits[place - 1]
        place -= 1
    leaders.tags[place], leaders.merits[place] = tag, merit

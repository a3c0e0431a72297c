"""The tags under consideration for one query, and how strongly a context calls each to mind."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.lanes import aligned_zeros, prefetch
from tagreuse_state.compiled.table import (
    Row,
    Table,
    expect,
    expect_row,
    find,
    outgrows_cache,
)
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import tag_pair_key, uses_of
from tagreuse_state.memory.threshold import is_shared, own_pairs, public_posts
from tagreuse_state.ranking import Query

_AHEAD = 8
_HEAD = np.dtype([("listed", "i8")])


class Candidates(NamedTuple):
    """Scratch: a list of distinct tags. It is empty between queries."""

    tags: NDArray[np.int32]
    user_tags: NDArray[np.int32]
    """For each, its row in the folksonomy's `user_tags`, or 0."""
    places: NDArray[np.int32]
    """By tag: one more than its place in the list, or 0."""
    likely: NDArray[np.int32]
    """For one kernel at a time: the places or tags that may form a pair."""
    ahead: NDArray[np.int32]
    """Roughly by row of `user_tags`: one further along its chain, to be fetched meanwhile."""
    head: Row

    @classmethod
    def for_tags(cls, capacity: int) -> Candidates:
        tags, user_tags, places, likely = np.zeros((4, capacity), np.int32)
        return cls(
            tags,
            user_tags,
            places,
            likely,
            np.zeros(1 << capacity.bit_length(), np.int32),
            aligned_zeros(1, _HEAD)[0],
        )


class Context(NamedTuple):
    """Scratch: the tags of the query's resource."""

    tags: NDArray[np.int32]
    shares: NDArray[np.float64]
    head: Row

    @classmethod
    def for_tags(cls, capacity: int) -> Context:
        return cls(np.zeros(capacity, np.int32), np.zeros(capacity), aligned_zeros(1, _HEAD)[0])


@inlined
def include(candidates: Candidates, tag: int, user_tag: int) -> int:
    """The tag's place, at the end unless it is already listed."""
    if not candidates.places[tag]:
        candidates.tags[candidates.head.listed] = tag
        candidates.user_tags[candidates.head.listed] = user_tag
        candidates.head.listed += 1
        candidates.places[tag] = candidates.head.listed
    return int(candidates.places[tag] - 1)


@inlined
def include_own_tags(candidates: Candidates, user_tags: Table, user: Row) -> None:
    """List a user's tags, starting with the one taken up last."""
    row, ahead, mask = user.latest_tag, candidates.ahead, len(candidates.ahead) - 1
    while row:
        prefetch(user_tags.rows, ahead[row & mask])
        place = include(candidates, user_tags.rows[row].tag, row)
        ahead[candidates.user_tags[max(place - _AHEAD, 0)] & mask] = row
        row = user_tags.rows[row].next


@inlined
def clear(candidates: Candidates) -> None:
    for place in range(candidates.head.listed):
        candidates.places[candidates.tags[place]] = 0
    candidates.head.listed = 0


@kernel
def list_resource(state: Folksonomy, query: Query, context: Context) -> None:
    """List the resource's tags with their shares w(j)."""
    listed = assignments = 0
    row = state.resources.rows[query.resource].latest_tag
    while row:
        there = state.resource_tags.rows[row]
        if there.count and is_shared(state, query, there.tag):
            context.tags[listed], context.shares[listed] = there.tag, there.count
            listed, assignments = listed + 1, assignments + there.count
        row = there.next
    for use in uses_of(state.posts.rows[query.own_post]):
        tag = state.assignments.rows[use].tag
        if not is_shared(state, query, tag):
            context.tags[listed], context.shares[listed] = tag, 1
            listed, assignments = listed + 1, assignments + 1
    for place in range(listed):
        context.shares[place] /= assignments
    context.head.listed = listed


@kernel
def associate(
    state: Folksonomy,
    query: Query,
    context: Context,
    candidates: Candidates,
    strengths: NDArray[np.float64],
) -> None:
    """S(i) = Σ w(j) · c(i,j) / (c(i) + c(j) − c(i,j)), for the first `len(strengths)` candidates.

    j runs over the resource's tags, weighted by their shares, and over the given tags, which
    together weigh as much as the resource.
    """
    for place in range(len(strengths)):
        strengths[place] = 0
    for place in range(context.head.listed):
        spread(
            state, query, context.tags[place], context.shares[place], True, candidates, strengths
        )
    for tag in query.given:
        spread(state, query, tag, 1 / len(query.given), True, candidates, strengths)


@kernel
def spread(
    state: Folksonomy,
    query: Any,
    context: int,
    weight: float,
    as_jaccard: bool,
    candidates: Candidates,
    strengths: NDArray[np.float64],
) -> None:
    """Add weight · c(i,j), or its Jaccard index, for one context tag j to each candidate i."""
    source, tag_pairs = state.tags.rows[context], state.tag_pairs
    source_posts = public_posts(state, query, context)

    def add(place: int, together: int) -> None:
        if 0 <= place < len(strengths):
            tag = candidates.tags[place]
            posts = state.tags.rows[tag].posts
            if min(source.users, state.tags.rows[tag].users) < query.min_people and together:
                posts = public_posts(state, query, tag)
                together = own_pairs(state, query, tag, context, together)
            either = posts + source_posts - together
            strengths[place] += weight * together / (max(either, 1) if as_jaccard else 1)

    add(candidates.places[context] - 1, source.posts)
    # Join from the cheaper side: either can be huge. Beyond the cache, each step along a chain
    # waits for memory, while look-ups can all wait at once.
    far = outgrows_cache(tag_pairs)
    if source.pairs * (8 if far else 1) <= len(strengths):
        row = source.latest_pair
        while row:
            partner, together, row = follow_pair(tag_pairs, row, context)
            add(candidates.places[partner] - 1, together)
    else:
        for place in range(len(strengths) if far else 0):
            expect(tag_pairs, tag_pair_key(candidates.tags[place], context))
        likely = 0
        for place in range(len(strengths)):
            key = tag_pair_key(candidates.tags[place], context)
            candidates.likely[likely] = place
            likely += not far or expect_row(tag_pairs, key) > 0
        for place in candidates.likely[:likely]:
            key = tag_pair_key(candidates.tags[place], context)
            add(place, tag_pairs.rows[find(tag_pairs, key)].count)


@inlined
def follow_pair(tag_pairs: Table, row: int, tag: int) -> tuple[int, int, int]:
    """Of a row in this tag's chain of pairs: the other tag, their count, and the next row."""
    pair = tag_pairs.rows[row]
    lower, higher = pair.key >> 32, pair.key & 0xFFFFFFFF
    following = pair.next_of_lower if lower == tag else pair.next_of_higher
    return lower + higher - tag, pair.count, following

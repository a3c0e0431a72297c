"""The tags under consideration for one query, and how strongly a context calls each to mind."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import Row, Table, expect, find_either_way, outgrows_cache
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import tag_pair_key
from tagreuse_state.ranking import Query


class Candidates(NamedTuple):
    """Scratch: a list of distinct tags. It is empty between queries."""

    tags: NDArray[np.int32]
    user_tags: NDArray[np.int32]
    """For each, its row in the folksonomy's `user_tags`, or 0."""
    places: NDArray[np.int32]
    """By tag: one more than its place in the list, or 0."""
    head: Row

    @classmethod
    def for_tags(cls, capacity: int) -> "Candidates":
        tags, user_tags, places = np.zeros((3, capacity), np.int32)
        return cls(tags, user_tags, places, np.zeros(1, [("listed", "i8")])[0])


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
    row = user.latest_tag
    while row:
        include(candidates, user_tags.rows[row].tag, row)
        row = user_tags.rows[row].next


@inlined
def clear(candidates: Candidates) -> None:
    for place in range(candidates.head.listed):
        candidates.places[candidates.tags[place]] = 0
    candidates.head.listed = 0


@inlined
def visible_resource(resources: Table, query: Query) -> Row:
    """The query's resource, or the empty one if too few people have tagged it."""
    return resources.rows[
        query.resource * (resources.rows[query.resource].posts >= query.min_people)
    ]


@kernel
def associate(
    state: Folksonomy, query: Query, candidates: Candidates, strengths: NDArray[np.float64]
) -> None:
    """S(i) = Σ w(j) · c(i,j) / (c(i) + c(j) − c(i,j)), for the first `len(strengths)` candidates.

    j runs over the resource's tags, weighted by their shares, and over the given tags, which
    together weigh as much as the resource.
    """
    for place in range(len(strengths)):
        strengths[place] = 0
    resource = visible_resource(state.resources, query)
    row = resource.latest_tag
    while row:
        context = state.resource_tags.rows[row]
        if context.count:
            share = context.count / resource.assignments
            spread(state.tags, state.tag_pairs, context.tag, share, True, candidates, strengths)
        row = context.next
    for tag in query.given:
        spread(state.tags, state.tag_pairs, tag, 1 / len(query.given), True, candidates, strengths)


@inlined
def spread(
    tags: Table,
    tag_pairs: Table,
    context: int,
    weight: float,
    as_jaccard: bool,
    candidates: Candidates,
    strengths: NDArray[np.float64],
) -> None:
    """Add weight · c(i,j), or its Jaccard index, for one context tag j to each candidate i."""
    source = tags.rows[context]

    def add(place: int, together: int) -> None:
        if 0 <= place < len(strengths):
            either = tags.rows[candidates.tags[place]].posts + source.posts - together
            strengths[place] += weight * together / (max(either, 1) if as_jaccard else 1)

    add(candidates.places[context] - 1, source.posts)
    # Join from the cheaper side: either can be huge. Beyond the cache, each step along a chain
    # waits for memory, while look-ups can all wait at once.
    far = outgrows_cache(tag_pairs)
    if source.pairs * (8 if far else 1) <= len(strengths):
        row = source.latest_pair
        while row:
            pair = tag_pairs.rows[row]
            lower, higher = pair.key >> 32, pair.key & 0xFFFFFFFF
            add(candidates.places[lower + higher - context] - 1, pair.count)
            row = pair.next_of_lower if lower == context else pair.next_of_higher
    else:
        for place in range(len(strengths) if far else 0):
            expect(tag_pairs, tag_pair_key(candidates.tags[place], context))
        for place in range(len(strengths)):
            key = tag_pair_key(candidates.tags[place], context)
            add(place, tag_pairs.rows[find_either_way(tag_pairs, key)].count)

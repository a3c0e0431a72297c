"""Choosing the candidates. Each source reads a bounded part of the state, and adds a few."""

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.adaptive.evidence import (
    FIRST_EARLIER,
    FIRST_GIVEN,
    GIVEN_FOLLOWED,
    MAX_CANDIDATES,
    POPULAR,
    POSTS_COMPARED,
    POSTS_READ,
    RESOURCE,
    Evidence,
)
from tagreuse_state.algorithms.adaptive.memory import SHORTLIST, TAGS_READ, Memory, first_uses
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.lanes import prefetch, zero_rows
from tagreuse_state.compiled.table import Row
from tagreuse_state.memory.candidates import Candidates, clear, include
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.threshold import may_offer
from tagreuse_state.posts import PRIVATE
from tagreuse_state.ranking import Query

_COMPLETIONS = 100
"""Of the user's own, and as many shared ones."""
_OWN_TAGS = 96
_RESOURCE_TAGS = 48
_NEIGHBOURS = 16
_LIKELY_NEIGHBOUR = 0.015


@kernel
def open_case(
    state: Folksonomy,
    memory: Memory,
    query: Query,
    public: bool,
    completions: NDArray[np.int32],
    evidence: Evidence,
) -> None:
    """Start afresh, with the tags given, the completions and those of the user's latest posts."""
    case, candidates = evidence.case, evidence.candidates
    zero_rows(evidence.amounts, candidates.head.listed + 2)
    zero_rows(evidence.content_amounts, (candidates.head.listed + 1) * case.has_content)
    clear(candidates)
    user = state.users.rows[query.user]
    case.public, case.user, case.time = public, query.user, query.time
    case.posts = memory.users.rows[query.user].posts if public else user.posts
    case.min_people, case.given = query.min_people, len(query.given)
    case.private_posts = case.posts - memory.users.rows[query.user].posts
    case.resource, case.has_private, case.has_content = (
        query.resource,
        case.private_posts > 0,
        False,
    )

    for tag in query.given:
        include(candidates, tag, 0)
    for listed in completions:
        for tag in listed[:_COMPLETIONS]:
            if not tag:
                break
            include(candidates, tag, 0)

    _list_history(state, memory, evidence)
    limit = room(candidates, _OWN_TAGS)
    for number in evidence.history[: case.posts_read]:
        for use in first_uses(state.posts.rows[number]):
            if candidates.head.listed < limit:
                include(candidates, state.assignments.rows[use].tag, 0)


@kernel
def _list_history(state: Folksonomy, memory: Memory, evidence: Evidence) -> None:
    case = evidence.case
    case.posts_read = 0
    number = state.users.rows[case.user].latest_post
    for _ in range(10 * POSTS_READ):
        if not number or case.posts_read == POSTS_READ:
            break
        post = state.posts.rows[number]
        if not (case.public and post.flags & PRIVATE):
            evidence.history[case.posts_read] = number
            case.posts_read += 1
            prefetch(state.assignments.rows, post.first_assignment)
            prefetch(state.assignments.rows, post.first_assignment + post.size)
            prefetch(memory.posts.rows, number)
            if case.posts_read <= POSTS_COMPARED:
                prefetch(state.resources.rows, post.resource)
                prefetch(memory.resources.rows, post.resource)
        number = post.previous


@kernel
def propose_shared(state: Folksonomy, memory: Memory, evidence: Evidence) -> None:
    """Add the user's favourites, the resource's tags, popular tags, and neighbours."""
    case, candidates, lists = evidence.case, evidence.candidates, evidence.lists
    resource = lists[RESOURCE]
    _propose_all(state, case, candidates, memory.users.rows[case.user].tags)
    _propose_all(state, case, candidates, resource.tags)
    _propose_all(state, case, candidates, lists[POPULAR].tags)

    limit = room(candidates, _RESOURCE_TAGS)
    for other in evidence.others[: case.others]:
        for place in range(min(other.size, TAGS_READ)):
            propose(state, case, candidates, other.tags[place], limit)

    # People carry a tag that they have just seen over to the next resource.
    if case.posts_read:
        _propose_all(state, case, candidates, lists[FIRST_EARLIER].tags)

    limit = room(candidates, _NEIGHBOURS)
    for place in range(SHORTLIST * (case.min_people <= 1)):
        source = resource.tags[place]
        if source:
            near, posts = memory.tags.rows[source], state.tags.rows[source].posts
            weight = resource.counts[place] / (case.resource_assignments * (posts + 2.0))
            for other in range(SHORTLIST):
                if weight * near.counts[other] > _LIKELY_NEIGHBOUR:
                    propose(state, case, candidates, near.tags[other], limit)
    for place in range(min(case.given, GIVEN_FOLLOWED)):
        _propose_all(state, case, candidates, lists[FIRST_GIVEN + place].tags)


@inlined
def propose(state: Folksonomy, case: Row, candidates: Candidates, tag: int, limit: int) -> None:
    """A shortlist may be out of date, so this checks that a post still carries the tag."""
    if (
        not candidates.places[tag]
        and candidates.head.listed < limit
        and may_offer(state, case, tag)
    ):
        include(candidates, tag, 0)


@kernel
def _propose_all(
    state: Folksonomy, case: Row, candidates: Candidates, tags: NDArray[np.int32]
) -> None:
    for place in range(len(tags)):
        propose(state, case, candidates, tags[place], MAX_CANDIDATES)


@inlined
def room(candidates: Candidates, more: int) -> int:
    return int(min(candidates.head.listed + more, MAX_CANDIDATES))

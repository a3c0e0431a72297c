"""Choosing the candidates. Each source reads a bounded part of the state, and adds a few."""

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.adaptive.evidence import MAX_CANDIDATES, POSTS_READ, Evidence, zero
from tagreuse_state.algorithms.adaptive.memory import SHORTLIST, Memory, first_uses, pair_row
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import Row, Rows
from tagreuse_state.memory.candidates import Candidates, clear, include
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.posts import PRIVATE
from tagreuse_state.ranking import Query

RESOURCE_POSTS_READ = 48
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
    extra: NDArray[np.int32],
    evidence: Evidence,
) -> None:
    """Start afresh, with the tags given, the `extra` ones and those of the user's latest posts."""
    case, candidates = evidence.case, evidence.candidates
    for row in range(candidates.head.listed + 2):
        zero(evidence.amounts[row])
    clear(candidates)
    user = state.users.rows[query.user]
    case.public, case.user, case.time = public, query.user, query.time
    case.posts = memory.users.rows[query.user].posts if public else user.posts
    case.min_people, case.given = query.min_people, len(query.given)
    case.resource = query.resource * (state.resources.rows[query.resource].posts >= case.min_people)

    for tag in query.given:
        include(candidates, tag, 0)
    for tag in extra:
        if state.tags.rows[tag].posts or pair_row(state.user_tags, query.user, tag).count:
            include(candidates, tag, 0)

    limit = room(candidates, _OWN_TAGS)
    case.posts_read = 0
    number = user.latest_post
    for _ in range(10 * POSTS_READ):
        if not number or case.posts_read == POSTS_READ:
            break
        post = state.posts.rows[number]
        if not (public and post.flags & PRIVATE):
            evidence.history[case.posts_read] = number
            case.posts_read += 1
            for use in first_uses(post):
                if candidates.head.listed < limit:
                    include(candidates, state.assignments.rows[use].tag, 0)
        number = post.previous


@kernel
def propose_shared(state: Folksonomy, memory: Memory, evidence: Evidence) -> None:
    """Add the user's favourites, the resource's tags, popular tags, and neighbours."""
    case, candidates, known = evidence.case, evidence.candidates, state.tags.rows
    resource = memory.resources.rows[case.resource]
    _propose_all(candidates, known, memory.users.rows[case.user].tags)
    _propose_all(candidates, known, resource.tags)
    _propose_all(candidates, known, memory.everyone.rows[1].tags)

    limit = room(candidates, _RESOURCE_TAGS)
    number = resource.latest_post
    for _ in range(RESOURCE_POSTS_READ):
        if not number:
            break
        for use in first_uses(state.posts.rows[number]):
            propose(candidates, known, state.assignments.rows[use].tag, limit)
        number = memory.posts.rows[number].previous

    # People carry a tag that they have just seen over to the next resource.
    if case.posts_read:
        previous = state.posts.rows[evidence.history[0]].resource
        if state.resources.rows[previous].posts >= case.min_people:
            _propose_all(candidates, known, memory.resources.rows[previous].tags)

    limit = room(candidates, _NEIGHBOURS)
    assignments = state.resources.rows[case.resource].assignments
    for place in range(SHORTLIST):
        source = resource.tags[place]
        if source:
            near = memory.tags.rows[source]
            weight = resource.counts[place] / (assignments * (known[source].posts + 2.0))
            for other in range(SHORTLIST):
                if weight * near.counts[other] > _LIKELY_NEIGHBOUR:
                    propose(candidates, known, near.tags[other], limit)
    for place in range(min(case.given, 4)):
        if may_follow(state, case, candidates.tags[place]):
            _propose_all(candidates, known, memory.tags.rows[candidates.tags[place]].tags)


@inlined
def may_follow(state: Folksonomy, case: Row, tag: int) -> bool:
    """Whether the tags that go with this one may count. They would expose its few other users."""
    users: int = state.tags.rows[tag].users
    if users >= case.min_people:
        return True
    return users == int(pair_row(state.user_tags, case.user, tag).public_count > 0)


@inlined
def propose(candidates: Candidates, known: Rows, tag: int, limit: int) -> None:
    """A shortlist may be out of date, so this checks that a public post still carries the tag."""
    if candidates.head.listed < limit and known[tag].posts:
        include(candidates, tag, 0)


@kernel
def _propose_all(candidates: Candidates, known: Rows, tags: NDArray[np.int32]) -> None:
    for place in range(len(tags)):
        propose(candidates, known, tags[place], MAX_CANDIDATES)


@inlined
def room(candidates: Candidates, more: int) -> int:
    return int(min(candidates.head.listed + more, MAX_CANDIDATES))

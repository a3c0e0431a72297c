"""A sample of posts votes for its tags."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.adaptive.memory import first_uses
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.lanes import prefetch
from tagreuse_state.compiled.table import Row, Rows
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.threshold import is_shared

MOST_BALLOTS = 8192
_MOST_PEOPLE = 63
_BALLOT = np.dtype(
    [
        ("people", "i8"),  # a bit for each voter
        *((name, "f4") for name in ("posts", "weight", "cubed", "best")),
    ]
)


class Ballots(NamedTuple):
    """Scratch. `rows[i]` is for `tags[i]`, from 1. Row 0 has the sample's totals."""

    head: Row
    tags: NDArray[np.int32]
    rows: Rows
    places: NDArray[np.int16]
    """By tag."""
    voters: NDArray[np.int32]

    @classmethod
    def for_tags(cls, capacity: int) -> Ballots:
        return cls(
            np.ones(1, [("end", "i8")])[0],
            np.zeros(MOST_BALLOTS, np.int32),
            np.zeros(MOST_BALLOTS, _BALLOT),
            np.zeros(capacity, np.int16),
            np.zeros(_MOST_PEOPLE, np.int32),
        )


@kernel
def vote(state: Folksonomy, case: Row, sample: Rows, ballots: Ballots) -> None:
    """Under a threshold, other people's votes for a tag count only if enough people cast them.

    Or a title or a text would give away what one or two of them said of its resource.
    """
    for tag in ballots.tags[1 : ballots.head.end]:
        ballots.places[tag] = 0
    ballots.head.end = 1
    _void(ballots.rows[0])
    for it in sample:
        prefetch(state.posts.rows, it.post)
    for it in sample:
        prefetch(state.assignments.rows, state.posts.rows[it.post].first_assignment)
    if case.min_people > 1:
        _vote_discreetly(state, case, sample, ballots)
    for it in sample:
        if case.min_people <= 1 or it.user == case.user:
            _cast(ballots.rows[0], it.weight)
            for use in first_uses(state.posts.rows[it.post]):
                _cast(_ballot(ballots, state.assignments.rows[use].tag), it.weight)


@kernel
def _vote_discreetly(state: Folksonomy, case: Row, sample: Rows, ballots: Ballots) -> None:
    voters = 0
    for it in sample:
        if it.user != case.user:
            voter = 0
            while voter < voters and ballots.voters[voter] != it.user:
                voter += 1
            if voter == voters < _MOST_PEOPLE:
                ballots.voters[voter] = it.user
                voters += 1
            _cast(ballots.rows[0], it.weight)
            post, read = state.posts.rows[it.post], 0
            for use in range(post.first_assignment, post.first_assignment + post.size):
                tag = state.assignments.rows[use].tag
                if read < len(first_uses(post)) and is_shared(state, case, tag):
                    ballot = _ballot(ballots, tag)
                    ballot.people |= (voter < _MOST_PEOPLE) << voter
                    _cast(ballot, it.weight)
                    read += 1
    for ballot in ballots.rows[1 : ballots.head.end]:
        if ones(ballot.people) < case.min_people:
            _void(ballot)
    if voters < case.min_people:
        _void(ballots.rows[0])


@inlined
def _ballot(ballots: Ballots, tag: int) -> Row:
    """The last row takes what finds no room."""
    if not ballots.places[tag]:
        if ballots.head.end == MOST_BALLOTS - 1:
            return ballots.rows[-1]
        ballots.places[tag], ballots.tags[ballots.head.end] = ballots.head.end, tag
        _void(ballots.rows[ballots.head.end])
        ballots.head.end += 1
    return ballots.rows[ballots.places[tag]]


@inlined
def _cast(ballot: Row, weight: float) -> None:
    ballot.posts += np.float32(1)
    ballot.weight += weight
    ballot.cubed += weight * weight * weight
    ballot.best = max(ballot.best, weight)


@inlined
def _void(ballot: Row) -> None:
    ballot.people = ballot.posts = ballot.weight = ballot.cubed = ballot.best = 0


@inlined
def ones(bits: int) -> int:
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count

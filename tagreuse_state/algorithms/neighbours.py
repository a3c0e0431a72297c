"""Collaborative filtering (Marinho & Schmidt-Thieme, 2008): the votes of similar posts.

`cf_u` asks the resource's other taggers who are most like the user. `cf` also asks the user's own
resources that are most like this one. Where nobody else has tagged the resource, the nearest of all
users vote with their latest posts, as in TagRec. Both read the folksonomy, and store nothing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms import Choice
from tagreuse_state.algorithms.model import Model, Scores
from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.links import Numbers
from tagreuse_state.compiled.table import Row, Rows
from tagreuse_state.loop import Step
from tagreuse_state.memory.candidates import Candidates, Context, clear, include, list_resource
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import uses_of
from tagreuse_state.memory.threshold import is_shared, shows
from tagreuse_state.posts import HELD_OUT, PRIVATE, Posts
from tagreuse_state.ranking import POPULARITY, Query, select_best
from tagreuse_state.suggesting.clues import Clues
from tagreuse_state.suggesting.question import Question

_VARIANT = np.dtype([("column", "i8"), ("neighbours", "i8"), ("with_resources", "?")])
_HEAD = np.dtype([("listed", "i8")])


class _Voters(NamedTuple):
    """Posts that may vote. `rows` holds them as `posts`, so that the later one wins a tie."""

    rows: Rows
    places: NDArray[np.int32]
    similarities: NDArray[np.float64]
    head: Row

    @classmethod
    def up_to(cls, count: int) -> _Voters:
        places = np.arange(count, dtype=np.int32)
        return cls(np.zeros(count, POPULARITY), places, np.zeros(count), np.zeros(1, _HEAD)[0])


class _Scratch(NamedTuple):
    latest: NDArray[np.int32]
    """By resource: the start of the chain of its posts, which keeps deleted and private ones."""
    previous: NDArray[np.int32]
    """By post. Row 0 holds how many are chained."""
    profile: NDArray[np.float64]
    """By tag: what others are compared with. It is zero between uses."""
    context: Context
    other_context: Context
    sums: NDArray[np.float64]
    """By user: the product with the profile, and the sum of squares. It is zero between uses."""
    by_similar_users: _Voters
    on_similar_resources: _Voters
    nearest: NDArray[np.int32]
    weights: NDArray[np.float64]
    candidates: Candidates
    votes: NDArray[np.float64]

    @classmethod
    def of(cls, state: Folksonomy, neighbours: int) -> _Scratch:
        tags, resources = len(state.tags.rows), len(state.resources.rows)
        return cls(
            np.zeros(resources, np.int32),
            np.zeros(len(state.posts.rows), np.int32),
            np.zeros(tags),
            Context.for_tags(tags),
            Context.for_tags(tags),
            np.zeros((len(state.users.rows), 2)),
            _Voters.up_to(len(state.users.rows)),
            _Voters.up_to(resources),
            np.zeros(neighbours, np.int32),
            np.zeros(neighbours),
            Candidates.for_tags(tags),
            np.zeros(tags),
        )


@kernel
def _chain(state: Folksonomy, scratch: _Scratch, before: int) -> None:
    for number in range(scratch.previous[0] + 1, before):
        post = state.posts.rows[number]
        if post.size and not post.flags & HELD_OUT:
            scratch.previous[number] = scratch.latest[post.resource]
            scratch.latest[post.resource] = number
    scratch.previous[0] = before - 1


@inlined
def _set_profile(state: Folksonomy, user: int, factor: int, profile: NDArray[np.float64]) -> float:
    """Write down a multiple of the user's tag counts, and return their sum of squares."""
    squares, row = 0.0, state.users.rows[user].latest_tag
    while row:
        own = state.user_tags.rows[row]
        profile[own.tag] = own.count * factor
        squares, row = squares + float(own.count) ** 2, own.next
    return squares


@inlined
def _enlist(voters: _Voters, post: int, similarity: float) -> None:
    voters.rows[voters.head.listed].posts = post
    voters.similarities[voters.head.listed] = similarity
    voters.head.listed += 1


@inlined
def _count(state: Folksonomy, query: Query, theirs: Row, user: int, scratch: _Scratch) -> None:
    """Add a row of `user_tags` to its user's sums."""
    if query.min_people <= 1 or is_shared(state, query, theirs.tag):
        scratch.sums[user, 0] += theirs.public_count * scratch.profile[theirs.tag]
        scratch.sums[user, 1] += float(theirs.public_count) ** 2


@inlined
def _cosine(user: int, own_squares: float, sums: NDArray[np.float64]) -> float:
    product, squares = sums[user, 0], sums[user, 1]
    sums[user, 0] = sums[user, 1] = 0
    return float(product / math.sqrt(own_squares * squares)) if product else 0.0


@kernel
def _compare_users(state: Folksonomy, query: Query, scratch: _Scratch) -> None:
    """List the resource's posts by others, with the cosine of their tag counts and the user's."""
    voters, number = scratch.by_similar_users, scratch.latest[query.resource]
    own_squares = _set_profile(state, query.user, 1, scratch.profile)
    while number:
        post = state.posts.rows[number]
        if post.user != query.user and shows(state, query, post):
            row = state.users.rows[post.user].latest_tag
            while row:
                _count(state, query, state.user_tags.rows[row], post.user, scratch)
                row = state.user_tags.rows[row].next
            _enlist(voters, number, _cosine(post.user, own_squares, scratch.sums))
        number = scratch.previous[number]
    if own_squares and not voters.head.listed:
        for theirs in state.user_tags.rows[: state.user_tags.head.used]:
            _count(state, query, theirs, theirs.key >> 32, scratch)
        for user in range(state.users.head.used):
            cosine = _cosine(user, own_squares, scratch.sums)
            number = state.users.rows[user].latest_post
            if user == query.user:
                _enlist(voters, number, 1.0)
            elif cosine:
                while number and not shows(state, query, state.posts.rows[number]):
                    number = state.posts.rows[number].previous
                _enlist(voters, number, cosine)
    _set_profile(state, query.user, 0, scratch.profile)


@kernel
def _compare_resources(state: Folksonomy, query: Query, scratch: _Scratch) -> None:
    """List the user's posts whose resources share a tag with this one, with the Jaccard index."""
    ours, theirs = scratch.context, scratch.other_context
    list_resource(state, query, ours)
    for tag in ours.tags[: ours.head.listed]:
        scratch.profile[tag] = 1
    number = state.users.rows[query.user].latest_post * (ours.head.listed > 0)
    while number:
        post = state.posts.rows[number]
        if _is_known(state, query, scratch, post.resource):
            own_post = number * (query.min_people > 1 and not post.flags & PRIVATE)
            other = Query(query.user, post.resource, 0.0, query.given, query.min_people, own_post)
            list_resource(state, other, theirs)
            both = 0.0
            for tag in theirs.tags[: theirs.head.listed]:
                both += scratch.profile[tag]
            if both:
                either = ours.head.listed + theirs.head.listed - both
                _enlist(scratch.on_similar_resources, number, both / either)
        number = post.previous
    for tag in ours.tags[: ours.head.listed]:
        scratch.profile[tag] = 0


@inlined
def _is_known(state: Folksonomy, query: Query, scratch: _Scratch, resource: int) -> bool:
    """Whether enough people have tagged the resource for its tags to count."""
    people, number = 0, scratch.latest[resource]
    while number and people < query.min_people:
        people += shows(state, query, state.posts.rows[number])
        number = scratch.previous[number]
    return people >= query.min_people


@kernel
def _vote(state: Folksonomy, query: Query, variant: Row, scratch: _Scratch) -> int:
    """Leave the votes by candidate, and return how many candidates there are."""
    nearest, weights = scratch.nearest[: variant.neighbours], scratch.weights
    for kind in range(1 + variant.with_resources):
        voters = scratch.on_similar_resources if kind else scratch.by_similar_users
        places = voters.places[: voters.head.listed]
        for rank in range(select_best(voters, places, voters.similarities, True, nearest, weights)):
            post = state.posts.rows[voters.rows[nearest[rank]].posts]
            for use in uses_of(post):
                tag = state.assignments.rows[use].tag
                if post.user == query.user or is_shared(state, query, tag):
                    if not scratch.candidates.places[tag]:
                        scratch.votes[scratch.candidates.head.listed] = 0
                    scratch.votes[include(scratch.candidates, tag, 0)] += weights[rank]
    listed: int = scratch.candidates.head.listed
    clear(scratch.candidates)
    # In `cf_u`, as in TagRec, a tie goes to the tag that got its first vote later.
    tags, votes = scratch.candidates.tags, scratch.votes
    for low in range(listed // 2):
        high = listed - 1 - low
        tags[low], tags[high] = tags[high], tags[low]
        votes[low], votes[high] = votes[high], votes[low]
    return listed


@inlined
def _compare(
    state: Folksonomy, query: Query, before: int, with_resources: bool, scratch: _Scratch
) -> None:
    _chain(state, scratch, before)
    scratch.by_similar_users.head.listed = scratch.on_similar_resources.head.listed = 0
    _compare_users(state, query, scratch)
    if with_resources:
        _compare_resources(state, query, scratch)


@entry
def _score_one(state: Folksonomy, query: Query, variant: Row, scratch: _Scratch) -> int:
    _compare(state, query, state.posts.head.used, variant.with_resources, scratch)
    return _vote(state, query, variant, scratch)


class _Visitor(NamedTuple):
    variants: Rows
    with_resources: bool
    scratch: _Scratch

    @staticmethod
    @kernel
    def visit(self: _Visitor, state: Folksonomy, step: Step) -> None:
        if step.slot < 0:
            return
        scratch = self.scratch
        _compare(state, step.query, step.post, self.with_resources, scratch)
        for variant in self.variants:
            tags = scratch.candidates.tags[: _vote(state, step.query, variant, scratch)]
            at = step.slot, variant.column
            best = step.rankings.tags[at], step.rankings.scores[at]
            select_best(state.tags, tags, scratch.votes, variant.with_resources, *best)


class Neighbours(Model):
    def __init__(self, columns: dict[int, Choice], seed: int) -> None:
        super().__init__(columns, seed)
        variants = [
            (at, it.parameters["neighbours"], it.name == "cf") for at, it in columns.items()
        ]
        self._variants = np.array(variants, _VARIANT)
        self._sized_for: list[int] = []

    @classmethod
    def create(cls, columns: dict[int, Choice], seed: int) -> Sequence[Model]:
        return [cls(columns, seed)]

    def visitor(self, state: Folksonomy, posts: Posts) -> _Visitor:
        with_resources = bool(self._variants["with_resources"].any())
        return _Visitor(self._variants, with_resources, self._scratch_for(state))

    def compact(self, state: Folksonomy, numbers: dict[str, Numbers]) -> None:
        self._sized_for = []

    def suggest(self, state: Folksonomy, clues: Clues, question: Question, column: int) -> Scores:
        (variant,) = self._variants[self._variants["column"] == column]
        scratch = self._scratch_for(state)
        listed = _score_one(state, clues.query, variant, scratch)
        tags, votes = scratch.candidates.tags[:listed].copy(), scratch.votes[:listed].copy()
        return Scores(tags, votes, ties_by_popularity=bool(variant["with_resources"]))

    def _scratch_for(self, state: Folksonomy) -> _Scratch:
        """Tables grow geometrically, so chaining the posts anew each time is cheap."""
        sizes = [len(it.rows) for it in (state.users, state.resources, state.tags, state.posts)]
        if sizes != self._sized_for:
            self._scratch = _Scratch.of(state, self._variants["neighbours"].max())
            self._sized_for = sizes
        return self._scratch

"""Pairwise interaction tensor factorisation (Rendle and Schmidt-Thieme, 2010), learned online."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms import Choice
from tagreuse_state.algorithms.model import Model, Scores
from tagreuse_state.algorithms.pitf.training import Factors, Training, affinity, introduce, learn
from tagreuse_state.compiled.jit import entry, kernel
from tagreuse_state.compiled.links import Numbers, check_links, compacted, numbered, require
from tagreuse_state.compiled.table import filled, find, used, with_room
from tagreuse_state.loop import Step
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.posts import HELD_OUT, PRIVATE, Posts
from tagreuse_state.ranking import NOT_OFFERED, Query, select_best
from tagreuse_state.suggesting.clues import Clues
from tagreuse_state.suggesting.question import Question

_LINKED = {name: ("key", name) for name in ("users", "resources", "tags")}
_LINKED["examples"] = "use", "assignments"
"""By table: the field that says whose each row is, and the folksonomy's table of those."""


class _Candidates(NamedTuple):
    tags: NDArray[np.int32]
    scores: NDArray[np.float64]

    @classmethod
    def for_tags(cls, capacity: int) -> _Candidates:
        return cls(np.empty(capacity, np.int32), np.empty(capacity))


@entry
def _score(factors: Factors, state: Folksonomy, query: Query, candidates: _Candidates) -> int:
    """Fill the candidates, first by row of `factors.tags`, and return how many there are."""
    user = factors.users.rows[find(factors.users, query.user)]
    resource = factors.resources.rows[find(factors.resources, query.resource)]
    count: int = factors.tags.head.used
    best = 0.0
    for row in range(count):
        tag = factors.tags.rows[row]
        score = affinity(user, resource, tag) if state.tags.rows[tag.key].posts else NOT_OFFERED
        candidates.tags[row], candidates.scores[row] = tag.key, score
        best = max(best, score)

    # Private posts train nothing. Read as log odds, a tag that is private on a tenth of the
    # user's posts is at least a tenth as likely as the best.
    owner = state.users.rows[query.user]
    own = state.user_tags.rows[owner.latest_tag]
    while own.count:
        if own.count > own.public_count:
            place = find(factors.tags, own.tag)
            if not place:
                place, count = count, count + 1
                candidates.tags[place], candidates.scores[place] = own.tag, NOT_OFFERED
            lifted = best + math.log((own.count - own.public_count) / owner.posts)
            candidates.scores[place] = max(candidates.scores[place], lifted)
        own = state.user_tags.rows[own.next]
    return count


class _Visitor(NamedTuple):
    factors: Factors
    training: Training
    column: int
    candidates: _Candidates

    @staticmethod
    @kernel
    def visit(self: _Visitor, state: Folksonomy, step: Step) -> None:
        if step.slot >= 0:
            count = _score(self.factors, state, step.query, self.candidates)
            select_best(
                state.tags,
                self.candidates.tags[:count],
                self.candidates.scores,
                True,
                step.rankings.tags[step.slot, self.column],
                step.rankings.scores[step.slot, self.column],
            )
        post = state.posts.rows[step.post]
        if not post.flags & (HELD_OUT | PRIVATE):
            learn(self.factors, self.training, state, post)


@entry
def _relearn(
    factors: Factors, training: Training, state: Folksonomy, posts: NDArray[np.int32]
) -> None:
    for number in posts:
        if not state.posts.rows[number].flags & PRIVATE:
            introduce(factors, training, state, state.posts.rows[number], training.seed)


class Pitf(Model):
    def __init__(self, columns: dict[int, Choice], seed: int) -> None:
        super().__init__(columns, seed)
        ((self._column, choice),) = columns.items()
        chosen = choice.parameters
        self.tables = Factors.of_length(int(chosen["factors"]))._asdict()
        self._training = Training(
            int(chosen["draws"]),
            int(chosen["rivals"]),
            float(chosen["rate"]),
            float(chosen["regularisation"]),
            seed % 2**31,
        )

    def make_room(self, state: Folksonomy, posts: Posts) -> None:
        self._with_room(len(posts), int(posts.sizes.sum()))

    def visitor(self, state: Folksonomy, posts: Posts) -> _Visitor:
        candidates = _Candidates.for_tags(used(state.tags) + int(posts.sizes.sum()))
        return _Visitor(Factors(**self.tables), self._training, self._column, candidates)

    def reinstate(self, state: Folksonomy, posts: NDArray[np.int32]) -> None:
        _relearn(self._with_room(0, 1), self._training, state, posts)

    def check(self, state: Folksonomy) -> None:
        for name, (field, target) in _LINKED.items():
            check_links(self.tables[name], {field: target}, state._asdict())
        require(
            len(set(filled(self.tables["tags"])["key"])) == used(self.tables["tags"]), "factors"
        )

    def compact(self, state: Folksonomy, numbers: dict[str, Numbers]) -> None:
        for name, (field, target) in _LINKED.items():
            own = numbered(numbers[target][filled(self.tables[name])[field]])
            self.tables[name] = compacted(self.tables[name], own, {field: target}, numbers)

    def suggest(self, state: Folksonomy, clues: Clues, question: Question, column: int) -> Scores:
        candidates = _Candidates.for_tags(used(state.tags))
        count = _score(Factors(**self.tables), state, clues.query, candidates)
        offered = np.flatnonzero(candidates.scores[:count] > NOT_OFFERED)
        return Scores(candidates.tags[offered], candidates.scores[offered])

    def _with_room(self, posts: int, assignments: int) -> Factors:
        room = posts, posts, assignments, assignments
        factors = Factors(*map(with_room, Factors(**self.tables), room, strict=True))
        self.tables.update(factors._asdict())
        return factors

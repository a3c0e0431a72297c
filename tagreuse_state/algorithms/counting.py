"""The algorithms that only count. They share their factors, so they are one model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms import FORMULAS, Choice
from tagreuse_state.algorithms.model import Model, Scores
from tagreuse_state.algorithms.popular import Leaders, list_leaders, score_all, score_leaders
from tagreuse_state.compiled.binding import of_one_type
from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.links import Numbers
from tagreuse_state.compiled.table import Row, Rows
from tagreuse_state.limits import MAX_TAGS_PER_POST
from tagreuse_state.loop import Step
from tagreuse_state.memory.activation import WALK, base_levels, fold_weights
from tagreuse_state.memory.candidates import (
    Candidates,
    Context,
    associate,
    clear,
    include,
    include_own_tags,
    list_resource,
)
from tagreuse_state.memory.folksonomy import FOLD_TERMS, Folksonomy
from tagreuse_state.posts import Posts
from tagreuse_state.ranking import NOT_OFFERED, Query, select_best
from tagreuse_state.suggesting.clues import Clues, offer, query_of
from tagreuse_state.suggesting.question import Question

FREQUENCY, RECENCY, SEMCON, GIRP, BLL, BLL_AC, MP_R, BLL_AC_MP_R = map(
    FORMULAS.index,
    ["frequency", "recency", "semcon", "girp", "bll", "bll_ac", "mp_r", "bll_ac_mp_r"],
)
MP, MP_U_R, GIRPTM, BLL_MP_R = map(FORMULAS.index, ["mp", "mp_u_r", "girptm", "bll_mp_r"])
_MIXES = BLL_AC_MP_R, MP_U_R, GIRPTM, BLL_MP_R
"""They add the resource's tags to the user's."""
_TIES_BY_POPULARITY = MP_R, MP, *_MIXES

_VARIANT = np.dtype(
    [
        ("column", "i8"),
        ("formula", "i8"),
        ("decay", "f8"),
        ("own_weight", "f8"),
        ("resource_weight", "f8"),
        ("weights", "f8", FOLD_TERMS),
    ]
)


class Factors(NamedTuple):
    """Scratch, by candidate. The user's own tags come first, then the resource's other tags."""

    candidates: Candidates
    context: Context
    walks: Rows
    activation: NDArray[np.float64]
    association: NDArray[np.float64]
    resource_share: NDArray[np.float64]
    scores: NDArray[np.float64]

    @classmethod
    def for_tags(cls, capacity: int) -> Factors:
        return cls(
            Candidates.for_tags(capacity),
            Context.for_tags(capacity),
            np.zeros(capacity, WALK),
            *np.zeros((4, capacity)),
        )


@inlined
def recency(user_tag: Row) -> float:
    return float(user_tag.last_post + 1 - user_tag.position / MAX_TAGS_PER_POST)


def girp(count: int, since_first: int, since_last: int) -> float:
    """count · f · l^−f, where f and l are the log distances to the first and the last use."""
    first, last = math.log(since_first + 1), math.log(since_last + 1)
    return float(count * first * last**-first)


_compiled_girp = inlined(girp)
_GIRP_OF_ONE_USE = np.array([girp(1, since, since) for since in range(2048)])
"""Most tags have one use, and a power is slow."""


@inlined
def _girp_of(user_tag: Row, posts: int) -> float:
    since = posts - user_tag.last_post
    if user_tag.count == 1 and since < len(_GIRP_OF_ONE_USE):
        return float(_GIRP_OF_ONE_USE[since])
    return _compiled_girp(user_tag.count, posts - user_tag.first_post, since)


@inlined
def _normalise(values: NDArray[np.float64]) -> None:
    total = 0.0
    for value in values:  # `values.sum()` would make every start import scipy
        total += value
    scale = 1 / total
    for place in range(len(values)):
        values[place] *= scale


@kernel
def _gather(state: Folksonomy, query: Query, with_association: bool, factors: Factors) -> None:
    """List the candidates, with the factors that need no parameter."""
    user = state.users.rows[query.user]
    include_own_tags(factors.candidates, state.user_tags, user)
    for place in range(user.tags):
        factors.resource_share[place] = 0
    context = factors.context
    list_resource(state, query, context)
    for index in range(context.head.listed):
        place = include(factors.candidates, context.tags[index], 0)
        factors.resource_share[place] = context.shares[index]
    if with_association:
        associate(state, query, context, factors.candidates, factors.association[: user.tags])


@kernel
def _activate(state: Folksonomy, query: Query, variant: Row, factors: Factors) -> None:
    own = state.users.rows[query.user].tags
    rows, walks, levels = factors.candidates.user_tags[:own], factors.walks, factors.activation
    base_levels(state, rows, query.time, variant.decay, variant.weights[:], walks, levels)
    _normalise(factors.activation[:own])


@inlined
def _score(state: Folksonomy, query: Query, variant: Row, factors: Factors) -> int:
    """Fill `factors.scores`, and return how many of the candidates the algorithm ranks."""
    user = state.users.rows[query.user]
    own: int = user.tags
    listed: int = factors.candidates.head.listed
    formula, scores = variant.formula, factors.scores
    if formula == SEMCON and not (factors.context.head.listed or len(query.given)):
        return 0
    if formula == MP_R:
        for place in range(listed):
            scores[place] = factors.resource_share[place] or NOT_OFFERED
        return listed

    assignments = 0
    for place in range(own):
        user_tag = state.user_tags.rows[factors.candidates.user_tags[place]]
        assignments += user_tag.count
        if formula in (FREQUENCY, MP_U_R):
            scores[place] = user_tag.count
        elif formula == RECENCY:
            scores[place] = recency(user_tag)
        elif formula == SEMCON:
            scores[place] = factors.association[place]
        elif formula in (GIRP, GIRPTM):
            scores[place] = _girp_of(user_tag, user.posts)
        elif formula in (BLL, BLL_MP_R):
            scores[place] = factors.activation[place]
        else:
            scores[place] = factors.activation[place] + factors.association[place]
    if formula in (BLL_AC, BLL_AC_MP_R):
        _normalise(scores[:own])
    if formula not in _MIXES:
        return own

    weight = variant.own_weight / (assignments if formula in (MP_U_R, GIRPTM) else 1)
    for place in range(listed):
        personal = weight * scores[place] if place < own else 0.0
        scores[place] = personal + variant.resource_weight * factors.resource_share[place]
    return listed


@of_one_type
class _Visitor(NamedTuple):
    variants: Rows
    """Sorted by decay, so that each decay's activation is computed once."""
    with_association: bool
    factors: Factors
    leaders: Leaders

    @staticmethod
    @kernel
    def visit(self: _Visitor, state: Folksonomy, step: Step) -> None:
        if step.slot < 0:
            return
        factors = self.factors
        decay, gathered = 0.0, False
        for index in range(len(self.variants)):
            variant = self.variants[index]
            at = step.slot, variant.column
            if variant.formula == MP:
                counted = state.posts.rows[step.post].first_assignment
                list_leaders(
                    state, self.leaders, counted, step.rankings.tags[at], step.rankings.scores[at]
                )
                continue
            if not gathered:
                gathered = True
                _gather(state, step.query, self.with_association, factors)
            if variant.decay != decay:
                decay = variant.decay
                _activate(state, step.query, variant, factors)
            ranked = _score(state, step.query, variant, factors)
            select_best(
                state.tags,
                factors.candidates.tags[:ranked],
                factors.scores,
                variant.formula in _TIES_BY_POPULARITY,
                step.rankings.tags[at],
                step.rankings.scores[at],
            )
        clear(factors.candidates)


@entry
def _score_one(state: Folksonomy, query: Query, variant: Row, factors: Factors) -> int:
    _gather(state, query, True, factors)
    _activate(state, query, variant, factors)
    ranked = _score(state, query, variant, factors)
    clear(factors.candidates)
    return ranked


class _Answerer(NamedTuple):
    clues: Clues
    variant: Row
    factors: Factors
    leaders: Leaders

    @staticmethod
    @kernel
    def visit(self: _Answerer, state: Folksonomy, step: Step) -> None:
        if step.slot < 0:
            return
        query, candidates, scores = (
            query_of(self.clues),
            self.factors.candidates,
            self.factors.scores,
        )
        if self.variant.formula == MP:
            counted, wanted = (
                state.posts.rows[step.post].first_assignment,
                step.rankings.tags.shape[2],
            )
            ranked = score_leaders(state, query, self.leaders, counted, wanted, candidates, scores)
        else:
            ranked = _score_one(state, query, self.variant, self.factors)
        by_popularity = self.variant.formula in _TIES_BY_POPULARITY
        offer(self.clues, candidates.tags[:ranked], scores, by_popularity)


class Counting(Model):
    works_aside = True

    def __init__(self, columns: dict[int, Choice], seed: int) -> None:
        super().__init__(columns, seed)
        self._variants = np.zeros(len(columns), _VARIANT)
        for variant, (column, choice) in zip(self._variants, columns.items(), strict=True):
            variant["column"] = column
            variant["formula"] = FORMULAS.index(choice.name)
            variant["own_weight"] = choice.parameters.get("beta", 1)
            variant["resource_weight"] = 1 - choice.parameters.get("beta", 0)
            if decay := choice.parameters.get("d"):
                variant["decay"], variant["weights"] = decay, fold_weights(decay)
        self._variants = self._variants[np.argsort(self._variants["decay"])]
        formulas = set(self._variants["formula"])
        self._with_association = bool(formulas & {SEMCON, BLL_AC, BLL_AC_MP_R})
        self._factors, self._leaders = Factors.for_tags(0), Leaders.empty()

    @classmethod
    def create(cls, columns: dict[int, Choice], seed: int) -> Sequence[Model]:
        return [cls(columns, seed)]

    def visitor(self, state: Folksonomy, posts: Posts) -> _Visitor:
        return _Visitor(self._variants, self._with_association, self._scratch(state), self._leaders)

    def reinstate(self, state: Folksonomy, posts: NDArray[np.int32]) -> None:
        """Deleting only lowers a tag, but renaming can raise one."""
        first = state.posts.rows["first_assignment"][posts].min()
        self._leaders.head["seen"] = min(self._leaders.head["seen"], first)

    def compact(self, state: Folksonomy, numbers: dict[str, Numbers]) -> None:
        self._leaders = Leaders.empty()

    def answerer(self, state: Folksonomy, clues: Clues, column: int) -> _Answerer:
        (variant,) = self._variants[self._variants["column"] == column]
        return _Answerer(clues, variant, self._scratch(state), self._leaders)

    def suggest(self, state: Folksonomy, clues: Clues, question: Question, column: int) -> Scores:
        (variant,) = self._variants[self._variants["column"] == column]
        factors = self._scratch(state)
        if variant["formula"] == MP:
            ranked = score_all(state, clues.query, factors.candidates, factors.scores)
        else:
            ranked = _score_one(state, clues.query, variant, factors)
        offered = np.flatnonzero(factors.scores[:ranked] > NOT_OFFERED)
        tags, scores = factors.candidates.tags[offered], factors.scores[offered]
        return Scores(tags, scores, variant["formula"] in _TIES_BY_POPULARITY)

    def _scratch(self, state: Folksonomy) -> Factors:
        if len(self._factors.scores) < len(state.tags.rows):
            self._factors = Factors.for_tags(len(state.tags.rows))
        return self._factors

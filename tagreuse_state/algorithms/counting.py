"""The eight algorithms that only count. They share their factors, so they are one model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms import COUNTING, Choice
from tagreuse_state.algorithms.model import Model, Scores
from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.table import Row, Rows
from tagreuse_state.limits import MAX_TAGS_PER_POST
from tagreuse_state.loop import Step
from tagreuse_state.memory.activation import base_level, fold_weights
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
from tagreuse_state.ranking import NOT_OFFERED, Query, Rankings, select_best
from tagreuse_state.suggesting.clues import Clues, offer, query_of
from tagreuse_state.suggesting.question import Question

FREQUENCY, RECENCY, SEMCON, GIRP, BLL, BLL_AC, MP_R, BLL_AC_MP_R = map(
    COUNTING.index,
    ["frequency", "recency", "semcon", "girp", "bll", "bll_ac", "mp_r", "bll_ac_mp_r"],
)
_TIES_BY_POPULARITY = MP_R, BLL_AC_MP_R

_VARIANT = np.dtype(
    [
        ("column", "i8"),
        ("formula", "i8"),
        ("decay", "f8"),
        ("beta", "f8"),
        ("weights", "f8", FOLD_TERMS),
    ]
)


class Factors(NamedTuple):
    """Scratch, by candidate. The user's own tags come first, then the resource's other tags."""

    candidates: Candidates
    context: Context
    activation: NDArray[np.float64]
    association: NDArray[np.float64]
    resource_share: NDArray[np.float64]
    scores: NDArray[np.float64]

    @classmethod
    def for_tags(cls, capacity: int) -> "Factors":
        return cls(
            Candidates.for_tags(capacity), Context.for_tags(capacity), *np.zeros((4, capacity))
        )


@inlined
def recency(user_tag: Row) -> float:
    return float(user_tag.last_post + 1 - user_tag.position / MAX_TAGS_PER_POST)


@inlined
def girp(user_tag: Row, posts: int) -> float:
    """count · f · l^−f, where f and l are the log distances to the first and the last use."""
    first = math.log(posts + 1 - user_tag.first_post)
    last = math.log(posts + 1 - user_tag.last_post)
    return float(user_tag.count * first * last**-first)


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
    for place in range(own):
        user_tag = state.user_tags.rows[factors.candidates.user_tags[place]]
        factors.activation[place] = base_level(
            state.assignments, state.folds, user_tag, query.time, variant.decay, variant.weights
        )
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

    for place in range(own):
        user_tag = state.user_tags.rows[factors.candidates.user_tags[place]]
        if formula == FREQUENCY:
            scores[place] = user_tag.count
        elif formula == RECENCY:
            scores[place] = recency(user_tag)
        elif formula == SEMCON:
            scores[place] = factors.association[place]
        elif formula == GIRP:
            scores[place] = girp(user_tag, user.posts)
        elif formula == BLL:
            scores[place] = factors.activation[place]
        else:
            scores[place] = factors.activation[place] + factors.association[place]
    if formula in (BLL_AC, BLL_AC_MP_R):
        _normalise(scores[:own])
    if formula != BLL_AC_MP_R:
        return own

    for place in range(listed):
        personal = scores[place] if place < own else 0.0
        scores[place] = variant.beta * personal + (1 - variant.beta) * factors.resource_share[place]
    return listed


class _Visitor(NamedTuple):
    variants: Rows
    """Sorted by decay, so that each decay's activation is computed once."""
    with_association: bool
    factors: Factors

    @staticmethod
    @kernel
    def visit(self: "_Visitor", state: Folksonomy, step: Step, rankings: Rankings) -> None:
        if step.slot < 0:
            return
        factors = self.factors
        _gather(state, step.query, self.with_association, factors)
        decay = 0.0
        for index in range(len(self.variants)):
            variant = self.variants[index]
            if variant.decay != decay:
                decay = variant.decay
                _activate(state, step.query, variant, factors)
            ranked = _score(state, step.query, variant, factors)
            select_best(
                state.tags,
                factors.candidates.tags[:ranked],
                factors.scores,
                variant.formula in _TIES_BY_POPULARITY,
                rankings.tags[step.slot, variant.column],
                rankings.scores[step.slot, variant.column],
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

    @staticmethod
    @kernel
    def visit(self: "_Answerer", state: Folksonomy, step: Step, rankings: Rankings) -> None:
        if step.slot >= 0:
            ranked = _score_one(state, query_of(self.clues), self.variant, self.factors)
            tags = self.factors.candidates.tags[:ranked]
            offer(
                self.clues, tags, self.factors.scores, self.variant.formula in _TIES_BY_POPULARITY
            )


class Counting(Model):
    def __init__(self, columns: dict[int, Choice], seed: int) -> None:
        super().__init__(columns, seed)
        self._variants = np.zeros(len(columns), _VARIANT)
        for variant, (column, choice) in zip(self._variants, columns.items(), strict=True):
            variant["column"] = column
            variant["formula"] = COUNTING.index(choice.name)
            variant["beta"] = choice.parameters.get("beta", 0)
            if decay := choice.parameters.get("d"):
                variant["decay"], variant["weights"] = decay, fold_weights(decay)
        self._variants = self._variants[np.argsort(self._variants["decay"])]
        formulas = set(self._variants["formula"])
        self._with_association = bool(formulas & {SEMCON, BLL_AC, BLL_AC_MP_R})
        self._factors = Factors.for_tags(0)

    @classmethod
    def create(cls, columns: dict[int, Choice], seed: int) -> Sequence[Model]:
        return [cls(columns, seed)]

    def visitor(self, state: Folksonomy, posts: Posts) -> _Visitor:
        return _Visitor(self._variants, self._with_association, self._scratch(state))

    def answerer(self, state: Folksonomy, clues: Clues, column: int) -> _Answerer:
        (variant,) = self._variants[self._variants["column"] == column]
        return _Answerer(clues, variant, self._scratch(state))

    def suggest(self, state: Folksonomy, clues: Clues, question: Question, column: int) -> Scores:
        (variant,) = self._variants[self._variants["column"] == column]
        factors = self._scratch(state)
        ranked = _score_one(state, clues.query, variant, factors)
        offered = np.flatnonzero(factors.scores[:ranked] > NOT_OFFERED)
        tags, scores = factors.candidates.tags[offered], factors.scores[offered]
        return Scores(tags, scores, variant["formula"] in _TIES_BY_POPULARITY)

    def _scratch(self, state: Folksonomy) -> Factors:
        if len(self._factors.scores) < len(state.tags.rows):
            self._factors = Factors.for_tags(len(state.tags.rows))
        return self._factors

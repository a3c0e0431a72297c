"""ACT-R's base level: the sum over a tag's uses of (age + 1)^-d. No age is below 0.

The newest uses keep their exact times. Every `FOLD_AFTER` uses are folded into a fixed number of
exponentials, so a tag costs the same however often it was used. That rests on

    x^-d = 1/Γ(d) ∫ λ^d e^(-λx) d(ln λ)

and the trapezoid rule. The rates λ don't depend on d, only their weights do, so one fold serves
every decay. The relative error is under 1e-6 for d from 0.01 to 2 and ages up to 230 years.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.lanes import prefetch
from tagreuse_state.compiled.table import Row, Rows, Table, append, edit
from tagreuse_state.memory.folksonomy import FOLD_AFTER, FOLD_TERMS, Folksonomy

WALK = np.dtype([(name, "i4") for name in ("place", "use", "left")])
"""Scratch for `base_levels`."""

_STEP = 0.5
_GRID = np.exp(3.25 - _STEP * np.arange(FOLD_TERMS))
# The last term never fades. It stands for all the rates too slow to matter.
_RATES = np.append(_GRID[:-1], 0.0)


def fold_weights(decay: float) -> NDArray[np.float64]:
    """What each term of a fold contributes under this decay."""
    weights: NDArray[np.float64] = _STEP * _GRID**decay * np.exp(-_RATES) / math.gamma(decay)
    weights[-1] /= -math.expm1(-_STEP * decay)
    return weights


@kernel
def base_levels(
    state: Folksonomy,
    user_tags: NDArray[np.int32],
    now: float,
    decay: float,
    weights: NDArray[np.float64],
    walks: Rows,
    levels: NDArray[np.float64],
) -> None:
    """The activation of each of these rows. `weights` are the decay's `fold_weights`.

    Their chains of uses are followed side by side, so that the waits for memory overlap.
    """
    walking, uses = 0, state.assignments.rows
    for place, row in enumerate(user_tags):
        user_tag, walk = state.user_tags.rows[row], walks[walking]
        walk.place, walk.use, walk.left = place, user_tag.latest_use, _exact(state, user_tag, now)
        prefetch(uses, walk.use)
        levels[place], walking = 0, walking + (walk.left > 0)
    while walking:
        listed, walking = walks[:walking], 0
        for walk in listed:
            place, use, left, kept = walk.place, uses[walk.use], walk.left - 1, walks[walking]
            levels[place] += _power(max(now - use.time, 0.0) + 1, decay)
            kept.place, kept.use, kept.left = place, use.previous_use, left
            prefetch(uses, use.previous_use)
            walking += left > 0
    for place, row in enumerate(user_tags):
        user_tag = state.user_tags.rows[row]
        if _exact(state, user_tag, now) < user_tag.count:
            fold, total = state.folds.rows[user_tag.fold], levels[place]
            for term in range(FOLD_TERMS):
                total += weights[term] * fold.terms[term] * _fade(_RATES[term] * (now - fold.time))
            levels[place] = total


@inlined
def _exact(state: Folksonomy, user_tag: Row, now: float) -> int:
    """How many uses count by their own times. A fold can't tell which of its are yet to come."""
    uses: int = user_tag.count
    return (
        uses
        if uses < FOLD_AFTER or now < state.folds.rows[user_tag.fold].time
        else uses % FOLD_AFTER
    )


@kernel
def fold_uses(assignments: Table, folds: Table, user_tag: Row) -> None:
    """Fold the latest `FOLD_AFTER` uses. A fold's time is the greatest of its uses'."""
    if not user_tag.fold:
        user_tag.fold = append(folds, 1)
    fold = edit(folds, user_tag.fold)
    now, use = fold.time, user_tag.latest_use
    for _ in range(FOLD_AFTER):
        now, use = max(now, assignments.rows[use].time), assignments.rows[use].previous_use
    for term in range(FOLD_TERMS):
        fold.terms[term] *= _fade(_RATES[term] * (now - fold.time))
    fold.time, use = now, user_tag.latest_use
    for _ in range(FOLD_AFTER):
        age = now - assignments.rows[use].time
        for term in range(FOLD_TERMS):
            fold.terms[term] += _fade(_RATES[term] * age)
        use = assignments.rows[use].previous_use


@inlined
def _power(age: float, decay: float) -> float:
    return 1 / math.sqrt(age) if decay == 0.5 else math.exp(-decay * math.log(age))


@inlined
def _fade(x: float) -> float:
    """e^-x to 1e-10. Most of the rates are far too fast or too slow to need `exp`."""
    if x > 30:
        return 0.0
    if x < 0.007:
        return 1 - x * (1 - x * (1 / 2 - x / 6))
    return math.exp(-x)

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
from tagreuse_state.compiled.table import Row, Table, append, edit
from tagreuse_state.memory.folksonomy import FOLD_AFTER, FOLD_TERMS

_STEP = 0.5
_GRID = np.exp(3.25 - _STEP * np.arange(FOLD_TERMS))
# The last term never fades. It stands for all the rates too slow to matter.
_RATES = np.append(_GRID[:-1], 0.0)


def fold_weights(decay: float) -> NDArray[np.float64]:
    """What each term of a fold contributes under this decay."""
    weights: NDArray[np.float64] = _STEP * _GRID**decay * np.exp(-_RATES) / math.gamma(decay)
    weights[-1] /= -math.expm1(-_STEP * decay)
    return weights


@inlined
def base_level(
    assignments: Table,
    folds: Table,
    user_tag: Row,
    now: float,
    decay: float,
    weights: NDArray[np.float64],
) -> float:
    """The activation of a row of `user_tags`. `weights` are the decay's `fold_weights`."""
    total, use, exact = 0.0, user_tag.latest_use, user_tag.count % FOLD_AFTER
    fold = folds.rows[user_tag.fold * (user_tag.count >= FOLD_AFTER)]
    if now < fold.time:  # A fold can't tell which of its uses are yet to come.
        exact = user_tag.count
    for _ in range(exact):
        total += _power(max(now - assignments.rows[use].time, 0.0) + 1, decay)
        use = assignments.rows[use].previous_use
    for term in range(FOLD_TERMS * (exact < user_tag.count)):
        total += weights[term] * fold.terms[term] * _fade(_RATES[term] * (now - fold.time))
    return total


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

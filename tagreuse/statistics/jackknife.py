"""One method for intervals and tests. A user's posts aren't independent, so it works on users.

The error is the jackknife's, about the whole sample's estimate. It is read against Student's t,
with as many degrees of freedom as there are effective users (Kish, 1965), and at most one fewer
than there are users. With one post a user that is exactly the t-test. It extends to several posts
a user, to a few users who have most of them, and to F1, which is no mean over posts.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from tagreuse.presenting.wording import BEYOND_ACCURACY, NOVELTY
from tagreuse_state.metrics import F1, METRICS, f1, parse, per_post

FEWEST_USERS = 5
"""With fewer there is no interval and no test."""
_FEWEST_IF_ALIKE = 30
"""Fewer may all have one value by chance, which would give an interval of no width."""
SIGNIFICANT = 0.05
_POSTS_AT_ONCE = 500_000

Floats = NDArray[np.float64]


class Outcomes(NamedTuple):
    """By scored post."""

    hits: NDArray[np.integer]
    """Also by algorithm. See `tagreuse_state.metrics`."""
    sizes: NDArray[np.integer]
    users: NDArray[np.integer]
    measured: Mapping[str, Floats] = {}
    """Metrics that don't follow from the hits, also by algorithm. NaN leaves a post out."""
    by_user: bool = False
    """Whether each user weighs the same, rather than each post."""

    def where(self, chosen: NDArray[np.bool_] | NDArray[np.intp] | slice) -> Outcomes:
        measured = {name: values[chosen] for name, values in self.measured.items()}
        return Outcomes(
            self.hits[chosen], self.sizes[chosen], self.users[chosen], measured, self.by_user
        )


class Estimate(NamedTuple):
    value: float | None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    """Against 0. It is below `SIGNIFICANT` exactly when the interval leaves 0 out."""

    @property
    def interval(self) -> list[float] | None:
        return None if self.low is None or self.high is None else [self.low, self.high]


class UserSums:
    """Some metrics summed over each user's posts, from which all estimates follow."""

    def __init__(self, outcomes: Outcomes, metrics: Sequence[str]) -> None:
        self._measured = outcomes.measured.keys()
        self.users, self._user_of = _renumber(outcomes.users)
        self.posts = np.bincount(self._user_of)
        shape = outcomes.hits.shape[1], len(self.users)
        names = {part for metric in metrics for part in self._parts(metric)}
        self._sums = {name: np.zeros(shape) for name in names}
        self._counts = dict.fromkeys(names, np.broadcast_to(self.posts, shape))
        for name in names & self._measured:
            values = outcomes.measured[name].T
            self._sums[name] = np.array([self._add(np.nan_to_num(it)) for it in values])
            self._counts[name] = np.array([self._add(~np.isnan(it)) for it in values])
        if from_hits := names - self._measured:
            for part, column, by_metric in _accuracy(outcomes, from_hits):
                for name, values in by_metric:
                    self._sums[name][column] += self._add(values, part)
        for name in names if outcomes.by_user else ():
            self._sums[name] /= np.maximum(self._counts[name], 1)
            self._counts[name] = np.minimum(self._counts[name], 1)

    def score(self, metric: str, column: int) -> Estimate:
        """For our own metrics, its interval ends where their range does."""
        found = _estimate(*self._jackknife(metric, column))
        name = parse(metric)[0]
        if found.low is None or found.high is None or name not in (F1, *METRICS, *BEYOND_ACCURACY):
            return found
        highest = np.inf if name == NOVELTY else 1.0
        return found._replace(low=max(found.low, 0.0), high=min(found.high, highest))

    def difference(self, metric: str, first: int, second: int) -> Estimate:
        ours, theirs = self._jackknife(metric, first), self._jackknife(metric, second)
        fewer = min(ours[2], theirs[2], key=effective_users)
        return _estimate(ours[0] - theirs[0], ours[1] - theirs[1], fewer)

    def by_user(self, metric: str, column: int) -> Floats:
        return self._of(metric, column, lambda values: values)

    def _jackknife(self, metric: str, column: int) -> tuple[float, Floats, NDArray[Any]]:
        """The score, the same without each user, and each user's weight."""
        score = self._of(metric, column, np.sum)
        without = self._of(metric, column, lambda values: values.sum() - values)
        return float(score), without, self._counts[self._parts(metric)[0]][column]

    def _of(self, metric: str, column: int, total: Any) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            means = [
                total(self._sums[name][column]) / total(self._counts[name][column])
                for name in self._parts(metric)
            ]
        found: Floats = f1(*means) if len(means) > 1 else means[0]
        return found

    def _parts(self, metric: str) -> list[str]:
        name, k = parse(metric)
        return [f"precision@{k}", f"recall@{k}"] if name == F1 else [metric]

    def _add(self, values: NDArray[Any], part: slice = slice(None)) -> NDArray[Any]:
        return np.bincount(self._user_of[part], values, len(self.users))


def effective_users(weights: NDArray[Any]) -> float:
    """How many users of equal weight would say as much."""
    return float(weights.sum()) ** 2 / max(float(np.square(weights, dtype=float).sum()), 1)


def holm(p_values: Floats) -> Floats:
    """Correct for making all of these comparisons, by Holm's step-down method."""
    order = np.argsort(p_values)
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


def _estimate(value: float, without: Floats, weights: NDArray[Any]) -> Estimate:
    if np.isnan(value):
        return Estimate(None)
    if (users := np.count_nonzero(weights)) < FEWEST_USERS:
        return Estimate(value)
    error = float(np.sqrt((users - 1) / users * np.square(without - value).sum()))
    if error < 1e-12 and users < _FEWEST_IF_ALIKE:
        return Estimate(value)
    if max(error, abs(value)) < 1e-12:  # Rounding noise is no evidence.
        return Estimate(0.0, 0.0, 0.0, 1.0)
    freedom = min(effective_users(weights), float(users) - 1)
    margin = float(stdtrit(freedom, 1 - SIGNIFICANT / 2)) * error
    p = 2 * float(stdtr(freedom, -abs(value) / error)) if error else 0.0
    return Estimate(value, value - margin, value + margin, p)


def _accuracy(
    outcomes: Outcomes, metrics: set[str]
) -> Iterator[tuple[slice, int, Iterator[tuple[str, Floats]]]]:
    """Few combinations of hits and size occur, so each one's metrics are computed once."""
    for start in range(0, len(outcomes.users), _POSTS_AT_ONCE):
        part = slice(start, start + _POSTS_AT_ONCE)
        sizes, size_of = _renumber(outcomes.sizes[part])
        for column, hits in enumerate(outcomes.hits[part].T):
            words, word_of = _renumber(hits)
            cases, case_of = _renumber(word_of * len(sizes) + size_of)
            values = per_post(words[cases // len(sizes)], sizes[cases % len(sizes)], metrics)
            yield part, column, ((name, it[case_of]) for name, it in values.items())


def _renumber(values: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """`np.unique` with its inverse, for small integers and without sorting."""
    present = np.bincount(values) > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[values]

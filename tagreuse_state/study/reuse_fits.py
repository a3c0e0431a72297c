"""From the reuse study's pools to slopes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.settings import StudyMethod
from tagreuse_state.study import FACTORS
from tagreuse_state.study.breadth import folksonomy_type
from tagreuse_state.study.reuse import Pools

Floats = NDArray[np.floating[Any]]

_FEWEST_GROUPS = 5
"""With fewer groups of users there is no interval."""
_BARRIER = 1e-4
"""Each pool counts this much of an extra non-reuse, which keeps fitted probabilities below 1."""


class Observations(NamedTuple):
    """One factor's pools. The counts are by group of users and by value."""

    values: NDArray[np.int64]
    observed: Floats
    reused: Floats

    @classmethod
    def of(cls, pools: Pools, factor: str) -> Observations:
        ours = Pools(*(column[pools.factor == FACTORS.index(factor)] for column in pools))
        values, columns = np.unique(ours.value, return_inverse=True)
        groups, rows = np.unique(ours.group, return_inverse=True)
        observed, reused = np.zeros((2, len(groups), len(values)))
        np.add.at(observed, (rows, columns), ours.observed)
        np.add.at(reused, (rows, columns), ours.reused)
        return cls(values, observed, reused)

    def points(self, factor: str, method: StudyMethod) -> tuple[Floats, Floats]:
        """Each pool's x and y, as the method plots them."""
        reused = self.reused.sum(axis=0)
        if method == "paper" and factor == "recency":
            y = reused / reused.max(initial=1)
        else:
            y = reused / self.observed.sum(axis=0)
        return self.values + float(method != "paper" and factor != "frequency"), y


def fit(pools: Pools, method: StudyMethod, counts: Mapping[str, int]) -> dict[str, Any]:
    """Each factor's fit, or None where it doesn't exist or has too little to go on."""
    kind = folksonomy_type(counts)
    fits: dict[str, Any] = {"method": method, "type": kind}
    for factor in FACTORS:
        seen = Observations.of(pools, factor)
        x, y = seen.points(factor, method)
        usable = (x > 0) & (y > 0)
        if usable.sum() < 2 or (factor == "context" and kind == "narrow"):
            fits[factor] = None
            continue
        if method == "paper":
            fits[factor] = _least_squares(np.log(x[usable]), np.log(y[usable]))
        else:
            fits[factor] = _power_law(x, seen, against_exponential=factor == "recency")
        fits[factor] |= {"observed": int(seen.observed.sum()), "reused": int(seen.reused.sum())}
    return fits


def _least_squares(x: Floats, y: Floats) -> dict[str, Any]:
    k, intercept = np.polyfit(x, y, 1)
    r2 = _explained(float(np.var(y - k * x)), float(np.var(y)))
    return {"k": float(k), "r2": r2, "a": float(np.exp(intercept))}


def _power_law(x: Floats, seen: Observations, against_exponential: bool) -> dict[str, Any]:
    # A user's observations aren't independent, so the intervals come from a jackknife: row 0
    # holds everything, and each later row leaves out one group of users.
    observed, reused = (
        counts.sum(axis=0) - np.pad(counts, ((1, 0), (0, 0))) for counts in seen[1:]
    )
    perfect = _log_likelihood(reused[0] / observed[0], observed[0], reused[0])
    flat = _log_likelihood(reused[0].sum() / observed[0].sum(), observed[0], reused[0])

    def describe(slope: str, z: Floats) -> tuple[dict[str, Any], Floats]:
        a, slopes, likelihood = _most_likely(z, observed, reused)
        return {
            slope: float(slopes[0]),
            f"{slope}_interval": _jackknife_interval(slopes),
            "r2": _explained(perfect - likelihood[0], perfect - flat),
            "a": float(a[0]),
        }, likelihood / np.maximum(observed.sum(axis=1), 1)

    power, power_likelihood = describe("k", np.log(x))
    if not against_exponential:
        return power
    exponential, exponential_likelihood = describe("rate", x - 1)
    lead = power_likelihood - exponential_likelihood
    interval = _jackknife_interval(lead)
    low, high = interval or (0, 0)
    return power | {
        "exponential": exponential,
        "power_law_lead": float(lead[0]),
        "power_law_lead_interval": interval,
        "better": "power law" if low > 0 else "exponential" if high < 0 else "undecided",
    }


def _most_likely(z: Floats, observed: Floats, reused: Floats) -> tuple[Floats, Floats, Floats]:
    """Fit p = a·exp(b·z) to each row of counts by Newton's method: a, b and the log-likelihood."""
    scale = np.ptp(z)
    design = np.stack([np.ones_like(z), z / scale])
    missed = observed - reused + _BARRIER

    def objective(parameters: Floats) -> Any:
        log_p = parameters @ design
        with np.errstate(all="ignore"):  # A step past p = 1 gives NaN, and is then halved.
            return np.sum(reused * log_p + missed * np.log(-np.expm1(log_p)), axis=1)

    parameters = np.zeros((len(observed), 2))
    parameters[:, 0] = np.log((reused.sum(axis=1) + 0.5) / (observed.sum(axis=1) + 1))
    for _ in range(100):
        p = np.exp(parameters @ design)
        odds = p / (1 - p)
        gradient = (reused - missed * odds) @ design.T
        curvature = np.einsum("gv,iv,jv->gij", missed * odds / (1 - p), design, design)
        step = np.einsum("gij,gj->gi", np.linalg.pinv(curvature), gradient)
        if np.max(np.sum(step * gradient, axis=1)) < 1e-10:
            break
        floor = objective(parameters) * (1 + 1e-12)
        while not (improves := objective(parameters + step) >= floor).all():
            step[~improves] /= 2
        parameters += step
    likelihood = _log_likelihood(np.exp(parameters @ design), observed, reused)
    return np.exp(parameters[:, 0]), parameters[:, 1] / scale, likelihood


def _log_likelihood(p: Floats, observed: Floats, reused: Floats) -> Any:
    logs = np.log(np.maximum([p, 1 - p], 1e-300))
    return np.sum(reused * logs[0] + (observed - reused) * logs[1], axis=-1)


def _explained(unexplained: float, total: float) -> float:
    return float(max(0, 1 - unexplained / total)) if total > 1e-12 else 0.0


def _jackknife_interval(estimates: Floats) -> list[float] | None:
    """95%, from the whole data's estimate followed by those without each group."""
    from scipy.special import stdtrit

    groups = len(estimates) - 1
    if groups < _FEWEST_GROUPS:
        return None
    margin = stdtrit(groups - 1, 0.975) * np.sqrt((groups - 1) * np.var(estimates[1:]))
    return [float(estimates[0] - margin), float(estimates[0] + margin)]

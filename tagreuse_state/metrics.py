"""The metrics of one ranking.

All of them follow from the number of the post's tags and a word of `hits`: bit k is set if rank
k + 1 is one of those tags, and `LISTED` is set if the algorithm offered anything.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.limits import MAX_TAGS_PER_POST

LIST_LENGTH = 10
LISTED = 1 << LIST_LENGTH
HEADLINES = "f1@5", "f1@5_per_post", "ndcg@10", "ndcg@10_paper"

_RANKS = np.arange(1, LIST_LENGTH + 1)
_DISCOUNTS = 1 / np.log2(np.arange(MAX_TAGS_PER_POST) + 2)
_IDEAL_GAIN = np.concatenate([[0], np.cumsum(_DISCOUNTS)])


class Lists:
    """What metrics are made of: by post and, where it has a second axis, by rank."""

    def __init__(self, hits: NDArray[np.integer], sizes: NDArray[np.integer]) -> None:
        self.sizes, self.listed = sizes, hits >= LISTED
        self.relevant = (hits[:, None] >> (_RANKS - 1)) & 1
        found = self.relevant.cumsum(axis=1)
        self.precision, self.recall = found / _RANKS, found / sizes[:, None]
        self.gain = (self.relevant * _DISCOUNTS[:LIST_LENGTH]).sum(axis=1)


class Metric(NamedTuple):
    """A mean over posts. A name that ends in @ stands for every cut-off."""

    about: str
    of: Callable[[Lists], NDArray[Any]]


METRICS = {
    "f1@5_per_post": Metric(
        "mean of each post's own F1@5", lambda it: f1(it.precision[:, 4], it.recall[:, 4])
    ),
    "ndcg@10": Metric(
        "nDCG with the ideal list cut at 10, as in trec_eval",
        lambda it: it.gain / _IDEAL_GAIN[np.minimum(it.sizes, LIST_LENGTH)],
    ),
    "ndcg@10_paper": Metric(
        "nDCG with all of the post's tags in the ideal list, as in the paper",
        lambda it: it.gain / _IDEAL_GAIN[it.sizes],
    ),
    "coverage": Metric("share of the scored posts that got a list", lambda it: it.listed * 1.0),
    "precision@": Metric("right tags among the first {k}, over {k}", lambda it: it.precision),
    "recall@": Metric("right tags among the first {k}, over the post's tags", lambda it: it.recall),
    "map@": Metric(
        "mean average precision of the first {k}, over the post's tags",
        lambda it: (it.relevant * it.precision).cumsum(axis=1) / it.sizes[:, None],
    ),
    "mrr@": Metric(
        "mean reciprocal rank of the first right tag among the first {k}",
        lambda it: np.maximum.accumulate(it.relevant / _RANKS, axis=1),
    ),
}


def per_post(hits: NDArray[np.integer], sizes: NDArray[np.integer]) -> dict[str, NDArray[Any]]:
    """Each post's value of every metric, at every cut-off."""
    lists, values = Lists(hits, sizes), dict[str, NDArray[Any]]()
    for name, metric in METRICS.items():
        found = metric.of(lists)
        values |= (
            {f"{name}{k}": found[:, k - 1] for k in _RANKS} if name[-1] == "@" else {name: found}
        )
    return values


def describe(metric: str) -> str:
    if metric == "f1@5":
        return "harmonic mean of mean precision@5 and mean recall@5"
    name, _, k = metric.partition("@")
    return (METRICS.get(metric) or METRICS[f"{name}@"]).about.format(k=k)


def with_f1(means: Mapping[str, Any]) -> dict[str, Any]:
    """Add `f1@5`, the one metric that is made of means rather than being one."""
    return {"f1@5": f1(means["precision@5"], means["recall@5"]), **means}


def f1(precision: Any, recall: Any) -> Any:
    return 2 * precision * recall / np.maximum(precision + recall, 1e-300)


MEANS = tuple(per_post(np.zeros(0, int), np.zeros(0, int)))

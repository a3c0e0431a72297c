"""The metrics of one ranking.

All of them follow from the number of the post's tags and a word of `hits`: bit k is set if rank
k + 1 is one of those tags, and `LISTED` is set if the algorithm offered anything.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.limits import MAX_TAGS_PER_POST

LIST_LENGTH = 10
LISTED = 1 << LIST_LENGTH

HEADLINES = {
    "f1@5": "harmonic mean of mean precision@5 and mean recall@5",
    "f1@5_per_post": "mean of each post's own F1@5",
    "ndcg@10": "nDCG with the ideal list cut at 10, as in trec_eval",
    "ndcg@10_paper": "nDCG with all of the post's tags in the ideal list, as in the paper",
}

_RANKS = np.arange(1, LIST_LENGTH + 1)
_DISCOUNTS = 1 / np.log2(np.arange(MAX_TAGS_PER_POST) + 2)
_IDEAL_GAIN = np.concatenate([[0], np.cumsum(_DISCOUNTS)])


def per_post(hits: NDArray[np.integer], sizes: NDArray[np.integer]) -> dict[str, NDArray[Any]]:
    """Each post's value of every metric that is a mean over posts.

    Precision@k divides by k however short the list is. Recall and average precision divide by the
    number of the post's tags, as trec_eval's `recall` and `map_cut` do.
    """
    relevant = (hits[:, None] >> (_RANKS - 1)) & 1
    found = relevant.cumsum(axis=1)
    precision, recall = found / _RANKS, found / sizes[:, None]
    by_cutoff = {
        "precision": precision,
        "recall": recall,
        "map": (relevant * precision).cumsum(axis=1) / sizes[:, None],
        "mrr": np.maximum.accumulate(relevant / _RANKS, axis=1),
    }
    gain = (relevant * _DISCOUNTS[:LIST_LENGTH]).sum(axis=1)
    return {
        "f1@5_per_post": f1(precision[:, 4], recall[:, 4]),
        "ndcg@10": gain / _IDEAL_GAIN[np.minimum(sizes, LIST_LENGTH)],
        "ndcg@10_paper": gain / _IDEAL_GAIN[sizes],
        "coverage": (hits >= LISTED).astype(float),
    } | {f"{name}@{k}": values[:, k - 1] for name, values in by_cutoff.items() for k in _RANKS}


def with_f1(means: Mapping[str, Any]) -> dict[str, Any]:
    """Add `f1@5`, the one metric that is made of means rather than being one."""
    return {"f1@5": f1(means["precision@5"], means["recall@5"]), **means}


def f1(precision: Any, recall: Any) -> Any:
    return 2 * precision * recall / np.maximum(precision + recall, 1e-300)


MEANS = tuple(per_post(np.zeros(0, int), np.zeros(0, int)))

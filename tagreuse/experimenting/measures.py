"""What is measured of one arm, over all its posts up to each of some points."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from producers.simulator.crowd import Crowd
from producers.simulator.knobs import Floats
from tagreuse_state.metrics import per_post

POINTS = 25
_ACCURACY = "ndcg@10"


class Measure(NamedTuple):
    heading: str
    about: str
    digits: int = 3


OF_TAGS = {
    "vocabulary": Measure("vocabulary", "The number of distinct tags.", 0),
    "entropy": Measure("entropy", "The entropy of the tags' shares of all uses, in bits.", 2),
    "gini": Measure("Gini", "How unequally tags are used: 0 if all alike, and at most 1."),
    "agreement": Measure(
        "agreement", "The mean Jaccard index of a post's tags and those of the resource's last."
    ),
    "likeness": Measure("likeness", "The mean cosine between two users' tag counts.", 4),
    "tags_per_post": Measure("tags per post", "The mean number of tags in a post.", 2),
}
OF_SUGGESTIONS = {
    "acceptance": Measure("acceptance", "The share of the shown suggestions that were taken."),
    "keystrokes_saved": Measure(
        "keystrokes saved", "As a share of typing all the posted tags. A click costs one key."
    ),
    "ndcg_posted": Measure("nDCG, posted", "nDCG@10 against what the user posted."),
    "ndcg_meant": Measure(
        "nDCG, meant", "nDCG@10 against what they meant before they saw the list."
    ),
    "ndcg_gap": Measure(
        "nDCG gap", "nDCG@10 against what was posted, less that against what was meant."
    ),
}
MEASURES = OF_TAGS | OF_SUGGESTIONS


def points_of(posts: int) -> NDArray[np.int64]:
    return np.unique(np.ceil(np.linspace(0, posts, POINTS + 1)[1:]).astype(np.int64))


def measure(crowd: Crowd, aided: bool) -> dict[str, Floats]:
    """Each of `MEASURES` and the Unix `time`, at each point. NaN stands for nothing to measure."""
    timeline, order = crowd.timeline, crowd.timeline.order
    stops, sizes, tags = points_of(len(order)), crowd.made.sizes[order], crowd.made.of(order)
    ends, visits = np.cumsum(sizes, dtype=np.int64), crowd.visits[order]
    posts = csr_array((np.ones(len(tags), np.float32), tags, np.concatenate([[0], ends])))

    def total(values: NDArray[Any]) -> Floats:
        totals: Floats = np.cumsum(values, dtype=float)[stops - 1]
        return totals

    def accuracy(hits: NDArray[Any], sizes: NDArray[Any]) -> NDArray[Any]:
        parts = (slice(*span) for span in zip([0, *stops], stops, strict=False))
        sums = [per_post(hits[it], sizes[it], [_ACCURACY])[_ACCURACY].sum() for it in parts]
        return np.cumsum(sums) / stops if aided else stops * np.nan

    by_resource = np.argsort(timeline.resource[order], kind="stable")
    follows = np.diff(timeline.resource[order][by_resource]) == 0
    earlier, later = by_resource[:-1][follows], by_resource[1:][follows]
    shared = posts[earlier].multiply(posts[later]).sum(axis=1)
    jaccard = np.bincount(later, shared / (sizes[earlier] + sizes[later] - shared), len(order))

    found: dict[str, Any] = {"time": timeline.time[order[stops - 1]]}
    counts, rows = csr_array((len(timeline.first_post) - 1, posts.shape[1])), []
    users = np.repeat(timeline.user[order], sizes)
    for start, stop in zip([0, *ends[stops - 1]], ends[stops - 1], strict=False):
        uses = np.ones(stop - start), (users[start:stop], tags[start:stop])
        counts = counts + csr_array(uses, counts.shape)
        rows.append(_of_counts(counts))
    found |= {name: np.array([row[name] for row in rows]) for name in rows[0]}
    with np.errstate(invalid="ignore"):
        found["agreement"] = total(jaccard) / total(np.bincount(later, minlength=len(order)))
    found["tags_per_post"] = total(sizes) / stops
    found["acceptance"] = total(visits["taken"]) / np.maximum(total(visits["shown"]), 1)
    found["keystrokes_saved"] = total(visits["keys_saved"]) / total(visits["keys"])
    found["ndcg_posted"] = accuracy(visits["hits_posted"], sizes)
    found["ndcg_meant"] = accuracy(visits["hits_meant"], timeline.size[order])
    return found | {"ndcg_gap": found["ndcg_posted"] - found["ndcg_meant"]}


def _of_counts(by_user: csr_array[Any, Any]) -> dict[str, float]:
    uses = np.sort(by_user.sum(axis=0))
    shares = uses[uses > 0] / uses.sum()
    lengths = np.sqrt(by_user.power(2).sum(axis=1))
    users = np.count_nonzero(lengths)
    # The square of the unit vectors' sum holds every pair's cosine, and 1 for each user.
    summed = by_user.T @ (1 / np.maximum(lengths, 1))
    return {
        "vocabulary": len(shares),
        "entropy": 0 - shares @ np.log2(shares),
        "gini": shares @ (2 * np.arange(len(shares)) + 1) / len(shares) - 1,
        "likeness": (summed @ summed - users) / (users * (users - 1)) if users > 1 else np.nan,
    }

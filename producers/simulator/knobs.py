"""The model's parameters. docs/simulator.md says what each means."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_POSTS = 50_000_000
MAX_ASSIGNMENTS = 200_000_000

_FEWEST_IN_TOPIC = 10
"""Tags. A small site has fewer topics, down to a dozen, so that none is without."""

Floats = NDArray[np.float64]

SCORES = np.linspace(-5, 5, 81)
"""A distribution is kept as its quantiles at these normal scores, which reach far into a tail."""
LEVELS = np.array([math.erfc(-score / math.sqrt(2)) / 2 for score in SCORES])
STAGES = np.linspace(0, 1, 21) ** 2
"""The shares of the posts at which the vocabulary's growth is kept."""


class Knobs(NamedTuple):
    """A `_spread` says how much users differ, and a `_trend` how the busier ones do."""

    users: float
    posts: float
    narrowness: float
    tags_per_post: float
    novelty: float
    imitation: float
    reuse: float
    decay: float = 0.5
    skew: float = 1.6
    days: float = 1461
    topics: float = 12
    breadth: float = 0.15
    focus: float = 0
    topicality: float = 1
    zipf: float = 1
    cueing: float = 0
    relevance: float = 0
    keepers: float = 0
    conformity: float = 0
    streak: float = 0
    habit: float = 0
    practice: float = 0
    crowding: float = 0
    novelty_spread: float = 0
    novelty_trend: float = 0
    imitation_spread: float = 0
    imitation_trend: float = 0
    reuse_spread: float = 0
    reuse_trend: float = 0
    habit_spread: float = 2
    habit_trend: float = 0
    size_reuse: float = 0
    break_reuse: float = 0
    size_spread: float = 0.6
    size_trend: float = 0
    last_size: float = 0
    gap_trend: float = 0
    last_gap: float = 0
    obscurity_spread: float = 0
    obscurity_trend: float = 0
    last_obscurity: float = 0
    arrival_trend: float = 0
    scale: float = 1.0
    seed: float = 0

    @property
    def n_users(self) -> int:
        return max(1, round(self.users * self.scale))

    @property
    def n_posts(self) -> int:
        return max(self.n_users, round(self.posts * self.scale))

    @property
    def n_resources(self) -> int:
        return max(1, round(self.n_posts / self.narrowness))

    @property
    def n_topics(self) -> int:
        tags = self.novelty * self.tags_per_post * self.n_posts
        return min(round(self.topics), self.n_resources, max(round(tags / _FEWEST_IN_TOPIC), 12))


RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(Knobs._fields, (-5, 5)),
    **{name: (0, 5) for name in Knobs._fields if name.endswith("_spread")},
    **dict.fromkeys(["decay", "skew", "zipf"], (0, 3)),
    **dict.fromkeys(["novelty", "imitation", "reuse"], (0, 1)),
    **dict.fromkeys(
        [
            "focus",
            "topicality",
            "cueing",
            "relevance",
            "keepers",
            "last_obscurity",
            "conformity",
            "streak",
            "habit",
        ],
        (0, 1),
    ),
    "users": (1, MAX_POSTS),
    "posts": (1, MAX_POSTS),
    "narrowness": (1, 10_000),
    "tags_per_post": (1, 200),
    "topics": (1, 10_000),
    "breadth": (0.001, 1),
    "days": (0, 18_000),
    "scale": (0.001, 1_000),
    "seed": (0, 2**32 - 1),
}


class Curves(NamedTuple):
    """Shapes, which the knobs stretch. All but the last are quantiles at `SCORES`."""

    activity: Floats = SCORES
    """The logarithm of a user's posts, standardised."""
    popularity: Floats = 1 + np.exp(1.6 * SCORES)
    """A resource's posts."""
    sizes: Floats = 1 + np.maximum(np.exp(0.45 * SCORES) - 0.55, 0)
    """A post's tags."""
    gaps: Floats = np.where(SCORES < 0.45, 90 * np.exp(SCORES), 20_000 * np.exp(2.2 * SCORES))
    """The seconds between two posts of a user."""
    growth: Floats = STAGES**0.8
    """The share of the tags that have been coined by each of `STAGES`."""


class Model(NamedTuple):
    knobs: Knobs
    curves: Curves = Curves()
    preset: str = ""

    def turned(self, **knobs: float) -> Model:
        return self._replace(knobs=self.knobs._replace(**knobs))


def normal_scores(shares: NDArray[Any]) -> Floats:
    """The scores that these shares of a normal distribution lie below."""
    scores: Floats = np.interp(shares, LEVELS, SCORES)
    return scores

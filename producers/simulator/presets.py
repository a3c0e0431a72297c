"""The simulator's knobs, its presets, and the `PRESET:knob=value` notation."""

import math
from typing import NamedTuple

from tagreuse_state.errors import TagreuseError

MAX_POSTS = 50_000_000
MAX_ASSIGNMENTS = 200_000_000
MAX_PLANTED_HISTORY = 100
MAX_PLANTED_POSTS = 2_000_000


class Knobs(NamedTuple):
    users: float
    posts: float
    narrowness: float
    """Posts per resource."""
    tags_per_post: float
    novelty: float
    """The share of assignments that bring a tag which nobody has used."""
    imitation: float
    """The chance that any other is copied from an earlier post on the resource, given one."""
    reuse: float
    """The chance that one which isn't copied comes from the user's own earlier posts."""
    decay: float = 0.5
    """Each of those earlier uses is picked with weight (seconds since + 1) ** -decay."""
    skew: float = 1.6
    """The deviation of the logarithm of a user's activity."""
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


def _like(
    users: int, resources: int, tags: int, posts: int, tags_per_post: float, **knobs: float
) -> Knobs:
    novelty = tags / (posts * tags_per_post)
    return Knobs(users, posts, posts / resources, tags_per_post, novelty, **knobs)


# Users, resources, tags and posts of the six named after services are the paper's Table 1.
PRESETS = {
    "demo": _like(600, 5_000, 1_200, 20_000, 2.8, imitation=0.35, reuse=0.75, skew=1.1),
    "flickr": _like(9_590, 856_755, 125_119, 856_755, 3.9, imitation=0, reuse=0.9, decay=0.9),
    "citeulike": _like(18_474, 811_175, 273_883, 900_794, 3.4, imitation=0.2, reuse=0.8),
    "bibsonomy": _like(10_179, 683_478, 201_254, 772_108, 3.4, imitation=0.25, reuse=0.8, skew=2),
    "delicious": _like(15_980, 963_741, 184_012, 1_447_267, 2.97, imitation=0.4, reuse=0.8),
    "lastfm": _like(1_892, 12_522, 9_748, 71_062, 2.62, imitation=0.3, reuse=0.92),
    "movielens": _like(4_009, 7_601, 15_238, 55_484, 1.72, imitation=0.3, reuse=0.8, skew=2.2),
    "planted": Knobs(6_000, 90_000, 1, 1, 0, imitation=0, reuse=0.3, skew=0.5),
}
_PLANTED_KNOBS = ("users", "posts", "reuse", "decay", "scale", "seed")
_RANGES = {
    "users": (1, MAX_POSTS),
    "posts": (1, MAX_POSTS),
    "narrowness": (1, 10_000),
    "tags_per_post": (1, 20),
    "novelty": (0, 1),
    "imitation": (0, 1),
    "reuse": (0, 1),
    "decay": (0, 3),
    "skew": (0, 3),
    "scale": (0.001, 1_000),
    "seed": (0, 2**32 - 1),
}
_WHOLE = ("users", "posts", "seed")


def parse(spec: str) -> tuple[str, Knobs]:
    """The preset's name and the knobs that a spec such as `delicious:scale=0.1` asks for."""
    preset, *changes = spec.lower().split(":")
    if preset not in PRESETS:
        raise TagreuseError(f"Unknown preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    allowed = _PLANTED_KNOBS if preset == "planted" else Knobs._fields
    knobs = PRESETS[preset]
    for change in changes:
        name, _, text = change.partition("=")
        if name not in allowed:
            raise TagreuseError(f"{preset} has no knob {name!r}. It has: {', '.join(allowed)}.")
        knobs = knobs._replace(**{name: _value(name, text)})
    _check_sizes(knobs)
    if preset == "planted":
        _check_planted(knobs)
    return preset, knobs


def _value(name: str, text: str) -> float:
    lowest, highest = _RANGES[name]
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not lowest <= value <= highest or (name in _WHOLE and not value.is_integer()):
        kind = "whole number" if name in _WHOLE else "number"
        raise TagreuseError(f"{name} must be a {kind} from {lowest} to {highest:,}, not {text!r}.")
    return value


def _check_sizes(knobs: Knobs) -> None:
    if knobs.posts < knobs.users:
        raise TagreuseError(f"{knobs.users:,.0f} users need at least as many posts.")
    if knobs.n_posts > MAX_POSTS or knobs.n_posts * knobs.tags_per_post > MAX_ASSIGNMENTS:
        raise TagreuseError(
            f"That makes {knobs.n_posts:,} posts. The simulator stops at {MAX_POSTS:,} posts "
            f"or {MAX_ASSIGNMENTS:,} tag assignments."
        )
    if knobs.n_posts > knobs.n_users * knobs.n_resources:
        raise TagreuseError(
            f"{knobs.narrowness:.3g} posts per resource need more users than {knobs.n_users:,}. "
            "Raise the scale or lower the narrowness."
        )


def _check_planted(knobs: Knobs) -> None:
    """It tosses a coin for each of a user's tags at each post, which is quadratic."""
    if knobs.n_posts > min(MAX_PLANTED_HISTORY * knobs.n_users, MAX_PLANTED_POSTS):
        raise TagreuseError(
            f"planted takes at most {MAX_PLANTED_POSTS:,} posts, "
            f"and {MAX_PLANTED_HISTORY} for each user on average."
        )

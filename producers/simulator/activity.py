"""Who posts when, on which resource, with how many tags. No recommender changes any of it."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from producers.simulator.knobs import LEVELS, SCORES, STAGES, Floats, Model, normal_scores
from tagreuse_state.compiled.jit import entry
from tagreuse_state.posts import starts_of

DAY = 86_400
MOST_TAGS = 1_000
"""That a user means to give one post."""
_LAST_DAY = 1_704_067_200  # 2024-01-01
PAUSE = 600
"""What is longer than this is a break, which shrinks if a user would outstay the site."""
_TIERS, _DETOURS, _TRIES = 8, 16, 200
_WORDY, _SOCIAL, _SETTLED, _CURIOUS = np.sqrt([2, 5 / 4, 7, 11])
"""The strides of four traits. Their multiples never fall into step."""
_STRIDES = {"size": _WORDY, "imitation": _SOCIAL, "obscurity": _CURIOUS}
_STRIDES |= {"reuse": _SETTLED, "habit": _SETTLED, "novelty": -_SETTLED}
_KEEPERS = {"reuse": 6, "novelty": -4, "imitation": -6, "size": -1.5, "gap": -0.5}
"""How those lean who keep to a few tags of their own."""


class Timeline(NamedTuple):
    """Posts by user, and each user's by time. User u has `first_post[u]:first_post[u + 1]`."""

    first_post: NDArray[np.int64]
    user: NDArray[np.int32]
    time: NDArray[np.float64]
    resource: NDArray[np.int32]
    order: NDArray[np.int32]
    """The posts by time."""
    size: NDArray[np.int16]
    """How many tags the user has in mind."""
    coined: NDArray[np.int16]
    """How many of those are new to the site."""


def draw_timeline(model: Model) -> Timeline:
    """Users are numbered from the busiest, and resources from the most tagged."""
    knobs = model.knobs
    random = np.random.default_rng(int(knobs.seed))
    counts = _posts_per_user(model)
    first_post = starts_of(counts)
    user = np.repeat(np.arange(knobs.n_users, dtype=np.int32), counts)
    time = _times(model, counts, random)
    order = _sorting(time)
    resource = _resources(model, counts, np.diff(time, prepend=0) > PAUSE, random)
    size = _sizes(model, counts, random)
    timeline = Timeline(first_post, user, time, resource, order, size, np.zeros_like(size))
    _plan_coining(model, timeline, random)
    return timeline


def busyness(counts: NDArray[np.int64]) -> Floats:
    """Each user's number of posts as a normal score, such that the median post's user has 0."""
    values, kind, users = np.unique(counts, return_inverse=True, return_counts=True)
    shares = values * users / counts.sum()
    return normal_scores(np.cumsum(shares) - shares / 2)[kind]


def leaning(model: Model, counts: NDArray[np.int64], trait: str) -> Floats:
    """How far each user departs from the typical one.

    Traits are spread evenly over the users rather than drawn. A few users make most of the posts,
    so their luck would otherwise make another site of each seed.
    """

    def level(stride: float) -> Floats:
        return (0.5 + np.arange(len(counts)) * stride) % 1

    keeps = np.clip((level(_SETTLED) - 1) / max(model.knobs.keepers, 1e-9) * 2 + 2.5, 0, 1)
    own = normal_scores(level(_STRIDES.get(trait, 0)))
    spread, trend = (float(getattr(model.knobs, f"{trait}_{it}", 0)) for it in ("spread", "trend"))
    return spread * own + trend * busyness(counts) + keeps * _KEEPERS.get(trait, 0)


def _apportion(total: int, weights: Floats, most: Any) -> NDArray[np.int64]:
    """Whole shares in proportion to the weights, as far as each one's most allows."""
    shares, weights = np.zeros(len(weights)), weights + 1e-9
    while (missing := total - shares.sum()) > 1e-3 and weights.any():
        shares += weights * (missing / weights.sum())
        weights[shares >= most] = 0
        np.minimum(shares, most, out=shares)
    whole = shares.astype(np.int64)
    shares -= whole
    carried = (np.cumsum(shares, out=shares) + 0.5).astype(np.int32)
    whole += carried
    whole[1:] -= carried[:-1]
    return whole


def _descending(curve: Floats, count: int) -> Floats:
    values: Floats = np.interp(np.linspace(1 - 0.5 / count, 0.5 / count, count), LEVELS, curve)
    return values


def _posts_per_user(model: Model) -> NDArray[np.int64]:
    knobs = model.knobs
    weights = np.exp(knobs.skew * _descending(model.curves.activity, knobs.n_users))
    for _ in range(30):  # Everybody posts once, which leaves less for the others.
        weights *= knobs.n_posts / np.maximum(weights, 1).sum()
    further = np.maximum(weights - 1, 0)
    counts = 1 + _apportion(knobs.n_posts - knobs.n_users, further, knobs.n_resources - 1)
    return np.sort(counts)[::-1]


def _drawn(
    curve: Floats,
    counts: NDArray[np.int64],
    leanings: Floats,
    last: float,
    random: np.random.Generator,
) -> Floats:
    """A value for each post. Users' leanings say who gets the high ones, and not how many do."""
    scores = random.standard_normal(counts.sum())
    scores += np.repeat(leanings, counts)
    scores[np.cumsum(counts)[counts > 1] - 1] += last
    scores -= scores.mean()
    scores /= scores.std() or 1
    values: Floats = np.interp(scores, SCORES, curve)
    return values


def _times(model: Model, counts: NDArray[np.int64], random: np.random.Generator) -> Floats:
    knobs, firsts, span = model.knobs, starts_of(counts)[:-1], model.knobs.days * DAY
    leanings = leaning(model, counts, "gap")
    gaps = _drawn(np.log1p(model.curves.gaps), counts, leanings, knobs.last_gap, random)
    np.expm1(gaps, out=gaps)
    gaps[firsts] = 0
    for kept in PAUSE, 0:
        beyond = np.maximum(gaps - kept, 0)
        excess = np.add.reduceat(gaps, firsts) - span
        cut = np.clip(excess / np.maximum(np.add.reduceat(beyond, firsts), 1e-9), 0, 1)
        beyond *= np.repeat(cut, counts)
        gaps -= beyond
    stay = np.add.reduceat(np.rint(gaps, out=gaps), firsts)
    busy = busyness(counts)
    scores = knobs.arrival_trend * (busy - busy.mean()) + random.standard_normal(len(counts))
    earliness = np.interp(-scores / math.hypot(1, knobs.arrival_trend * busy.std()), SCORES, LEVELS)
    arrival = np.floor(_LAST_DAY - stay - np.maximum(span - stay, 0) * earliness)
    time = np.cumsum(gaps, out=gaps)
    time += np.repeat(arrival - time[firsts], counts)
    return time


def _sizes(
    model: Model, counts: NDArray[np.int64], random: np.random.Generator
) -> NDArray[np.int16]:
    knobs = model.knobs
    leanings = leaning(model, counts, "size")
    further = _drawn(model.curves.sizes - 1, counts, leanings, knobs.last_size, random)
    total = round((knobs.tags_per_post - 1) * len(further))
    return 1 + _apportion(total, further, MOST_TAGS - 1).astype(np.int16)


def _plan_coining(model: Model, timeline: Timeline, random: np.random.Generator) -> None:
    inventive = np.exp(leaning(model, np.diff(timeline.first_post), "novelty"))
    due = np.rint(model.curves.growth * model.knobs.novelty * timeline.size.sum())
    cuts, coined = np.rint(STAGES * len(timeline.order)).astype(int), 0
    for (start, stop), total in zip(itertools.pairwise(cuts), due[1:], strict=True):
        posts = timeline.order[start:stop]
        size = timeline.size[posts]
        weights = size * inventive[timeline.user[posts]] * random.exponential(size=len(posts))
        timeline.coined[posts] = share = _apportion(total - coined, weights, size)
        coined += int(share.sum())


def _resources(
    model: Model, counts: NDArray[np.int64], returns: NDArray[np.bool_], random: np.random.Generator
) -> NDArray[np.int32]:
    """A resource has a ticket for each of its posts, in the urn of its topic and its popularity."""
    knobs, topics = model.knobs, model.knobs.n_topics
    further = _descending(model.curves.popularity, knobs.n_resources) - 1
    crowds = 1 + _apportion(knobs.n_posts - knobs.n_resources, further, knobs.n_users - 1)
    urn = np.arange(len(crowds), dtype=np.int32) % topics * _TIERS
    urn += (np.cumsum(crowds) - crowds // 2 - 1) * _TIERS // knobs.n_posts
    left = np.bincount(urn, crowds, topics * _TIERS).astype(np.int64)
    wanted = _wanted_urns(model, counts, returns, left, random)
    by_urn = np.concatenate(
        [np.arange(it, len(crowds), topics, dtype=np.int32) for it in range(topics)]
    )
    rivals = urn[np.searchsorted(crowds.cumsum(), np.linspace(0, knobs.n_posts, _TIERS * 512))]
    urns = np.repeat(by_urn, crowds[by_urn]), starts_of(left), left, rivals.reshape(_TIERS, -1)
    latest_user = np.full(len(crowds), -1, np.int32)
    _hand_out(wanted, starts_of(counts), urns, latest_user, int(random.integers(2**32)))
    return wanted


def _wanted_urns(
    model: Model,
    counts: NDArray[np.int64],
    returns: NDArray[np.bool_],
    tickets: NDArray[np.int64],
    random: np.random.Generator,
) -> NDArray[np.int32]:
    """Posts go to the urns by rank, so that each urn is wanted as often as it has tickets."""
    knobs, posts = model.knobs, counts.sum()
    taste = np.repeat(random.random(len(counts), np.float32), counts)
    taste += float(knobs.breadth) * random.standard_exponential(posts, np.float32)
    focus = np.array([knobs.focus, knobs.focus**4], np.float32)  # less so after a break
    turns = random.random(posts, np.float32) >= focus[returns.view(np.int8)]
    turns[starts_of(counts)[:-1]] = True
    taste = (taste[turns] % 1)[np.cumsum(turns, dtype=np.int32) - 1]
    urns = np.repeat(np.arange(len(tickets), dtype=np.int32), tickets)
    wanted = np.empty(posts, np.int32)
    wanted[_sorting(taste)] = urns // _TIERS
    leanings = leaning(model, counts, "obscurity")
    obscurity = _drawn(LEVELS, counts, leanings, 0, random)
    lasts = np.cumsum(counts)[(counts > 1) & (random.random(len(counts)) < knobs.last_obscurity)]
    obscurity[lasts - 1] = LEVELS[-1]
    obscurity += wanted
    wanted[_sorting(obscurity)] = urns
    return wanted


def _sorting(values: NDArray[Any]) -> NDArray[np.int32]:
    """Equal values keep their order."""
    return pl.Series(values).arg_sort().cast(pl.Int32).to_numpy(writable=True)


@entry
def _hand_out(
    posts: NDArray[np.int32],
    first_post: NDArray[np.int64],
    urns: tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int64], NDArray[np.int32]],
    latest_user: NDArray[np.int32],
    seed: int,
) -> None:
    """Replace each post's urn by a resource new to its user, from that urn or one soon after."""
    np.random.seed(seed)
    tickets, urn_start, left, rivals = urns
    for user in range(len(first_post) - 2, -1, -1):  # The busiest can best use what is left.
        spare = 0
        for post in range(first_post[user], first_post[user + 1]):
            step = tries = resource = 0
            while tries < _TRIES and step < len(left) + _TRIES:
                urn, beyond = posts[post], step - _DETOURS
                if beyond > 0:  # The topic's tiers in turn, and then the next topic's.
                    urn = ((urn ^ beyond % _TIERS) + beyond // _TIERS * _TIERS) % len(left)
                elif step and urn % _TIERS < _TIERS // 2:  # Any topic's that is as popular.
                    urn = rivals[urn % _TIERS, int(np.random.random() * rivals.shape[1])]
                if left[urn]:
                    place = urn_start[urn] + int(np.random.random() * left[urn])
                    resource, tries = tickets[place], tries + 1
                    if latest_user[resource] != user:
                        left[urn] -= 1
                        tickets[place] = tickets[urn_start[urn] + left[urn]]
                        break
                step += not left[urn] or tries % 4 == 0
            while latest_user[resource] == user:  # The user has all that were found.
                resource, spare = spare, spare + 1
            latest_user[resource], posts[post] = user, resource

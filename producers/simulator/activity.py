"""Who posts when, on which resource, with how many tags."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from producers.simulator.presets import Knobs
from producers.simulator.words import N_TOPICS
from tagreuse_state.compiled.jit import entry
from tagreuse_state.posts import starts_of

DAY = 86_400
_FIRST_DAY = 1_577_836_800  # 2020-01-01
_SPAN = 4 * 365 * DAY
_POSTS_PER_SESSION = 3
_TRIES_FOR_TOPIC = 4


class Activity(NamedTuple):
    """Posts by user, and each user's by time. User u has `first_post[u]:first_post[u + 1]`."""

    first_post: NDArray[np.int64]
    user: NDArray[np.int32]
    time: NDArray[np.float64]
    resource: NDArray[np.int32]
    topic: NDArray[np.int8]
    """Of each resource."""


def draw_activity(knobs: Knobs, random: np.random.Generator) -> Activity:
    counts = _posts_per_user(knobs, random)
    first_post = starts_of(counts)
    user = np.repeat(np.arange(knobs.n_users, dtype=np.int32), counts)
    favourite = random.integers(N_TOPICS, size=knobs.n_users)
    interest = (favourite[user] + random.geometric(0.5, len(user)) - 1) % N_TOPICS
    # One post vouches for each resource, so that their number is exact.
    founders = random.choice(len(user), knobs.n_resources, replace=False)
    resource = np.full(len(user), -1, np.int32)
    resource[founders] = np.arange(len(founders))
    time = _times(first_post, user, random)
    activity = Activity(first_post, user, time, resource, interest[founders].astype(np.int8))
    seed = int(random.integers(2**32))
    _share_resources(activity, interest, np.full(len(founders), -1), seed)
    return activity


def draw_sizes(knobs: Knobs, activity: Activity, random: np.random.Generator) -> NDArray[np.int64]:
    """Each post's number of tags. Some users are wordier than others."""
    wordiness = random.gamma(2.5, size=knobs.n_users)[activity.user]
    extra = wordiness * ((knobs.tags_per_post - 1) / wordiness.mean())
    return 1 + random.poisson(extra, len(extra))


def _posts_per_user(knobs: Knobs, random: np.random.Generator) -> NDArray[np.int64]:
    """Log-normal, at least 1, and at most half of the resources where that leaves enough room."""
    most = max(knobs.n_resources // 2, -(-knobs.n_posts // knobs.n_users))
    weights = random.lognormal(sigma=knobs.skew, size=knobs.n_users)
    counts = np.ones(knobs.n_users, np.int64)
    while missing := knobs.n_posts - counts.sum():
        weights[counts == most] = 0
        counts = np.minimum(counts + random.multinomial(missing, weights / weights.sum()), most)
    return counts


def _times(
    first_post: NDArray[np.int64], user: NDArray[np.int32], random: np.random.Generator
) -> NDArray[np.float64]:
    """Whole seconds: about a minute between the posts of a session, and long uneven breaks."""
    counts, firsts = np.diff(first_post), first_post[:-1]

    def running_total(gaps: NDArray[np.float64]) -> NDArray[np.float64]:
        total = np.cumsum(gaps)
        total -= total[firsts][user]
        return total

    opens_session = random.random(len(user)) < 1 / _POSTS_PER_SESSION
    pauses = running_total(np.ceil(random.lognormal(np.log(60), 1, len(user))))
    breaks = running_total(opens_session * random.lognormal(0, 1.5, len(user)))
    stay = _SPAN * random.random(len(counts)) ** (1 + 10 / counts)  # busy users stay longer
    arrival = _FIRST_DAY + (_SPAN - stay) * random.random(len(counts))
    stretch = stay / np.maximum(breaks[first_post[1:] - 1], 1)
    time: NDArray[np.float64] = np.floor(arrival[user] + breaks * stretch[user]) + pauses
    return time


@entry
def _share_resources(
    activity: Activity, interest: NDArray[np.int64], latest_user: NDArray[np.int64], seed: int
) -> None:
    """Give each post that has none a resource new to its user: often a popular one, on topic."""
    np.random.seed(seed)
    for user in range(len(activity.first_post) - 1):
        posts = range(activity.first_post[user], activity.first_post[user + 1])
        for post in posts:
            if activity.resource[post] >= 0:
                latest_user[activity.resource[post]] = user
        for post in posts:
            tries = 0
            while activity.resource[post] < 0:
                tries += 1
                resource = int(len(latest_user) * np.random.random() ** 2.2)
                on_topic = activity.topic[resource] == interest[post]
                if latest_user[resource] != user and (on_topic or tries >= _TRIES_FOR_TOPIC):
                    latest_user[resource] = user
                    activity.resource[post] = resource

"""Which tags each post gets. Tag number `rank * N_TOPICS + topic` belongs to that topic."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from producers.simulator.activity import DAY, Activity, draw_sizes
from producers.simulator.presets import Knobs
from producers.simulator.words import N_TOPICS
from tagreuse_state.compiled.jit import entry, kernel
from tagreuse_state.posts import starts_of

_TRIES = 12
"""Draws that may repeat one of the post's tags before a new tag is coined instead."""


class Assignments(NamedTuple):
    """Post p of an `Activity` has `tags[starts[p]:starts[p + 1]]`."""

    starts: NDArray[np.int64]
    tags: NDArray[np.int32]


class _World(NamedTuple):
    activity: Activity
    made: Assignments
    use_time: NDArray[np.float64]
    """Of each assignment."""
    resource_posts: NDArray[np.int32]
    """The posts so far on resource r: `resource_count[r]` of them, from `resource_start[r]`."""
    resource_start: NDArray[np.int64]
    resource_count: NDArray[np.int32]
    vocabulary: NDArray[np.int64]
    """How many tags each topic has."""
    used: NDArray[np.bool_]
    """For the tags that the topics start with."""
    bands: NDArray[np.float64]


def draw_tags(
    knobs: Knobs, activity: Activity, order: NDArray[np.int64], random: np.random.Generator
) -> Assignments:
    """Tag the posts one after another, in `order`."""
    sizes = draw_sizes(knobs, activity, random)
    starts = starts_of(sizes)
    n_tags = knobs.novelty * knobs.n_posts * knobs.tags_per_post
    common = max(1, int(n_tags / 8 / N_TOPICS))
    world = _World(
        activity,
        Assignments(starts, np.empty(starts[-1], np.int32)),
        np.repeat(activity.time, sizes),
        np.empty(len(order), np.int32),
        starts_of(np.bincount(activity.resource)),
        np.zeros(len(activity.topic), np.int32),
        np.full(N_TOPICS, common),
        np.zeros(common * N_TOPICS, np.bool_),
        np.empty(64),
    )
    seed = int(random.integers(2**32))
    _tag_posts(world, Knobs(*map(float, knobs)), order, n_tags, seed)
    return world.made


@kernel
def _weigh_bands(world: _World, first: int, stop: int, decay: float) -> int:
    """Bound the weight of the user's uses `first:stop`, in bands that double in size going back.

    Band b starts 2**b uses back, and its first use is its heaviest. Returns the number of bands.
    """
    band, total = 0, 0.0
    while stop - (1 << band) >= first:
        age = world.use_time[stop] - world.use_time[stop - (1 << band)]
        total += min(1 << band, stop - first - (1 << band) + 1) * (age + 1) ** -decay
        world.bands[band] = total
        band += 1
    return band


@kernel
def _recall(world: _World, first: int, stop: int, n_bands: int, decay: float) -> int:
    """One of the uses, exactly by its weight: rejection sampling under the bands' bounds."""
    now = world.use_time[stop]
    while True:
        band, point = 0, np.random.random() * world.bands[n_bands - 1]
        while world.bands[band] < point:
            band += 1
        newest = stop - (1 << band)
        use = newest - int(np.random.random() * min(1 << band, newest - first + 1))
        older = (now - world.use_time[use] + 1) / (now - world.use_time[newest] + 1)
        if np.random.random() < older**-decay:
            return use


@kernel
def _imitate(world: _World, resource: int) -> int:
    """One of the assignments of one of the resource's posts."""
    place = int(np.random.random() * world.resource_count[resource])
    post = world.resource_posts[world.resource_start[resource] + place]
    start, stop = world.made.starts[post], world.made.starts[post + 1]
    return int(start + np.random.random() * (stop - start))


@kernel
def _holds(tags: NDArray[np.int32], start: int, stop: int, tag: int) -> bool:
    while start < stop and tags[start] != tag:
        start += 1
    return start < stop


@entry
def _tag_posts(
    world: _World, knobs: Knobs, order: NDArray[np.int64], tags_to_come: float, seed: int
) -> None:
    np.random.seed(seed)
    activity, starts, tags = world.activity, world.made.starts, world.made.tags
    slots_to_come = len(tags)
    for post in order:
        resource, start = activity.resource[post], starts[post]
        topic = activity.topic[resource]
        first = starts[activity.first_post[activity.user[post]]]
        n_bands = _weigh_bands(world, first, start, knobs.decay)
        for slot in range(start, starts[post + 1]):
            tag = -1
            for _ in range(0 if np.random.random() * slots_to_come < tags_to_come else _TRIES):
                if world.resource_count[resource] and np.random.random() < knobs.imitation:
                    drawn = tags[_imitate(world, resource)]
                elif n_bands and np.random.random() < knobs.reuse:
                    drawn = tags[_recall(world, first, start, n_bands, knobs.decay)]
                else:  # from the topic's vocabulary, by Zipf's law
                    rank = int((world.vocabulary[topic] + 1) ** np.random.random()) - 1
                    drawn = rank * N_TOPICS + topic
                if not _holds(tags, start, slot, drawn):
                    tag = drawn
                    break
            if tag < 0:
                tag = world.vocabulary[topic] * N_TOPICS + topic
                world.vocabulary[topic] += 1
                tags_to_come -= 1
            elif tag < len(world.used) and not world.used[tag]:
                world.used[tag] = True
                tags_to_come -= 1
            tags[slot] = tag
            slots_to_come -= 1
        world.resource_posts[world.resource_start[resource] + world.resource_count[resource]] = post
        world.resource_count[resource] += 1


def plant_recency(knobs: Knobs, activity: Activity, random: np.random.Generator) -> Assignments:
    """Each post has one tag that is new to its user, and each of the user's earlier tags with
    probability `reuse * (days since its last use + 1) ** -decay`, independently.
    """
    counts, firsts = np.diff(activity.first_post), activity.first_post[:-1]
    last_use = activity.time.copy()  # of the tag that each post brought
    posts = [np.arange(len(last_use))]
    tags = [posts[0] - firsts[activity.user]]
    for number in range(1, counts.max()):
        first = firsts[counts > number, None]
        now, earlier = activity.time[first + number], first + np.arange(number)
        chance = knobs.reuse * ((now - last_use[earlier]) / DAY + 1) ** -knobs.decay
        row, tag = np.nonzero(random.random(chance.shape) < chance)
        last_use[earlier[row, tag]] = now[row, 0]
        posts.append(first[row, 0] + number)
        tags.append(tag)
    post = np.concatenate(posts)
    in_order = np.concatenate(tags)[np.argsort(post, kind="stable")]
    return Assignments(starts_of(np.bincount(post)), in_order.astype(np.int32))

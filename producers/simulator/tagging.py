"""Which tags a user has in mind for a post, given all that was posted before.

Tag number `rank * topics + topic` belongs to that topic, as does the resource of that number.
Each choice has random numbers of its own, so that what happens at one post shifts no later draw.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from producers.simulator.activity import PAUSE, Timeline, leaning
from producers.simulator.knobs import Floats, Knobs, Model
from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.lanes import prefetch
from tagreuse_state.compiled.table import scramble
from tagreuse_state.posts import starts_of

_AHEAD = 4
_TRIES = 12
"""Draws that may repeat one of the post's tags before the topic's next tag is taken instead."""
_LOOKS = 8
"""How many tags a user looks at, for one that they have used or that stands out."""
_FLAT_TOP = 4
"""Mandelbrot's offset to the ranks of Zipf's law."""
_TYPICAL_HISTORY, _TYPICAL_CROWD = 30, 4
"""The earlier posts, of the user and on the resource, at which `reuse` and `imitation` hold."""
_CHANCES = "imitation", "reuse", "streak", "habit", "cueing"

Tags = NDArray[np.int32]


class Assignments(NamedTuple):
    """Post p of a `Timeline` has `sizes[p]` of the tags, from `starts[p]`."""

    starts: NDArray[np.int64]
    sizes: NDArray[np.int16]
    tags: Tags

    def of(self, posts: NDArray[np.int32]) -> Tags:
        """These posts' tags, laid end to end."""
        sizes = self.sizes[posts]
        places = np.repeat(self.starts[posts] - starts_of(sizes)[:-1], sizes)
        places += np.arange(len(places))
        return self.tags[places]


class World(NamedTuple):
    """A site's people, and what they remember. A user's assignments lie together, in order."""

    knobs: Knobs
    timeline: Timeline
    made: Assignments
    use_time: NDArray[np.int32]
    """Of each assignment."""
    user_start: NDArray[np.int64]
    own_tags: Tags
    """A hash table for each user, of their tags plus 1."""
    own_list: Tags
    """The same tags, from the user's start."""
    own_count: NDArray[np.int32]
    chances: Floats
    """By user: of imitation, of reuse, of a streak, of a habit and of a cue."""
    resource_posts: NDArray[np.int32]
    """The posts so far on a resource lie from the first of its `resource_span` to the second."""
    resource_span: NDArray[np.int32]
    vocabulary: NDArray[np.int64]
    """How many tags each topic has, and last their sum."""
    bands: Floats
    seen: Tags
    dice: NDArray[np.int64]

    @classmethod
    def of(cls, model: Model, timeline: Timeline, spare: int = 0) -> World:
        """With room for this many tags more in each post than its user has in mind."""
        knobs, counts = model.knobs, np.diff(timeline.first_post)
        firsts, posts = timeline.first_post[:-1], len(timeline.user)
        user_start = starts_of(np.add.reduceat(timeline.size, firsts, dtype=int) + spare * counts)
        starts, room = np.zeros(posts, np.int64), user_start[-1]
        starts[firsts] = user_start[:-1]
        spans = starts_of(np.bincount(timeline.resource))[:-1].astype(np.int32)
        return cls(
            Knobs(*map(float, knobs)),
            timeline,
            Assignments(starts, np.zeros(posts, np.int16), np.zeros(room, np.int32)),
            np.empty(room, np.int32),
            user_start,
            np.zeros(
                room * 5 // 4 + len(counts) if knobs.cueing or knobs.relevance or spare else 0,
                np.int32,
            ),
            np.zeros(room if knobs.relevance else 0, np.int32),
            np.zeros(len(counts), np.int32),
            np.column_stack([_chances(model, counts, it) for it in _CHANCES]),
            np.empty(posts, np.int32),
            np.column_stack([spans, spans]),
            np.zeros(knobs.n_topics + 1, np.int64),
            np.empty(64),
            np.empty(_LOOKS, np.int32),
            np.zeros(1, np.int64),
        )


def _chances(model: Model, counts: NDArray[np.int64], trait: str) -> Floats:
    """Users' leanings shift their log-odds, and the knob stays the mean over the posts."""
    mean, odds = getattr(model.knobs, trait), np.exp(leaning(model, counts, trait))
    if mean in (0, 1):
        return np.full(len(counts), float(mean))
    for _ in range(50):
        found = counts @ (odds / (1 + odds))
        odds *= mean / (1 - mean) * (counts @ (1 / (1 + odds))) / found
    chances: Floats = odds / (1 + odds)
    return chances


def draw_tags(model: Model, timeline: Timeline) -> Assignments:
    """What is posted when nothing is suggested."""
    world = World.of(model, timeline)
    _tag_posts(world)
    return world.made


@entry
def _tag_posts(world: World) -> None:
    order = world.timeline.order
    for number, post in enumerate(order):
        if number + 2 * _AHEAD < len(order):
            _look_ahead(world, order[number + _AHEAD], order[number + 2 * _AHEAD])
        intend(world, post)
        publish(world, post)


@inlined
def _look_ahead(world: World, soon: int, later: int) -> None:
    """Fetch what two coming posts will read. In time order, posts lie all over the arrays."""
    timeline, made = world.timeline, world.made
    prefetch(timeline.user, later)
    prefetch(timeline.resource, later)
    prefetch(timeline.time, later)
    prefetch(timeline.size, later)
    prefetch(timeline.coined, later)
    prefetch(made.starts, later)
    prefetch(made.sizes, later)
    prefetch(world.resource_span[timeline.resource[soon]], 0)
    prefetch(made.tags, made.starts[soon])
    prefetch(world.use_time, made.starts[soon])


@inlined
def cast_for(world: World, post: int, choice: int) -> None:
    """Turn to the random numbers of one of a post's choices."""
    world.dice[0] = scramble(scramble(int(world.knobs.seed) + 1) + (post << 12) + choice)


@inlined
def luck(world: World) -> float:
    """The next of them, from 0 up to 1."""
    world.dice[0] += 0x1E3779B97F4A7C15
    return (scramble(world.dice[0]) & 2**53 - 1) / 2.0**53


@inlined
def holds(tags: Tags, start: int, stop: int, tag: int) -> bool:
    while start < stop and tags[start] != tag:
        start += 1
    return start < stop


@inlined
def has_used(world: World, user: int, tag: int) -> bool:
    return bool(world.own_tags[_place_of(world, user, tag)])


@inlined
def _place_of(world: World, user: int, tag: int) -> int:
    first = world.user_start[user] * 5 // 4 + user
    stop = world.user_start[user + 1] * 5 // 4 + user + 1
    place: int = first + ((scramble(tag) & 0xFFFFFFFF) * (stop - first) >> 32)
    while world.own_tags[place] and world.own_tags[place] != tag + 1:
        place = place + 1 if place + 1 < stop else first
    return place


@inlined
def _tilted(chance: float, odds: float) -> float:
    return chance * odds / (1 - chance + chance * odds)


@inlined
def _tag_from(world: World, post: int) -> int:
    return int(world.made.tags[world.made.starts[post] + int(luck(world) * world.made.sizes[post])])


@inlined
def _imitate(world: World, resource: int) -> int:
    first, stop = world.resource_span[resource, 0], world.resource_span[resource, 1]
    return _tag_from(world, world.resource_posts[first + int(luck(world) * (stop - first))])


@inlined
def _own(world: World, first: int, stop: int) -> int:
    return int(world.made.tags[first + int(luck(world) * (stop - first))])


@inlined
def _leading(world: World, resource: int, first: int, stop: int) -> int:
    """The first tag to be seen twice: among the uses `first:stop` if any, or on the resource."""
    for look in range(_LOOKS):
        world.seen[look] = _own(world, first, stop) if stop else _imitate(world, resource)
        if holds(world.seen, 0, look, world.seen[look]):
            return int(world.seen[look])
    return int(world.seen[0])


@inlined
def _cued(world: World, user: int, resource: int) -> int:
    """A tag of the resource that the user has used, or -1."""
    for _ in range(_LOOKS):
        tag = _imitate(world, resource)
        if has_used(world, user, tag):
            return tag
    return -1


@inlined
def _relevant(world: World, user: int, topic: int) -> int:
    """Any of the user's tags, however seldom used: one of the topic, if that is soon found."""
    for _ in range(min(4 * _LOOKS, 2 * world.own_count[user])):
        tag = world.own_list[world.user_start[user] + int(luck(world) * world.own_count[user])]
        if tag % (len(world.vocabulary) - 1) == topic:
            break
    return int(tag)


@inlined
def _age(world: World, now: float, use: int) -> float:
    return float(now - world.use_time[use] + 1)


@inlined
def _weigh_bands(world: World, now: float, first: int, stop: int) -> int:
    """Bound the weight of the user's uses `first:stop`, in bands that double in size going back.

    Band b starts 2**b uses back, and its first use is its heaviest. Returns the number of bands.
    """
    band, total = 0, 0.0
    while stop - (1 << band) >= first:
        newest = stop - (1 << band)
        total += min(1 << band, newest - first + 1) * _age(world, now, newest) ** -world.knobs.decay
        world.bands[band] = total
        band += 1
    return band


@inlined
def _recall(world: World, now: float, first: int, stop: int, n_bands: int) -> int:
    """The tag of one of the uses, exactly by its weight: rejection sampling under the bounds."""
    while True:
        band, point = 0, luck(world) * world.bands[n_bands - 1]
        while world.bands[band] < point:
            band += 1
        newest = stop - (1 << band)
        use = newest - int(luck(world) * min(1 << band, newest - first + 1))
        if luck(world) < (_age(world, now, use) / _age(world, now, newest)) ** -world.knobs.decay:
            return int(world.made.tags[use])


@inlined
def _common(world: World, topic: int) -> int:
    """By Zipf's law, oldest first: a tag of the topic, or else of any."""
    topics, vocabulary = len(world.vocabulary) - 1, world.vocabulary
    if luck(world) < world.knobs.topicality:
        power = 1 - world.knobs.zipf or 1e-6
        rank = int((((vocabulary[topic] + 1) ** power - 1) * luck(world) + 1) ** (1 / power)) - 1
    else:
        tag = int(_FLAT_TOP * (vocabulary[topics] / _FLAT_TOP + 1) ** luck(world)) - _FLAT_TOP
        rank, topic = tag // topics, tag % topics
    return int(max(min(rank, vocabulary[topic] - 1), 0) * topics + topic)


@kernel
def intend(world: World, post: int) -> None:
    """Give the post the tags that its user has in mind."""
    knobs, timeline, tags = world.knobs, world.timeline, world.made.tags
    user, resource, now = timeline.user[post], timeline.resource[post], timeline.time[post]
    first, start, size = world.user_start[user], world.made.starts[post], timeline.size[post]
    history, topics = post - timeline.first_post[user], len(world.vocabulary) - 1
    topic = resource % topics
    crowd = world.resource_span[resource, 1] - world.resource_span[resource, 0]
    wordiness, n_bands = size / knobs.tags_per_post, 0
    imitation = reuse = streak = 0.0
    if crowd:
        odds = math.pow(crowd / _TYPICAL_CROWD, knobs.crowding)
        imitation = _tilted(world.chances[user, 0], odds)
    if history:
        odds = math.pow(history / _TYPICAL_HISTORY, knobs.practice)
        odds *= math.pow(wordiness, knobs.size_reuse)
        odds *= math.exp(knobs.break_reuse * (now - timeline.time[post - 1] > PAUSE))
        reuse = _tilted(world.chances[user, 1], odds)
    if history and timeline.resource[post - 1] % topics == topic:
        streak = world.chances[user, 2]

    for place in range(size):
        cast_for(world, post, place)
        tag = -1
        for _ in range(_TRIES * (place < size - timeline.coined[post])):
            if luck(world) < imitation:
                conforms = luck(world) < knobs.conformity
                tag = _leading(world, resource, 0, 0) if conforms else _imitate(world, resource)
            elif luck(world) >= reuse:
                tag = _common(world, topic)
            elif luck(world) < streak:
                tag = _tag_from(world, post - 1)
            elif luck(world) < world.chances[user, 3]:
                tag = _leading(world, resource, first, start)
            else:
                cued = luck(world) < world.chances[user, 4]
                tag = _cued(world, user, resource) if cued and crowd else -1
                if tag < 0 and luck(world) < knobs.relevance:
                    tag = _relevant(world, user, topic)
                if tag < 0:
                    n_bands = n_bands or _weigh_bands(world, now, first, start)
                    tag = _recall(world, now, first, start, n_bands)
            if not holds(tags, start, start + place, tag):
                break
        if tag < 0:
            tag = world.vocabulary[topic] * topics + topic
            world.vocabulary[topic] += 1
            world.vocabulary[topics] += 1
        if holds(tags, start, start + place, tag):
            tag, turns = topic, 1  # The topic's tags in turn, and then those of the next ones.
            while holds(tags, start, start + place, tag):
                known = turns <= topics and tag // topics + 1 < world.vocabulary[tag % topics]
                tag, turns = (tag + topics, turns) if known else (topic + turns, turns + 1)
        tags[start + place] = tag
    world.made.sizes[post] = size


@inlined
def publish(world: World, post: int) -> None:
    """Let the post's tags, as they now are, be remembered by its user and seen by others."""
    timeline, made = world.timeline, world.made
    user, resource = timeline.user[post], timeline.resource[post]
    stop = made.starts[post] + made.sizes[post]
    for use in range(made.starts[post], stop):
        world.use_time[use] = timeline.time[post]
        if len(world.own_tags):
            place = _place_of(world, user, made.tags[use])
            if len(world.own_list) and not world.own_tags[place]:
                world.own_list[world.user_start[user] + world.own_count[user]] = made.tags[use]
                world.own_count[user] += 1
            world.own_tags[place] = made.tags[use] + 1
    if post + 1 < timeline.first_post[user + 1]:
        made.starts[post + 1] = stop
    world.resource_posts[world.resource_span[resource, 1]] = post
    world.resource_span[resource, 1] += 1

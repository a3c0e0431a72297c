"""A user meets a list of suggestions, and posts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from producers.simulator.acceptance import Acceptance
from producers.simulator.tagging import (
    Tags,
    World,
    cast_for,
    has_used,
    holds,
    intend,
    luck,
    publish,
)
from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.table import Rows
from tagreuse_state.loop import Step
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import uses_of
from tagreuse_state.posts import Texts

VISIT = np.dtype(
    [
        ("hits_meant", "u2"),  # a bit for each rank, as `metrics` has them
        ("hits_posted", "u2"),
        ("shown", "i1"),
        ("taken", "i1"),
        ("keys", "i4"),  # that typing all the post's tags would take, with one to end each
        ("keys_saved", "i4"),
    ]
)
_FAMILIAR_FIT, _STRANGE_FIT = 0.5, 0.1
"""Of `persuasion`: for a tag of the user's or of the resource's topic, and for any other."""
_POSTS_READ = 16
"""The latest on a resource, for whether others gave it a tag."""
_FIRST_CHOICE = 2048
"""The choices before it are those of the tags in mind."""


class People(NamedTuple):
    world: World
    habits: Acceptance
    names: Texts
    """Of the tags."""
    visits: Rows
    """By post."""
    clicked: NDArray[np.bool_]
    """Scratch, by place in a post."""


@inlined
def _fit(world: World, post: int, tag: int) -> float:
    """Of a tag that wasn't meant, as a share of `persuasion`."""
    made, resource = world.made, world.timeline.resource[post]
    first, stop = world.resource_span[resource, 0], world.resource_span[resource, 1]
    for other in world.resource_posts[max(first, stop - _POSTS_READ) : stop]:
        if holds(made.tags, made.starts[other], made.starts[other] + made.sizes[other], tag):
            return 1.0
    on_topic = (tag - resource) % (len(world.vocabulary) - 1) == 0
    familiar = on_topic or has_used(world, world.timeline.user[post], tag)
    return _FAMILIAR_FIT if familiar else _STRANGE_FIT


@inlined
def _hits(tags: Tags, offered: Tags) -> int:
    word = 0
    for rank, tag in enumerate(offered):
        word |= holds(tags, 0, len(tags), tag) << rank
    return word


@inlined
def _tempted(people: People, post: int, rank: int) -> float:
    """The least fit at which the suggestion at this rank is taken."""
    cast_for(people.world, post, _FIRST_CHOICE + rank)
    chance = people.habits.acceptance * (rank + 1) ** -people.habits.position_bias
    return float((1 - luck(people.world)) / chance)


@inlined
def _displaced(world: World, clicked: NDArray[np.bool_]) -> int:
    """One of the meant tags still to be typed, or -1. It is drawn, as new tags stand last."""
    chosen, typed = -1, 0
    for place in range(len(clicked)):
        typed += not clicked[place]
        if not clicked[place] and luck(world) * typed < 1:
            chosen = place
    return chosen


@kernel
def _respond(people: People, post: int, offered: Tags) -> None:
    world, habits, visit, clicked = people.world, people.habits, people.visits[post], people.clicked
    intend(world, post)
    size = meant = int(world.made.sizes[post])
    tags, shown = world.made.tags[world.made.starts[post] :], offered[: habits.k]
    visit.hits_meant, visit.shown = _hits(tags[:size], offered), len(shown)

    for place in range(meant):
        clicked[place] = False
        for rank, tag in enumerate(shown):
            clicked[place] |= tag == tags[place] and _tempted(people, post, rank) <= 1
    for rank, tag in enumerate(shown):
        if visit.hits_meant >> rank & 1:
            continue
        needed = _tempted(people, post, rank)
        if needed <= habits.persuasion and needed <= habits.persuasion * _fit(world, post, tag):
            place = _displaced(world, clicked[:meant]) if luck(world) < habits.replacement else -1
            if place < 0:
                place, size = size, size + 1
            tags[place], clicked[place] = tag, True

    for place in range(size):
        letters = people.names.starts[tags[place] + 1] - people.names.starts[tags[place]]
        visit.keys += letters + 1
        visit.keys_saved += letters * clicked[place]
        visit.taken += clicked[place]
    visit.hits_posted, world.made.sizes[post] = _hits(tags[:size], offered), size
    publish(world, post)


@entry
def respond(people: People, post: int, offered: Tags) -> None:
    """Make the post, given the tags that its user is offered, best first."""
    _respond(people, post, offered)


@entry
def respond_to_nothing(people: People, nothing: Tags) -> None:
    for post in people.world.timeline.order:
        _respond(people, post, nothing)


class Respondents(NamedTuple):
    """Visits the engine's loop, for a batch in which a question comes before each post.

    A question is a held-out post, so it is ranked and never learned. The post after it is blank
    until its user has seen the list, and repeats a tag to fill the places that are left.
    """

    people: People
    posts: NDArray[np.int32]
    tags: Texts
    tag_starts: NDArray[np.int64]
    """These two are the batch's."""
    numbers: Tags
    """By the engine's row of a tag, its number in the simulation."""
    offered: Tags

    @staticmethod
    @kernel
    def visit(self: Respondents, state: Folksonomy, step: Step) -> None:
        post, made, names = self.posts[step.index // 2], self.people.world.made, self.people.names
        if step.slot < 0:
            for place, use in enumerate(uses_of(state.posts.rows[step.post])):
                self.numbers[state.assignments.rows[use].tag] = made.tags[made.starts[post] + place]
            return
        listed = 0
        for rank in range(len(self.offered)):
            if step.rankings.scores[step.slot, -1, rank]:
                self.offered[listed] = self.numbers[step.rankings.tags[step.slot, -1, rank]]
                listed += 1
        _respond(self.people, post, self.offered[:listed])

        first, starts = self.tag_starts[step.index + 1], self.tags.starts
        for place in range(self.tag_starts[step.index + 2] - first):
            tag = made.tags[made.starts[post] + min(place, made.sizes[post] - 1)]
            start, letters = starts[first + place], names.starts[tag + 1] - names.starts[tag]
            for letter in range(letters):
                self.tags.data[start + letter] = names.data[names.starts[tag] + letter]
            starts[first + place + 1] = start + letters
        following = self.tag_starts[step.index + 2]
        if following + 1 < len(starts):  # The next question's tag is the "?" that comes next.
            starts[following + 1] = starts[following] + 1

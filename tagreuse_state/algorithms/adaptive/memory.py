"""What the ranker counts besides the folksonomy. Private posts reach none of the shared counts.

Work per post stays bounded because nothing here is a full list. A user, a resource or a tag
keeps a shortlist of the few tags that go with it most often.
"""

import math
from typing import NamedTuple

from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.lanes import prefetch
from tagreuse_state.compiled.table import (
    Row,
    Rows,
    Table,
    append,
    edit,
    find,
    new_table,
    pair_key,
    row_type,
    with_room,
)
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import tag_pair_key, uses_of
from tagreuse_state.posts import PRIVATE

SHORTLIST = 16
TAGS_READ = 24
"""How many of one post's tags are read where the cost would otherwise multiply."""
RESOURCE_POSTS_READ = 48
_HEAT_POSTS = 500

_SHORTLIST = {"tags": ("i4", SHORTLIST), "counts": ("i4", SHORTLIST)}
_ROWS = {
    "users": row_type(**_SHORTLIST, posts="i4"),
    "resources": row_type(**_SHORTLIST, latest_post="i4"),
    "tags": row_type(
        **_SHORTLIST,
        posts="i4",
        capitalised="i4",
        shown="i4",  # to someone who had never used it, by being on the resource
        adopted="i4",  # by such a person
        heat="f4",  # its uses, fading with the clock, as of `clock`
        clock="i4",
    ),
    "posts": row_type(
        previous="i4",  # on the same resource
        reused="f4",  # the share of its tags that the user had used before
        imitated="f4",  # the share that the resource had, or -1 if it had none
        invented="f4",  # the share that nobody had used
    ),
    "everyone": row_type(**_SHORTLIST, clock="i4"),
}


class Memory(NamedTuple):
    """The first four tables have the same row numbers as the folksonomy's."""

    users: Table
    resources: Table
    tags: Table
    posts: Table
    everyone: Table
    """Row 1 lists the tags with the most users. Its clock counts public posts."""


def new_memory() -> Memory:
    memory = Memory(**{name: with_room(new_table(row), 1) for name, row in _ROWS.items()})
    memory.everyone.head["used"] += 1
    return memory


@inlined
def keep_pace(state: Folksonomy, memory: Memory) -> None:
    """Extend the tables that share the folksonomy's row numbers."""
    append(memory.users, state.users.head.used - memory.users.head.used)
    append(memory.resources, state.resources.head.used - memory.resources.head.used)
    append(memory.tags, state.tags.head.used - memory.tags.head.used)
    append(memory.posts, state.posts.head.used - memory.posts.head.used)


@inlined
def fetch_notes(state: Folksonomy, memory: Memory, post: Row) -> None:
    """Start fetching the rows that counting the post will change."""
    prefetch(memory.users.rows, post.user)
    prefetch(memory.resources.rows, post.resource)
    for use in first_uses(post):
        prefetch(memory.tags.rows, state.assignments.rows[use].tag)


@inlined
def first_uses(post: Row) -> range:
    return range(post.first_assignment, post.first_assignment + min(post.size, TAGS_READ))


@inlined
def pair_row(table: Table, first: int, second: int) -> Row:
    return table.rows[find(table, pair_key(first, second))]


@inlined
def heat(tag: Row, clock: int) -> float:
    return float(tag.heat * math.exp(max((tag.clock - clock) / _HEAT_POSTS, -20)))


@kernel
def note_habits(state: Folksonomy, memory: Memory, number: int) -> None:
    """Note where a new post's tags came from. The folksonomy has not counted it yet."""
    post, notes = state.posts.rows[number], edit(memory.posts, number)
    public, clock = not post.flags & PRIVATE, memory.everyone.rows[1].clock
    for use in uses_of(post):
        tag = state.assignments.rows[use].tag
        own = pair_row(state.user_tags, post.user, tag)
        known = (own.public_count if public else own.count) > 0
        offered = pair_row(state.resource_tags, post.resource, tag).count > 0
        notes.reused += known / post.size
        notes.imitated += offered / post.size
        notes.invented += (not known and not state.tags.rows[tag].posts) / post.size
        if public:
            shared = edit(memory.tags, tag)
            shared.adopted += offered and not known
            shared.heat, shared.clock = heat(shared, clock) + 1, clock
    if not state.resources.rows[post.resource].posts:
        notes.imitated = -1
    if public:
        edit(memory.everyone, 1).clock += 1
        resource = edit(memory.resources, post.resource)
        notes.previous, resource.latest_post = resource.latest_post, number
        if state.posts.head.wiped:
            _unchain_deleted(state.posts, memory.posts, number)
        for place in range(SHORTLIST):
            tag = resource.tags[place]
            if tag and not pair_row(state.user_tags, post.user, tag).public_count:
                edit(memory.tags, tag).shown += 1


@inlined
def _unchain_deleted(posts: Table, notes: Table, number: int) -> None:
    """From the resource's latest posts, or each edit would make them slower to read."""
    for _ in range(RESOURCE_POSTS_READ):
        earlier = notes.rows[number].previous
        while earlier and not posts.rows[earlier].size:
            earlier = edit(notes, number).previous = notes.rows[earlier].previous
        number = earlier
        if not number:
            break


@kernel
def count(state: Folksonomy, memory: Memory, number: int, step: int, new: bool) -> None:
    """Count a post (step 1) or take it out (-1). The folksonomy has yet to count a `new` one."""
    post = state.posts.rows[number]
    if post.flags & PRIVATE:
        return
    for use in uses_of(post):
        notes = edit(memory.tags, state.assignments.rows[use].tag)
        notes.posts += step
        notes.capitalised += step * (state.assignments.rows[use].spelling > 0)
        if not notes.posts:  # or a private use would keep these alive
            notes.heat = notes.adopted = notes.shown = 0

    user, resource = edit(memory.users, post.user), edit(memory.resources, post.resource)
    everyone = edit(memory.everyone, 1)
    user.posts += step
    for use in first_uses(post):
        tag = state.assignments.rows[use].tag
        notes = edit(memory.tags, tag)
        uses = pair_row(state.user_tags, post.user, tag).public_count
        there = pair_row(state.resource_tags, post.resource, tag).count
        _tally(user.tags, user.counts, tag, step, new * (uses + 1))
        _tally(resource.tags, resource.counts, tag, step, new * (there + 1))
        for other_use in first_uses(post):
            other = state.assignments.rows[other_use].tag
            if other != tag:
                together = state.tag_pairs.rows[find(state.tag_pairs, tag_pair_key(tag, other))]
                _tally(notes.tags, notes.counts, other, step, new * (together.count + 1))
        people = min(state.tags.rows[tag].users + (not uses), notes.posts)
        place = place_in(everyone.tags, everyone.counts, tag)
        if everyone.tags[place] == tag or people >= everyone.counts[place]:
            everyone.tags[place], everyone.counts[place] = tag, people


@inlined
def place_in(tags: Rows, counts: Rows, tag: int) -> int:
    """The tag's place in a shortlist, or else the weakest."""
    best = 1 << 62  # No branch: the outcome is seldom foreseeable.
    for place in range(SHORTLIST):
        best = min(best, (-(1 << 32) if tags[place] == tag else counts[place]) * SHORTLIST + place)
    return best % SHORTLIST


@kernel
def _tally(tags: Rows, counts: Rows, tag: int, step: int, total: int) -> None:
    """Step a tag's count. An unlisted tag displaces the weakest if its `total` is as high.

    Where no total is known (0), it wears the weakest down, as in Misra and Gries's method.
    """
    place = place_in(tags, counts, tag)
    if tags[place] == tag:
        counts[place] += step
        tags[place] *= counts[place] > 0
    elif step > 0 and max(total, 1) >= counts[place]:
        tags[place], counts[place] = tag, max(total, 1)
    elif step > 0 and not total:
        counts[place] -= 1

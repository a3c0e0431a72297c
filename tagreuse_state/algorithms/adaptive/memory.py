"""What the ranker counts besides the folksonomy. Private posts reach none of the shared counts.

Work per post stays bounded because nothing here is a full list. A user, a resource, a tag or a
word keeps a shortlist of the few tags that go with it most often.
"""

from typing import NamedTuple

import numpy as np

from tagreuse_state.algorithms.adaptive.words import extended, hash_words
from tagreuse_state.folksonomy import Folksonomy
from tagreuse_state.jit import inlined, kernel
from tagreuse_state.learning import tag_pair_key, uses_of
from tagreuse_state.posts import PRIVATE
from tagreuse_state.table import (
    Row,
    Rows,
    Table,
    edit,
    find,
    find_or_add,
    new_table,
    pair_key,
    row_type,
    with_room,
)

SHORTLIST = 16
TAGS_READ = 24
"""How many of one post's tags are read where the cost would otherwise multiply."""
TAG_WORDS = 4

_SHORTLIST = {"tags": ("i4", SHORTLIST), "counts": ("i4", SHORTLIST)}

_ROWS = {
    "users": row_type(**_SHORTLIST, posts="i4"),
    "resources": row_type(**_SHORTLIST, latest_post="i4"),
    "tags": row_type(
        **_SHORTLIST,
        posts="i4",
        name="i8",  # its key in `names`
        words=("u4", TAG_WORDS),
        shown="i4",  # to someone who had never used it, by being on the resource
        adopted="i4",  # by such a person
        heat="f4",  # its uses, fading with the clock
        latest_clock="i4",
        latest_time="f8",
    ),
    "posts": row_type(
        previous="i4",  # on the same resource
        title="u8",  # a bit for each word
        reused="f4",  # the share of its tags that the user had used before
        imitated="f4",  # the share that the resource had, or -1 if it had none
        invented="f4",  # the share that nobody had used
    ),
    "words": row_type(key="i8", **_SHORTLIST, posts="i4"),
    "names": row_type(key="i8", tag="i4"),
    "everyone": row_type(**_SHORTLIST, clock="i4"),
}
HEAT_POSTS = 500


class Memory(NamedTuple):
    """The first four tables have the same row numbers as the folksonomy's."""

    users: Table
    resources: Table
    tags: Table
    posts: Table
    words: Table
    names: Table
    """From a tag's words to the tag."""
    everyone: Table
    """Row 1 lists the tags with the most users. Its clock counts public posts."""


def new_memory() -> Memory:
    memory = Memory(**{name: with_room(new_table(row), 1) for name, row in _ROWS.items()})
    memory.everyone.head["used"] += 1
    return memory


@inlined
def keep_pace(memory: Memory, state_tags: Table, post: Row, number: int) -> None:
    """Extend the tables that share the folksonomy's row numbers, to cover a new post."""
    memory.users.head.used = max(memory.users.head.used, post.user + 1)
    memory.resources.head.used = max(memory.resources.head.used, post.resource + 1)
    memory.tags.head.used = state_tags.head.used
    memory.posts.head.used = number + 1


@inlined
def word_bit(word: Row) -> int:
    return np.uint64(1) << np.uint64(word.hash * 0x1E3779B97F4A7C15 >> 58 & 63)  # type: ignore[return-value]


@inlined
def heat(tag: Row, clock: int) -> float:
    return float(tag.heat / (1 + (clock - tag.latest_clock) / HEAT_POSTS))


@kernel
def note_habits(state: Folksonomy, memory: Memory, number: int) -> None:
    """Note where a new post's tags came from. The folksonomy has not counted it yet."""
    post, notes = state.posts.rows[number], edit(memory.posts, number)
    for use in uses_of(post):
        tag = state.assignments.rows[use].tag
        own = state.user_tags.rows[find(state.user_tags, pair_key(post.user, tag))]
        there = state.resource_tags.rows[find(state.resource_tags, pair_key(post.resource, tag))]
        notes.reused += ((own.count if post.flags & PRIVATE else own.public_count) > 0) / post.size
        notes.imitated += (there.count > 0) / post.size
        notes.invented += (state.tags.rows[tag].posts == 0) / post.size
        if not post.flags & PRIVATE:
            shared, clock = edit(memory.tags, tag), memory.everyone.rows[1].clock
            shared.adopted += there.count > 0 and not own.public_count
            shared.heat = heat(shared, clock) + 1
            shared.latest_clock, shared.latest_time = clock, post.time
    if not state.resources.rows[post.resource].posts:
        notes.imitated = -1
    if not post.flags & PRIVATE:
        resource = edit(memory.resources, post.resource)
        notes.previous, resource.latest_post = resource.latest_post, number
        edit(memory.everyone, 1).clock += 1
        for tag in resource.tags:
            own = state.user_tags.rows[find(state.user_tags, pair_key(post.user, tag))]
            if tag and not own.public_count:
                edit(memory.tags, tag).shown += 1


@kernel
def count(
    state: Folksonomy, memory: Memory, number: int, title: Rows, step: int, scratch: Rows
) -> None:
    """Count a post in the shortlists (step 1), or take it out (step -1)."""
    post, notes = state.posts.rows[number], edit(memory.posts, number)
    memory.tags.head.used = state.tags.head.used
    notes.title = 0
    for word in title[: len(title) * (step > 0)]:
        notes.title |= word_bit(word)
    if post.flags & PRIVATE:
        return
    user = edit(memory.users, post.user)
    user.posts += step
    read = state.assignments.rows[post.first_assignment :][: min(post.size, TAGS_READ)]
    for assignment in read:
        tag = assignment.tag
        own = state.user_tags.rows[find(state.user_tags, pair_key(post.user, tag))]
        there = state.resource_tags.rows[find(state.resource_tags, pair_key(post.resource, tag))]
        _tally(user, tag, step, own.public_count + 1)
        _tally(edit(memory.resources, post.resource), tag, step, there.count + 1)
        if step < 0 or not own.public_count:
            _tally(edit(memory.everyone, 1), tag, step, state.tags.rows[tag].users + 1)
        for other in read:
            if other.tag != tag:
                pair = state.tag_pairs.rows[find(state.tag_pairs, tag_pair_key(tag, other.tag))]
                _tally(edit(memory.tags, tag), other.tag, step, pair.count + 1)

    for word in title:
        followers = edit(memory.words, find_or_add(memory.words, word.hash | 1 << 62))
        followers.posts += step
        for assignment in read:
            _tally(followers, assignment.tag, step, 0)
        if not followers.posts:
            followers.key = 0

    for use in uses_of(post):
        tag = state.assignments.rows[use].tag
        name, notes_of_tag = state.tags.rows[tag], edit(memory.tags, tag)
        if not notes_of_tag.posts:
            words = hash_words(state.text.rows[name.text_start :][: name.text_length], scratch)
            for place in range(words):
                notes_of_tag.name = extended(notes_of_tag.name, scratch[place])
                if place < TAG_WORDS:
                    notes_of_tag.words[place] = scratch[place].hash
            notes_of_tag.name |= 1 << 62
        notes_of_tag.posts += step
        if step > 0:
            row = find_or_add(memory.names, notes_of_tag.name)
            if notes_of_tag.posts > memory.tags.rows[memory.names.rows[row].tag].posts:
                edit(memory.names, row).tag = tag
        elif not notes_of_tag.posts:
            row = find(memory.names, notes_of_tag.name)
            if memory.names.rows[row].tag == tag:
                retired = edit(memory.names, row)
                retired.key = retired.tag = 0
            notes_of_tag.name = notes_of_tag.heat = notes_of_tag.latest_time = 0
            for place in range(TAG_WORDS):
                notes_of_tag.words[place] = 0


@inlined
def _tally(shortlist: Row, tag: int, step: int, total: int) -> None:
    """Step a tag's count. An unlisted tag displaces the weakest if its `total` is as high.

    Where no total is kept (0), it wears the weakest down instead, as in Misra and Gries's method.
    """
    weakest = 0
    for place in range(SHORTLIST):
        if shortlist.tags[place] == tag:
            shortlist.counts[place] += step
            if not shortlist.counts[place]:
                shortlist.tags[place] = 0
            return
        if shortlist.counts[place] < shortlist.counts[weakest]:
            weakest = place
    if step > 0 and max(total, 1) >= shortlist.counts[weakest]:
        shortlist.tags[weakest], shortlist.counts[weakest] = tag, max(total, 1)
    elif step > 0 and not total:
        shortlist.counts[weakest] -= 1

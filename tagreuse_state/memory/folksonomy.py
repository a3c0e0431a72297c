"""The state that every algorithm shares: who gave which tags to what, and the counts over that.

Lists are chains of row numbers, newest first: a user's `latest_tag` names a row of `user_tags`,
whose `next` names the tag that the user took up before it, and so on down to 0. "Public" counts
leave out private posts, which reach only their owner's rows. Held-out posts are recorded in
`posts` and `assignments`, and counted nowhere.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.changes import MEANING
from tagreuse_state.compiled.links import Links
from tagreuse_state.compiled.table import Table, new_table, row_type, with_room
from tagreuse_state.limits import PAIRED_IF_WIDE, WIDE_ABOVE
from tagreuse_state.memory.names import NAME_FIELDS
from tagreuse_state.posts import Posts

FOLD_AFTER = 64
"""How many uses of a tag keep their exact times. See `activation`."""
FOLD_TERMS = 80

USER = row_type(
    **NAME_FIELDS,
    posts="i4",
    tags="i4",
    latest_post="i4",  # chained by `previous`
    latest_tag="i4",
    latest_time="f8",
)
RESOURCE = row_type(
    **NAME_FIELDS,
    posts="i4",  # public, and so also the number of people who tagged it
    assignments="i4",
    latest_tag="i4",
)
TAG = row_type(
    **NAME_FIELDS,
    posts="i4",  # c(i), public like the two below
    users="i4",
    resources="i4",
    first_use="i4",  # the first public assignment, which settles ties
    pairs="i4",
    latest_pair="i4",
    public="i4",  # its place among the public tags, from 1; these four are the `vocabulary`'s
    main="i4",  # of which it is a synonym
    allowed="?",
    blocked="?",
)
PHRASE = row_type(**NAME_FIELDS)
POST = row_type(
    key="i8",  # user and resource
    time="f8",  # as it was given; see `learning.time_of`
    user="i4",
    resource="i4",
    phrases=("i4", (MEANING + 1,)),
    previous="i4",  # the same user's
    first_assignment="i4",
    size="i2",  # 0 once deleted
    flags="u1",
)
ASSIGNMENT = row_type(
    time="f8",
    tag="i4",  # 0 once deleted
    post="i4",
    spelling="i4",  # 0 if spelled as normalised
    previous_use="i4",  # by the same user, of the same tag
)
USER_TAG = row_type(
    key="i8",
    tag="i4",
    next="i4",
    count="i4",
    public_count="i4",
    first_post="i4",  # these two count the user's posts from 0
    last_post="i4",
    latest_use="i4",  # an assignment
    fold="i4",
    position="i2",  # within the last post
)
RESOURCE_TAG = row_type(key="i8", tag="i4", next="i4", count="i4")
TAG_PAIR = row_type(
    key="i8",  # the lower tag and the higher; the row is in the chains of both
    count="i4",
    next_of_lower="i4",
    next_of_higher="i4",
)
FOLD = row_type(time="f8", terms=("f8", FOLD_TERMS))


class Folksonomy(NamedTuple):
    text: Table
    users: Table
    resources: Table
    tags: Table
    phrases: Table
    """Titles, texts, meanings and spellings."""
    posts: Table
    """In stream order. Until a run is compacted, a post's row is its place in the stream."""
    assignments: Table
    """A post's tags, in consecutive rows."""
    user_tags: Table
    resource_tags: Table
    """Deletions leave rows with a count of 0 in the chains, here and in `tag_pairs`."""
    tag_pairs: Table
    folds: Table


LINKS: dict[str, Links] = {
    "users": {"latest_post": "posts", "latest_tag": "user_tags"},
    "resources": {"latest_tag": "resource_tags"},
    "tags": {"first_use": "assignments", "latest_pair": "tag_pairs", "main": "tags"},
    "phrases": {},
    "posts": {
        "key": ("users", "resources"),
        "user": "users",
        "resource": "resources",
        "phrases": "phrases",
        "previous": "posts",
        "first_assignment": "assignments",
    },
    "assignments": {
        "tag": "tags",
        "post": "posts",
        "spelling": "phrases",
        "previous_use": "assignments",
    },
    "user_tags": {
        "key": ("users", "tags"),
        "tag": "tags",
        "next": "user_tags",
        "latest_use": "assignments",
        "fold": "folds",
    },
    "resource_tags": {"key": ("resources", "tags"), "tag": "tags", "next": "resource_tags"},
    "tag_pairs": {"key": ("tags", "tags")},
    "folds": {},
}


def new_folksonomy() -> Folksonomy:
    rows = USER, RESOURCE, TAG, PHRASE, POST, ASSIGNMENT, USER_TAG, RESOURCE_TAG, TAG_PAIR, FOLD
    return Folksonomy(new_table(np.dtype(np.uint8)), *map(new_table, rows))


class Room(NamedTuple):
    """The most that the next step can add."""

    posts: int = 0
    assignments: int = 0
    pairs: int = 0
    text: int = 0

    @classmethod
    def needed_by(cls, posts: Posts) -> Room:
        sizes = posts.sizes
        text = sum(len(texts.data) for texts in posts.texts)
        return cls(len(posts), int(sizes.sum()), int(pairs_in(sizes).sum()), text)


def pairs_in(sizes: NDArray[np.integer]) -> NDArray[np.int64]:
    """How many pairs new posts of these sizes count."""
    paired = np.where(sizes > WIDE_ABOVE, PAIRED_IF_WIDE, sizes).astype(np.int64)
    pairs: NDArray[np.int64] = paired * (paired - 1) // 2
    return pairs


def make_room(state: Folksonomy, room: Room, growth: float = 1) -> Folksonomy:
    extra = {
        "text": room.text,
        "users": room.posts,
        "resources": room.posts,
        "phrases": room.posts * (MEANING + 1) + room.assignments,
        "posts": room.posts,
        "tag_pairs": room.pairs,
    }
    tables = state._asdict().items()
    return Folksonomy(
        *(with_room(it, extra.get(name, room.assignments), growth) for name, it in tables)
    )

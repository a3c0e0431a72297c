"""The learned assignments, packed for FolkRank to sweep over.

No edge weights are summed up. The graph at any post is then simply the posts before it, and edits
and deletions need no bookkeeping.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry
from tagreuse_state.compiled.table import Rows, Table, used
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import uses_of
from tagreuse_state.posts import HELD_OUT, PRIVATE

_LINK = np.dtype([("post", "u4"), ("user", "u4"), ("tag", "u4"), ("private", "u4")])


class Graph(NamedTuple):
    """Resource r has `links[starts[r]:starts[r + 1]]`, one for each assignment, oldest first."""

    starts: NDArray[np.uint32]
    links: Rows

    @classmethod
    def of(cls, state: Folksonomy) -> Graph:
        starts = np.zeros(used(state.resources) + 2, np.uint32)
        links = np.empty(used(state.assignments), _LINK)
        _pack(state.posts, state.assignments, starts, links)
        return cls(starts[:-1], links)


@entry
def _pack(posts: Table, assignments: Table, starts: NDArray[np.uint32], links: Rows) -> None:
    """A counting sort by resource. Filling moves each start one place to the left."""
    for post in posts.rows[: posts.head.used]:
        if not post.flags & HELD_OUT:
            starts[post.resource + 2] += post.size
    for place in range(1, len(starts)):
        starts[place] += starts[place - 1]
    for number, post in enumerate(posts.rows[: posts.head.used]):
        if not post.flags & HELD_OUT:
            for use in uses_of(post):
                link = links[starts[post.resource + 1]]
                starts[post.resource + 1] += 1
                link.post, link.user, link.tag = number, post.user, assignments.rows[use].tag
                link.private = post.flags & PRIVATE

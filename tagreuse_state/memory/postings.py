"""From a resource to its public posts.

Counts have everybody's posts mixed in. What a person may see of them is found by reading the posts
themselves. This is derived, and never stored. Chains run newest first, and keep posts that have
since been deleted or made private, which a reader skips.
"""

from typing import NamedTuple

from tagreuse_state.compiled.jit import entry
from tagreuse_state.compiled.table import Table, append, new_table, row_type, used, with_room
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.posts import HELD_OUT, PRIVATE


class Postings(NamedTuple):
    """Both tables have the same row numbers as the folksonomy's."""

    resources: Table
    posts: Table

    @classmethod
    def empty(cls) -> Postings:
        return cls(new_table(row_type(latest="i4")), new_table(row_type(previous="i4")))

    def caught_up(self, state: Folksonomy, coming: int) -> Postings:
        """And with room for this many more posts."""
        if not coming and used(self.posts) == used(state.posts):
            return self
        postings = Postings(
            with_room(self.resources, used(state.resources) - used(self.resources) + coming),
            with_room(self.posts, used(state.posts) - used(self.posts) + coming),
        )
        add_posts(state, postings)
        return postings


@entry
def add_posts(state: Folksonomy, postings: Postings) -> None:
    append(postings.resources, state.resources.head.used - postings.resources.head.used)
    while postings.posts.head.used < state.posts.head.used:
        number = append(postings.posts, 1)
        post = state.posts.rows[number]
        if post.size and not post.flags & (HELD_OUT | PRIVATE):
            resource = postings.resources.rows[post.resource]
            postings.posts.rows[number].previous, resource.latest = resource.latest, number

"""Ways back to the posts: from a resource, from a title's word, and from a wording to its tags.

Counts have everybody's posts mixed in. What a person may see of them is found by reading the posts
themselves. All of this is derived, and never stored. Chains run newest first, and keep posts that
have since been deleted or made private, which a reader skips.
"""

from typing import NamedTuple

import numpy as np

from tagreuse_state.changes import TITLE
from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.table import (
    Rows,
    Table,
    append,
    find,
    find_or_add,
    new_table,
    row_type,
    scramble,
    used,
    with_room,
)
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import texts_of
from tagreuse_state.memory.words import (
    MAX_WORDS,
    WORD,
    as_key,
    hash_words,
    most_words,
    normalised,
    phrase_key,
    split,
)
from tagreuse_state.posts import HELD_OUT, PRIVATE, Texts

_POSTS_AT_ONCE = 20_000
_START, _KEYED_START = row_type(latest="i4"), row_type(key="i8", latest="i4")
_LINK = row_type(previous="i4")


class Postings(NamedTuple):
    """The first three tables have the same row numbers as the folksonomy's."""

    resources: Table
    posts: Table
    """Chained by resource, if public."""
    tags: Table
    """Chained by wording."""
    wordings: Table
    words: Table
    """Each word starts a chain of everyone's public mentions, and one for each of its users."""
    mentions: Table

    @classmethod
    def empty(cls) -> "Postings":
        mention = row_type(post="i4", previous="i4", previous_own="i4")
        return cls(*map(new_table, [_START, _LINK, _LINK, _KEYED_START, _KEYED_START, mention]))

    def with_room(self, state: Folksonomy, posts: int, tags: int, titles: Texts) -> "Postings":
        """For the state's resources and tags, and for this much more."""
        tags += used(state.tags) - used(self.tags)
        resources, words = used(state.resources) - used(self.resources) + posts, most_words(titles)
        return Postings(*map(with_room, self, [resources, posts, tags, tags, 2 * words, words]))

    def caught_up(self, state: Folksonomy, with_titles: bool) -> "Postings":
        postings = self
        while (start := used(postings.posts)) < used(state.posts):
            posts = state.posts.rows[start : min(start + _POSTS_AT_ONCE, used(state.posts))]
            rows = posts["phrases"][:, TITLE] * with_titles
            titles = normalised(texts_of(state.text, state.phrases, rows))
            postings = postings.with_room(state, len(posts), 0, titles)
            _add_posts(state, postings, titles, np.zeros(MAX_WORDS, WORD))
        return postings


@inlined
def word_key(word: int, user: int) -> int:
    """User 0 stands for everyone."""
    return as_key(word + scramble(user))


@inlined
def latest_mention(postings: Postings, word: int, user: int) -> int:
    return int(postings.words.rows[find(postings.words, word_key(word, user))].latest)


@kernel
def add_tags(state: Folksonomy, postings: Postings, words: Rows) -> None:
    """`words` is scratch."""
    while postings.tags.head.used < state.tags.head.used:
        tag = append(postings.tags, 1)
        name = state.tags.rows[tag]
        count = hash_words(state.text.rows, name.text_start, name.text_length, words)
        if count:
            row = postings.wordings.rows[find_or_add(postings.wordings, phrase_key(words[:count]))]
            postings.tags.rows[tag].previous, row.latest = row.latest, tag


@kernel
def add_post(state: Folksonomy, postings: Postings, title: Rows) -> None:
    """Add the next post, whose title has these words."""
    append(postings.resources, state.resources.head.used - postings.resources.head.used)
    number = append(postings.posts, 1)
    post = state.posts.rows[number]
    if not post.size or post.flags & HELD_OUT:
        return
    if not post.flags & PRIVATE:
        resource = postings.resources.rows[post.resource]
        postings.posts.rows[number].previous, resource.latest = resource.latest, number
    for word in title:
        own = postings.words.rows[find_or_add(postings.words, word_key(word.hash, post.user))]
        if postings.mentions.rows[own.latest].post != number:
            row = append(postings.mentions, 1)
            mention = postings.mentions.rows[row]
            mention.post, mention.previous_own, own.latest = number, own.latest, row
            if not post.flags & PRIVATE:
                public = postings.words.rows[find_or_add(postings.words, word_key(word.hash, 0))]
                mention.previous, public.latest = public.latest, row


@entry
def _add_posts(state: Folksonomy, postings: Postings, titles: Texts, words: Rows) -> None:
    for index in range(len(titles.starts) - 1):
        add_post(state, postings, words[: split(titles, index, words)])

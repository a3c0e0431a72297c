"""From a word to the posts that have it, latest first.

A word has one chain of blocks for everyone's public posts, and one for each person's private
ones. A deleted post stays in its blocks and is skipped, so a fresh index reads as an old one does.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.lanes import prefetch
from tagreuse_state.compiled.table import (
    Row,
    Rows,
    Table,
    append,
    expect,
    expect_row,
    find,
    find_or_add,
    new_table,
    with_room,
)
from tagreuse_state.content.terms import Terms, read_terms
from tagreuse_state.content.words import Contents, as_key
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.threshold import shows
from tagreuse_state.posts import HELD_OUT, PRIVATE

MENTION = np.dtype([("post", "i4"), ("user", "i4"), ("weight", "f4")])
COUNTED_BELOW = 200
"""Under a threshold, the posts with a word are counted one by one if they are fewer."""

_BLOCK = 11
_SEARCHED = 4096
_ROWS = (
    [("user", "i4")],
    [("title", "i8")],
    [("key", "i8"), ("latest", "i4"), ("posts", "i4")],
    [("previous", "i4"), ("size", "i4"), ("posts", "i4", _BLOCK), ("weights", "u1", _BLOCK + 1)],
)


class Mentions(NamedTuple):
    owners: Table
    """Row for row with the posts: the user, negated if the post is private, or 0 if it is gone."""
    signatures: Table
    """Likewise: each one's `Terms.head.signature`."""
    words: Table
    blocks: Table

    @classmethod
    def empty(cls) -> Mentions:
        return cls(*(new_table(np.dtype(row)) for row in _ROWS))

    def with_room(self, contents: Contents) -> Mentions:
        posts = len(contents.titles.starts) - 1
        words = contents.most_words() + posts
        return Mentions(*map(with_room, self, [posts, posts, words, words], strict=True))


@entry
def count_posts(
    state: Folksonomy,
    mentions: Mentions,
    posts: NDArray[np.int32],
    contents: Contents,
    step: int,
    terms: Terms,
) -> None:
    for index, number in enumerate(posts):
        read_terms(contents, index, terms)
        count_post(state, mentions, number, step, terms)


@kernel
def count_post(state: Folksonomy, mentions: Mentions, number: int, step: int, terms: Terms) -> None:
    """Add the next post or put one back (step 1), or take one out (step -1)."""
    post, is_new = state.posts.rows[number], number == mentions.owners.head.used
    if is_new:
        append(mentions.owners, 1)
        append(mentions.signatures, 1)
    if not post.size or post.flags & HELD_OUT:
        return
    chain = post.user if post.flags & PRIVATE else 0
    mentions.owners.rows[number].user = (step > 0) * (-post.user if chain else post.user)
    mentions.signatures.rows[number].title = (step > 0) * terms.head.signature
    listed = terms.rows[: terms.head.terms]
    for term in listed:
        expect(mentions.words, as_key(term.stem, chain))
    for term in listed:
        term.public = find_or_add(mentions.words, as_key(term.stem, chain))
        mentions.words.rows[term.public].posts += step
        prefetch(mentions.blocks.rows, mentions.words.rows[term.public].latest)
    for term in listed[: len(listed) * (step > 0 and (is_new or chain > 0))]:
        weight = int(255 * math.sqrt(term.weight) + 0.5)
        _insert(mentions.blocks, mentions.words.rows[term.public], number, weight)


@inlined
def _insert(blocks: Table, word: Row, post: int, weight: int) -> None:
    """In order, unless it is there: only a post that has been made private can come late."""
    row = word.latest
    while row and blocks.rows[row].posts[0] > post:
        row = blocks.rows[row].previous
    block = blocks.rows[row]
    if row and block.posts[block.size - 1] >= post:
        for place in range(block.size):
            if block.posts[place] == post:
                return
    if not word.latest or blocks.rows[word.latest].size == _BLOCK:
        row = append(blocks, 1)
        blocks.rows[row].previous, word.latest = word.latest, row
    block = blocks.rows[word.latest]
    place = block.size
    block.size += 1
    while True:
        before, at = (block, place - 1) if place else (blocks.rows[block.previous], _BLOCK - 1)
        if before.posts[at] < post:
            block.posts[place], block.weights[place] = post, weight
            return
        block.posts[place], block.weights[place] = before.posts[at], before.weights[at]
        block, place = before, at


@kernel
def look_up_terms(
    state: Folksonomy, mentions: Mentions, query: Any, terms: Rows, sample: Rows
) -> None:
    """Find each term's chains, and how many posts have it as far as the user may know."""
    for term in terms:
        expect(mentions.words, as_key(term.stem, 0))
    for term in terms:
        expect_row(mentions.words, as_key(term.stem, 0))
    for term in terms:
        term.public = find(mentions.words, as_key(term.stem, 0))
        term.private = query.has_private and find(mentions.words, as_key(term.stem, query.user))
        prefetch(mentions.blocks.rows, mentions.words.rows[term.public].latest)
        term.posts, term.shared = mentions.words.rows[term.public].posts, True
        if query.min_people > 1 and term.posts:
            term.shared = _has_enough_people(state, mentions, query, term.public, sample)
            if term.posts < COUNTED_BELOW or not term.shared:
                listed = sample[:COUNTED_BELOW]
                term.posts = _walk(state, mentions, query, term.public, 1, term.shared, listed)
        term.posts += mentions.words.rows[term.private].posts


@kernel
def fetch_blocks(mentions: Mentions, terms: Rows, places: NDArray[np.int32], posts: int) -> None:
    """Start fetching these terms' latest mentions, side by side rather than chain by chain."""
    for depth in range(1, posts // _BLOCK + 2):
        for place in places:
            row = mentions.words.rows[terms[place].public].latest
            for _ in range(depth):
                row = mentions.blocks.rows[row].previous
            prefetch(mentions.blocks.rows, row)


@inlined
def fetch_posts(state: Folksonomy, mentions: Mentions, term: Row, with_tags: bool) -> None:
    """Start fetching a term's latest posts or, once these have come, their tags."""
    block = mentions.blocks.rows[mentions.words.rows[term.public].latest]
    _fetch_posts(state, block, with_tags)
    _fetch_posts(state, mentions.blocks.rows[block.previous], with_tags)


@inlined
def _fetch_posts(state: Folksonomy, block: Row, with_tags: bool) -> None:
    for post in block.posts[: block.size]:
        if with_tags:
            prefetch(state.assignments.rows, state.posts.rows[post].first_assignment)
        else:
            prefetch(state.posts.rows, post)


@kernel
def latest_posts(state: Folksonomy, mentions: Mentions, query: Any, term: Row, sample: Rows) -> int:
    """Fill the sample with the user's private posts that have the term, and then with public ones.

    Return how many there are. Each kind may take half of the sample.
    """
    most = len(sample) // 2
    count = _walk(state, mentions, query, term.private, -1, False, sample[:most])
    return count + _walk(state, mentions, query, term.public, 1, term.shared, sample[count:][:most])


@kernel
def _walk(
    state: Folksonomy,
    mentions: Mentions,
    query: Any,
    word: int,
    sign: int,
    others: bool,
    sample: Rows,
) -> int:
    """The live posts of a public (sign 1) or a private chain, with or without other people's."""
    count = searched = newer = 0
    row = mentions.words.rows[word].latest
    while row and count < len(sample) and searched < _SEARCHED:
        block, before = mentions.blocks.rows[row], searched
        prefetch(mentions.blocks.rows, block.previous)
        if others and query.min_people > 1:  # Each post's tags will be read.
            _fetch_posts(state, block, False)
            _fetch_posts(state, block, True)
        for place in range(block.size - 1, -1, -1):
            post = block.posts[place]
            user = sign * mentions.owners.rows[post].user
            searched += user > 0
            if user <= 0 or count == len(sample) or searched > _SEARCHED:
                continue
            if user == query.user or (
                others and (query.min_people <= 1 or shows(state, query, state.posts.rows[post]))
            ):
                weight = block.weights[place] / 255
                it = sample[count]
                it.post, it.user, it.weight = post, user, weight * weight
                count += 1
        if searched == before and newer:  # Or each edit would make the chain slower to read.
            mentions.blocks.rows[newer].previous = block.previous
        else:
            newer = row
        row = block.previous
    return count


@inlined
def _has_enough_people(
    state: Folksonomy, mentions: Mentions, query: Any, word: int, sample: Rows
) -> bool:
    most = 2 * query.min_people
    while True:
        listed, people = sample[:most], 0
        count = _walk(state, mentions, query, word, 1, True, listed)
        for place in range(count):
            known = False
            for earlier in listed[:people]:
                known |= earlier.user == listed[place].user
            listed[people].user = listed[place].user
            people += not known
            if people == query.min_people:
                return True
        if count < most:
            return False
        most *= 16

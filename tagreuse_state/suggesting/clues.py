"""What is looked up for a question before an algorithm answers it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.table import Row, Rows, find, pair_key, used
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.postings import Postings, add_tags
from tagreuse_state.memory.threshold import first_use, may_see, public_posts, shows
from tagreuse_state.memory.words import (
    LONGEST_PHRASE,
    MAX_WORDS,
    WORD,
    as_key,
    extended,
    normalised,
    split,
)
from tagreuse_state.posts import PRIVATE, Posts, Texts
from tagreuse_state.ranking import POPULARITY, Query
from tagreuse_state.suggesting.completion import (
    Blocks,
    Bytes,
    TagRows,
    as_typed,
    find_own,
    find_shared,
    update,
)

NO_TAGS = np.zeros(0, np.int32)
_NO_TITLES = Texts.of([])
MOST_NAMED = MAX_WORDS * LONGEST_PHRASE
OWN, SHARED = range(2)
_SPARE_COMPLETIONS = 10
"""The algorithm gets this many more to choose from than were asked for."""
_POPULAR_TAGS = 16

_COUNTS = "user", "resource", "min_people", "own_post", "words", "named", "offered"
_HEAD = np.dtype([*((name, "i8") for name in _COUNTS), ("time", "f8"), ("by_popularity", "?")])


class Scratch(NamedTuple):
    """Room for every tag."""

    tags: TagRows
    scores: NDArray[np.float64]
    fitting: NDArray[np.float64]
    marks: NDArray[np.int32]
    """By tag. It is zero between uses."""
    rows: Rows
    """By tag: its `POPULARITY`, as the user may see it."""

    @classmethod
    def for_tags(cls, capacity: int) -> "Scratch":
        tags, marks = np.zeros((2, capacity), np.int32)
        scores, fitting = np.zeros((2, capacity))
        return cls(tags, scores, fitting, marks, np.zeros(capacity, POPULARITY))


class Clues(NamedTuple):
    """`investigate` fills it in. It holds nothing that the user may not see."""

    head: Row
    """The query, and how long the lists below are."""
    given: TagRows
    typed: Bytes
    titles: Texts
    """Those of the questions at hand, normalised."""
    words: Rows
    """Of this one's title."""
    named: TagRows
    """The tags that the title names."""
    completions: TagRows
    """The `OWN` and the `SHARED` ones, each list likeliest first and ended by 0."""
    popular: TagRows
    """The first `SHARED` completions of nothing."""
    merits: NDArray[np.int64]
    postings: Postings
    blocks: Blocks
    scratch: Scratch

    @property
    def query(self) -> Query:
        user, resource, min_people, own_post, *_, time, _ = self.head.item()
        return Query(user, resource, time, self.given, min_people, own_post)


class Index:
    """Keeps up, beside an engine's state, all that suggestions derive from it."""

    def __init__(self, with_titles: bool) -> None:
        self._with_titles = with_titles
        self._postings, self._blocks = Postings.empty(), Blocks.empty()
        self._scratch = Scratch.for_tags(0)

    def for_question(
        self, state: Folksonomy, title: str, prefix: str, given: TagRows, k: int
    ) -> Clues:
        self.catch_up(state)
        return self.blank(Texts.of([title]), as_typed(prefix), given, k)

    def for_posts(self, state: Folksonomy, posts: Posts, k: int) -> Clues:
        """With room to add each of the posts, once it has been asked about."""
        self.catch_up(state, len(posts), int(posts.sizes.sum()), posts.titles)
        return self.blank(posts.titles, as_typed(""), NO_TAGS, k)

    def blank(self, titles: Texts, typed: Bytes, given: TagRows, k: int) -> Clues:
        completions = 2, max(k + len(given) + _SPARE_COMPLETIONS, _POPULAR_TAGS)
        return Clues(
            np.zeros(1, _HEAD)[0],
            given,
            typed,
            normalised(titles),
            np.zeros(MAX_WORDS, WORD),
            np.zeros(MOST_NAMED, np.int32),
            np.zeros(completions, np.int32),
            np.zeros(_POPULAR_TAGS, np.int32),
            np.zeros(completions[1], np.int64),
            self._postings,
            self._blocks,
            self._scratch,
        )

    def lag(self, state: Folksonomy) -> int:
        """The posts that the next question would have to index first."""
        return used(state.posts) - used(self._postings.posts)

    def catch_up(
        self, state: Folksonomy, posts: int = 0, tags: int = 0, titles: Texts = _NO_TITLES
    ) -> None:
        """And make room for this much more."""
        postings = self._postings = self._postings.caught_up(state, self._with_titles)
        if posts or used(postings.tags) < used(state.tags):
            self._postings = postings.with_room(state, posts, tags, titles)
        self._blocks = self._blocks.with_room(used(state.tags) + tags)
        if len(self._scratch.tags) < len(state.tags.rows):
            self._scratch = Scratch.for_tags(len(state.tags.rows))


@entry
def investigate(state: Folksonomy, query: Query, index: int, clues: Clues) -> None:
    """Look up all there is for the question that has `clues.titles[index]`."""
    head = clues.head
    add_tags(state, clues.postings, clues.words)
    update(state, clues.blocks)
    head.user, head.time, head.min_people = query.user, query.time, query.min_people
    head.resource = query.resource * is_known(state, clues.postings, query, query.resource)
    number = find(state.posts, pair_key(query.user, head.resource))
    # While a post is being scored it is recorded, but it is not yet among the postings.
    earlier = number < clues.postings.posts.head.used
    head.own_post = number * (earlier and not state.posts.rows[number].flags & PRIVATE)

    head.words = split(clues.titles, index, clues.words)
    _find_named(state, clues)
    own, shared = clues.completions[OWN], clues.completions[SHARED]
    find_own(state, clues.blocks, state.users.rows[query.user], clues.typed, own, clues.merits)
    find_shared(state, clues.blocks, query.min_people, clues.typed[:0], shared, clues.merits)
    for place in range(len(clues.popular)):
        clues.popular[place] = shared[place]
    if len(clues.typed):
        find_shared(state, clues.blocks, query.min_people, clues.typed, shared, clues.merits)


@kernel
def is_known(state: Folksonomy, postings: Postings, query: Any, resource: int) -> bool:
    """Whether enough people have tagged the resource for its tags to count."""
    if query.min_people <= 1:
        return True
    if state.resources.rows[resource].posts < query.min_people:
        return False
    people, number = 0, postings.resources.rows[resource].latest
    while number and people < query.min_people:
        people += shows(state, query, state.posts.rows[number])
        number = postings.posts.rows[number].previous
    return bool(people >= query.min_people)


@inlined
def _find_named(state: Folksonomy, clues: Clues) -> None:
    """Of the tags that are worded as a phrase is, the most used."""
    head, postings = clues.head, clues.postings
    head.named = 0
    for first in range(head.words):
        phrase = 0
        for last in range(first, min(first + LONGEST_PHRASE, head.words)):
            phrase = extended(phrase, clues.words[last])
            tag = postings.wordings.rows[find(postings.wordings, as_key(phrase))].latest
            best, most = 0, (-1, 0)
            while tag:
                if may_see(state, head, tag):
                    merit = public_posts(state, head, tag), -first_use(state, head, tag)
                    if merit > most:
                        best, most = tag, merit
                tag = postings.tags.rows[tag].previous
            if best:
                clues.named[head.named] = best
                head.named += 1


@inlined
def query_of(clues: Clues) -> Query:
    head = clues.head
    return Query(head.user, head.resource, head.time, clues.given, head.min_people, head.own_post)


@inlined
def offer(clues: Clues, tags: TagRows, scores: NDArray[np.float64], by_popularity: bool) -> None:
    """Leave an algorithm's answer, as in `Scores`, in the scratch."""
    clues.head.offered, clues.head.by_popularity = len(tags), by_popularity
    for place in range(len(tags)):
        clues.scratch.tags[place], clues.scratch.scores[place] = tags[place], scores[place]

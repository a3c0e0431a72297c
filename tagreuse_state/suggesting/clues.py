"""What is looked up for a question before an algorithm answers it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry, inlined, kernel, pasted
from tagreuse_state.compiled.table import Row, Rows, find, pair_key, used
from tagreuse_state.content.lexicon import (
    MOST_NAMED,
    NAMED,
    Lexicon,
    Wordings,
    add_tags,
    find_named,
)
from tagreuse_state.content.words import MAX_WORDS, WORD, Contents, split
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.postings import Postings
from tagreuse_state.memory.threshold import shows
from tagreuse_state.posts import PRIVATE, Posts
from tagreuse_state.ranking import POPULARITY, Query
from tagreuse_state.suggesting.completion import (
    Blocks,
    TagRows,
    find_own,
    find_shared,
    find_whole,
    update,
)
from tagreuse_state.suggesting.matching import SHORTEST_MISTYPED, Letters

OWN, SHARED = range(2)
_SPARE_COMPLETIONS = 10
"""The algorithm gets this many more to choose from than were asked for."""
_POPULAR_TAGS = 16

_COUNTS = "user", "resource", "min_people", "own_post", "named", "whole", "offered"
_LENGTHS = "given", "typed", "k"
_FLAGS = "by_popularity", "has_private", "allowed_only"
_HEAD = np.dtype(
    [*((it, "i8") for it in _COUNTS + _LENGTHS), *((it, "?") for it in _FLAGS), ("time", "f8")]
)


class Scratch(NamedTuple):
    """Room for every tag."""

    tags: TagRows
    scores: NDArray[np.float64]
    fitting: TagRows
    fitting_scores: NDArray[np.float64]
    marks: NDArray[np.int32]
    """By tag. It is zero between uses."""
    rows: Rows
    """By tag: its `POPULARITY`, as the user may see it."""

    @classmethod
    def for_tags(cls, capacity: int) -> Scratch:
        tags, fitting, marks = np.zeros((3, capacity), np.int32)
        scores, fitting_scores = np.zeros((2, capacity))
        return cls(tags, scores, fitting, fitting_scores, marks, np.zeros(capacity, POPULARITY))


class Clues(NamedTuple):
    """`investigate` fills it in. It holds nothing that the user may not see."""

    head: Row
    """The query, how many tags are `named` and `offered`, and one that is typed `whole`."""
    given: TagRows
    typed: Letters
    """The head says how much of these two is filled."""
    contents: Contents
    """Those of the questions at hand."""
    words: Rows
    """This one's."""
    named: Rows
    """The tags that they name."""
    completions: TagRows
    """The `OWN` and the `SHARED` ones, each list likeliest first and ended by 0."""
    popular: TagRows
    """The first `SHARED` completions of nothing."""
    merits: NDArray[np.int64]
    postings: Postings
    wordings: Wordings
    blocks: Blocks
    scratch: Scratch

    @property
    def query(self) -> Query:
        user, resource, min_people, own_post, *_, time = self.head.item()
        return Query(user, resource, time, self.given[: self.head["given"]], min_people, own_post)


class Index:
    """Keeps up, beside an engine's state, all that suggestions derive from it."""

    def __init__(self, lexicon: Lexicon, allowed_only: bool = False) -> None:
        self._lexicon, self._allowed_only = lexicon, allowed_only
        self._postings, self._blocks = Postings.empty(), Blocks.empty()
        self._scratch = Scratch.for_tags(0)

    def for_questions(self, state: Folksonomy, contents: Contents, room: int) -> Clues:
        """With room for so many tags, given and asked for, and as many letters."""
        self.catch_up(state)
        return self._blank(state, contents, room)

    def for_posts(self, state: Folksonomy, posts: Posts, k: int) -> Clues:
        """With room to add each of the posts, once it has been asked about."""
        self._make_room(state, len(posts), int(posts.sizes.sum()))
        clues = self._blank(state, self._lexicon.read(state, posts), k)
        clues.head["k"] = k
        return clues

    def lag(self, state: Folksonomy) -> int:
        """The posts that the next question would have to index first."""
        return used(state.posts) - used(self._postings.posts)

    def catch_up(self, state: Folksonomy) -> None:
        self._make_room(state, 0, 0)
        self._blocks = self._blocks.spelling(state)
        self._lexicon.covering(state)

    def _make_room(self, state: Folksonomy, posts: int, tags: int) -> None:
        self._postings = self._postings.caught_up(state, posts)
        self._blocks = self._blocks.with_room(used(state.tags) + tags)
        if len(self._scratch.tags) < len(state.tags.rows):
            self._scratch = Scratch.for_tags(len(state.tags.rows))

    def _blank(self, state: Folksonomy, contents: Contents, room: int) -> Clues:
        completions = 2, max(room + _SPARE_COMPLETIONS, _POPULAR_TAGS) + 1
        head = np.zeros(1, _HEAD)[0]
        head["has_private"], head["allowed_only"] = True, self._allowed_only
        return Clues(
            head,
            np.zeros(room, np.int32),
            np.zeros(room, np.uint32),
            contents,
            np.zeros(MAX_WORDS, WORD),
            np.zeros(MOST_NAMED, NAMED),
            np.zeros(completions, np.int32),
            np.zeros(_POPULAR_TAGS, np.int32),
            np.zeros(completions[1], np.int64),
            self._postings,
            self._lexicon.covering(state),
            self._blocks,
            self._scratch,
        )


@kernel
def investigate(state: Folksonomy, query: Query, index: int, clues: Clues) -> None:
    """Look up all there is for the question that has this place in `clues.contents`."""
    head, blocks, typed = clues.head, clues.blocks, typed_of(clues)
    add_tags(state.tags, state.tags.head.used, clues.wordings)
    update(state, blocks)
    head.user, head.time, head.min_people = query.user, query.time, query.min_people
    head.resource = query.resource * is_known(state, clues.postings, query, query.resource)
    number = find(state.posts, pair_key(query.user, head.resource))
    # While a post is being scored it is recorded, but it is not yet among the postings.
    earlier = number < clues.postings.posts.head.used
    head.own_post = number * (earlier and not state.posts.rows[number].flags & PRIVATE)

    words = clues.words[: split(clues.contents, index, clues.words)]
    head.named = find_named(state, clues.wordings, head, words, clues.named)
    own, shared, merits = _lists(clues)
    clues.completions[OWN, len(own)] = clues.completions[SHARED, len(own)] = 0
    find_shared(state, blocks, head, typed[:0], False, shared, merits)
    for place in range(len(clues.popular)):
        clues.popular[place] = shared[place]
    for close in range(2 * (len(typed) > 0)):
        find_own(state, blocks, head, typed, close > 0, own, merits)
        find_shared(state, blocks, head, typed, close > 0, shared, merits)
        if own[0] or shared[0] or len(typed) < SHORTEST_MISTYPED:
            break
    head.whole = find_whole(state, blocks, head, typed) if len(typed) else 0


@inlined
def list_own_tags(state: Folksonomy, clues: Clues) -> None:
    """With nothing typed, only a short list needs the `OWN` completions."""
    if not clues.head.typed:
        own, _, merits = _lists(clues)
        find_own(state, clues.blocks, clues.head, typed_of(clues), False, own, merits)


@pasted
def _lists(clues: Clues) -> tuple[TagRows, TagRows, NDArray[np.int64]]:
    room = max(clues.head.k + clues.head.given + _SPARE_COMPLETIONS, _POPULAR_TAGS)
    return clues.completions[OWN][:room], clues.completions[SHARED][:room], clues.merits[:room]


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


@pasted
def typed_of(clues: Clues) -> Letters:
    return clues.typed[: clues.head.typed]


@pasted
def query_of(clues: Clues) -> Query:
    head, given = clues.head, clues.given[: clues.head.given]
    return Query(head.user, head.resource, head.time, given, head.min_people, head.own_post)


@entry
def offer(clues: Clues, tags: TagRows, scores: NDArray[np.float64], by_popularity: bool) -> None:
    """Leave an algorithm's answer, as in `Scores`, in the scratch."""
    clues.head.offered, clues.head.by_popularity = len(tags), by_popularity
    for place in range(len(tags)):
        clues.scratch.tags[place], clues.scratch.scores[place] = tags[place], scores[place]

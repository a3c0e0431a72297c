"""Where the posts and tags that one post's content leads to are collected."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.adaptive.ballots import MOST_BALLOTS, Ballots
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import Row, Rows, scramble
from tagreuse_state.content.lexicon import MOST_NAMED, NAMED
from tagreuse_state.content.mentions import MENTION
from tagreuse_state.content.terms import HAS_CONTENT, TERM, Terms
from tagreuse_state.ranking import POPULARITY, select_best

KEYWORDS = 24
POSTS_PER_KEYWORD = 32
VECTORS_COMPARED = 4096
_MOST_FOUND = 3 * VECTORS_COMPARED
"""Public posts, private ones, and those that keywords or the user's history bring."""
_SLOTS = 1 << 14
_MOST_CHOSEN = 32
_COUNTING = np.arange(max(_MOST_FOUND, MOST_BALLOTS), dtype=np.int32)


class Choosing(NamedTuple):
    """Scratch, for `choose`."""

    scores: NDArray[np.float64]
    counting: NDArray[np.int32]
    chosen: NDArray[np.int32]
    chosen_scores: NDArray[np.float64]
    rows: Rows
    """None: ties go to the earlier place."""


class Search(NamedTuple):
    """Scratch."""

    head: Row
    """How many `keywords` there are, how many tags are `named`, and how many posts `found`."""
    terms: Terms
    any_content: Rows
    keywords: NDArray[np.int32]
    """Places among the terms, the most telling first."""
    named: Rows
    found: Rows
    slots: NDArray[np.int16]
    """Open addressing: one more than a post's place in `found`."""
    sample: Rows
    ballots: Ballots
    choosing: Choosing

    @classmethod
    def for_tags(cls, capacity: int) -> Search:
        any_content = np.zeros(1, TERM)
        any_content["stem"] = HAS_CONTENT
        chosen = np.zeros(_MOST_CHOSEN, np.int32), np.zeros(_MOST_CHOSEN)
        return cls(
            np.zeros(1, [(name, "i8") for name in ("keywords", "named", "found")])[0],
            Terms.blank(),
            any_content,
            np.zeros(KEYWORDS, np.int32),
            np.zeros(MOST_NAMED, NAMED),
            np.zeros(_MOST_FOUND, [*MENTION.descr, ("slot", "i4")]),
            np.zeros(_SLOTS, np.int16),
            np.zeros(_MOST_FOUND, MENTION),
            Ballots.for_tags(capacity),
            Choosing(np.zeros(len(_COUNTING)), _COUNTING, *chosen, np.zeros(0, POPULARITY)),
        )


@kernel
def choose(it: Choosing, among: int, most: int) -> int:
    """Put the places of the best of the first `scores` in `chosen`, and return how many."""
    return select_best(
        it, it.counting[:among], it.scores, False, it.chosen[:most], it.chosen_scores
    )


@inlined
def forget_found(search: Search) -> None:
    for it in search.found[: search.head.found]:
        search.slots[it.slot] = 0
    search.head.found = 0


@inlined
def found_row(search: Search, post: int, user: int) -> Row:
    slot = scramble(post) & _SLOTS - 1
    while search.slots[slot] and search.found[search.slots[slot] - 1].post != post:
        slot = slot + 1 & _SLOTS - 1
    if not search.slots[slot]:
        it = search.found[search.head.found]
        it.post, it.user, it.weight, it.slot = post, user, 0, slot
        search.slots[slot] = search.head.found = search.head.found + 1
    return search.found[search.slots[slot] - 1]

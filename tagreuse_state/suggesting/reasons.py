"""Why a tag is suggested. A reason is given only if its wording is true of the tag."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.model import REASONS
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import find, pair_key
from tagreuse_state.content.words import IN_ADDRESS, IN_TEXT, IN_TITLE
from tagreuse_state.memory.candidates import (
    Candidates,
    Context,
    associate,
    clear,
    include,
    list_resource,
    spread,
)
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import carries, uses_of
from tagreuse_state.memory.threshold import is_shared, main_tag, own_tag, public_posts
from tagreuse_state.ranking import Query
from tagreuse_state.suggesting.clues import Clues, query_of
from tagreuse_state.suggesting.completion import TagRows
from tagreuse_state.suggesting.question import MAX_SUGGESTIONS

WORDING = REASONS | {
    "own": "you have used it",
    "used": "others have used it",
    "listed": "in the vocabulary",
}
_KEYS = list(WORDING)
_FREQUENT, _RECENT, _RESOURCE, _RELATED, _TITLE, _TEXT, _ADDRESS = _PLAIN = tuple(
    map(_KEYS.index, ["frequent", "recent", "resource", "related", "title", "text", "address"])
)
"""In the order in which they are given, where the algorithm has no reasons of its own."""
_OWN, _POPULAR, _USED, _LISTED = _LAST_RESORTS = tuple(
    map(_KEYS.index, ["own", "popular", "used", "listed"])
)
_TAKEN_ON_TRUST = sum(1 << _KEYS.index(it) for it in ("similar", "meaning", "listed"))
_AMONG_EQUALS = np.argsort(list(REASONS))[::-1].copy()

_RECENT_POSTS = 5
_GIVEN_READ = 24
_RELATED_FROM = 0.05
_MATTERS_FROM = 0.2
"""Of the strongest reason's strength."""


class Reasons(NamedTuple):
    strengths: NDArray[np.float64]
    """By place in the list and in the order of `REASONS`, if the algorithm explains itself."""
    chosen: NDArray[np.int64]
    """By place: a hexadecimal digit for each reason, its place in `WORDING` from 1."""
    association: NDArray[np.float64]
    candidates: Candidates
    context: Context

    @classmethod
    def blank(cls, clues: Clues) -> Reasons:
        scratch = clues.scratch
        return cls(
            np.zeros((MAX_SUGGESTIONS, len(REASONS))),
            np.zeros(MAX_SUGGESTIONS, np.int64),
            np.zeros(MAX_SUGGESTIONS),
            Candidates.for_tags(MAX_SUGGESTIONS)._replace(places=scratch.marks),
            Context.for_tags(0)._replace(tags=scratch.tags, shares=scratch.scores),
        )


@functools.lru_cache(4096)
def put_in_words(chosen: int) -> tuple[tuple[str, ...], str]:
    keys = tuple(_KEYS[int(digit, 16) - 1] for digit in f"{chosen:x}")
    return keys, ", ".join(WORDING[key] for key in keys)


@kernel
def find_reasons(state: Folksonomy, clues: Clues, tags: TagRows, reasons: Reasons) -> None:
    """For each of these distinct tags: the algorithm's, strongest first, or else the counts'."""
    query, candidates = query_of(clues), reasons.candidates
    association = reasons.association[: len(tags)]
    for tag in tags:
        include(candidates, tag, 0)
    list_resource(state, query, reasons.context)
    associate(state, query, reasons.context, candidates, association)
    for tag in query.given[:_GIVEN_READ]:
        weight = 1 / max(public_posts(state, query, tag), 1)
        spread(state, query, tag, weight, False, candidates, association)
    clear(candidates)
    for place, tag in enumerate(tags):
        true = _counted(state, query, tag, association[place]) | _mentioned(state, clues, tag)
        reasons.chosen[place] = _choose(true | _TAKEN_ON_TRUST, reasons.strengths[place])


@inlined
def _counted(state: Folksonomy, query: Query, tag: int, association: float) -> int:
    """A bit for each reason that is true."""
    use, shared = own_tag(state, query, tag), is_shared(state, query, tag)
    there = state.resource_tags.rows[find(state.resource_tags, pair_key(query.resource, tag))]
    own = carries(state.assignments, uses_of(state.posts.rows[query.own_post]), tag)
    others = shared and there.count > own
    other_users = shared * (state.tags.rows[tag].users - (use.public_count > 0))
    recent_from = state.users.rows[query.user].posts - _RECENT_POSTS
    return int(
        (use.count > 1) << _FREQUENT
        | (use.count > 0 and use.last_post >= recent_from) << _RECENT
        | others << _RESOURCE
        | (association >= _RELATED_FROM and not others) << _RELATED
        | (other_users >= 2) << _POPULAR
        | (use.count > 0) << _OWN
        | (other_users > 0) << _USED
    )


@inlined
def _mentioned(state: Folksonomy, clues: Clues, tag: int) -> int:
    """Likewise. In running text, `not able` is no mention of `notable`."""
    true = 0
    for it in clues.named[: clues.head.named]:
        if main_tag(state, it.tag) == tag:
            field = clues.words[it.first].field
            as_written = it.first == it.last or clues.wordings.tags.rows[it.tag].words[1] > 0
            true |= (field == IN_TITLE) << _TITLE | (field == IN_ADDRESS) << _ADDRESS
            true |= (field == IN_TEXT and as_written) << _TEXT
    return true


@inlined
def _choose(true: int, strengths: NDArray[np.float64]) -> int:
    chosen, left, enough = 0, true, 0.0
    while True:
        best, most = 0, 0.0
        for reason in _AMONG_EQUALS:
            if left >> reason & 1 and strengths[reason] > most:
                best, most = reason, strengths[reason]
        if not most or most < enough:
            break
        chosen, left = 16 * chosen + best + 1, left & ~(1 << best)
        enough = max(enough, _MATTERS_FROM * most)
    if not chosen:
        for reason in _PLAIN:
            chosen = 16 * chosen + reason + 1 if true >> reason & 1 else chosen
    for reason in _LAST_RESORTS:
        chosen = chosen or (reason + 1) * (true >> reason & 1)
    return chosen

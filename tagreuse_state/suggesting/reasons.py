"""Why a tag is suggested. A reason is given only if its wording is true of the tag."""

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.model import REASONS, Scores
from tagreuse_state.compiled.jit import entry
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
from tagreuse_state.memory.threshold import is_shared, own_tag, public_posts
from tagreuse_state.ranking import Query
from tagreuse_state.suggesting.clues import Clues

WORDING = REASONS | {
    "own": "you have used it",
    "used": "others have used it",
    "listed": "in the vocabulary",
}
_COUNTED = "frequent", "recent", "resource", "related", "popular", "own", "used"
_NAMED = {"title": IN_TITLE, "text": IN_TEXT, "address": IN_ADDRESS}
_RECENT_POSTS = 5
_GIVEN_READ = 24
_RELATED_FROM = 0.05
_MATTERS_FROM = 0.2
"""Of the strongest reason's strength."""


def reasons_for(
    state: Folksonomy, clues: Clues, offered: Scores, tags: NDArray[np.int32]
) -> list[list[str]]:
    """For each of these distinct tags: the algorithm's, strongest first, or else the counts'."""
    holds, scratch = np.zeros((len(tags), len(_COUNTED)), np.bool_), clues.scratch
    candidates = Candidates.for_tags(len(tags))._replace(places=scratch.marks)
    context = Context.for_tags(0)._replace(tags=scratch.tags, shares=scratch.scores)
    _check(state, clues.query, tags, context, candidates, np.zeros(len(tags)), holds)
    mentions = _mentions(state, clues)
    strengths = np.zeros((len(tags), len(REASONS)))
    if offered.reasons is not None:
        mains = state.tags.rows["main"][offered.tags]
        strengths = (np.where(mains, mains, offered.tags) == tags[:, None]) @ offered.reasons

    def chosen(tag: int, counted: list[bool], strengths: list[float]) -> list[str]:
        true = dict(zip(_COUNTED, counted, strict=True))
        true |= {key: (tag, field) in mentions for key, field in _NAMED.items()}
        weighed = [
            it for it in zip(strengths, REASONS, strict=True) if it[0] > 0 and true.get(it[1], True)
        ]
        weighed.sort(reverse=True)
        if weighed:
            return [key for strength, key in weighed if strength >= _MATTERS_FROM * weighed[0][0]]
        found = [key for key in (*_COUNTED[:4], *_NAMED) if true[key]]
        return found or [next(filter(true.get, ["own", "popular", "used"]), "listed")]

    return list(map(chosen, tags.tolist(), holds.tolist(), strengths.tolist(), strict=True))


def _mentions(state: Folksonomy, clues: Clues) -> set[tuple[int, int]]:
    """Tags, and where they are named. In running text, `not able` is no mention of `notable`."""
    named = clues.named[: clues.head["named"]]
    tags, fields = named["tag"], clues.words["field"][named["first"]]
    has_parts = clues.wordings.tags.rows["words"][tags, 1] > 0
    true = (fields != IN_TEXT) | has_parts | (named["first"] == named["last"])
    mains = state.tags.rows["main"][tags]
    return set(zip(np.where(mains, mains, tags)[true].tolist(), fields[true].tolist(), strict=True))


@entry
def _check(
    state: Folksonomy,
    query: Query,
    tags: NDArray[np.int32],
    context: Context,
    candidates: Candidates,
    association: NDArray[np.float64],
    holds: NDArray[np.bool_],
) -> None:
    for tag in tags:
        include(candidates, tag, 0)
    list_resource(state, query, context)
    associate(state, query, context, candidates, association)
    for tag in query.given[:_GIVEN_READ]:
        spread(
            state,
            query,
            tag,
            1 / max(public_posts(state, query, tag), 1),
            False,
            candidates,
            association,
        )
    clear(candidates)
    recent_from = state.users.rows[query.user].posts - _RECENT_POSTS
    for place, tag in enumerate(tags):
        use = own_tag(state, query, tag)
        there = state.resource_tags.rows[find(state.resource_tags, pair_key(query.resource, tag))]
        own = carries(state.assignments, uses_of(state.posts.rows[query.own_post]), tag)
        others = is_shared(state, query, tag) and there.count > own
        holds[place, 0] = use.count > 1
        holds[place, 1] = use.count > 0 and use.last_post >= recent_from
        holds[place, 2] = others
        holds[place, 3] = association[place] >= _RELATED_FROM and not others
        other_users = state.tags.rows[tag].users - (use.public_count > 0)
        holds[place, 4] = is_shared(state, query, tag) and other_users >= 2
        holds[place, 5] = use.count > 0
        holds[place, 6] = is_shared(state, query, tag) and other_users > 0

"""What the counts say for a tag, where the algorithm gives no reasons of its own."""

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.model import REASONS
from tagreuse_state.compiled.jit import entry
from tagreuse_state.compiled.table import find, pair_key
from tagreuse_state.memory.candidates import (
    Candidates,
    Context,
    associate,
    clear,
    include,
    list_resource,
)
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import carries, uses_of
from tagreuse_state.memory.threshold import is_shared, own_tag
from tagreuse_state.ranking import Query
from tagreuse_state.suggesting.clues import Clues

WORDING = REASONS | {"own": "you have used it"}
_COUNTED = "frequent", "recent", "resource", "related", "title"
_RECENT_POSTS = 5
_RELATED_FROM = 0.05


def counted_reasons(state: Folksonomy, clues: Clues, tags: NDArray[np.int32]) -> list[list[str]]:
    """For each of these distinct tags, the reasons that hold. There may be none."""
    holds, scratch = np.zeros((len(tags), len(_COUNTED)), np.bool_), clues.scratch
    candidates = Candidates.for_tags(len(tags))._replace(places=scratch.marks)
    context = Context.for_tags(0)._replace(tags=scratch.tags, shares=scratch.scores)
    _check(state, clues.query, tags, context, candidates, np.zeros(len(tags)), holds)
    holds[:, -1] = (tags[:, None] == clues.named[: clues.head["named"]]).any(axis=1)
    return [[key for key, it in zip(_COUNTED, row, strict=True) if it] for row in holds.tolist()]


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

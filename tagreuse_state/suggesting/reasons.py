"""What the counts say for a tag, where the algorithm gives no reasons of its own."""

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.model import REASONS
from tagreuse_state.compiled.jit import entry
from tagreuse_state.compiled.table import find, pair_key, used
from tagreuse_state.memory.candidates import Candidates, associate, include, visible_resource
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import carries
from tagreuse_state.posts import PRIVATE
from tagreuse_state.ranking import Query

WORDING = REASONS | {"own": "you have used it"}
_COUNTED = "frequent", "recent", "resource", "related"
_RECENT_POSTS = 5
_RELATED_FROM = 0.05


def counted_reasons(state: Folksonomy, query: Query, tags: NDArray[np.int32]) -> list[list[str]]:
    """For each of these distinct tags, the reasons that hold. There may be none."""
    holds = np.zeros((len(tags), len(_COUNTED)), np.bool_)
    listed, user_tags = np.zeros((2, len(tags)), np.int32)
    places = np.zeros(used(state.tags), np.int32)
    candidates = Candidates.for_tags(0)._replace(tags=listed, user_tags=user_tags, places=places)
    _check(state, query, tags, candidates, np.zeros(len(tags)), holds)
    return [[key for key, it in zip(_COUNTED, row, strict=True) if it] for row in holds.tolist()]


@entry
def _check(
    state: Folksonomy,
    query: Query,
    tags: NDArray[np.int32],
    candidates: Candidates,
    association: NDArray[np.float64],
    holds: NDArray[np.bool_],
) -> None:
    for tag in tags:
        include(candidates, tag, 0)
    associate(state, query, candidates, association)
    # What goes with a given tag that few people use would tell what those people tagged with it.
    discreet = True
    for tag in query.given:
        discreet &= state.tags.rows[tag].users >= query.min_people
    recent_from = state.users.rows[query.user].posts - _RECENT_POSTS
    own_post = state.posts.rows[find(state.posts, pair_key(query.user, query.resource))]
    for place, tag in enumerate(tags):
        use = state.user_tags.rows[find(state.user_tags, pair_key(query.user, tag))]
        others = 0
        if visible_resource(state.resources, query).posts:
            row = find(state.resource_tags, pair_key(query.resource, tag))
            own = carries(state.assignments, own_post, tag) and not own_post.flags & PRIVATE
            others = state.resource_tags.rows[row].count - own
        holds[place, 0] = use.count > 1
        holds[place, 1] = use.count > 0 and use.last_post >= recent_from
        holds[place, 2] = others > 0
        related = association[place] >= _RELATED_FROM and not others
        holds[place, 3] = related and (discreet or use.count > 0)

"""What an algorithm is asked, and how its scores become a ranking."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.bundles import by_value
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import Rows, Table

NOT_OFFERED = -np.inf
NO_TAGS = np.zeros(0, np.int32)
_TIE = 1e-12
POPULARITY = np.dtype([("posts", "i4"), ("first_use", "i4")])
"""All that `select_best` reads of a tag, so that anything with such `rows` can stand for tags."""

SCORED_POST = np.dtype(
    [
        ("post", "i4"),
        ("size", "i2"),
        ("history", "i4"),  # the user's posts until then
        ("resource_posts", "i4"),
    ]
)


@by_value
class Query(NamedTuple):
    """Rows of the folksonomy, with 0 for an unknown one. It holds nothing of the answer."""

    user: int
    resource: int
    time: float
    given: NDArray[np.int32]
    """Tags that the user has already typed."""
    min_people: int = 0
    """See `memory.threshold`. A resource that fewer people have tagged is given as unknown."""
    own_post: int = 0
    """The user's public post on the resource. Only a threshold needs it."""


class Rankings(NamedTuple):
    """The lists for some scored posts, by post, algorithm and rank. Tag 0 ends a list."""

    posts: Rows
    tags: NDArray[np.int32]
    scores: NDArray[np.float64]

    @classmethod
    def blank(cls, posts: int, algorithms: int, length: int) -> Rankings:
        shape = posts, algorithms, length
        return cls(np.zeros(posts, SCORED_POST), np.zeros(shape, np.int32), np.zeros(shape))

    @classmethod
    def merged(cls, parts: Sequence[Rankings]) -> Rankings:
        """In stream order."""
        whole = cls(*map(np.concatenate, zip(*parts, strict=True)))
        order = np.argsort(whole.posts["post"], kind="stable")
        return cls(whole.posts[order], whole.tags[order], whole.scores[order])

    def between(self, start: int, stop: int) -> Rankings:
        return Rankings(self.posts[start:stop], self.tags[start:stop], self.scores[start:stop])


@kernel
def select_best(
    known_tags: Any,
    tags: NDArray[np.int32],
    scores: NDArray[np.float64],
    ties_by_popularity: bool,
    best_tags: NDArray[np.int32],
    best_scores: NDArray[np.float64],
) -> int:
    """Fill the `best` arrays, best first, and return how many places were filled.

    Scores that agree to 12 significant digits tie, or rounding noise would decide. The earlier
    candidate then wins or, by popularity, the tag on more posts and then the one seen first.
    """

    def beats(tag: int, score: float, place: int) -> bool:
        rival = best_scores[place]
        if abs(score - rival) > _TIE * abs(rival):
            return bool(score > rival)
        return ties_by_popularity and _more_popular(known_tags, tag, best_tags[place])

    count, room = 0, len(best_tags)
    floor = NOT_OFFERED
    for candidate in range(len(tags)):
        tag, score = tags[candidate], scores[candidate]
        if not score > floor:
            continue
        if count < room:
            count += 1
        elif not beats(tag, score, room - 1):
            continue
        place = count - 1
        while place > 0 and beats(tag, score, place - 1):
            best_tags[place], best_scores[place] = best_tags[place - 1], best_scores[place - 1]
            place -= 1
        best_tags[place], best_scores[place] = tag, score
        if count == room:
            last = best_scores[room - 1]
            floor = below_ties(last) if ties_by_popularity else last
    return count


@inlined
def below_ties(score: float) -> float:
    """A score that loses to this one whatever settles ties."""
    return score - (2 * _TIE * abs(score) + 1e-300)


@inlined
def _more_popular(tags: Table, one: int, other: int) -> bool:
    first, second = tags.rows[one], tags.rows[other]
    return bool((first.posts, second.first_use) > (second.posts, first.first_use))

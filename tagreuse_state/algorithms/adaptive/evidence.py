"""Where one query's candidates and their features are collected."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.adaptive.features import OF_CONTENT, OF_OCCASION, OF_TAG
from tagreuse_state.algorithms.adaptive.memory import RESOURCE_POSTS_READ, SHORTLIST, TAGS_READ
from tagreuse_state.compiled.jit import inlined
from tagreuse_state.compiled.lanes import aligned_zeros
from tagreuse_state.compiled.table import Row, Rows
from tagreuse_state.memory.candidates import Candidates
from tagreuse_state.ranking import POPULARITY

MAX_CANDIDATES = 640
POSTS_READ = 100
"""The user's older posts count only through their totals."""
GIVEN_FOLLOWED = 4
POSTS_COMPARED = 40
WORDING_SLOTS = 1024

RESOURCE, POPULAR, FIRST_GIVEN = range(3)
FIRST_EARLIER = FIRST_GIVEN + GIVEN_FOLLOWED
"""Places in `Evidence.lists`. The earlier ones are of the resources in the user's history."""

_LIST = np.dtype([("tags", "i4", SHORTLIST), ("counts", "i4", SHORTLIST), ("posts", "i4")])
_OTHER = np.dtype([("user", "i4"), ("size", "i4"), ("tags", "i4", TAGS_READ)])

_CASE = np.dtype(
    [
        ("public", "?"),  # whether the user's private posts are left out
        ("has_private", "?"),  # whether there are any, and they are not
        ("private_posts", "i8"),
        ("has_content", "?"),  # whether the features `OF_CONTENT` are measured
        ("is_blank", "?"),  # whether it has no word and no vector
        ("user", "i8"),
        ("posts", "i8"),  # how many the user has
        ("posts_read", "i8"),
        ("resource", "i8"),
        ("resource_assignments", "i8"),
        ("clock", "i8"),  # how many public posts there are
        ("min_people", "i8"),
        ("time", "f8"),
        ("given", "i8"),  # the tags already typed are the first candidates
        ("others", "i8"),  # how many of the resource's posts were read
    ]
)


class Evidence(NamedTuple):
    """Scratch."""

    case: Row
    history: NDArray[np.int32]
    """The user's posts that are read, newest first."""
    lists: Rows
    """The shortlists that bear on the case. `sources` fills these three."""
    imitated: NDArray[np.float32]
    """For each post in the history: the share of its tags that its resource had, or -1."""
    others: Rows
    """The resource's latest posts."""
    candidates: Candidates
    occasion: Row
    of_tags: Rows
    """By candidate, from 1. Row 0 takes what is said of other tags; its counts stay zero."""
    amounts: NDArray[np.float32]
    """The same memory as plain numbers: `occasion`, then the rows of `of_tags`."""
    of_content: Rows
    """Like `of_tags`."""
    content_amounts: NDArray[np.float32]
    strengths: NDArray[np.float64]
    wording: NDArray[np.int16]
    rows: Rows
    """By tag: the candidates' `POPULARITY` at the time, which settles ties."""

    @classmethod
    def for_tags(cls, capacity: int) -> Evidence:
        amounts = np.zeros((MAX_CANDIDATES + 2, len(OF_TAG)), np.float32)
        content = np.zeros((MAX_CANDIDATES + 1, len(OF_CONTENT)), np.float32)
        return cls(
            aligned_zeros(1, _CASE)[0],
            np.zeros(POSTS_READ, np.int32),
            np.zeros(FIRST_EARLIER + POSTS_COMPARED, _LIST),
            np.zeros(POSTS_READ, np.float32),
            np.zeros(RESOURCE_POSTS_READ, _OTHER),
            Candidates.for_tags(capacity),
            amounts[0][: len(OF_OCCASION)].view([(name, "f4") for name in OF_OCCASION])[0],
            amounts[1:].reshape(-1).view([(name, "f4") for name in OF_TAG]),
            amounts,
            content.reshape(-1).view([(name, "f4") for name in OF_CONTENT]),
            content,
            np.zeros(MAX_CANDIDATES),
            np.zeros(WORDING_SLOTS, np.int16),
            np.zeros(capacity, POPULARITY),
        )


@inlined
def squash(amount: np.float32) -> np.float32:
    """log2(1 + amount), joined by straight lines between powers of two: a float's own bits."""
    bits = np.float32(np.float32(1) + amount).view(np.int32)
    return np.float32(np.int32(bits - 0x3F800000)) * np.float32(2.0**-23)


@inlined
def zero(values: Rows) -> None:
    for place in range(len(values)):
        values[place] = 0

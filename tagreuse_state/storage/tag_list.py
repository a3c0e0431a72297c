"""A run's tags with their counts, for whoever moderates it."""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from tagreuse_state.compiled.table import filled
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import strings_of

MOST_LISTED = 100_000


class Page(msgspec.Struct, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=1, le=MOST_LISTED)] = 10_000
    offset: Annotated[int, Meta(ge=0, le=2**31)] = 0


class TagCount(msgspec.Struct, frozen=True):
    """A tag as it is normalised, its public posts, and the people who made them."""

    tag: str
    posts: int
    people: int


class TagList(msgspec.Struct):
    """The most used first. `total` counts those on other pages too."""

    tags: list[TagCount]
    total: int


def list_tags(state: Folksonomy, page: Page) -> TagList:
    """Those that a public post carries, and those that the vocabulary lets be offered."""
    tags = filled(state.tags)
    rows = np.flatnonzero((tags["posts"] > 0) | (tags["allowed"] & (tags["main"] == 0)))
    order = np.lexsort([tags["key"][rows], tags["first_use"][rows], -tags["posts"][rows]])
    shown = rows[order[page.offset : page.offset + page.limit]]
    counts = tags["posts"][shown].tolist(), tags["users"][shown].tolist()
    return TagList(
        list(map(TagCount, strings_of(state.text, state.tags, shown), *counts, strict=True)),
        len(rows),
    )

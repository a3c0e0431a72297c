"""Fetches what the next few posts will touch into the processor's cache. It changes no result.

In large tables, waiting for memory is most of learning a post: a slot leads to a name's row, the
row to its text and to further slots. Taking each step for many posts at once overlaps the waits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.lanes import prefetch
from tagreuse_state.compiled.table import Table, expect, expect_row, pair_key
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import tag_pair_key
from tagreuse_state.memory.names import text_hash
from tagreuse_state.posts import Columns, Texts

POSTS_AHEAD = 32
_PAIRS_AHEAD = 32
"""For each tag. More would not stay in the cache."""


class Guesses(NamedTuple):
    """Scratch: the likely row of each name in a batch."""

    users: NDArray[np.int64]
    resources: NDArray[np.int64]
    tags: NDArray[np.int64]

    @classmethod
    def for_batch(cls, batch: Columns) -> Guesses:
        names = batch.users, batch.resources, batch.tags
        return cls(*(np.empty_like(texts.starts) for texts in names))


@kernel
def look_ahead(state: Folksonomy, batch: Columns, first: int, guesses: Guesses) -> None:
    stop, starts = min(first + POSTS_AHEAD, len(batch.times)), batch.tag_starts
    _guess(state.text, state.users, batch.users, range(first, stop), guesses.users)
    _guess(state.text, state.resources, batch.resources, range(first, stop), guesses.resources)
    _guess(state.text, state.tags, batch.tags, range(starts[first], starts[stop]), guesses.tags)
    paired = 0 if state.tag_pairs.head.idle else _PAIRS_AHEAD
    for has_slot in (False, True):
        for index in range(first, stop):
            user, resource = guesses.users[index], guesses.resources[index]
            expect(state.posts, pair_key(user, resource))
            for listed in range(starts[index], starts[index + 1]):
                tag = guesses.tags[listed]
                _fetch(state.user_tags, pair_key(user, tag), has_slot)
                if not state.resource_tags.head.idle:
                    _fetch(state.resource_tags, pair_key(resource, tag), has_slot)
                for earlier in range(starts[index], min(listed, starts[index] + paired)):
                    _fetch(state.tag_pairs, tag_pair_key(tag, guesses.tags[earlier]), has_slot)


@inlined
def _guess(text: Table, names: Table, texts: Texts, places: range, rows: NDArray[np.int64]) -> None:
    for place in places:
        rows[place] = text_hash(texts, place)
        expect(names, rows[place])
    next_new = names.head.used
    for place in places:
        known = expect_row(names, rows[place])
        rows[place] = known or min(next_new, len(names.rows) - 1)
        next_new += not known
    for place in places:
        prefetch(text.rows, names.rows[rows[place]].text_start)


@inlined
def _fetch(table: Table, key: int, has_slot: bool) -> None:
    if has_slot:
        expect_row(table, key)
    else:
        expect(table, key)

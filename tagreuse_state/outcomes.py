"""How each algorithm did on each scored post, and the running sums over that."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry
from tagreuse_state.compiled.table import (
    MAX_ROWS,
    Rows,
    Table,
    filled,
    new_table,
    row_type,
    used,
    with_room,
)
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import uses_of
from tagreuse_state.metrics import LIST_LENGTH, LISTED, RANK_BITS, hits_type, summed
from tagreuse_state.ranking import SCORED_POST, Rankings
from tagreuse_state.tally import WINDOW, Totals, metric_sums


class ScoredPosts:
    def __init__(self, name: str, algorithms: int, list_length: int) -> None:
        hits = hits_type(list_length), (algorithms,)
        outcome = row_type(**dict(SCORED_POST.descr), hits=hits)
        self._name, self._metrics = name, summed(list_length)
        self.tables = {name: new_table(outcome)}
        self._sums = np.zeros((algorithms, len(self._metrics)), np.int64)
        self._summed = 0

    @property
    def rows(self) -> Rows:
        """In stream order: the fields of `SCORED_POST`, and `hits` by algorithm."""
        return filled(self.tables[self._name])[1:]

    def add(self, posts: Rows, hits: NDArray[np.uint32], dropped: int) -> None:
        """Here a `post` is its place in the stream, which is its row plus the `dropped` posts."""
        added = self._extend(len(hits))
        added["hits"] = hits
        for field in SCORED_POST.names or ():
            added[field] = posts[field]
        added["post"] += dropped % MAX_ROWS

    def take_over(self, others: Sequence[ScoredPosts], start: int) -> None:
        """Empty other shards' books into this one, whose rows before `start` precede theirs."""
        for other in others:
            self._extend(len(other.rows))[:] = other.rows
            other.tables[self._name].head["used"] = 1
        latest = self.rows[start:]
        latest[:] = latest[np.argsort(latest["post"], kind="stable")]

    def totals(self) -> Totals:
        fresh, recent = self.rows[self._summed :], self.rows[-WINDOW:]
        if len(fresh):
            self._sums += metric_sums(fresh["hits"], fresh["size"])
            self._summed += len(fresh)
        columns = [recent["post"].tolist(), recent["size"].tolist(), *recent["hits"].T.tolist()]
        sums = dict(zip(self._metrics, self._sums.T.tolist(), strict=True))
        return Totals(len(self.rows), sums, columns)

    def _extend(self, count: int) -> Rows:
        table = self.tables[self._name] = with_room(self.tables[self._name], count)
        table.head["used"] += count
        return table.rows[used(table) - count : used(table)]


def judge(state: Folksonomy, rankings: Rankings) -> NDArray[np.uint32]:
    """The word of hits, as `metrics` has it, by post and column."""
    hits = np.zeros(rankings.tags.shape[:2], np.uint32)
    _judge(state.posts, state.assignments, rankings, hits)
    return hits


@entry
def _judge(posts: Table, assignments: Table, rankings: Rankings, hits: NDArray[np.uint32]) -> None:
    for slot in range(len(hits)):
        post = posts.rows[rankings.posts[slot].post]
        for column in range(hits.shape[1]):
            word = LISTED * (rankings.tags[slot, column, 0] != 0)
            for start in range(0, rankings.tags.shape[2], LIST_LENGTH):  # A fixed count unrolls.
                found = 0
                for use in uses_of(post):
                    tag = assignments.rows[use].tag
                    for rank in range(LIST_LENGTH):
                        found |= (rankings.tags[slot, column, start + rank] == tag) << rank
                word |= found * RANK_BITS[start]
            hits[slot, column] = word

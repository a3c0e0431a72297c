"""How each algorithm did on each scored post, and the running sums over that."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry
from tagreuse_state.compiled.table import Rows, Table, filled, new_table, row_type, used, with_room
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import uses_of
from tagreuse_state.metrics import LIST_LENGTH, LISTED, MEANS
from tagreuse_state.ranking import SCORED_POST, Rankings
from tagreuse_state.tally import metric_sums


class Scorebook:
    def __init__(self, algorithms: int) -> None:
        outcome = row_type(**dict(SCORED_POST.descr), hits=("u2", (algorithms,)))  # type: ignore[arg-type]
        self.tables = {"outcomes": new_table(outcome)}
        self._sums = np.zeros((algorithms, len(MEANS)), np.int64)
        self._summed = 0

    @property
    def rows(self) -> Rows:
        """In stream order: the fields of `SCORED_POST`, and `hits` by algorithm."""
        return filled(self.tables["outcomes"])[1:]

    def add(self, state: Folksonomy, rankings: Rankings) -> None:
        hits = np.zeros(rankings.tags.shape[:2], np.uint16)
        _judge(state.posts, state.assignments, rankings, hits)
        added = self._extend(len(hits))
        added["hits"] = hits
        for field in SCORED_POST.names or ():
            added[field] = rankings.posts[field]

    def take_over(self, others: Sequence["Scorebook"], start: int) -> None:
        """Empty other shards' books into this one, whose rows before `start` precede theirs."""
        for other in others:
            self._extend(len(other.rows))[:] = other.rows
            other.tables["outcomes"].head["used"] = 1
        latest = self.rows[start:]
        latest[:] = latest[np.argsort(latest["post"], kind="stable")]

    def sums(self) -> NDArray[np.int64]:
        fresh = self.rows[self._summed :]
        self._sums += metric_sums(fresh["hits"], fresh["size"])
        self._summed += len(fresh)
        return self._sums

    def _extend(self, count: int) -> Rows:
        table = self.tables["outcomes"] = with_room(self.tables["outcomes"], count)
        table.head["used"] += count
        return table.rows[used(table) - count : used(table)]


@entry
def _judge(posts: Table, assignments: Table, rankings: Rankings, hits: NDArray[np.uint16]) -> None:
    for slot in range(len(hits)):
        post = posts.rows[rankings.posts[slot].post]
        for column in range(hits.shape[1]):
            word = LISTED * (rankings.tags[slot, column, 0] > 0)
            for use in uses_of(post):
                tag = assignments.rows[use].tag
                for rank in range(LIST_LENGTH):
                    word |= (rankings.tags[slot, column, rank] == tag) << rank
            hits[slot, column] = word

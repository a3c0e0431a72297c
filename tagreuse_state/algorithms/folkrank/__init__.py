"""FolkRank (Hotho et al., 2006): a personalised PageRank less a neutral one.

Adapted PageRank is the first of these alone. Neither stores anything: they read the recorded posts.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.folkrank.graph import Graph
from tagreuse_state.algorithms.folkrank.spreading import (
    DAMPING,
    LANES,
    QUERIES,
    Nodes,
    Scratch,
    iterate,
)
from tagreuse_state.algorithms.model import Model, Scores
from tagreuse_state.compiled.jit import entry
from tagreuse_state.compiled.table import Rows, Table, used
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.pacing import threads
from tagreuse_state.ranking import NO_TAGS, NOT_OFFERED, POPULARITY, Rankings, select_best
from tagreuse_state.suggesting.clues import Clues
from tagreuse_state.suggesting.question import Question


class _Candidates(NamedTuple):
    """Every tag, for one query."""

    tags: NDArray[np.int32]
    scores: NDArray[np.float64]
    rows: Rows
    """What settles ties, as it was at the scored post. The folksonomy has moved on since."""

    @classmethod
    def for_tags(cls, count: int) -> _Candidates:
        return cls(np.arange(count, dtype=np.int32), np.zeros(count), np.zeros(count, POPULARITY))


class FolkRank(Model):
    @property
    def _adapted(self) -> bool:
        return any(choice.name == "apr" for choice in self.columns.values())

    def catch_up(self, state: Folksonomy, posts: range, rankings: Rankings) -> None:
        starts = range(0, len(rankings.posts), LANES)
        groups = [rankings.between(start, start + LANES) for start in starts]
        if not groups:
            return
        graph, workers = Graph.of(state), min(threads(), len(groups))
        with ThreadPoolExecutor(workers) as pool:
            shares = (groups[worker::workers] for worker in range(workers))
            list(pool.map(lambda share: self._rank(state, graph, share), shares))

    def suggest(self, state: Folksonomy, clues: Clues, question: Question, column: int) -> Scores:
        query = clues.query
        queries = np.array([(query.user, query.resource, used(state.posts))], QUERIES)
        scratch = Scratch.of(state)
        iterate(Graph.of(state), queries[0], query.given, self._adapted, scratch)
        tags = np.flatnonzero(scratch.tags.degrees["lanes"][:, 0]).astype(np.int32)
        return Scores(tags, DAMPING * scratch.tags.flows["into"][tags, 0])

    def _rank(self, state: Folksonomy, graph: Graph, groups: list[Rankings]) -> None:
        (column,) = self.columns
        scratch, candidates = Scratch.of(state), _Candidates.for_tags(used(state.tags))
        for group in groups:
            rows = np.resize(group.posts["post"], LANES)  # spare lanes repeat the others
            posts = state.posts.rows[rows]
            queries = np.array([(posts["user"], posts["resource"], rows)], QUERIES)
            iterate(graph, queries[0], NO_TAGS, self._adapted, scratch)
            _select(state.tags, posts, scratch.tags, candidates, group, column)


@entry
def _select(
    known: Table, posts: Rows, tags: Nodes, candidates: _Candidates, group: Rankings, column: int
) -> None:
    for lane in range(len(group.posts)):
        for tag in candidates.tags:
            degree, now = tags.degrees[tag].lanes[lane], known.rows[tag]
            candidates.scores[tag] = DAMPING * tags.flows[tag].into[lane] if degree else NOT_OFFERED
            was_public = now.posts and now.first_use < posts[lane].first_assignment
            candidates.rows[tag].posts = degree / 2
            candidates.rows[tag].first_use = now.first_use if was_public else 0
        best_tags, best_scores = group.tags[lane, column], group.scores[lane, column]
        select_best(candidates, candidates.tags, candidates.scores, True, best_tags, best_scores)

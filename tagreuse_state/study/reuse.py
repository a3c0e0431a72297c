"""The reuse study's observations: at each scored post, which of the user's tags came back?

Observations with the same value of a factor share a pool. Pools only add up, so shards can each
keep their own. The default method also keeps groups of users apart, for its intervals.
"""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.model import Model
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import (
    Table,
    edit,
    filled,
    find_or_add,
    new_table,
    row_type,
    used,
    with_room,
)
from tagreuse_state.loop import Step
from tagreuse_state.memory.candidates import Candidates, clear, include_own_tags, spread
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import uses_of
from tagreuse_state.posts import Posts
from tagreuse_state.ranking import Query
from tagreuse_state.study import FACTORS

FREQUENCY, RECENCY, CONTEXT = range(len(FACTORS))
USER_GROUPS = 32

_DAY = 86_400
_EXACT_BELOW, _EXACT_BELOW_FOR_PAPER = 64, 2**16
"""Larger values keep six binary digits (an error under 1.6%), which bounds the number of pools."""
_MOST_POOLS = 200_000
_POOL = row_type(key="i8", observed="i8", reused="i8")
_VALUE_BITS = 48


class Pools(NamedTuple):
    """Parallel arrays. Several entries may belong to one pool."""

    factor: NDArray[np.int64]
    group: NDArray[np.int64]
    value: NDArray[np.int64]
    observed: NDArray[np.int64]
    reused: NDArray[np.int64]

    @classmethod
    def unpack(cls, packed: Iterable[bytes]) -> Pools:
        parts = [np.frombuffer(zlib.decompress(part), "<i8").reshape(3, -1) for part in packed]
        steps, observed, reused = zip(*parts, strict=True)
        kind, value = np.divmod(np.concatenate([*map(np.cumsum, steps)]) - 1, 1 << _VALUE_BITS)
        factor, group = np.divmod(kind, USER_GROUPS)
        return cls(factor, group, value, np.concatenate(observed), np.concatenate(reused))


@inlined
def _pooled(value: int, exact_below: int) -> int:
    if value < exact_below:
        return value
    width = 1
    while value >= width * _EXACT_BELOW:
        width *= 2
    return value // width * width + width // 2


class _Visitor(NamedTuple):
    pools: Table
    as_in_paper: bool
    candidates: Candidates
    context: NDArray[np.float64]
    reused: NDArray[np.float64]

    @staticmethod
    @kernel
    def visit(self: _Visitor, state: Folksonomy, step: Step) -> None:
        if step.slot < 0:
            return
        user = state.users.rows[step.query.user]
        include_own_tags(self.candidates, state.user_tags, user)
        for place in range(user.tags):
            self.context[place] = self.reused[place] = 0
        for use in uses_of(state.posts.rows[step.post]):
            tag = state.assignments.rows[use].tag
            if self.candidates.places[tag]:
                self.reused[self.candidates.places[tag] - 1] = 1
            if self.as_in_paper:
                _add_context(self, state, step.query, tag)
        row = 0 if self.as_in_paper else state.resources.rows[step.query.resource].latest_tag
        while row:
            resource_tag = state.resource_tags.rows[row]
            if resource_tag.count:
                _add_context(self, state, step.query, resource_tag.tag)
            row = resource_tag.next

        group = 0 if self.as_in_paper else step.query.user % USER_GROUPS
        for place in range(user.tags):
            user_tag = state.user_tags.rows[self.candidates.user_tags[place]]
            days = (step.query.time - state.assignments.rows[user_tag.latest_use].time) / _DAY
            _observe(self, FREQUENCY, group, user_tag.count, place)
            _observe(self, RECENCY, group, int(max(days, 0.0) + 0.5), place)
            _observe(self, CONTEXT, group, int(self.context[place]), place)
        clear(self.candidates)


@kernel
def _add_context(visitor: _Visitor, state: Folksonomy, query: Query, tag: int) -> None:
    context = visitor.context[: visitor.candidates.head.listed]
    spread(state, query, tag, 1.0, False, visitor.candidates, context)


@inlined
def _observe(visitor: _Visitor, factor: int, group: int, value: int, place: int) -> None:
    value = _pooled(value, _EXACT_BELOW_FOR_PAPER if visitor.as_in_paper else _EXACT_BELOW)
    key = ((factor * USER_GROUPS + group) << _VALUE_BITS) + value + 1
    pool = edit(visitor.pools, find_or_add(visitor.pools, key))
    pool.observed += 1
    pool.reused += int(visitor.reused[place])


class Reuse(Model):
    """Watches the stream and ranks nothing."""

    def __init__(self, as_in_paper: bool) -> None:
        super().__init__({}, 0)
        self.tables = {"pools": new_table(_POOL)}
        self._as_in_paper = as_in_paper
        self._candidates = Candidates.for_tags(0)

    def make_room(self, state: Folksonomy, posts: Posts) -> None:
        pools = self.tables["pools"]
        self.tables["pools"] = with_room(pools, _MOST_POOLS - used(pools))

    def visitor(self, state: Folksonomy, posts: Posts) -> _Visitor:
        capacity = len(state.tags.rows)
        if len(self._candidates.tags) < capacity:
            self._candidates = Candidates.for_tags(capacity)
            self._scratch = np.zeros(capacity), np.zeros(capacity)
        return _Visitor(self.tables["pools"], self._as_in_paper, self._candidates, *self._scratch)

    def pack(self) -> bytes:
        """The pools, small enough for a message: steps between sorted keys, and the two counts."""
        pools = filled(self.tables["pools"])[1:]
        pools = pools[np.argsort(pools["key"])]
        columns = np.diff(pools["key"], prepend=0), pools["observed"], pools["reused"]
        return zlib.compress(np.array(columns, "<i8").tobytes(), 1)

"""Cuts an engine's work into slices, between which others may use it."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from streams.kafka.records import Batch, Changes
from streams.worker.receipts import Receipts
from tagreuse_state.algorithms import Choice
from tagreuse_state.engine import Engine
from tagreuse_state.posts import SCORED, Posts

SHORT_SECONDS, LONG_SECONDS = 0.008, 0.04
SERVING_SECONDS = 30
FOLKRANK_GROUP = 64
"""FolkRank walks the whole graph for each call, and ranks many posts for the price of one."""


class Pace:
    """Slices are short while a worker answers requests, and otherwise long, which costs less."""

    def __init__(self) -> None:
        self._serving_until = 0.0

    def note_request(self) -> None:
        self._serving_until = time.monotonic() + SERVING_SECONDS

    @property
    def serving(self) -> bool:
        return time.monotonic() < self._serving_until

    @property
    def seconds(self) -> float:
        return SHORT_SECONDS if self.serving else LONG_SECONDS


PACE = Pace()
"""One for the process, as its engines share the GIL with its web routes."""


Slice = Callable[[], int]
"""Changes the engine, and says by how many steps. Nothing else here changes what a reader sees."""


class Slicer:
    def __init__(self, receipts: Receipts) -> None:
        self._size, self._receipts = 16, receipts

    def slices(self, engine: Engine, entry: Batch | Changes, start: int) -> Iterator[Slice]:
        """The entry from its item `start` on. Run each slice before asking for the next."""
        scored, apply_between = _unpack(engine, entry, self._receipts)
        places = np.flatnonzero(scored)
        grouped = any(Choice.parse(it).name == "folkrank" for it in engine.settings.algorithms)
        fewest = FOLKRANK_GROUP * engine.shards * grouped
        while start < len(scored):
            stop = min(start + self._size, len(scored))
            coming = places[np.searchsorted(places, start) :][:fewest]
            if len(coming) and coming[0] < stop:
                stop = max(stop, int(coming[-1]) + 1)
            yield partial(self._timed, apply_between, start, stop)
            start = stop

    def _timed(self, apply_between: Callable[[int, int], object], start: int, stop: int) -> int:
        began = time.perf_counter()
        apply_between(start, stop)
        fitting = (stop - start) * PACE.seconds / (time.perf_counter() - began)
        # A short slice at an entry's end is mostly overhead, so it moves the size only so far.
        self._size = int(max(1, min(fitting, 2 * self._size), self._size / 4))
        return stop - start


def _unpack(
    engine: Engine, entry: Batch | Changes, receipts: Receipts
) -> tuple[np.ndarray, Callable[[int, int], object]]:
    if isinstance(entry, Batch):
        engine.prepare(posts := Posts.decode(entry.posts))
        return posts.columns.flags & SCORED, lambda a, b: engine.process(posts.slice(a, b))
    engine.min_people = entry.min_people

    def apply_between(start: int, stop: int) -> None:
        receipts.note(entry.positions[start:stop], engine.apply(entry.changes[start:stop]))

    return np.ones(len(entry.changes)), apply_between

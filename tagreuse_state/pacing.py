"""How an engine's work is cut up in time and among threads. None of this changes a result."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

CHECKPOINT_SECONDS = 2.0
CHECKPOINT_STEPS = 40_000
"""Sooner after this many. A write holds the GIL, so a large one would stall everything else."""
_FEW_SCORED, _MOST_SCORED = 64, 4096
"""In a slice. More lists would not stay in the cache."""
_MAX_THREADS = 8

Slice = Callable[[], int]
"""Changes the engine, and says by how many steps."""


class Slicer:
    """Sizes slices by how long the last one took, so that others get their turn in between."""

    def __init__(self, scored_at_once: int) -> None:
        self._size, self._most_scored, self._fewest_scored = 16, _FEW_SCORED, scored_at_once

    def slices(
        self,
        scored: NDArray[Any],
        take: Callable[[int, int], object],
        seconds: Callable[[], float],
        start: int = 0,
    ) -> Iterator[Slice]:
        """For steps of which these are scored. Run each slice before asking for the next."""
        places = np.flatnonzero(scored)
        while start < len(scored):
            stop = min(start + self._size, len(scored))
            coming = places[np.searchsorted(places, start) :]
            if len(coming) and coming[0] < stop:
                # Scoring can cost far more than the learning that the size was fitted to.
                stop = min([stop, *coming[self._most_scored :][:1].tolist()])
                stop = max(stop, int(coming[: self._fewest_scored][-1]) + 1)
            yield partial(
                self._timed, take, start, stop, int(np.searchsorted(coming, stop)), seconds()
            )
            start = stop

    def _timed(
        self, take: Callable[[int, int], object], start: int, stop: int, scored: int, seconds: float
    ) -> int:
        began = time.perf_counter()
        take(start, stop)
        growth = seconds / (time.perf_counter() - began)
        # A short slice at a batch's end is mostly overhead, so it moves the size only so far.
        self._size = int(max(1, min((stop - start) * growth, 2 * self._size), self._size / 4))
        if scored:
            self._most_scored = int(min(max(scored * min(growth, 3), _FEW_SCORED), _MOST_SCORED))
        return stop - start


class CheckpointClock:
    def __init__(self) -> None:
        self.began, self.steps = time.monotonic(), 0

    def is_due(self, most_steps: int = CHECKPOINT_STEPS) -> bool:
        return self.steps > most_steps or time.monotonic() - self.began > CHECKPOINT_SECONDS


def threads() -> int:
    """How many threads may score. Each needs memory of its own, in proportion to the state."""
    import numba

    return min(int(numba.config.NUMBA_NUM_THREADS), _MAX_THREADS)

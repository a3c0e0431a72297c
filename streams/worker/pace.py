"""How long a worker's engines may keep its web routes waiting."""

import time

from tagreuse_state.pacing import CHECKPOINT_STEPS, threads

SERVING_SECONDS = 30
PUBLISH_SECONDS = 0.2
TICK_SECONDS = 0.05


class Pace:
    """Slices and checkpoints are small while requests come. Large ones cost less."""

    def __init__(self) -> None:
        self._serving_until = 0.0

    def note_request(self) -> None:
        self._serving_until = time.monotonic() + SERVING_SECONDS

    def slice_seconds(self) -> float:
        return 0.004 if self._is_serving else 0.04

    def checkpoint_steps(self) -> int:
        return 1_000 if self._is_serving else CHECKPOINT_STEPS

    def has_spare_core(self) -> bool:
        """Requests need one of their own."""
        return threads() > 1 + self._is_serving

    @property
    def _is_serving(self) -> bool:
        return time.monotonic() < self._serving_until


PACE = Pace()
"""One for the process, as its engines share the GIL with its web routes."""

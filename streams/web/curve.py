"""A run's headline metrics as they grew, for the dashboard."""

import threading
from typing import Any

import numpy as np

from tagreuse_state.compiled.table import Rows
from tagreuse_state.settings import Settings
from tagreuse_state.tally import means, metric_sums

DRAWN = "f1@5", "ndcg@10"
_MOST_POINTS = 64


class Curve:
    """Cumulative sums at evenly spaced scored posts. As they crowd, every other one is dropped."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._points: list[tuple[int, Any, dict[str, Any]]] = []
        self._spacing = 1
        self._lock = threading.Lock()

    def points(self, outcomes: Rows) -> list[dict[str, Any]]:
        """`outcomes` only ever gains rows, so the engine may go on meanwhile."""
        with self._lock:
            while len(outcomes) > self._spacing * _MOST_POINTS:
                self._spacing *= 2
                self._points = self._points[1::2]
            while (end := (len(self._points) + 1) * self._spacing) <= len(outcomes):
                self._points.append(self._point(outcomes[:end]))
            ragged = len(outcomes) > len(self._points) * self._spacing
            return [it[2] for it in self._points + ([self._point(outcomes)] if ragged else [])]

    def _point(self, outcomes: Rows) -> tuple[int, Any, dict[str, Any]]:
        start, sums, _ = self._points[-1] if self._points else (0, np.int64(0), {})
        sums = sums + metric_sums(outcomes["hits"][start:], outcomes["size"][start:])
        results = means(self._settings.algorithms, sums, len(outcomes))
        drawn = {name: {metric: it[metric] for metric in DRAWN} for name, it in results.items()}
        return len(outcomes), sums, {"scored": len(outcomes), "results": drawn}

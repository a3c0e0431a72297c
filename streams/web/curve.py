"""A run's headline metrics as they grew, for the dashboard."""

import threading
from typing import Any, NamedTuple

import numpy as np

from tagreuse_state.compiled.table import Rows
from tagreuse_state.settings import SERVED, Settings
from tagreuse_state.tally import means, metric_sums

DRAWN = "f1@5", "ndcg@10", "ndcg@10_paper"
_MOST_POINTS = 64


class _Sums(NamedTuple):
    names: tuple[str, ...]
    scored: int = 0
    sums: Any = 0
    drawn: dict[str, dict[str, float]] = {}  # noqa: RUF012

    def extended(self, rows: Rows) -> _Sums:
        if len(rows) == self.scored:
            return self
        sums = self.sums + metric_sums(rows["hits"][self.scored :], rows["size"][self.scored :])
        results = means(self.names, sums, len(rows))
        drawn = {name: {metric: it[metric] for metric in DRAWN} for name, it in results.items()}
        return _Sums(self.names, len(rows), sums, drawn)


_Point = list[_Sums]
"""Of the algorithms, and of what was served, which may start later."""


class Curve:
    """Cumulative sums at evenly spaced scored posts. As they crowd, every other one is dropped."""

    def __init__(self, settings: Settings) -> None:
        self._start = [_Sums(settings.names), _Sums((SERVED,))]
        self._points: list[_Point] = []
        self._spacing = 1
        self._lock = threading.Lock()

    def points(self, outcomes: Rows, served: Rows) -> list[dict[str, Any]]:
        """Both only ever gain rows, so the engine may go on meanwhile."""
        with self._lock:
            while len(outcomes) > self._spacing * _MOST_POINTS:
                self._spacing *= 2
                self._points = self._points[1::2]
            while (end := (len(self._points) + 1) * self._spacing) <= len(outcomes):
                self._points.append(self._point(outcomes[:end], served))
            ragged = len(outcomes) > len(self._points) * self._spacing
            points = self._points + ([self._point(outcomes, served)] if ragged else [])
            return [{"scored": point[0].scored, "results": _drawn(point)} for point in points]

    def _point(self, outcomes: Rows, served: Rows) -> _Point:
        served = served[: np.searchsorted(served["post"], outcomes["post"][-1], "right")]
        last = self._points[-1] if self._points else self._start
        return [sums.extended(rows) for sums, rows in zip(last, (outcomes, served), strict=True)]


def _drawn(point: _Point) -> dict[str, dict[str, float]]:
    return {name: values for sums in point for name, values in sums.drawn.items()}

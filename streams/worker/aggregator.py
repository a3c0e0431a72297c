"""Adds up the shards' partial sums into each run's report."""

import zlib
from collections import OrderedDict, deque
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from streams.kafka.records import JSON_VERSION
from streams.kafka.registry import Registered, Registry
from tagreuse_state.tally import Tally, summarise

RATE_SECONDS = 2
"""After this long without news, a run's rate is 0."""
_NEWEST, _OLDEST = 40, 10
"""How many of the reports that are due are made at once."""


class Partial(Struct):
    """A shard's cumulative sums, so that a repeat does no harm; or why it has stopped."""

    name: str
    run: int
    partition: int
    steps: int
    tally: Tally | None
    error: str | None

    @property
    def key(self) -> bytes:
        return f"{self.run}/{self.partition}".encode()


class Aggregator:
    def __init__(self) -> None:
        self._partials: dict[bytes, Partial] = {}
        self._tallies: dict[bytes, bytes] = {}
        """Apart and packed, as each is thousands of numbers."""
        self._heard: set[int] = set()
        self._due: OrderedDict[str, None] = OrderedDict()
        self._looked_at: tuple[Registry | None, Mapping[str, int]] = None, {}
        self._positions: dict[int, deque[tuple[float, int]]] = {}
        self._reported: Mapping[str, tuple[object, ...]] = {}

    def add(self, partial: Partial) -> None:
        known = self._partials.get(partial.key)
        # A shard that is catching up, or has lost its partition unawares, is behind the truth.
        if known is None or known.error or partial.error or partial.steps >= known.steps:
            self._partials[partial.key] = msgspec.structs.replace(partial, tally=None)
            self._tallies[partial.key] = zlib.compress(msgspec.msgpack.encode(partial.tally), 1)
        self._heard.add(partial.run)

    def forget(self, key: bytes) -> None:
        self._partials.pop(key, None)
        self._tallies.pop(key, None)

    def may_have_news(self, registry: Registry, held_back: Mapping[str, int]) -> bool:
        changed = registry is not self._looked_at[0] or held_back != self._looked_at[1]
        return bool(changed or self._heard or self._due or self._positions)

    def take_deleted(self, registry: Registry) -> list[Partial]:
        gone = [it for it in self._partials.values() if registry.has_deleted(it.name, it.run)]
        for partial in gone:
            self.forget(partial.key)
        return gone

    def take_due(
        self, registry: Registry, now: float, held_back: Mapping[str, int]
    ) -> list[dict[str, Any]]:
        """Reports for runs that have news, the latest first. Coming to rest is news."""
        states = {
            name: (it.id, it.rejected, it.finished, it.error, it.simulated, held_back.get(name))
            for name, it in registry.runs.items()
        }
        resting = {run for run, seen in self._positions.items() if seen[-1][0] < now - RATE_SECONDS}
        for run_id in resting:
            del self._positions[run_id]
        stirred = self._heard | resting
        for name, run in registry.runs.items():
            if run.id in stirred or states[name] != self._reported.get(name):
                self._due[name] = None
        ends = [True] * _NEWEST + [False] * _OLDEST
        names = [self._due.popitem(last)[0] for last in ends[: len(self._due)]]
        reports = [
            self._report(name, registry.runs[name], registry, now, held_back.get(name, 0))
            for name in names
            if name in registry.runs
        ]
        self._heard.clear()
        self._reported, self._looked_at = states, (registry, held_back)
        return reports

    def _rate(self, run: int, position: int, now: float) -> float:
        if run not in self._heard and run not in self._positions:
            return 0
        seen = self._positions.setdefault(run, deque(maxlen=10))
        seen.append((now, position))
        return round(max(position - seen[0][1], 0) / (now - seen[0][0] or 1), 1)

    def _report(
        self, name: str, run: Registered, registry: Registry, now: float, held_back: int
    ) -> dict[str, Any]:
        found = (self._partials.get(f"{run.id}/{number}".encode()) for number in run.partitions)
        partials = [partial for partial in found if partial]
        packed = (zlib.decompress(self._tallies[partial.key]) for partial in partials)
        tallies = [*filter(None, (msgspec.msgpack.decode(it, type=Tally | None) for it in packed))]
        whole = bool(tallies) and len(tallies) == len(run.partitions)
        position = min(partial.steps for partial in partials) if whole else 0
        error = run.error or next((partial.error for partial in partials if partial.error), None)
        replay = run.plan.replay
        if error:
            status = "failed"
        elif not whole:
            status = "starting"
        elif run.finished and not held_back and all(it.steps == run.steps for it in partials):
            status = "finished"
        else:
            status = "running" if replay and position < replay.posts else "live"
        if not (going := status in ("running", "live")):
            self._positions.pop(run.id, None)
        return {
            **heading(name, run.id, status),
            "error": error,
            **msgspec.structs.asdict(run.source),
            "simulated": run.holds_simulated,
            "settings": run.plan.settings,
            "shards": run.plan.shards,
            "position": position,
            "total": max(run.steps, position, replay.posts if replay else 0),
            "lag": max(run.steps - position, 0) + held_back,
            "held_back": held_back,
            "posts_per_second": self._rate(run.id, position, now) if going else 0,
            "rejected": run.rejected,
            "rejected_in_all_runs": registry.rejected,
            **(summarise(run.plan.settings, tallies) if whole else {}),
        }


def heading(name: str, run: int, status: str) -> dict[str, Any]:
    return {"version": JSON_VERSION, "run": name, "id": run, "status": status}

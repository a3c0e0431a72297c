"""How each run stands now. Its last report says only how it stood when somebody could tell."""

import time
from typing import Any

import msgspec

from streams.kafka.registry import Registered
from streams.kafka.session import STALL_SECONDS
from streams.kafka.watch import why_stalled
from streams.worker.reports import Progress
from streams.worker.worker import Worker

_QUIET_BROKER_SECONDS = 3
HELD_BACK = "an open transaction on the posts topic holds back every later change until it ends"
NO_BROKER = "this worker is out of touch with Kafka, so it may be out of date"


class Standing:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._behind: dict[str, tuple[object, float]] = {}
        """By run, or "" for the posts topic: where it was first seen to be behind, and when."""

    def of(self, name: str, run: Registered) -> dict[str, Any]:
        worker = self._worker
        known = worker.reports.progress(name, run.id) if worker.reports.complete else None
        progress = msgspec.structs.asdict(known or Progress(name, run.id, "starting", 0, 0, 0))
        replay, position = run.plan.replay, progress["position"]
        lag = max(run.steps - position, 0) + worker.kafka.held.messages.get(name, 0)
        status, error = progress["status"], run.error or progress["error"]
        if status == "finished" and lag:
            status = "live"
        if error:
            status = "failed"
        else:
            status, error = self._doubt(name, run, status, position, lag) or (status, None)
        posts = progress.pop("dataset").get("posts")
        return progress | {
            "status": status,
            "error": error,
            **msgspec.structs.asdict(run.source),
            "simulated": run.holds_simulated,
            "total": max(run.steps, position, replay.posts if replay else 0),
            "lag": lag,
            "posts": posts,
        }

    def _doubt(
        self, name: str, run: Registered, status: str, position: int, lag: int
    ) -> tuple[str, str] | None:
        worker, kafka = self._worker, self._worker.kafka
        if kafka.broken:
            return "unknown", NO_BROKER
        if not worker.reports.complete:
            return "unknown", "this worker has yet to read the latest metrics"
        if status == "running":
            still = worker.reports.seconds_still(name)
        else:
            still = self._waited(name, (run.id, position), status == "live" and lag > 0)
        offset = worker.registry.offset
        unread = self._waited("", offset, offset < kafka.held.start) > STALL_SECONDS
        if still < STALL_SECONDS and not (unread and status in ("live", "starting")):
            return None
        if kafka.silent_seconds > _QUIET_BROKER_SECONDS:
            return "unknown", NO_BROKER
        if name in kafka.held.messages:
            return "stalled", HELD_BACK
        return "stalled", why_stalled(lag > 0 or offset < kafka.held.start)

    def _waited(self, key: str, place: object, behind: bool) -> float:
        if not behind:
            self._behind.pop(key, None)
            return 0
        if self._behind.get(key, (None, 0))[0] != place:
            self._behind[key] = place, time.monotonic()
        return time.monotonic() - self._behind[key][1]

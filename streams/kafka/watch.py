"""Follows one run on the metrics topic."""

from collections.abc import Iterator
from typing import Any

import msgspec

from streams.kafka.registry import Registered
from streams.kafka.session import CHECK_SECONDS, Report, Session, stalled
from tagreuse_state.errors import TagreuseError


def follow(session: Session, name: str) -> Iterator[Report | None]:
    """The run's reports up to its final one, with None after every quiet second.

    The topic may still hold the end of an earlier run of this name, or of this run before its
    latest posts. The registry says which reports are news.
    """
    held, registry = session.held_back(), session.registry()
    run = registry.runs.get(name)
    run_id, quiet = run.id if run else None, 0
    going: Report | None = None
    if run:
        registry.check_going(name, run.id)
    for report in session.reports(name):
        quiet = 0 if report else quiet + 1
        if quiet and quiet % CHECK_SECONDS == 0 and run_id is not None:
            session.registry().check_going(name, run_id)  # There may be no worker to say so.
            report, going = stalled(going), None
        if report is None or report["id"] < (run.id if run else registry.position):
            yield None
            continue
        run_id = report["id"] if run_id is None else run_id
        if report["status"] == "deleted" or report["id"] != run_id:
            raise TagreuseError(f"The run {name} was deleted.")
        if report["status"] == "failed":
            raise TagreuseError(f"The run {name} has stopped. {report['error']}")
        if report["status"] == "finished" and name in held.messages:
            run = session.registry(including=held.end - 1).check_going(name, run_id)
        behind = run and (report["position"] < run.steps or report["rejected"] < run.rejected)
        if report["status"] == "finished" and behind:
            continue
        if report["status"] == "stalled":
            sent = session.registry().check_going(name, run_id).steps
            report["error"] = why_stalled(report["position"] < sent)
        going = report if report["status"] == "running" else None
        yield report
        if report["status"] == "finished":
            return


def progress(name: str, run: Registered, report: Report | None, held_back: int) -> dict[str, Any]:
    """How far a run is, from what was sent to it and from its latest report."""
    if report is None or report["id"] != run.id or report["status"] == "deleted":
        report = {"status": "waiting", "position": 0, "error": None}
    replay, status = run.plan.replay, report["status"]
    if status == "finished" and (held_back or report["position"] < run.steps):
        status = "live"
    stall = why_stalled(report["position"] < run.steps) if status == "stalled" else None
    return {
        "run": name,
        "status": "failed" if run.error else status,
        "error": run.error or report["error"] or stall,
        **msgspec.structs.asdict(run.source),
        "simulated": run.holds_simulated,
        "protocol": run.plan.settings.split.protocol,
        "algorithms": run.plan.settings.names,
        "sent": run.steps,
        "held_back": held_back,
        "applied": report["position"],
        "total": max(run.steps, replay.posts if replay else 0),
        "rejected": run.rejected,
        "shards": run.plan.shards,
    }


def why_stalled(posts_wait: bool) -> str:
    if posts_wait:
        return "posts are waiting; a worker is frozen, gone or busy"
    return "its replay sends nothing; unless that is its pace, run it again"

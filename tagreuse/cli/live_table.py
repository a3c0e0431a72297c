"""A run's reports as a table that updates in place."""

import time
from collections.abc import Iterable
from typing import Any

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from tagreuse.cli.output import log
from tagreuse.presenting import wording
from tagreuse.presenting.summary_tables import results_table, study_table
from tagreuse_state.errors import printable

LINE_SECONDS = 5
"""Between lines of progress, where there is no terminal to redraw."""


def show_live(reports: Iterable[dict[str, Any]]) -> None:
    noted = time.monotonic()
    with Live(auto_refresh=False) as live:
        for report in reports:
            live.update(_view(report), refresh=True)
            is_due = time.monotonic() - noted > LINE_SECONDS or report["status"] == "stalled"
            if is_due and not live.console.is_terminal:
                noted = time.monotonic()
                log.info(_status(report))
    if not live.console.is_terminal:
        live.console.line()


def _view(report: dict[str, Any]) -> Group:
    title = report["run"] + (f": {report['data']}" if report["data"] else "")
    title += wording.qualifiers(report)
    tables = [results_table(report, title, recent=report["status"] != "finished")]
    if "study" in report:
        tables.append(study_table(report, report["study"], "Tag reuse"))
    status = Text(_status(report))
    if report["status"] != "running":
        sources = (Text(printable(it), "dim") for it in wording.provenance_notes(report))
        return Group(*tables, *sources, status)
    return Group(*tables, status, ProgressBar(report["total"], report["position"], width=60))


def _status(report: dict[str, Any]) -> str:
    parts = [
        f"{report['status'].capitalize()}: {report['position']:,} of {report['total']:,} posts"
    ]
    if rate := report["posts_per_second"]:
        parts.append(f"{rate:,.0f} posts/s")
    if report["rejected"]:
        parts.append(f"{report['rejected']:,} messages rejected")
    return ", ".join(parts) + (f": {printable(report['error'])}." if report["error"] else ".")

"""One table of several datasets' results."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tagreuse.presenting import wording
from tagreuse.presenting.command import COMMAND
from tagreuse.presenting.summary_tables import INTERVAL_NOTE, score_cells, with_intervals
from tagreuse.presenting.tables import Cell, ResultTable, number
from tagreuse.presenting.wording import Summary
from tagreuse_state.errors import TagreuseError


def read_summary(path: str | os.PathLike[str]) -> Summary:
    try:
        content = Path(path).read_bytes()
        summary: Summary = json.loads(content)
        wording.protocol_note(summary), wording.name_of(summary), wording.provenance_notes(summary)
        for values in summary["results"].values():
            [number(value) for value in values.values()]
    except OSError as error:
        raise TagreuseError(f"can't read {path}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise TagreuseError(f"{path} is not what evaluate or watch prints with --json") from error
    return summary


def side_by_side(
    summaries: Mapping[str, Summary], metrics: Sequence[str], intervals: bool
) -> ResultTable:
    """An algorithm that wasn't run on a dataset has a dash there."""
    algorithms = list(dict.fromkeys(name for it in summaries.values() for name in it["results"]))
    rows = [[Cell(name)] for name in algorithms]
    records: list[dict[str, Any]] = []
    for data, summary in summaries.items():
        results = summary["results"]
        for metric in metrics:
            if not all(metric in values for values in results.values()):
                raise TagreuseError(f"{data} has no {metric}: evaluate it with --metrics {metric}")
            cells = dict(zip(results, score_cells(summary, metric), strict=True))
            for row, name in zip(rows, algorithms, strict=True):
                cell = cells.get(name, Cell(number(None)))
                row.append(cell if intervals else cell._replace(aside=""))
        for name, values in results.items():
            ends = summary.get("intervals", {}).get(name, {})
            shown = with_intervals({metric: values[metric] for metric in metrics}, ends)
            records.append({"data": data, "algorithm": name} | shown)
    notes = [
        *by_dataset({data: [wording.protocol_note(it, False)] for data, it in summaries.items()}),
        *wording.metric_notes(metrics),
        "Bold marks the highest accuracy, whether or not its lead is significant.",
        *([INTERVAL_NOTE] if any(cell.aside for row in rows for cell in row) else []),
        *by_dataset({data: it.get("notes", []) for data, it in summaries.items()}),
    ]
    sources = by_dataset({data: wording.provenance_notes(it) for data, it in summaries.items()})
    return ResultTable(
        f"Results on {wording.listed(list(summaries))}",
        ["algorithm", *(metric for _ in summaries for metric in metrics)],
        rows,
        notes,
        records,
        sources=[f"Set side by side by: {COMMAND.get()}", *sources],
        spans=["", *(data for data in summaries for _ in metrics)],
    )


def by_dataset(notes: Mapping[str, Iterable[str]]) -> list[str]:
    """A note names its datasets, unless it holds for all."""
    holders: dict[str, list[str]] = {}
    for data, listed in notes.items():
        for note in listed:
            holders.setdefault(note, []).append(data)
    return [
        note if len(names) == len(notes) else f"{wording.listed(names)}: {note}"
        for note, names in holders.items()
    ]

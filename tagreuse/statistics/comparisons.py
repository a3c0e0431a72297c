"""Tables that need each post's outcome: paired comparisons, and breakdowns."""

import itertools
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagreuse.presenting import wording
from tagreuse.presenting.summary_tables import INTERVAL_NOTE, of_columns
from tagreuse.presenting.tables import Cell, ResultTable, number, span
from tagreuse.presenting.wording import Summary
from tagreuse.statistics.resampling import FEWEST_UNITS, Outcomes, UserSums, holm, interval
from tagreuse_state.errors import TagreuseError

Grouping = Literal["history", "resource", "time"]

SIGNIFICANT = 0.05
GROUPINGS = {
    "history": "the user's earlier posts",
    "resource": "new or known resource",
    "time": "period",
}
_HISTORY = {"0": 0, "1–4": 1, "5–19": 5, "20–99": 20, "100+": 100}
_MOST_PERIODS, _POSTS_PER_PERIOD = 8, 50


def differences(
    outcomes: Outcomes, pairs: Sequence[tuple[int, int]], metrics: Sequence[str], seed: int
) -> list[dict[str, dict[str, Any]]]:
    """By pair and metric: the first algorithm's lead, its interval and its p-values."""
    sums = UserSums(outcomes, metrics, seed)
    scores, resampled, p_values = sums.scores(), sums.bootstrap(), sums.p_values(pairs)
    corrected = {metric: holm(values) for metric, values in (p_values or {}).items()}

    def describe(metric: str, pair: int, first: int, second: int) -> dict[str, Any]:
        found = dict.fromkeys(["difference", "low", "high", "p", "p_holm"])
        found["difference"] = float(scores[metric][first] - scores[metric][second])
        if resampled and p_values:
            leads = resampled[metric][:, first] - resampled[metric][:, second]
            found["low"], found["high"] = interval(leads)
            found["p"] = float(p_values[metric][pair])
            found["p_holm"] = float(corrected[metric][pair])
        return found

    return [{m: describe(m, at, *pair) for m in metrics} for at, pair in enumerate(pairs)]


def difference_cells(found: dict[str, Any]) -> list[Cell]:
    """The difference with its interval, and the corrected p-value."""
    p, ends = found["p_holm"], [found["low"], found["high"]]
    if p is None:
        return [Cell(number(found["difference"], 4, signed=True)), Cell(number(None))]
    lead = Cell(number(found["difference"], 4, True), span(ends, signed=True), p < SIGNIFICANT)
    return [lead, Cell("<0.001" if p < 0.001 else number(p))]


def comparisons(
    summary: Summary, outcomes: Outcomes, metrics: Sequence[str], baseline: int | None
) -> ResultTable:
    names = list(summary["results"])
    if len(names) < 2:
        raise TagreuseError("a comparison needs at least two algorithms")
    ranked = sorted(range(len(names)), key=lambda at: -summary["results"][names[at]][metrics[-1]])
    pairs = list(itertools.combinations(ranked, 2))
    if baseline is not None:
        pairs = [(column, baseline) for column in ranked if column != baseline]
    rows, records = [], []
    found = differences(outcomes, pairs, metrics, summary["seed"])
    for (first, second), by_metric in zip(pairs, found, strict=True):
        pair = {"algorithm": names[first], "baseline": names[second]}
        records += [pair | {"metric": metric} | by_metric[metric] for metric in metrics]
        cells = [cell for metric in metrics for cell in difference_cells(by_metric[metric])]
        rows.append([*map(Cell, pair.values()), *cells])
    headings = ["algorithm", "against", *(name for metric in metrics for name in (metric, "p"))]
    notes = [wording.protocol_note(summary), *wording.metric_notes(metrics)]
    notes.append(
        f"Intervals and tests need at least {FEWEST_UNITS} users with a scored post."
        if records[0]["p"] is None
        else f"{INTERVAL_NOTE} p is from a two-sided paired t-test over users, after Holm's "
        f"correction for this table's rows. Bold is p below {SIGNIFICANT}."
    )
    title = f"{wording.name_of(summary)}: differences between algorithms"
    return ResultTable(title, headings, rows, notes, records, labels=2)


def breakdown(
    summary: Summary, outcomes: Outcomes, posts: pl.DataFrame, by: Grouping, metrics: Sequence[str]
) -> ResultTable:
    names = list(summary["results"])
    columns = {"algorithm": [*map(Cell, ["(posts)", *names])]}
    records = []
    for group, chosen in _groups(posts, by).items():
        if not (count := int(chosen.sum())):
            continue
        sums = UserSums(outcomes.where(chosen), metrics, summary["seed"])
        resampled = sums.bootstrap()
        columns[group] = [Cell(f"{count:,}")]
        for metric, scores in sums.scores().items():
            best = max(scores.tolist())
            for column, (name, value) in enumerate(zip(names, scores.tolist(), strict=True)):
                low, high = interval(resampled[metric][:, column]) if resampled else (None, None)
                record = {"group": group, "scored": count, "algorithm": name, "metric": metric}
                records.append(record | {"value": value, "low": low, "high": high})
                if metric == metrics[0]:
                    margin = "" if low is None or high is None else f"±{(high - low) / 2:.3f}"
                    columns[group].append(Cell(number(value), margin, 0 < value == best))
    notes = [wording.protocol_note(summary), *wording.metric_notes(metrics[:1])]
    notes.append("± is half the width of a 95% bootstrap interval over users.")
    title = f"{wording.name_of(summary)}: {metrics[0]} by {GROUPINGS[by]}"
    return of_columns(title, columns, notes, records)


def _groups(posts: pl.DataFrame, by: Grouping) -> dict[str, NDArray[np.bool_]]:
    if by not in GROUPINGS:
        raise TagreuseError(f"can't break down by {by!r}; use {', '.join(GROUPINGS)}")
    if by == "resource":
        return _bands(posts["resource_posts"], {"new": 0, "known": 1})
    if by == "history":
        return _bands(posts["history"], _HISTORY)
    # Periods hold about equally many scored posts, and are named by their first day.
    days = (posts["time"] // 86_400).to_numpy()
    periods = np.clip(len(days) // _POSTS_PER_PERIOD, 2, _MOST_PERIODS)
    starts = np.unique(np.quantile(days, np.arange(periods) / periods, method="lower"))
    dates = (f"{datetime.fromtimestamp(day * 86_400, UTC):%Y-%m-%d}" for day in starts)
    return _bands(pl.Series(days), dict(zip(dates, starts, strict=True)))


def _bands(values: pl.Series, starts: dict[str, Any]) -> dict[str, NDArray[np.bool_]]:
    band = np.searchsorted(list(starts.values()), values.to_numpy(), side="right") - 1
    return {label: band == place for place, label in enumerate(starts)}

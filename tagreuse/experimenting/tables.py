"""An experiment's tables and sentences, made from its summary."""

from collections.abc import Mapping
from typing import Any

from tagreuse.experimenting.measures import MEASURES, OF_SUGGESTIONS, OF_TAGS
from tagreuse.presenting import wording
from tagreuse.presenting.tables import Cell, ResultTable, number
from tagreuse.presenting.wording import Summary

_DIRECTIONS = {1: "higher", -1: "lower", 0: "the same", None: "can't tell"}


def notes(summary: Summary) -> list[str]:
    habits, seeds = summary["acceptance_model"], len(summary["seeds"])
    live = summary["live"]
    return [
        f"Simulated: {summary['dataset']['posts']:,} posts in each arm, and "
        + (f"{seeds} seeds." if seeds > 1 else "one seed, so there are no intervals."),
        f"Users see {habits['k']} suggestions, under a threshold of {summary['min_people']} "
        f"{'person' if summary['min_people'] == 1 else 'people'}.",
        "The acceptance model is assumed, not fitted: "
        + ", ".join(f"{name} {it:g}" for name, it in habits.items() if name != "k")
        + ".",
        *["Paced users ask before the latest posts are learned, so accuracy is lower and varies."]
        * bool(live and live["speedup"]),
    ]


def all_of(summary: Summary) -> list[ResultTable]:
    shown = [outcomes(summary)]
    if len(summary["results"]) > 1:
        shown.append(changes(summary))
    if summary["sensitivity"] and len(summary["results"]) > 1:
        shown.append(sensitivity(summary))
    if summary["live"]:
        shown.append(load(summary))
    return shown


def outcomes(summary: Summary) -> ResultTable:
    results = summary["results"]
    rows = [
        [Cell(about.heading), *(cell(it, name) for it in results.values())]
        for name, about in MEASURES.items()
    ]
    records = [
        {"recommender": name, **{measure: it[measure] for measure in MEASURES}, "simulated": True}
        for name, it in results.items()
    ]
    interval = ["± gives the 95% interval of the mean over the seeds."] * (
        len(summary["seeds"]) > 1
    )
    title = f"{wording.name_of(summary)}, after the last post"
    return ResultTable(title, ["", *results], rows, [*summary["notes"], *interval], records)


def changes(summary: Summary) -> ResultTable:
    arms = aided(summary["results"])
    rows = [
        [Cell(about.heading), *(cell(it["change"], name, signed=True) for it in arms.values())]
        for name, about in OF_TAGS.items()
    ]
    records = [
        {"recommender": name, **{measure: it["change"][measure] for measure in OF_TAGS}}
        for name, it in arms.items()
    ]
    paired = "Each arm is compared with none on the same users, arrivals and draws."
    return ResultTable("Changes from none (simulated)", ["", *arms], rows, [paired], records)


def sensitivity(summary: Summary) -> ResultTable:
    models = {"as assumed": summary["results"], **summary["sensitivity"]}
    rows, records = [], []
    for name in aided(summary["results"]):
        for measure in *OF_TAGS, "ndcg_gap":
            found = [effect(results[name], measure) for results in models.values()]
            signs = {direction(it, measure) for it in found}
            holds = "no" if len(signs - {None}) > 1 else "can't tell" if None in signs else "yes"
            cells = (cell(it, measure, signed=True) for it in found)
            rows.append([Cell(name), Cell(MEASURES[measure].heading), *cells, Cell(holds)])
            values = dict(zip(models, (it[measure] for it in found), strict=True))
            records.append({"recommender": name, "measure": measure, **values, "holds": holds})
    return ResultTable(
        "Changes from none under other acceptance models (simulated)",
        ["", "", *models, "direction holds"],
        rows,
        ["A direction holds if every model's interval lies on that side of 0."],
        records,
        labels=2,
    )


def load(summary: Summary) -> ResultTable:
    runs, speedup = summary["live"]["runs"], summary["live"]["speedup"]
    columns = {
        "posts_per_second": "posts/s",
        "suggest_p50_ms": "suggestion, median ms",
        "suggest_p99_ms": "p99 ms",
        **({"behind_seconds": "most behind, s"} if speedup else {}),
    }
    rows = [[Cell(run), *(Cell(number(it[key], 1)) for key in columns)] for run, it in runs.items()]
    pace = f"at {speedup:,.10g} times the simulated clock" if speedup else "in lock-step"
    records = [{"run": run, **it} for run, it in runs.items()]
    return ResultTable(f"Simulated load, {pace}", ["run", *columns.values()], rows, [], records)


def aided(results: Mapping[str, Any]) -> dict[str, Any]:
    """All arms but the first, which is `none`."""
    return dict(list(results.items())[1:])


def effect(arm: Mapping[str, Any], measure: str) -> Any:
    """The estimates in which this measure is 0 if the recommender does nothing."""
    return arm if measure in OF_SUGGESTIONS else arm["change"]


def direction(estimates: Mapping[str, Any], measure: str) -> int | None:
    """The side of 0 on which the interval lies; 0 if it is just 0; None if there is no telling."""
    low, high = estimates["intervals"][measure] or (-1, 1)
    return 1 if low > 0 else -1 if high < 0 else 0 if low == high else None


def in_words(arm: Mapping[str, Any], measure: str) -> str:
    found = effect(arm, measure)
    if found[measure] is None:
        return "nothing to measure"
    amount = " ".join(cell(found, measure, signed=True)[:2]).strip()
    return f"{_DIRECTIONS[direction(found, measure)]} ({amount})"


def cell(estimates: Mapping[str, Any], measure: str, signed: bool = False) -> Cell:
    mean, interval, digits = (
        estimates[measure],
        estimates["intervals"][measure],
        MEASURES[measure].digits,
    )
    margin = f"±{number(interval[1] - mean, digits)}" if interval else ""
    return Cell(number(mean, digits, signed), margin)

"""The figures. Each takes several datasets, and gives each its own panels.

A `narrow` one is as wide as one of a paper's two columns, and fits a phone.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from tagreuse.evaluating.figures import BLUE, INK, ORANGE, Plot, fitted, panels
from tagreuse.presenting import published, wording
from tagreuse.presenting.side_by_side import by_dataset
from tagreuse.presenting.tables import ResultTable, number
from tagreuse_state.metrics import LIST_LENGTH
from tagreuse_state.study import FACTORS


class Study(Protocol):
    summary: dict[str, Any]

    def pools(self) -> pl.DataFrame: ...


class Evaluation(Protocol):
    summary: dict[str, Any]
    algorithms: list[str]

    def __getitem__(self, algorithm: str) -> dict[str, float]: ...
    def breakdown(self, by: Any, metrics: Any = ()) -> ResultTable: ...


_LOOKS: list[dict[str, Any]] = [
    {"color": colour, "marker": marker, "linestyle": dashes, "markerfacecolor": filling or colour}
    for colour, marker, dashes, filling in [
        (INK, "o", "solid", ""),
        ("#0072b2", "s", (0, (4, 1.5)), "white"),
        ("#d55e00", "^", (0, (1, 1.2)), ""),
        ("#009e73", "D", (0, (5, 1.2, 1, 1.2)), "white"),
        ("#b0569a", "x", (0, (8, 2)), ""),
        ("#b88a00", "v", (0, (2.5, 1, 1, 1, 1, 1)), "white"),
    ]
]
"""Each differs from the others in grey too. More lines than these get further panels."""
_X_LABELS = {
    "default": (
        "uses so far",
        "1 + days since\nthe last use",
        "1 + co-occurrence\nwith the resource",
    ),
    "paper": ("uses so far", "days since\nthe last use", "co-occurrence with\nthe post's own tags"),
}
_POINTS_PER_DECADE = 6
_MOST_LABELS = 12


@contextmanager
def _panels(
    results: Sequence[Study | Evaluation],
    count: int,
    height: float,
    narrow: bool,
    share_y: bool = False,
) -> Iterator[tuple[Plot, list[list[Axes]]]]:
    summaries = [result.summary for result in results]
    with panels([*map(_heading, summaries)], count, height, narrow, share_y) as (figure, grid):
        notes = {wording.name_of(it): wording.provenance_notes(it) for it in summaries}
        figure.sources = by_dataset(notes)
        yield figure, grid


def reuse(studies: Sequence[Study], narrow: bool = False) -> Plot:
    """The paper's Figure 1."""
    with _panels(studies, 3, 2.3, narrow) as (figure, grid):
        for study, row in zip(studies, grid, strict=True):
            summary, pools = study.summary, study.pools().filter(pl.col("x") > 0)
            for axes, factor, label in zip(row, FACTORS, _X_LABELS[summary["method"]], strict=True):
                axes.set_title(factor)
                if not summary[factor]:
                    lacks = factor == "context" and summary["type"] == "narrow"
                    cause = "No context in a\nnarrow folksonomy" if lacks else "Too few reuses"
                    axes.text(0.5, 0.5, cause, ha="center", transform=axes.transAxes)
                    axes.set_axis_off()
                    continue
                as_in_paper = summary["method"] == "paper"
                _draw_fit(axes, pools.filter(factor=factor), summary[factor], as_in_paper)
                counted = as_in_paper and factor == "recency"
                axes.set(xlabel=label, ylabel="reuses / most reuses" if counted else "share reused")
    return figure


def _draw_fit(axes: Axes, pools: pl.DataFrame, fit: dict[str, Any], as_in_paper: bool) -> None:
    line = np.geomspace(pools["x"][0], pools["x"][-1], 200)
    points = pools if as_in_paper else _merged(pools)
    points = points.filter(pl.col("y") > 0)
    weights = points["observed"].to_numpy()
    sizes = 5 if as_in_paper else 5 + 45 * np.sqrt(weights / weights.max())
    axes.scatter(points["x"], points["y"], sizes, color=BLUE, alpha=0.55, linewidths=0)
    axes.set(xscale="log", yscale="log")
    # The points set the range, not the curves, and the legend gets room below them.
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom * (bottom / top) ** 0.5, top * 1.1)
    label = f"k = {number(fit['k'], 2)}\nR² = {fit['r2']:.2f}"
    axes.plot(line, fit["a"] * line ** fit["k"], color=INK, linewidth=1.3, label=label)
    if rival := fit.get("exponential"):
        curve = rival["a"] * np.exp(rival["rate"] * (line - 1))
        curve[curve < bottom] = np.nan  # It would cross the legend.
        axes.plot(line, curve, "--", color=ORANGE, label=f"exp., R² = {rival['r2']:.2f}")
    axes.legend(
        loc="lower right" if fit["k"] > 0 else "lower left", handlelength=1.3, handletextpad=0.4
    )
    for axis, crowded in (axes.xaxis, 30), (axes.yaxis, 100):
        low, high = axis.get_view_interval()
        axis.set_major_locator(
            LogLocator(
                subs=(1,) if high / low > crowded else (1, 2, 5),
                numticks=4 if axis is axes.xaxis else 6,
            )
        )
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        axis.set_minor_locator(NullLocator())


def _merged(pools: pl.DataFrame) -> pl.DataFrame:
    """Neighbouring pools together. Alone, most are too small to have a reuse and be plotted."""
    log_x = pl.col("x").log10()
    return pools.group_by(band=(log_x * _POINTS_PER_DECADE).floor(), maintain_order=True).agg(
        pl.sum("observed"),
        x=10 ** (log_x.dot("observed") / pl.sum("observed")),
        y=pl.sum("reused") / pl.sum("observed"),
    )


def scores(results: Sequence[Evaluation], narrow: bool = False) -> Plot:
    """Each algorithm's headline scores with their intervals, and the published ones."""
    labels = [fitted(name, 20, 2) for name in results[0].algorithms]
    height = 0.75 + len(labels) * (0.27 if any("\n" in it for it in labels) else 0.145)
    with _panels(results, 2, height, narrow, share_y=True) as (figure, grid):
        for result, row in zip(results, grid, strict=True):
            summary, names = result.summary, result.algorithms
            printed = published.ACCURACY.get(published.counterpart(summary), {})
            for place, metric in enumerate(wording.headline_pair(summary["protocol"])):
                axes = row[place]
                for y, name in enumerate(names):
                    if ends := summary["intervals"][name][metric]:
                        axes.plot(ends, [y, y], color=BLUE, linewidth=1.5)
                    label = "ours, 95% interval" if ends else "ours"
                    axes.plot(result[name][metric], y, "o", color=BLUE, label=label)
                    if name in printed:
                        mark: Any = {"color": ORANGE, "markersize": 9, "label": "published"}
                        axes.plot(printed[name][place], y, "|", markeredgewidth=1.5, **mark)
                axes.set_yticks(range(len(names)), labels)
                axes.set(xlabel=metric, xlim=(0, None), ylim=(len(names) - 0.4, -0.6))
                axes.xaxis.set_major_locator(MaxNLocator(4))
        lines = {line.get_label(): line for axes in figure.axes for line in axes.get_lines()}
        labelled = {str(label): line for label, line in lines.items() if str(label)[0] != "_"}
        figure.legend(labelled.values(), labelled, loc="outside lower center", ncols=2)
    return figure


def precision_recall(
    results: Sequence[Evaluation], narrow: bool = False, without: Sequence[str] = ()
) -> Plot:
    """For lists of one to ten tags."""
    cutoffs = range(1, LIST_LENGTH + 1)

    def draw(place: int, axes: Axes, looks: dict[str, dict[str, Any]]) -> None:
        scores = results[place].summary["results"]
        for name, look in looks.items():
            curve = ([scores[name][f"{m}@{k}"] for k in cutoffs] for m in ("recall", "precision"))
            axes.plot(*curve, **look)
        most = max(values[f"recall@{LIST_LENGTH}"] for values in scores.values())
        axes.set(xlabel="recall@k", ylabel="precision@k", xlim=(0, 1.05 * most or 1))

    return _lines(results, draw, narrow, without)


def breakdown(
    results: Sequence[Evaluation], by: Any, narrow: bool = False, without: Sequence[str] = ()
) -> Plot:
    tables = [result.breakdown(by) for result in results]

    def draw(place: int, axes: Axes, looks: dict[str, dict[str, Any]]) -> None:
        frame = tables[place].to_frame()
        for name, look in looks.items():
            line = frame.filter(algorithm=name, metric=frame["metric"][0])
            axes.plot(line["value"].cast(pl.Float64).to_numpy(), **look)
        step = -(-len(line) // _MOST_LABELS)
        labels = [fitted(group, 12) for group in line["group"][::step]]
        axes.set_xticks(
            range(0, len(line), step), labels, rotation=60, ha="right", rotation_mode="anchor"
        )
        xlabel = tables[place].title.rpartition(" by ")[2].replace("period", "a period's first day")
        axes.set(xlabel=xlabel, ylabel=fitted(frame["metric"][0], 20, 2))

    return _lines(results, draw, narrow, without)


def _lines(
    results: Sequence[Evaluation],
    draw: Callable[[int, Axes, dict[str, dict[str, Any]]], None],
    narrow: bool,
    without: Sequence[str],
) -> Plot:
    """A line for each algorithm, in as many panels on one scale as keeps them apart."""
    names = [name for name in results[0].algorithms if name not in without]
    count = -(-len(names) // len(_LOOKS))
    shares = [[names[at] for at in it] for it in np.array_split(range(len(names)), count)]
    labels = {name: fitted(name, 18, 2) for name in names}
    columns = (
        2
        if (narrow or count == 2) and max(map(len, names)) <= 12
        else 3
        if count == 1 and not narrow
        else 1
    )
    legend = max(sum(1 + labels[name].count("\n") for name in share) for share in shares)
    height = 2.2 + 0.15 * -(-legend // columns)
    with _panels(results, count, height, narrow, share_y=True) as (figure, grid):
        for place, row in enumerate(grid):
            for share, axes in zip(shares, row, strict=True):
                looks = {
                    name: {"linewidth": 1.1, **look}
                    for name, look in zip(share, _LOOKS, strict=False)
                }
                draw(place, axes, looks)
                above: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "handlelength": 3.5}
                axes.legend(
                    axes.get_lines(), [labels[name] for name in share], ncols=columns, **above
                )
                if not axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
                    axes.set_ylabel("")
            row[0].set_ylim(0, None)
    return figure


def contributions(results: Sequence[Evaluation], narrow: bool = False) -> Plot:
    """What each group of factors contributes to `adaptive`."""
    with _panels(results, 1, 1.7, narrow) as (figure, grid):
        for result, (axes,) in zip(results, grid, strict=True):
            shares = next(iter(result.summary["contributions"].values()))
            shares = {group: it for group, it in shares.items() if it or not any(shares.values())}
            bars = axes.barh(list(shares), list(shares.values()), color=BLUE, height=0.6)
            axes.bar_label(bars, fmt="{:.0%}", padding=3)
            axes.set(xticks=[], ylim=(len(shares) - 0.4, -0.6))
            axes.set_xlim(0, 1.2 * max(*shares.values(), 0.5))
            axes.grid(False)
            axes.spines["bottom"].set_visible(False)
    return figure


def _heading(summary: wording.Summary) -> str:
    view = "past only" if summary.get("past_only") else f"protocol {summary['protocol']}"
    view += ", a sample of the scored posts" * bool(summary["sample"])
    return f"{wording.name_of(summary)}, {view}"

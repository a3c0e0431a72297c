"""The figures. Each takes several datasets, and gives each its own panels."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from tagreuse.presenting import published, wording
from tagreuse.presenting.tables import ResultTable, number
from tagreuse.statistics.comparisons import GROUPINGS, Grouping
from tagreuse_state.algorithms import ALGORITHMS
from tagreuse_state.metrics import LIST_LENGTH
from tagreuse_state.study import FACTORS


class Study(Protocol):
    summary: dict[str, Any]

    def pools(self) -> pl.DataFrame: ...


class Evaluation(Protocol):
    summary: dict[str, Any]
    algorithms: list[str]

    def __getitem__(self, algorithm: str) -> dict[str, float]: ...
    def breakdown(self, by: Grouping, metrics: Sequence[str]) -> ResultTable: ...


_INK, _BLUE, _ORANGE = "#1d2733", "#2a6fb0", "#d9730d"
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a94a0",
    "axes.grid": True,
    "axes.axisbelow": True,
    "figure.constrained_layout.hspace": 0.06,
    "figure.constrained_layout.wspace": 0.04,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    "lines.markersize": 4,
    "text.parse_math": False,  # names may hold dollar signs
}
_COLOURS = "#7f8b99 #56b4e9 #009e73 #b8a000 #0072b2 #7b4fb5 #8c564b #cc79a7 #e69f00 #1d2733 #d62f2f"
_MARKERS = "os^vDP<>X*h"
_X_LABELS = {
    "default": (
        "uses so far",
        "1 + days since the last use",
        "1 + co-occurrence with the resource",
    ),
    "paper": ("uses so far", "days since the last use", "co-occurrence with the post's own tags"),
}
_POINTS_PER_DECADE = 6


class Plot(Figure):
    """A figure that shows in a notebook without pyplot, and saves with fonts fit for print."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "tagreuse"}):
            options.setdefault("dpi", 150)
            # Letters that the font lacks show as boxes. One name can give hundreds of warnings.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing from font")
                super().savefig(*arguments, **options)

    def as_files(self) -> dict[str, bytes]:
        """SVG and PDF, without a date, so that equal results give equal files."""
        svg = self._encoded("svg", Date=None)
        self.set_layout_engine(None)  # Laying it out once is enough, and takes half the time.
        return {"svg": svg, "pdf": self._encoded("pdf", CreationDate=None)}

    def _repr_png_(self) -> bytes:
        return self._encoded("png")

    def _encoded(self, kind: str, **metadata: None) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format=kind, metadata=metadata)
        return buffer.getvalue()


@contextmanager
def _panels(rows: int, columns: int, height: float) -> Iterator[tuple[Plot, Any]]:
    with matplotlib.rc_context(_STYLE):
        figure = Plot(figsize=(10.3 if columns > 1 else 7, rows * height), layout="constrained")
        yield figure, figure.subplots(rows, columns, squeeze=False)


def reuse(studies: Sequence[Study]) -> Plot:
    """The paper's Figure 1."""
    with _panels(len(studies), 3, 3.2) as (figure, grid):
        for study, row in zip(studies, grid, strict=True):
            summary, pools = study.summary, study.pools().filter(pl.col("x") > 0)
            for axes, factor, label in zip(row, FACTORS, _X_LABELS[summary["method"]], strict=True):
                axes.set_title(f"{wording.name_of(summary) * (axes is row[0])}\n{factor}")
                if not summary[factor]:
                    narrow = factor == "context" and summary["type"] == "narrow"
                    cause = "No context in a narrow folksonomy" if narrow else "Too few reuses"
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
    sizes = 8 if as_in_paper else 8 + 90 * np.sqrt(weights / weights.max())
    axes.scatter(points["x"], points["y"], sizes, color=_BLUE, alpha=0.55, linewidths=0)
    axes.set(xscale="log", yscale="log")
    # The points set the range, not the curves, and the legend gets room below them.
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom * (bottom / top) ** 0.25, top * 1.1)
    label = f"k = {number(fit['k'], 2)}, R² = {fit['r2']:.2f}"
    axes.plot(line, fit["a"] * line ** fit["k"], color=_INK, linewidth=1.3, label=label)
    if rival := fit.get("exponential"):
        curve = rival["a"] * np.exp(rival["rate"] * (line - 1))
        axes.plot(line, curve, "--", color=_ORANGE, label=f"exponential, R² = {rival['r2']:.2f}")
    axes.legend(loc="lower right" if fit["k"] > 0 else "lower left", fontsize=8)
    for axis, crowded in (axes.xaxis, 200), (axes.yaxis, 2000):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1,) if high / low > crowded else (1, 2, 5)))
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


def scores(results: Sequence[Evaluation]) -> Plot:
    """Each algorithm's headline scores with their intervals, and the published ones."""
    height = 1.1 + 0.2 * len(results[0].algorithms)
    with _panels(len(results), 2, height) as (figure, grid):
        for result, row in zip(results, grid, strict=True):
            summary, names = result.summary, result.algorithms
            printed = published.ACCURACY.get(published.counterpart(summary), {})
            for place, metric in enumerate(wording.headline_pair(summary["protocol"])):
                axes = row[place]
                for y, name in enumerate(names):
                    if ends := summary["intervals"][name][metric]:
                        axes.plot(ends, [y, y], color=_BLUE, linewidth=1.5)
                    axes.plot(result[name][metric], y, "o", color=_BLUE, label="ours, 95% interval")
                    if name in printed:
                        mark = {"color": _ORANGE, "markersize": 11, "label": "published"}
                        axes.plot(printed[name][place], y, "|", markeredgewidth=1.5, **mark)
                axes.set_yticks(range(len(names)), [""] * len(names) if place else names)
                axes.set(xlabel=metric, xlim=(0, None), ylim=(len(names) - 0.4, -0.6))
            row[0].set_title(_heading(result))
        _legend(figure, "outside lower center", columns=2)
    return figure


def precision_recall(results: Sequence[Evaluation]) -> Plot:
    """For lists of one to ten tags."""
    cutoffs = range(1, LIST_LENGTH + 1)
    with _side_by_side(results, 4) as (figure, panels):
        for result, axes in panels:
            for name, look in _looks(result.algorithms).items():
                curve = (
                    [result[name][f"{m}@{k}"] for k in cutoffs] for m in ("recall", "precision")
                )
                axes.plot(*curve, **look)
            axes.set(xlabel="recall@k", ylabel="precision@k", xlim=(0, None), ylim=(0, None))
        _legend(figure, "outside right upper")
    return figure


def breakdown(results: Sequence[Evaluation], by: Grouping) -> Plot:
    with _side_by_side(results, 4) as (figure, panels):
        for result, axes in panels:
            shown = wording.headline_pair(result.summary["protocol"])[1]
            frame = result.breakdown(by, [shown]).to_frame()
            for name, look in _looks(result.algorithms).items():
                line = frame.filter(algorithm=name)
                axes.plot(line["value"].to_list(), **look)
            if by == "time":
                axes.set_xticks(range(len(line)), line["group"], rotation=35, ha="right")
            else:
                labels = [f"{group}\nn = {n:,}" for group, n in line["group", "scored"].rows()]
                axes.set_xticks(range(len(line)), labels)
            xlabel = "first day of the period" if by == "time" else GROUPINGS[by]
            axes.set(xlabel=xlabel, ylabel=shown, ylim=(0, None))
        _legend(figure, "outside right upper")
    return figure


def contributions(results: Sequence[Evaluation]) -> Plot:
    """What each group of factors contributes to `adaptive`."""
    with _side_by_side(results, 2.3) as (figure, panels):
        for result, axes in panels:
            shares = next(iter(result.summary["contributions"].values()))
            bars = axes.barh(list(shares), list(shares.values()), color=_BLUE, height=0.6)
            axes.bar_label(bars, fmt="{:.0%}", padding=3)
            axes.set(xticks=[], ylim=(len(shares) - 0.4, -0.6))
            axes.set_xlim(0, 1.15 * max(*shares.values(), 0.5))
            axes.grid(False)
            axes.spines["bottom"].set_visible(False)
    return figure


@contextmanager
def _side_by_side(results: Sequence[Evaluation], height: float) -> Iterator[tuple[Plot, Any]]:
    """Each dataset with its own panel, two to a row."""
    with _panels((len(results) + 1) // 2, min(len(results), 2), height) as (figure, grid):
        panels = list(zip(results, grid.flat, strict=False))
        for result, axes in panels:
            axes.set_title(_heading(result))
        for unused in grid.flat[len(results) :]:
            unused.set_axis_off()
        yield figure, panels


def _heading(result: Evaluation) -> str:
    summary = result.summary
    view = "past only" if summary.get("past_only") else f"protocol {summary['protocol']}"
    return f"{wording.name_of(summary)}, {view}"


def _looks(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Our algorithms look the same in every figure, and any others take what is left."""
    colours = _COLOURS.split()
    fixed = {name: place for place, name in enumerate(ALGORITHMS) if name in names}
    free = (place for place in range(len(names) + len(ALGORITHMS)) if place not in fixed.values())
    places = {name: fixed[name] if name in fixed else next(free) for name in names}
    return {
        name: {
            "label": name,
            "color": colours[place % len(colours)],
            "marker": _MARKERS[(place + place // len(colours)) % len(_MARKERS)],
            "linewidth": 1.2,
        }
        for name, place in places.items()
    }


def _legend(figure: Figure, place: Any, columns: int = 1) -> None:
    lines = {line.get_label(): line for axes in figure.axes for line in axes.get_lines()}
    labelled = {str(label): line for label, line in lines.items() if not str(label).startswith("_")}
    figure.legend(labelled.values(), labelled, loc=place, ncols=columns)

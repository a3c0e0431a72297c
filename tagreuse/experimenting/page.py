"""An experiment's figures, and its page."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.ticker import EngFormatter, MaxNLocator

from tagreuse.evaluating.exports import for_csv
from tagreuse.evaluating.figures import BLUE, INK, ORANGE, Plot, fitted, panels
from tagreuse.experimenting import tables
from tagreuse.experimenting.measures import MEASURES
from tagreuse.presenting import wording
from tagreuse.presenting.pages import write_html
from tagreuse.presenting.wording import Summary

_COLOURS = ORANGE, BLUE, "#009e73", "#7b4fb5", "#d62f2f", "#8c564b", "#56b4e9"
_DASHES = "-", "--", "-.", (0, (5, 1, 1, 1, 1, 1))


def over_time(summary: Summary, measures: Sequence[str]) -> Plot:
    posts, results = summary["over_time"]["posts"], summary["over_time"]["results"]
    alone = len(measures) == 1
    heading = f"{MEASURES[measures[0]].heading} (simulated)" if alone else wording.name_of(summary)
    styles = [
        (INK, ":"),
        *itertools.islice(
            zip(*map(itertools.cycle, [_COLOURS, _DASHES]), strict=True), len(results)
        ),
    ]
    with panels([heading], len(measures), 2.2 if alone else 1.7, alone) as (figure, (grid,)):
        for axes, measure in zip(grid, measures, strict=True):
            for (name, found), (colour, dashes) in zip(results.items(), styles, strict=False):
                means, interval = np.array(found[measure], float), found["intervals"][measure]
                if not np.isnan(means).all():
                    axes.plot(
                        posts, means, color=colour, linestyle=dashes, label=f" {fitted(name, 18)}"
                    )
                if interval:
                    axes.fill_between(
                        posts, *np.array(interval, float), color=colour, alpha=0.15, linewidth=0
                    )
            axes.set(xlabel="posts so far", xlim=(0, posts[-1]))
            axes.set_title("" if alone else MEASURES[measure].heading)
            axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(4))
            if not axes.lines:
                axes.text(0.5, 0.5, "Nothing to measure", ha="center", transform=axes.transAxes)
        if grid[0].lines:
            lines = grid[0].get_legend_handles_labels()
            figure.legend(*lines, loc="outside lower center", ncols=2 if alone else 4)
    figure.sources = wording.provenance_notes(summary)
    return figure


def write_page(summary: Summary, frame: pl.DataFrame, out: Path) -> None:
    write_html(
        "experimenting/page.html",
        out,
        title=f"Recommenders on {wording.name_of(summary)}",
        summary=summary,
        arms=tables.aided(summary["results"]),
        tables=tables,
        measures=MEASURES,
        figures={name: over_time(summary, [name]).as_files(["svg"])["svg"] for name in MEASURES},
        csv=for_csv(frame.lazy(), summary).collect().write_csv(),
        sources=wording.provenance_notes(summary),
    )

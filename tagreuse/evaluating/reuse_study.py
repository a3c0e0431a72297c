"""The result of `tagreuse.study`."""

from __future__ import annotations  # Or `help` would look up names that are never imported.

from typing import TYPE_CHECKING, Any

import polars as pl

from tagreuse.evaluating import feeding
from tagreuse.evaluating.arranged import Arranged
from tagreuse.presenting import wording
from tagreuse.presenting.progress import progress_bar
from tagreuse.presenting.summary_tables import study_table
from tagreuse.presenting.tables import ResultTable, Tabular
from tagreuse_state.settings import Settings, StudyMethod
from tagreuse_state.study import FACTORS
from tagreuse_state.study.reuse import Pools
from tagreuse_state.study.reuse_fits import Observations
from tagreuse_state.tally import summarise

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Study(Tabular):
    """How the chance that a user reuses a tag depends on frequency, recency and context."""

    def __init__(self, arranged: Arranged, method: StudyMethod) -> None:
        settings = Settings(arranged.split, algorithms=(), study=method)
        with progress_bar("Studying", len(arranged.stream)) as on_progress:
            tally = feeding.run(arranged.stream, settings, on_progress=on_progress).tally()
        self._pools = Pools.unpack([tally.pools])
        self.summary: dict[str, Any] = (
            arranged.describe()
            | {"dataset": tally.dataset, "scored": tally.algorithms.scored}
            | summarise(settings, [tally])["study"]
        )
        """What `tagreuse study --json` prints."""

    def table(self) -> ResultTable:
        title = f"Tag reuse in {wording.name_of(self.summary)}"
        return study_table(self.summary, self.summary, title)

    def pools(self) -> pl.DataFrame:
        """A row for each value of each factor: the counts, and the point that is plotted."""
        frames = []
        for factor in FACTORS:
            seen = Observations.of(self._pools, factor)
            x, y = seen.points(factor, self.summary["method"])
            observed, reused = (counts.sum(axis=0).astype(int) for counts in seen[1:])
            columns = {"value": seen.values, "observed": observed, "reused": reused, "x": x, "y": y}
            frames.append(pl.DataFrame(columns).select(pl.lit(factor).alias("factor"), pl.all()))
        return pl.concat(frames)

    def plot(self, *, narrow: bool = False) -> Figure:
        """This dataset's row of the paper's Figure 1 or, if `narrow`, a column."""
        from tagreuse.evaluating import plots

        return plots.reuse([self], narrow)

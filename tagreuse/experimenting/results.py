"""The result of `tagreuse.experiment`."""

from __future__ import annotations  # Or `help` would look up names that are never imported.

import hashlib
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtrit

from producers.dataset import Dataset
from producers.provenance import Provenance
from producers.simulator import as_dataset
from producers.simulator.acceptance import Acceptance
from producers.simulator.crowd import Crowd
from producers.simulator.knobs import Floats, Model
from producers.simulator.model_file import encode, stored_knobs
from tagreuse.evaluating.exports import write_frames
from tagreuse.experimenting import tables
from tagreuse.experimenting.measures import MEASURES, OF_TAGS, points_of
from tagreuse.presenting.command import COMMAND, release
from tagreuse.presenting.summary_tables import stated
from tagreuse.presenting.tables import ResultTable, Tabular
from tagreuse_state.algorithms.plugins import Plugins
from tagreuse_state.errors import TagreuseError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NONE = "none"

Arms = dict[str, list[dict[str, Floats]]]
"""By recommender, seed and measure: the values over time."""


class Design(NamedTuple):
    name: str
    model: Model
    habits: Acceptance
    seeds: range
    min_people: int
    plugins: Plugins
    speedup: float | None


class Experiment(Tabular):
    """What became of a simulated site's tags under each recommender."""

    def __init__(
        self, design: Design, arms: Arms, variants: Mapping[str, Arms], load: Mapping[str, Any]
    ) -> None:
        self._design, self._arms = design, arms
        knobs, digest = design.model.knobs, hashlib.sha256(encode(design.model)).hexdigest()
        origin = Provenance(COMMAND.get(), release(), design.name, (("the model", digest),))
        self.summary: dict[str, Any] = {
            "data": design.name,
            "simulated": True,
            "provenance": origin.as_json(),
            "dataset": {"users": knobs.n_users, "posts": knobs.n_posts},
            "knobs": stored_knobs(knobs),
            "seeds": list(design.seeds),
            "acceptance_model": design.habits._asdict(),
            "min_people": design.min_people,
            "results": _results(arms),
            "over_time": {
                "posts": points_of(knobs.n_posts).tolist(),
                "results": {name: _over_time(runs) for name, runs in arms.items()},
            },
            "sensitivity": {label: _results(it) for label, it in variants.items()},
            "live": {"speedup": design.speedup, "runs": dict(load)} if load else None,
        }
        """What `tagreuse experiment --json` prints."""
        self.summary["notes"] = tables.notes(self.summary)

    def __getitem__(self, recommender: str) -> dict[str, Any]:
        """Its final measures, as means over the seeds."""
        results: dict[str, dict[str, Any]] = self.summary["results"]
        if recommender not in results:
            raise TagreuseError(f"there is no arm {recommender!r}; there are {', '.join(results)}")
        return results[recommender]

    def table(self) -> ResultTable:
        return self.tables()[0]

    def tables(self) -> list[ResultTable]:
        """The outcomes, their changes from `none`, and any sensitivity runs or live load."""
        return [stated(it, self.summary) for it in tables.all_of(self.summary)]

    def over_time(self) -> pl.DataFrame:
        """A row for each recommender, seed and point. Measures cover all the posts until then."""
        posts = self.summary["over_time"]["posts"]
        return pl.concat(
            pl.DataFrame({name: np.asarray(found[name], float) for name in ["time", *MEASURES]})
            .fill_nan(None)
            .select(
                pl.lit(name).alias("recommender"),
                pl.lit(seed, pl.Int64).alias("seed"),
                pl.Series("posts", posts),
                pl.all(),
                simulated=True,
            )
            for name, runs in self._arms.items()
            for seed, found in zip(self._design.seeds, runs, strict=True)
        )

    def save_over_time(self, out: str | os.PathLike[str]) -> None:
        """Write `over_time` as CSV or Parquet."""
        write_frames([self.over_time()], Path(out), self.summary)

    def posts(self, recommender: str, seed: int | None = None) -> Dataset:
        """What was posted in one arm, which is simulated again in this process."""
        self[recommender]
        design = self._design
        crowd = Crowd(
            design.model if seed is None else design.model.turned(seed=seed), design.habits
        )
        if recommender == NONE:
            crowd.go_unaided()
        else:
            crowd.use(recommender, design.plugins, design.min_people, lambda _: None)
        name = f"{design.name} with {recommender}"
        return as_dataset(name, crowd.timeline, crowd.made, crowd.titles)

    def plot(self, measures: Sequence[str] = tuple(MEASURES)) -> Figure:
        """A panel for each measure over time, with its interval."""
        from tagreuse.experimenting.page import over_time

        if unknown := set(measures) - set(MEASURES):
            raise TagreuseError(
                f"unknown measure {unknown.pop()!r}; choose from {', '.join(MEASURES)}"
            )
        return over_time(self.summary, measures)

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write one HTML page that opens offline."""
        from tagreuse.experimenting.page import write_page

        write_page(self.summary, self.over_time(), Path(out))


def _estimate(by_seed: Sequence[Any]) -> tuple[Any, Any]:
    """The mean over the seeds, and Student's 95% interval for it if there are several."""
    values = np.array(by_seed, float)
    mean, seeds = values.mean(axis=0), len(values)
    if seeds < 2:
        return _plain(mean), None
    margin = stdtrit(seeds - 1, 0.975) * values.std(axis=0, ddof=1) / math.sqrt(seeds)
    ends = _plain(np.array([mean - margin, mean + margin]))
    return _plain(mean), None if ends == [None, None] else ends


def _plain(values: Any) -> Any:
    """JSON has no NaN."""
    return np.where(np.isnan(values), np.array(None), values).tolist()


def _results(arms: Arms) -> dict[str, Any]:
    results = {}
    for name, runs in arms.items():
        finals = {it: [run[it][-1] for run in runs] for it in MEASURES}
        changes = {
            it: np.subtract(finals[it], [run[it][-1] for run in arms[NONE]]) for it in OF_TAGS
        }
        results[name] = _estimates(finals) | {"change": _estimates(changes)}
    return results


def _estimates(by_measure: Mapping[str, Any]) -> dict[str, Any]:
    found = {name: _estimate(values) for name, values in by_measure.items()}
    means = {name: mean for name, (mean, _) in found.items()}
    return means | {"intervals": {name: interval for name, (_, interval) in found.items()}}


def _over_time(runs: Sequence[Mapping[str, Floats]]) -> dict[str, Any]:
    return _estimates({name: [run[name] for run in runs] for name in MEASURES})

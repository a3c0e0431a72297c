"""`tagreuse.fit`, and its result: a model, with real beside simulated."""

from __future__ import annotations  # Or `help` would look up names that are never imported.

import itertools
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from scipy.stats import kendalltau

from producers.dataset import Dataset
from producers.provenance import state_beside
from producers.simulator import generate, model_file
from producers.simulator.knobs import MAX_ASSIGNMENTS
from tagreuse import api
from tagreuse.fitting.estimation import STEPS, estimate
from tagreuse.fitting.statistics import observe
from tagreuse.presenting import wording
from tagreuse.presenting.command import recorded
from tagreuse.presenting.progress import progress_bar
from tagreuse.presenting.tables import Cell, ResultTable, Tabular, number
from tagreuse_state.algorithms import COUNTING
from tagreuse_state.errors import TagreuseError
from tagreuse_state.files import replacing
from tagreuse_state.settings import Split
from tagreuse_state.study import FACTORS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_POSTS, MOST_POSTS = 50, 5_000_000
_FEW_SCORED = 1_000
_SIDES = "real", "simulated"
_METRIC = "ndcg@10"


@recorded
def fit(data: api.Data) -> Fit:
    """Estimate the simulator's model from a tag log. `sim:FILE.json` then generates from it."""
    given = api.arranged(data, Split("all"))
    # Without the posts before 1970, or each later step would say again that it skips them.
    dataset = replace(given.dataset, posts=given.dataset.posts.filter(pl.col("time") >= 0))
    posts, uses = len(dataset.posts), dataset.posts["tags"].list.len().sum()
    if posts < FEWEST_POSTS:
        raise TagreuseError(f"A fit needs {FEWEST_POSTS} posts, and {dataset.name} has {posts}.")
    if posts > MOST_POSTS or uses > MAX_ASSIGNMENTS:
        raise TagreuseError(
            f"A fit simulates the log some 100 times, so it takes at most {MOST_POSTS:,} posts. "
            "Fit a part, with --sample-users."
        )
    with progress_bar("Fitting", STEPS) as on_progress:
        steps = itertools.count(1)
        model = estimate(*observe(dataset), lambda: on_progress and on_progress(next(steps)))
    return Fit(dataset, model_file.encode(model), given.describe())


class Fit(Tabular):
    """A fitted model, and how its posts compare with the real ones."""

    def __init__(self, real: Dataset, file: bytes, head: dict[str, Any]) -> None:
        self._real, self._file, self._model = real, file, model_file.decode(file)
        self._head = head
        self.knobs = model_file.stored_knobs(self._model.knobs)

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write the model, which holds no user, resource or tag, and beside it its provenance."""
        if Path(out).suffix.lower() != ".json":
            raise TagreuseError(f"{out} must end in .json, by which sim: knows a model's file")
        with replacing(Path(out)) as file:
            file.write(self._file)
        state_beside(Path(out), self._head)

    @cached_property
    def simulated(self) -> Dataset:
        """What `sim:FILE.json` gives."""
        return generate(self._model, f"a fit of {self._real.name}")

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `tagreuse fit --json` prints."""
        real, simulated = _describe(self._real), _describe(self.simulated)
        protocols = [it for it in real[_METRIC] if it in simulated[_METRIC]]
        notes = [
            "The fit aims at the counts and the slopes, among other statistics. It never sees an "
            "algorithm's score, so those are the check.",
            "Slopes are those of `tagreuse study`. Simulated is seed 0.",
        ]
        if "paper" in protocols and real["scored"]["paper"] < _FEW_SCORED:
            notes.append(
                f"Only {real['scored']['paper']:,} posts are scored for paper and for the slopes, "
                "so chance alone moves both columns."
            )
        return {
            **{key: self._head[key] for key in ("data", "simulated", "provenance")},
            "knobs": self.knobs,
            "comparison": {"real": real, "simulated": simulated},
            "agreement": {
                it: _agreement(real[_METRIC][it], simulated[_METRIC][it]) for it in protocols
            },
            "notes": notes,
        }

    def table(self) -> ResultTable:
        rows, records = [], []
        for name, real, simulated, digits in self._compared():
            gap = None if real is None or simulated is None else simulated - real
            values = number(real, digits), number(simulated, digits), number(gap, digits, True)
            rows.append([*map(Cell, [name, *values])])
            records.append({"statistic": name, "real": real, "simulated": simulated})
        checks = [
            f"Under {protocol}, nDCG@10 differs by at most {it['largest_difference']:.3f}, and "
            f"Kendall's tau between the orderings is {number(it['kendall_tau'], 2)}."
            for protocol, it in self.summary["agreement"].items()
        ]
        return ResultTable(
            f"{wording.name_of(self.summary)} beside its fit",
            ["", "given" if self._real.simulated else "real", "simulated", "difference"],
            rows,
            [*checks, *self.summary["notes"]],
            records,
            sources=wording.provenance_notes(self._head),
        )

    def distributions(self) -> pl.DataFrame:
        """The points of `plot`: a `curve`, its `side`, `x` and `y`."""
        return pl.concat(
            pl.DataFrame({"curve": curve, "side": side, "x": places + 1, "y": values[places]})
            for side, dataset in zip(_SIDES, [self._real, self.simulated], strict=True)
            for curve, values in _curves(dataset).items()
            for places in [np.unique(np.geomspace(1, len(values), 200).round().astype(int)) - 1]
        )

    def plot(self) -> Figure:
        """Activity, popularity and the vocabulary's growth, real beside simulated."""
        from tagreuse.fitting.plot import distributions

        figure = distributions(self.distributions(), wording.name_of(self._head))
        figure.sources = wording.provenance_notes(self._head)
        return figure

    def _compared(self) -> Iterator[tuple[str, float | None, float | None, int]]:
        real, simulated = self.summary["comparison"].values()
        for name, count in real["dataset"].items():
            yield name, float(count), float(simulated["dataset"][name]), 0
        for factor in FACTORS:
            yield f"{factor} slope", real["slopes"][factor], simulated["slopes"][factor], 2
        for protocol in self.summary["agreement"]:
            for name, score in real[_METRIC][protocol].items():
                yield f"nDCG@10, {protocol}: {name}", score, simulated[_METRIC][protocol][name], 3


def _describe(dataset: Dataset) -> dict[str, Any]:
    posts = dataset.posts
    runs = {"all": api.evaluate(dataset, COUNTING, protocol="all")}
    if posts["user"].is_duplicated().any():
        runs["paper"] = api.evaluate(dataset, COUNTING, protocol="paper")
    study = api.study(dataset).summary
    return {
        "dataset": runs["all"].summary["dataset"] | {"assignments": posts["tags"].list.len().sum()},
        "scored": {protocol: it.summary["scored"] for protocol, it in runs.items()},
        "slopes": {factor: study[factor] and study[factor]["k"] for factor in FACTORS},
        _METRIC: {
            protocol: {name: it[name][_METRIC] for name in COUNTING}
            for protocol, it in runs.items()
        },
    }


def _agreement(real: dict[str, float], simulated: dict[str, float]) -> dict[str, float | None]:
    scores = np.array([[*real.values()], [*simulated.values()]])
    tau = float(kendalltau(*scores).statistic)
    return {
        "largest_difference": float(np.ptp(scores, axis=0).max()),
        "kendall_tau": None if np.isnan(tau) else tau,
    }


def _curves(dataset: Dataset) -> dict[str, Any]:
    timeline, made = observe(dataset)
    counted = {"activity": timeline.user, "tags": made.tags}
    ranked = {name: np.sort(np.bincount(it))[::-1] for name, it in counted.items()}
    return ranked | {"growth": timeline.coined[timeline.order].cumsum(dtype=np.int64)}

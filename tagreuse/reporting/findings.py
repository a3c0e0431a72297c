"""The runs that the report makes on one dataset, and what it concludes from them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from tagreuse.evaluating.arranged import Arranged
from tagreuse.evaluating.evaluation import Evaluation
from tagreuse.evaluating.ranked import RUNS_AT_ONCE, Ranked, run_together
from tagreuse.evaluating.reuse_study import Study
from tagreuse.presenting import published, wording
from tagreuse.presenting.summary_tables import study_findings
from tagreuse.presenting.tables import ResultTable, number, span
from tagreuse.statistics import comparisons
from tagreuse.statistics.resampling import Outcomes
from tagreuse_state import cost
from tagreuse_state.algorithms import ALGORITHMS
from tagreuse_state.algorithms.plugins import Plugins
from tagreuse_state.settings import Settings
from tagreuse_state.study.breadth import posts_per_resource

F1, NDCG = published.METRICS
APPROACHES = {
    "Frequency": ("frequency",),
    "Recency": ("recency",),
    "Context": ("semcon",),
    "Combination": ("girp", "bll", "bll_ac"),
    "Social": ("folkrank", "pitf"),
}
GOOD_FROM, AVERAGE_FROM = 0.9, 0.5
"""Shares of the best approach's nDCG."""


@dataclass(frozen=True)
class Findings:
    paper: Evaluation
    timely: Evaluation
    """The same scored posts, each predicted from earlier posts alone."""
    study: Study
    printed_study: Study
    same_posts: Outcomes
    """The outcomes of `paper`'s algorithms and then `timely`'s, side by side."""
    has_titles: bool

    @classmethod
    def of(cls, runs: Sequence[Ranked]) -> Self:
        """From a `paper` run and the same without the future."""
        posts = runs[0].arranged
        paper, timely = map(Evaluation, runs)
        rows = [run.arranged.stream.plan["row"].to_numpy()[run.scored["post"] - 1] for run in runs]
        _, first, second = np.intersect1d(rows[0], rows[1], return_indices=True)
        shared = paper.outcomes.where(first)
        hits = np.column_stack([shared.hits, timely.outcomes.hits[second]])
        studies = Study(posts, "default"), Study(posts, "paper")
        has_titles = posts.dataset.posts["title"].is_not_null().any()
        return cls(paper, timely, *studies, shared._replace(hits=hits), has_titles)

    @property
    def name(self) -> str:
        return wording.name_of(self.paper.summary)

    @property
    def kind(self) -> str:
        return str(self.study.summary["type"])

    @property
    def counterpart(self) -> str:
        return published.counterpart(self.paper.summary)

    @cached_property
    def ranked(self) -> list[str]:
        return sorted(self.paper.algorithms, key=lambda name: -self.paper[name][NDCG])

    @cached_property
    def comparisons(self) -> ResultTable | None:
        return self.paper.compare() if len(self.ranked) > 1 else None

    @cached_property
    def leads(self) -> dict[str, dict[str, Any]]:
        """The best algorithm's lead over each other one, corrected as one of all the pairs."""
        return {
            record["baseline"]: dict(record)
            for record in (self.comparisons.records if self.comparisons else ())
            if record["algorithm"] == self.ranked[0] and record["metric"] == NDCG
        }

    @cached_property
    def future(self) -> dict[str, dict[str, dict[str, Any]]]:
        """By algorithm and metric: what seeing later posts adds."""
        names = self.paper.algorithms
        pairs = [(column, column + len(names)) for column in range(len(names))]
        found = comparisons.differences(
            self.same_posts, pairs, (F1, NDCG), self.paper.summary["seed"]
        )
        return dict(zip(names, found, strict=True))

    @cached_property
    def approaches(self) -> dict[str, float]:
        """Each approach's best nDCG, as a share of the best approach's."""
        scores = {
            approach: max(self.paper[name][NDCG] for name in run)
            for approach, names in APPROACHES.items()
            if (run := [name for name in names if name in self.ranked])
        }
        return {approach: score / (max(scores.values()) or 1) for approach, score in scores.items()}

    def in_brief(self) -> dict[str, str]:
        counts = self.paper.summary["dataset"]
        return {
            "Data": f"A {self.kind} folksonomy: {counts['posts']:,} posts by {counts['users']:,} "
            f"users, {posts_per_resource(counts):.2f} per resource. "
            f"Posts scored: {self.paper.summary['scored']:,}.",
            "Reuse": self._reuse(),
            "Prediction": self._prediction(),
            "Seeing the future": self._future(),
        }

    def _reuse(self) -> str:
        fits, trends = self.study.summary, []
        words = {
            "frequency": "frequency",
            "recency": "time since the last use",
            "context": "context",
        }
        for factor, word in words.items():
            if fit := fits[factor]:
                low, high = fit["k_interval"] or (fit["k"], fit["k"])
                trend = "rises" if low > 0 else "falls" if high < 0 else "shows no clear trend"
                trends.append(f"{trend} with {word} (k = {number(fit['k'], 2)})")
        overall = [f"Reuse {wording.listed(trends)}."] if trends else []
        return " ".join([*overall, *study_findings(fits, with_r2=False)])

    def _prediction(self) -> str:
        best, *others = self.ranked
        if not self.paper[best][NDCG]:
            return "No algorithm offered a right tag."
        score = f"{self.paper[best][NDCG]:.3f} {span(self.paper.summary['intervals'][best][NDCG])}"
        sentence = f"{best} scores highest, with an nDCG of {score.strip()}."
        if not others or self.leads[others[0]]["p_holm"] is None:
            return sentence
        close = [name for name in others if self.leads[name]["p_holm"] >= comparisons.SIGNIFICANT]
        if close == others:
            return f"{sentence} It is not significantly ahead of any other."
        if close:
            return f"{sentence} Its lead over {wording.listed(close)} is not significant."
        runner_up = f"{others[0]} ({self.paper[others[0]][NDCG]:.3f})"
        return f"{sentence} It is significantly ahead of all others, the next being {runner_up}."

    def _future(self) -> str:
        gains = {name: found[NDCG]["difference"] for name, found in self.future.items()}
        name = max(gains, key=lambda name: abs(gains[name]))
        if abs(gains[name]) < 0.0005:
            return "Hiding later posts changes no algorithm's nDCG."
        p = self.future[name][NDCG]["p_holm"]
        doubt = ", which is not significant" * (p is not None and p >= comparisons.SIGNIFICANT)
        return (
            f"Hiding later posts changes {name} most: its nDCG goes from "
            f"{self.paper[name][NDCG]:.3f} to {self.timely[name][NDCG]:.3f}{doubt}."
        )


def investigate(
    datasets: Sequence[Arranged], algorithms: tuple[str, ...], plugins: Plugins
) -> list[Findings]:
    streams = [side for posts in datasets for side in (posts, posts.without_future())]
    each = [sum(cost.estimate(Settings(it.split, algorithms), it.stream)) for it in streams]
    if (seconds := max(*each, sum(each) / RUNS_AT_ONCE)) > 2 * cost.LONG_SECONDS:
        slow = wording.listed([name for name, it in ALGORITHMS.items() if it.seconds])
        logging.getLogger("tagreuse").info(
            f"The report's {len(streams)} runs will take roughly {seconds / 60:,.0f} minutes. To "
            f"shorten that, pass --sample-scored N, or leave {slow} out of --algorithms."
        )
    runs = run_together(streams, algorithms, plugins)
    return [Findings.of(runs[first : first + 2]) for first in range(0, len(runs), 2)]


def grade(share: float) -> str:
    return "+" if share >= GOOD_FROM else "+/−" if share >= AVERAGE_FROM else "−"

"""The runs that the report makes on one dataset, and what it concludes from them."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tagreuse.evaluating.arranged import Arranged
from tagreuse.evaluating.evaluation import Evaluation
from tagreuse.evaluating.ranked import RUNS_AT_ONCE, Ranked, run_together
from tagreuse.evaluating.reuse_study import Study
from tagreuse.presenting import published, wording
from tagreuse.presenting.summary_tables import study_findings
from tagreuse.presenting.tables import number, span
from tagreuse.statistics import comparisons
from tagreuse_state import cost
from tagreuse_state.algorithms import ALGORITHMS
from tagreuse_state.algorithms.plugins import Plugins
from tagreuse_state.settings import Settings
from tagreuse_state.study import FACTORS
from tagreuse_state.study.breadth import posts_per_resource

F1, NDCG = published.METRICS


class Findings:
    def __init__(self, paper: Ranked, timely: Ranked) -> None:
        """`timely` has the same scored posts, each predicted from earlier posts alone."""
        self._runs, posts = (paper, timely), paper.arranged
        self.paper, self.timely = Evaluation(paper), Evaluation(timely)
        self.study, self.printed_study = Study(posts, "default"), Study(posts, "paper")
        self.name, self.kind = wording.name_of(self.paper.summary), self.study.summary["type"]
        self.counterpart = published.counterpart(self.paper.summary)
        self.has_titles = posts.dataset.posts["title"].is_not_null().any()
        self.ranked = sorted(self.paper.algorithms, key=lambda name: -self.paper[name][NDCG])
        self.comparisons = self.paper.compare() if len(self.ranked) > 1 else None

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
        rows = [run.plan["row"].to_numpy() for run in self._runs]
        _, first, second = np.intersect1d(rows[0], rows[1], return_indices=True)
        shared, names = self.paper.outcomes.where(first), self.paper.algorithms
        # The outcomes of `paper`'s algorithms and then `timely`'s, side by side.
        hits = np.column_stack([shared.hits, self.timely.outcomes.hits[second]])
        both = shared._replace(hits=hits)
        pairs = [(column, column + len(names)) for column in range(len(names))]
        found = comparisons.differences(both, pairs, (F1, NDCG), self.paper.summary["seed"])
        return dict(zip(names, found, strict=True))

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
        for factor in FACTORS:
            if fit := fits[factor]:
                low, high = fit["k_interval"] or (fit["k"], fit["k"])
                trend = "rises" if low > 0 else "falls" if high < 0 else "shows no clear trend"
                word = "time since the last use" if factor == "recency" else factor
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
    return [Findings(*runs[first : first + 2]) for first in range(0, len(runs), 2)]

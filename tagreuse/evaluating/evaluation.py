"""The result of `tagreuse.evaluate`."""

from __future__ import annotations  # Or `help` would look up names that are never imported.

import itertools
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from tagreuse.evaluating import exports, groups, list_metrics
from tagreuse.evaluating.groups import Grouping, UserGroups
from tagreuse.evaluating.judging import hits_of, judged
from tagreuse.evaluating.list_metrics import Metrics, OwnMetric
from tagreuse.evaluating.ranked import Ranked
from tagreuse.presenting import wording
from tagreuse.presenting.summary_tables import results_table
from tagreuse.presenting.tables import ResultTable, Tabular
from tagreuse.statistics import comparisons
from tagreuse.statistics.jackknife import Outcomes, UserSums
from tagreuse_state.algorithms import Choice
from tagreuse_state.algorithms.plugins import unused
from tagreuse_state.errors import TagreuseError
from tagreuse_state.metrics import F1, HEADLINES, METRICS, parse, per_post, summed
from tagreuse_state.tally import means, metric_sums

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OutsideLists = Callable[[pl.DataFrame], Mapping[str, pl.DataFrame]]
"""Takes the scored posts, and returns the lists of another program's algorithms."""


class _Values(dict[str, Any]):
    """One algorithm's results, which works out those that it lacks."""

    def __init__(self, known: Mapping[str, Any], measure: Callable[[str], Any]) -> None:
        super().__init__(known)
        self._measure = measure

    def __missing__(self, metric: str) -> Any:
        return self._measure(metric)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or one for another process, is a plain dict."""
        return dict, (dict(self),)


class Evaluation(Tabular):
    """How each algorithm did on each scored post, and all that follows from that.

    Wherever `metrics` are taken, they are names such as `"ndcg@5"`, or your own functions of a
    list and the post's tags, alone or as `{"label": function}`.
    """

    def __init__(
        self,
        run: Ranked,
        outside: Sequence[OutsideLists] = (),
        metrics: Metrics = (),
        by_user: bool = False,
    ) -> None:
        self._run, self._scored = run, run.scored
        self.settings, self.algorithms = run.settings, list(run.summary["results"])
        self._outside_lists: list[pl.DataFrame] = []
        for source in outside:
            for name, frame in source(self.posts).items():
                self.algorithms.append(unused(name, self.algorithms))
                self._outside_lists.append(frame)
        self._measured: dict[str, list_metrics.Floats] = {}
        self._own: dict[str, OwnMetric] = {}
        self._longer: Ranked | None = None
        sizes = self._scored["size"].copy()
        self.outcomes = Outcomes(self._hits(run), sizes, run.users, self._measured, by_user)

        self.summary: dict[str, Any] = run.summary
        """What `tagreuse evaluate --json` prints."""
        results = self.summary["results"]
        sums = metric_sums(self.outcomes.hits[:, len(results) :], sizes)
        results |= means(self.algorithms[len(results) :], sums, len(sizes))
        self.summary["average"] = "users" if by_user else "posts"
        self.summary["intervals"] = {name: {} for name in self.algorithms}
        self._estimate(list(results[self.algorithms[0]] if by_user else HEADLINES))
        self._shown: list[str] = []
        self._shown = self._chosen(metrics)
        self.summary["notes"] += comparisons.skew_cautions(self.outcomes)
        self.summary["notes"] += wording.tuning_cautions(self.summary)

    def __getitem__(self, algorithm: str) -> dict[str, float]:
        """An algorithm's value of each metric."""
        known = self.summary["results"][self.algorithms[column_of(algorithm, self.algorithms)]]
        return _Values(known, lambda metric: known[self._chosen(metric, HEADLINES)[0]])

    def __iter__(self) -> Iterator[str]:
        return iter(self.algorithms)

    @cached_property
    def posts(self) -> pl.DataFrame:
        """The scored posts. `history` and `resource_posts` count the posts known at the time."""
        stream, plan = self._run.arranged.stream, self._run.plan
        return stream.source.select("user", "resource", "tags")[plan["row"]].select(
            pl.Series("post", self._scored["post"], pl.Int64),
            "user",
            "resource",
            plan["time"],
            "tags",
            *(pl.Series(name, self._scored[name]) for name in ("history", "resource_posts")),
        )

    def table(self, metrics: Metrics = ()) -> ResultTable:
        """The headline metrics, or these, by algorithm."""
        return results_table(self.summary, wording.name_of(self.summary), self._chosen(metrics))

    def compare(self, baseline: str | None = None, metrics: Metrics = ()) -> ResultTable:
        """Paired tests of every pair of algorithms, or of each against a baseline."""
        against = None if baseline is None else column_of(baseline, self.algorithms)
        chosen = self._means(metrics, wording.headline_pair(self.summary["protocol"]))
        return comparisons.comparisons(self.summary, self.outcomes, chosen, against)

    def breakdown(
        self, by: Grouping | UserGroups = "history", metrics: Metrics = ()
    ) -> ResultTable:
        """Scores by the user's `history`, new or known `resource`, `time` or tag `popularity`.

        Or `by` gives each user's group: a dict, a function, or a frame or path with the columns
        user and group. The table shows the first metric, by default nDCG, and its frame has all.
        """
        headlines = list(wording.headline_pair(self.summary["protocol"])[::-1])
        chosen = self._means(metrics, headlines)
        outcomes, posts, notes = self.outcomes, self.posts, []
        if not (isinstance(by, str) and by in groups.GROUPINGS):
            found, title = groups.of_users(outcomes, posts, by), "group of users"
        elif by == "popularity":
            chosen = [metric for metric in chosen if metric not in self._measured]
            if metrics and not chosen:
                raise TagreuseError("a breakdown by popularity needs a metric of accuracy")
            chosen = chosen or headlines
            lists = (frame for _, frame in self._lists(self._longer))
            found = groups.of_tags(outcomes, posts, self._run.arranged.stream, lists)
            title, notes = groups.GROUPINGS[by], [groups.POPULARITY_NOTE]
        else:
            found, title = groups.of_posts(outcomes, posts, by), groups.GROUPINGS[by]
        return comparisons.breakdown(self.summary, found, chosen, title, notes)

    def plot(
        self,
        kind: Literal["scores", "precision-recall"] | Grouping | UserGroups = "scores",
        *,
        narrow: bool = False,
    ) -> Figure:
        """A matplotlib figure, as wide as a page's text or, if `narrow`, as one of two columns.

        Its `savefig` writes SVG, PDF or PNG. Any `by` of `breakdown` is a kind too.
        """
        from tagreuse.evaluating import plots

        if isinstance(kind, str) and kind in ("scores", "precision-recall"):
            return (plots.scores if kind == "scores" else plots.precision_recall)([self], narrow)
        return plots.breakdown([self], kind, narrow)

    def per_post(self, metrics: Metrics = ()) -> pl.DataFrame:
        """A row for each algorithm and scored post, with the usual metrics and these."""
        return pl.concat(self._per_post(metrics))

    def per_user(self, metrics: Metrics = ()) -> pl.DataFrame:
        """A row for each algorithm and user: how many `posts` were scored, and their metrics."""
        chosen = self._means(metrics, HEADLINES)
        sums = UserSums(self.outcomes, chosen)
        users = self.posts["user"].gather(np.unique(self.outcomes.users, return_index=True)[1])
        return pl.concat(
            pl.DataFrame(
                {"algorithm": name, "user": users, "posts": sums.posts}
                | {metric: sums.by_user(metric, column) for metric in chosen}
            ).fill_nan(None)
            for column, name in enumerate(self.algorithms)
        )

    def rankings(self) -> pl.DataFrame:
        """A row for each tag that an algorithm offered, with its rank, score and `relevant`."""
        return pl.concat(self._rankings())

    def write_per_post(self, path: str | os.PathLike[str]) -> None:
        """As Parquet or CSV."""
        exports.write_frames(self._per_post(), Path(path), self.summary)

    def write_per_user(self, path: str | os.PathLike[str]) -> None:
        """As Parquet or CSV."""
        exports.write_frames([self.per_user()], Path(path), self.summary)

    def write_rankings(self, path: str | os.PathLike[str]) -> None:
        """As Parquet or CSV."""
        exports.write_frames(self._rankings(), Path(path), self.summary)

    def write_trec(self, folder: str | os.PathLike[str]) -> None:
        """`qrels` and a `.run` for each algorithm, which trec_eval scores as we do."""
        length = self.settings.list_length
        exports.write_trec(self.posts, self._lists(), Path(folder), self.summary, length)

    def _chosen(self, metrics: Metrics, default: Sequence[str] = ()) -> list[str]:
        """Their names, once the summary and the outcomes have them."""
        chosen = list_metrics.sort_out(metrics, self._own)
        known = self.summary["intervals"][self.algorithms[0]]
        fresh = [
            name for name, it in chosen.items() if name not in known or it != self._own.get(name)
        ]
        if not self._longer and any(parse(name)[1] > self.settings.list_length for name in fresh):
            self._lengthen()
        read = [name for name in fresh if parse(name)[0] not in (F1, *METRICS)]
        found: dict[str, list[Any]] = {name: [] for name in read}
        for _, lists in self._lists(self._longer) if read else ():
            cut = lists.filter(pl.col("rank") <= self.settings.list_length)
            for name in read:
                found[name].append(
                    list_metrics.own_values(name, own, lists if "@" in name else cut, self.posts)
                    if (own := chosen[name])
                    else self._catalogue.measure(name, lists, self.posts)
                )
        for name, values in found.items():
            if parse(name)[0] != wording.CATALOGUE:
                self._measured[name] = np.column_stack(values)
                continue
            fresh.remove(name)
            for algorithm, value in zip(self.algorithms, values, strict=True):
                self.summary["results"][algorithm][name] = value
                self.summary["intervals"][algorithm][name] = None
        self._own |= {name: own for name, own in chosen.items() if own}
        self._estimate(fresh)
        return list(chosen or self._shown or default)

    def _means(self, metrics: Metrics, default: Sequence[str]) -> list[str]:
        chosen = [it for it in self._chosen(metrics, default) if parse(it)[0] != wording.CATALOGUE]
        if metrics and not chosen:
            raise TagreuseError(
                "catalogue coverage belongs to all the lists together, so it has no tests and no "
                "value for a post, a user or a group"
            )
        return chosen or list(default)

    def _estimate(self, metrics: Sequence[str]) -> None:
        """The engine's own sums stand where it has them, as they are the same on any machine."""
        for start in range(0, len(metrics), len(HEADLINES)):  # A few at a time, to bound memory.
            some = metrics[start : start + len(HEADLINES)]
            sums = UserSums(self.outcomes, some)
            for (column, name), metric in itertools.product(enumerate(self.algorithms), some):
                score, results = sums.score(metric, column), self.summary["results"][name]
                if self.outcomes.by_user or metric not in results or metric in self._measured:
                    results[metric] = score.value
                self.summary["intervals"][name][metric] = score.interval

    def _lengthen(self) -> None:
        logging.getLogger("tagreuse").info(
            "Ranking again, for longer lists. Passing these metrics to evaluate saves that."
        )
        self._longer = self._run.with_longer_lists()
        self.outcomes = self.outcomes._replace(hits=self._hits(self._longer))

    def _hits(self, run: Ranked) -> Any:
        length = run.settings.list_length
        outside = (hits_of(it, self.posts, length) for it in self._outside_lists)
        return np.column_stack([*run.hits, *outside])

    @cached_property
    def _catalogue(self) -> list_metrics.Catalogue:
        return list_metrics.Catalogue(self._run.arranged.stream)

    def _per_post(self, metrics: Metrics = ()) -> Iterator[pl.DataFrame]:
        asked = [it for it in self._means(metrics, HEADLINES) if parse(it)[0] != F1]
        of_hits = [
            *summed(self.settings.list_length),
            *(it for it in asked if it not in self._measured),
        ]
        posts = self.posts.drop("tags").with_columns(size=self.outcomes.sizes)
        for column, name in enumerate(self.algorithms):
            values = per_post(self.outcomes.hits[:, column], self.outcomes.sizes, of_hits)
            values |= {it: self._measured[it][:, column] for it in asked if it in self._measured}
            yield posts.select(pl.lit(name).alias("algorithm"), pl.all(), **values).fill_nan(None)

    def _rankings(self) -> Iterator[pl.DataFrame]:
        for name, lists in self._lists():
            yield judged(lists, self.posts).select(pl.lit(name).alias("algorithm"), pl.all())

    def _lists(self, run: Ranked | None = None) -> Iterator[tuple[str, pl.DataFrame]]:
        run = run or self._run
        short = pl.col("rank") <= run.settings.list_length
        frames = itertools.chain(run.lists(), (it.filter(short) for it in self._outside_lists))
        return zip(self.algorithms, frames, strict=True)


def column_of(algorithm: str, algorithms: Sequence[str]) -> int:
    """Ours may be spelled in any way that `evaluate` takes: `bll:d=0.5` is `bll`."""
    if algorithm not in algorithms:
        with suppress(TagreuseError):
            algorithm = str(Choice.parse(str(algorithm)))
    if algorithm not in algorithms:
        raise TagreuseError(f"{algorithm!r} is not among the algorithms: {', '.join(algorithms)}")
    return algorithms.index(algorithm)

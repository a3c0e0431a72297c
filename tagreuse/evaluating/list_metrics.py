"""Metrics that read the lists themselves. `presenting.wording.BEYOND_ACCURACY` defines ours."""

import itertools
import math
import runpy
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagreuse.presenting.wording import BEYOND_ACCURACY, CATALOGUE, DIVERSITY, NOVELTY
from tagreuse_state.errors import TagreuseError
from tagreuse_state.metrics import F1, LONGEST_LIST, METRICS, parse
from tagreuse_state.protocols import Stream

OwnMetric = Callable[[list[str], list[str]], float | None]
"""Takes a list, best first, and the post's tags. None leaves the post out."""
type Metrics = str | OwnMetric | Mapping[str, OwnMetric] | Iterable[Metrics]
Floats = NDArray[np.float64]

_KNOWN = F1, *METRICS, *BEYOND_ACCURACY


def sort_out(metrics: Any, own: Mapping[str, OwnMetric | None] = {}) -> dict[str, OwnMetric | None]:
    """Each metric's name and, unless it is ours, its function. Those in `own` may go by name."""
    if isinstance(metrics, str):
        names = [metrics] if metrics in own else filter(None, map(str.strip, metrics.split(",")))
        return {(it if it in own else _checked(it)): own.get(it) for it in names}
    if callable(metrics):
        metrics = {getattr(metrics, "__name__", type(metrics).__name__): metrics}
    if isinstance(metrics, Mapping):
        for name, function in metrics.items():
            if not (isinstance(name, str) and callable(function)):
                raise TagreuseError(f"the metric {name!r:.60} must be a name with a function")
            if not 1 <= parse(name)[1] <= LONGEST_LIST:
                raise TagreuseError(f"the cut-off of {name} must be from 1 to {LONGEST_LIST}")
            if parse(name)[0] in _KNOWN:
                raise TagreuseError(f"{name} is one of our metrics; give yours another name")
        return dict(metrics)
    if metrics is not None and not isinstance(metrics, Iterable):
        raise TagreuseError(f"a metric is a name or a function, not {metrics!r:.60}")
    listed = () if metrics is None else metrics
    return {name: it for metric in listed for name, it in sort_out(metric, own).items()}


def from_command_line(text: str) -> list[Any]:
    """Check the names, and load each FILE.py:FUNCTION."""
    metrics: list[Any] = []
    for name in text.split(","):
        file, _, function = name.strip().rpartition(":")
        if not file.endswith(".py"):
            metrics += sort_out(name)
            continue
        try:
            defined = runpy.run_path(file)
        except Exception as error:
            raise TagreuseError(f"can't load {file}: {type(error).__name__}: {error}") from error
        if not callable(found := defined.get(function.partition("@")[0])):
            raise TagreuseError(f"{file} has no function {function.partition('@')[0]!r}")
        metrics.append(sort_out({function: found}))
    return metrics


def _checked(text: str) -> str:
    name, k = parse(text.lower().replace("catalog_", "catalogue_"))
    if name not in _KNOWN or not 1 <= k <= LONGEST_LIST or "{" in text:
        known = ", ".join(name.format(k="K") for name in _KNOWN)
        raise TagreuseError(
            f"unknown metric {text!r:.60}; choose from {known}, with K from 1 to {LONGEST_LIST}"
        )
    return name.format(k=k)


def own_values(name: str, metric: OwnMetric, lists: pl.DataFrame, posts: pl.DataFrame) -> Floats:
    """By scored post. A name such as `mine@5` cuts the lists."""
    template, k = parse(name)
    lists = lists.filter(pl.col("rank") <= k) if template != name else lists
    offered = lists.group_by("post").agg("tag")
    rows = posts.select("post", "tags").join(offered, "post", "left", maintain_order="left")
    values = np.empty(len(rows))
    for place, (post, tags, listed) in enumerate(rows.iter_rows()):
        try:
            value = metric(listed or [], tags)
            values[place] = math.nan if value is None else value
        except Exception as error:
            raise TagreuseError(
                f"the metric {name} failed on post {post:,}: {type(error).__name__}: {error}"
            ) from error
    if np.isinf(values).any():
        raise TagreuseError(f"the metric {name} gave an infinite value")
    return values


class Catalogue:
    """The tags of the posts that a run learns. Tag 0 stands for any other."""

    def __init__(self, stream: Stream) -> None:
        learned = stream.source["tags"].gather(stream.plan.remove("held_out")["row"])
        uses = learned.explode().cast(pl.String)
        self._names = uses.unique(maintain_order=True)
        self._uses, self._sizes = self._numbers(uses), learned.list.len().to_numpy()
        self._counts = np.maximum(np.bincount(self._uses, minlength=len(self._names) + 1), 1)

    def measure(self, metric: str, lists: pl.DataFrame, posts: pl.DataFrame) -> Floats | float:
        """By scored post, with NaN where a list is too short; or one value for all the lists."""
        name, k = parse(metric)
        lists = lists.filter(pl.col("rank") <= k)
        tags = self._numbers(lists["tag"])
        if name == CATALOGUE:
            return float(np.count_nonzero(np.bincount(tags)[1:]) / len(self._names))
        slots = np.searchsorted(posts["post"].to_numpy(), lists["post"].to_numpy())
        if name == DIVERSITY:
            table = np.full((k, len(posts)), -1)
            table[lists["rank"].to_numpy() - 1, slots] = tags
            sums, counts = self._distances(table)
        else:
            shares = self._counts[tags] / len(self._sizes)
            values = -np.log2(shares) if name == NOVELTY else shares
            sums, counts = (np.bincount(slots, it, len(posts)) for it in (values, None))
        return np.where(counts, sums / np.maximum(counts, 1), np.nan)

    def _distances(self, table: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[Any]]:
        sums, counts = np.zeros((2, table.shape[1]))
        for earlier, later in itertools.combinations(table, 2):
            if len(slots := np.flatnonzero(later >= 0)):
                one, other = earlier[slots], later[slots]
                both = self._together(one, other)
                sums[slots] += 1 - both / (self._counts[one] + self._counts[other] - both)
                counts[slots] += 1
        return sums, counts

    def _together(self, one: NDArray[np.int64], other: NDArray[np.int64]) -> NDArray[Any]:
        """c(i,j). Indexing the sparse matrix would read a whole row for each pair."""
        keys, counts = self._pairs
        wanted = one * len(self._counts) + other
        places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[places] == wanted, counts[places], 0)

    @cached_property
    def _pairs(self) -> tuple[NDArray[np.int64], NDArray[Any]]:
        from scipy.sparse import csr_array

        starts = np.concatenate([[0], self._sizes.cumsum(dtype=np.int64)])
        ones = np.ones(len(self._uses), np.int32)
        carried = csr_array((ones, self._uses, starts), (len(self._sizes), len(self._counts)))
        together = (carried.T @ carried).tocsr().sorted_indices().tocoo()
        return together.row.astype(np.int64) * len(self._counts) + together.col, together.data

    def _numbers(self, tags: pl.Series) -> NDArray[np.int64]:
        known = self._names.to_frame("tag").with_row_index("number", 1)
        found = tags.to_frame("tag").join(known, "tag", "left", maintain_order="left")
        return found["number"].fill_null(0).to_numpy().astype(np.int64)

"""A researcher's own algorithm, driven through a stream under the engine's protocols.

It is any object with `rank(query)`, which returns tags, best first, or a dict of their scores. It
learns through `learn(post)`, through `fit(posts)` on a frame of all earlier posts, or both.
"""

import copy
import heapq
import itertools
import logging
import math
from collections.abc import Callable, Iterable, Mapping, Set
from typing import NamedTuple, Protocol

import polars as pl

from tagreuse_state.errors import TagreuseError
from tagreuse_state.metrics import LIST_LENGTH
from tagreuse_state.protocols import Stream
from tagreuse_state.tags import normalise

REFIT_GROWTH = 0.1
LIST_SCHEMA = pl.Schema(
    {"post": pl.Int64(), "rank": pl.Int64(), "tag": pl.String(), "score": pl.Float64()}
)
"""One algorithm's rankings. `post` is the place in the stream and, like `rank`, counts from 1."""

_POSTS_AT_ONCE = 4096


class Query(NamedTuple):
    """A post without its tags."""

    user: str
    resource: str
    time: float
    """Unix seconds."""
    title: str | None


class Post(NamedTuple):
    user: str
    resource: str
    tags: list[str]
    """Normalised, in the order listed."""
    time: float
    title: str | None


Answer = Iterable[str] | Mapping[str, float] | None


class Ranker(Protocol):
    def rank(self, query: Query, /) -> Answer: ...


Plugin = Ranker | Callable[[], Ranker]
"""A class or another function that makes a ranker, or a ranker to copy."""


def name_of(plugin: Plugin) -> str:
    return str(getattr(plugin, "__name__", type(plugin).__name__))


def fresh(plugin: Plugin) -> Ranker:
    """A ranker for one run. An instance is copied, or its next run would know the test posts."""
    is_instance = hasattr(plugin, "rank") and not isinstance(plugin, type)
    ranker = copy.deepcopy(plugin) if is_instance or not callable(plugin) else plugin()
    if not callable(getattr(ranker, "rank", None)):
        raise TagreuseError(
            f"{name_of(plugin)} is not an algorithm: give a name such as 'bll', or a class with "
            "rank(query) and with learn(post) or fit(posts)"
        )
    if not (hasattr(ranker, "learn") or hasattr(ranker, "fit")):
        logging.getLogger("tagreuse").warning(
            f"{name_of(plugin)} has neither learn(post) nor fit(posts), so it learns nothing."
        )
    return ranker  # type: ignore[return-value]


def best_ten(answer: Answer) -> tuple[list[str], list[float | None]]:
    """The ranking that an answer stands for, and its scores. Of equal scores the first wins."""
    if isinstance(answer, str | Set) and not isinstance(answer, type({}.keys())):
        raise TagreuseError(
            f"rank returned a {type(answer).__name__}; return a list of tags, best first, or a "
            "dict from tag to score"
        )
    offered: Iterable[tuple[object, float | None]]
    if isinstance(answer, Mapping):
        if any(map(math.isnan, answer.values())):
            raise TagreuseError("rank returned a score that is NaN")
        offered = _best_first(answer)
    else:
        offered = zip(() if answer is None else answer, itertools.repeat(None))
    best: dict[str, float | None] = {}
    for spelling, score in offered:
        if not isinstance(spelling, str):
            raise TagreuseError(f"rank returned {spelling!r:.60} as a tag; tags are strings")
        if tag := normalise(spelling):
            best.setdefault(tag, score if score is None else float(score))
        if len(best) == LIST_LENGTH:
            break
    return list(best), list(best.values())


def _best_first(scores: Mapping[str, float]) -> Iterable[tuple[str, float]]:
    # The whole sort is needed only if some of the first ten turn out to be one tag.
    for count in LIST_LENGTH, len(scores):
        for tag in heapq.nlargest(count, scores, key=scores.__getitem__):
            yield tag, scores[tag]


def run(
    plugin: Plugin,
    stream: Stream,
    refit_growth: float = REFIT_GROWTH,
    on_progress: Callable[[int], None] | None = None,
) -> pl.DataFrame:
    """Rank each scored post, then learn it. The result follows `LIST_SCHEMA`.

    `fit` is called before a ranking if the earlier posts have grown by more than this share
    since the last call. Under `paper` that is once.
    """
    ranker = fresh(plugin)
    learn, fit = getattr(ranker, "learn", None), getattr(ranker, "fit", None)
    posts = stream.frame.select(*Post._fields, "scored", "held_out")
    learnable = posts.filter(~pl.col("held_out")).select(Post._fields) if fit else posts
    learned = fitted = 0
    lists = [LIST_SCHEMA.to_frame()]
    for start in range(0, len(posts), _POSTS_AT_ONCE):
        listed: list[tuple[int, int, str, float | None]] = []
        rows = posts.slice(start, _POSTS_AT_ONCE).iter_rows()
        for place, (user, resource, tags, time, title, scored, held_out) in enumerate(rows, start):
            if scored and fit and learned > fitted * (1 + refit_growth):
                fit(learnable.head(learned))
                fitted = learned
            if scored and (fitted or learn or not fit):
                best = best_ten(ranker.rank(Query(user, resource, time, title)))
                listed += zip(itertools.repeat(place + 1), itertools.count(1), *best)
            if learn and not held_out:
                learn(Post(user, resource, tags, time, title))
            learned += not held_out
        lists.append(pl.DataFrame(listed, LIST_SCHEMA, orient="row"))
        if on_progress:
            on_progress(start + _POSTS_AT_ONCE)
    return pl.concat(lists)

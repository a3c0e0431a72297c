"""How fast `adaptive` scores and learns, and how long one suggestion takes it."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Row, real_data, timed
from producers.load import load
from tagreuse_state.changes import TITLE
from tagreuse_state.engine import Engine
from tagreuse_state.memory.names import text_of
from tagreuse_state.posts import Posts
from tagreuse_state.protocols import arrange
from tagreuse_state.settings import Protocol, Settings, Split
from tagreuse_state.suggesting.question import Question
from tagreuse_state.suggesting.suggestions import suggest

DATASETS = {"MovieLens": "ml-10m", "LastFM": "lastfm-2k", "Cardano": "stackexchange-cardano"}
PROTOCOLS: tuple[Protocol, ...] = ("last", "all")


def evaluated(batches: list[Posts], split: Split) -> Engine:
    engine = Engine(Settings(split, ("adaptive",)))
    for posts in batches:
        engine.process(posts)
    return engine


def suggestion_seconds(engine: Engine) -> Iterator[float]:
    state = engine.state
    for post in state.posts.rows[np.random.default_rng(0).integers(1, engine.position, 2000)]:
        question = Question(
            user=text_of(state.text, state.users, post["user"]),
            resource=text_of(state.text, state.resources, post["resource"]),
            title=text_of(state.text, state.phrases, post["phrases"][TITLE]),
        )
        yield timed(lambda: suggest(engine, question))  # noqa: B023


def measure() -> Iterator[Row]:
    for name, folder in DATASETS.items():
        posts = load(real_data(folder)).posts
        for split in map(Split, PROTOCOLS):
            batches = list(arrange(posts, split).batches())
            seconds = timed(lambda: evaluated(batches, split), repeats=3)  # noqa: B023
            rate = sum(map(len, batches)) / seconds
            yield Row(
                f"`adaptive` with titles, {name}, `{split.protocol}`",
                f"{rate:,.0f} posts/s",
                target="10,000 posts/s",
                met=rate >= 10_000,
            )
        median, slow = np.percentile(list(suggestion_seconds(evaluated(batches, split))), [50, 99])
        yield Row(
            f"`adaptive` makes and explains one list, {name}",
            f"median {median * 1e3:.2f} ms, p99 {slow * 1e3:.2f} ms",
            target="p99 under 1 ms",
            met=bool(slow < 1e-3),
        )

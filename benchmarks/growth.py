"""Edits without end, and posts heaped on one user, resource or tag. All data is simulated."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, size_on_disk, timed
from tagreuse import Recommender
from tagreuse_state.algorithms import DEFAULT_ALGORITHMS
from tagreuse_state.changes import Post
from tagreuse_state.compiled.table import filled
from tagreuse_state.engine import Engine
from tagreuse_state.posts import Posts
from tagreuse_state.settings import Settings, Split

EDITS = 1_000_000
HEAPS = {
    "one user with 200,000 posts": (200_000, lambda n: ("user", f"r{n}")),
    "one resource with 50,000 posts": (50_000, lambda n: (f"u{n}", "resource")),
}


def edits() -> Iterator[Row]:
    posts = [
        {"user": f"u{n % 9}", "resource": f"r{n}", "tags": [f"t{n}", "all"], "title": f"Title {n}"}
        for n in range(100)
    ]
    with tempfile.TemporaryDirectory() as name, Recommender(folder := Path(name)) as tagger:

        def sizes() -> tuple[int, int]:
            tables = tagger._run.engine.tables().values()
            return sum(filled(table).nbytes for table in tables), size_on_disk(folder)

        tagger.apply(posts)
        (fresh, _), memory, disk = sizes(), 0, 0
        began = time.perf_counter()
        for _ in range(EDITS // len(posts)):
            tagger.apply(posts)
            memory, disk = map(max, (memory, disk), sizes(), strict=True)
        yield Row(
            f"{EDITS:,} edits of 100 simulated posts: the most that the state took",
            f"{memory / 1e3:.0f} kB, and {disk / 1e6:.1f} MB on disk; "
            f"{EDITS / (time.perf_counter() - began):,.0f} edits/s",
            f"a fresh build: {fresh / 1e3:.0f} kB",
            target="twice",
            met=memory <= 2 * fresh,
        )


def heaps() -> Iterator[Row]:
    for heap, (count, owners) in HEAPS.items():
        posts = Posts.of(
            [Post(*owners(n), ["always", f"a{n % 50}", f"b{n % 7}"], n * 60) for n in range(count)]
        )
        engine = Engine(Settings(Split("all"), DEFAULT_ALGORITHMS))
        tenth = count // 10
        costs = [
            timed(partial(engine.process, posts.slice(start, start + tenth))) / tenth * 1e6
            for start in range(0, count, tenth)
        ]
        yield Row(
            f"A scored post's cost, simulated: {heap}, one tag on all",
            f"{costs[1]:.0f} µs in the second tenth, {costs[-1]:.0f} µs in the last",
            target="no growth",
            met=costs[-1] < 1.25 * costs[1],
        )


def measure() -> Iterator[Row]:
    yield from heaps()
    yield from edits()

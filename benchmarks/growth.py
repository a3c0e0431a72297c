"""Ten times the posts, and posts heaped on one user, resource or tag. All data is simulated."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import TAGREUSE, Row, Usage, run, timed
from tagreuse_state.algorithms import DEFAULT_ALGORITHMS
from tagreuse_state.changes import Post
from tagreuse_state.engine import Engine
from tagreuse_state.posts import Posts
from tagreuse_state.settings import Settings, Split
from tagreuse_state.storage.store import Store

HEAPS = {
    "one user with 200,000 posts": (200_000, lambda n: ("user", f"r{n}")),
    "one resource with 50,000 posts": (50_000, lambda n: (f"u{n}", "resource")),
}


def evaluate_with_state(scale: int) -> tuple[Usage, float, int]:
    """The run, the seconds that a restart takes, and the bytes on disk."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "posts.parquet")
        run([*TAGREUSE, "simulate", f"delicious:scale={scale}", "--out", data])
        usage = run([*TAGREUSE, "evaluate", data, "--algorithms", "counting", "--state", folder])
        state = Path(folder, "default")
        with Store(state) as store:
            restart = timed(store.load)
        return usage, restart, sum(path.stat().st_size for path in state.iterdir())


def ten_times() -> Iterator[Row]:
    runs = {"1.45M": evaluate_with_state(1), "14.5M": evaluate_with_state(10)}
    for posts, (usage, restart, size) in runs.items():
        yield Row(
            f"`evaluate --state`, counting algorithms, {posts} simulated posts",
            f"{usage.seconds:.1f} s, {usage.peak_bytes / 1e9:.1f} GB; {size / 1e9:.1f} GB on disk, "
            f"restart in {restart:.1f} s",
        )
    small, large = (usage for usage, _, _ in runs.values())
    time, memory = large.seconds / small.seconds, large.peak_bytes / small.peak_bytes
    yield Row("Growth of time", f"{time:.1f} times", target="12 times", met=time <= 12)
    yield Row("Growth of memory", f"{memory:.1f} times", target="10 times", met=memory <= 10)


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
    yield from ten_times()

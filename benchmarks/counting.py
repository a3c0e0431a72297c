"""Scoring every post with the eight counting algorithms, against plain dictionaries."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from statistics import median

from benchmarks.harness import Row, real_data, timed
from producers.load import load
from tagreuse.evaluating import feeding
from tagreuse_state.algorithms import COUNTING
from tagreuse_state.protocols import Stream, arrange
from tagreuse_state.settings import Settings, Split
from tests import reference

SETTINGS = Settings(Split("all"), COUNTING)


def evaluate(stream: Stream) -> None:
    feeding.run(stream, SETTINGS).tally()


def measure() -> Iterator[Row]:
    for name in "ml-10m", "lastfm-2k":
        stream = arrange(load(real_data(name)).posts, SETTINGS.split)
        posts = stream.frame["user", "resource", "time", "tags"].rows()
        # Ours is too short to time once, and the machine's pace may drift during the baseline.
        seconds = [timed(partial(evaluate, stream)) for _ in range(5)]
        plain = len(posts) / timed(partial(deque, reference.evaluate(posts, "all"), 0))
        seconds += [timed(partial(evaluate, stream)) for _ in range(5)]
        ours = len(posts) / median(seconds)
        yield Row(
            f"Every post scored, eight algorithms, {name}",
            f"{ours:,.0f} posts/s",
            f"dictionaries: {plain:,.0f} posts/s",
            ours / plain,
            "30×",
            ours >= 30 * plain,
        )

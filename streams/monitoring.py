"""Prometheus metrics of a process that holds engines."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from tagreuse_state.files import size_of

RATE_SECONDS = 5


class ShardReading(NamedTuple):
    run: str
    shard: int
    folder: Path
    lag: int = 0
    stopped: bool = False


class Readings(NamedTuple):
    shards: Sequence[ShardReading]
    rejects: int
    unread: Mapping[tuple[str, int], int] = {}
    """Kafka records, by topic and partition."""


class Monitor:
    """Call `applied` and `checkpoint_seconds.observe` as things happen, and serve `registry`."""

    def __init__(self, read: Callable[[], Readings]) -> None:
        self._read = read
        self._recent: deque[tuple[float, int]] = deque()
        self.registry = CollectorRegistry()
        self._posts = Counter(
            "tagreuse_posts", "Posts and other changes applied here", registry=self.registry
        )
        self.checkpoint_seconds = Histogram(
            "tagreuse_checkpoint_seconds", "Time taken by a checkpoint", registry=self.registry
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def applied(self, posts: int) -> None:
        now = time.monotonic()
        self._posts.inc(posts)
        self._recent.append((now, posts))
        while self._recent[0][0] < now - RATE_SECONDS:
            self._recent.popleft()

    def collect(self) -> Iterator[Metric]:
        readings, since = self._read(), time.monotonic() - RATE_SECONDS
        rate = sum(posts for when, posts in list(self._recent) if when > since) / RATE_SECONDS
        yield GaugeMetricFamily("tagreuse_posts_per_second", f"Over {RATE_SECONDS} s", rate)
        yield CounterMetricFamily("tagreuse_rejects", "Messages refused", readings.rejects)
        unread = GaugeMetricFamily(
            "tagreuse_lag_records", "Kafka records not yet read", labels=["topic", "partition"]
        )
        for (topic, partition), count in readings.unread.items():
            unread.add_metric([topic, str(partition)], count)
        labels = ["run", "shard"]
        lag = GaugeMetricFamily(
            "tagreuse_lag_posts", "In the log or held back, and not yet applied", labels=labels
        )
        size = GaugeMetricFamily("tagreuse_state_bytes", "A shard's size on disk", labels=labels)
        stopped = GaugeMetricFamily("tagreuse_stopped", "1 if a shard has stopped", labels=labels)
        for shard in readings.shards:
            values = [shard.run, str(shard.shard)]
            lag.add_metric(values, shard.lag)
            stopped.add_metric(values, shard.stopped)
            size.add_metric(values, sum(map(size_of, shard.folder.glob("*"))))
        yield from (unread, lag, size, stopped)

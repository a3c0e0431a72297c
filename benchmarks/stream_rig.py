"""What the Kafka benchmarks share: a broker on the same cores, and a timed replay."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import NotRun
from producers.load import load
from streams.kafka.records import Plan, Replay
from streams.kafka.replay import replay
from streams.kafka.watch import follow
from streams.programs import Broker
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.protocols import Stream, arrange
from tagreuse_state.settings import Settings
from tests.streams.rig import Rig


@contextmanager
def local_rig(**settings: str) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder, "broker")) as broker:
        try:
            broker.wait()
        except TagreuseError as error:
            raise NotRun(" ".join(str(error).split())) from error
        with Rig(broker.address, folder, **{"TAGREUSE_PARTITIONS": "16"} | settings) as rig:
            yield rig


def prepare(data: str, settings: Settings) -> Stream:
    return arrange(load(data).posts, settings.split)


def timed_replay(
    rig: Rig, name: str, stream: Stream, settings: Settings, shards: int = 1
) -> tuple[float, dict]:
    """Seconds from the run's start to its final metrics, and those."""
    Engine(settings).process(next(stream.batches(100)))  # Compiles for the workers too.
    plan = Plan(settings, shards, Replay(name, True, stream.fingerprint, len(stream)))
    with rig.session() as session, rig.session() as watcher:
        reports = follow(watcher, name)
        next(reports)
        began = time.perf_counter()
        for _ in replay(session, name, session.start(name, plan), stream):
            pass
        *_, final = reports
        return time.perf_counter() - began, final

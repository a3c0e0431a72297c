"""A command's view of Kafka: the runs, their metrics, and a way to send."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from producers.kafka.cluster import Cluster
from producers.kafka.records import VERSION, Command, Plan, Start, pack, unpack
from producers.kafka.registry import MAX_RUNS, Registry, Run
from producers.kafka.sequencer import Sequencer, check_plan, check_same_plan
from producers.kafka.topics import MAX_RECORD_BYTES, METRICS, POSTS, RUNS, ensure_topics
from tagreuse_state.errors import TagreuseError
from tagreuse_state.settings import check_run_name

PATIENCE_SECONDS = 60
"""How long a broker that was there may be away."""

Report = dict[str, Any]
"""A message of the metrics topic."""


@contextmanager
def connect(cluster: Cluster | None = None) -> Iterator["Session"]:
    cluster = cluster or Cluster.from_environment()
    log = ensure_topics(cluster)
    reading = cluster.client(
        KafkaConsumer,
        enable_auto_commit=False,
        allow_auto_create_topics=False,
        isolation_level="read_committed",
        fetch_max_wait_ms=100,
        max_partition_fetch_bytes=MAX_RECORD_BYTES,
    )
    writing = cluster.client(
        KafkaProducer,
        max_request_size=MAX_RECORD_BYTES,
        allow_auto_create_topics=False,
        delivery_timeout_ms=PATIENCE_SECONDS * 1000,
    )
    with reading as consumer, writing as producer:
        yield Session(cluster, log.partitions, consumer, producer)


class Session:
    def __init__(self, cluster: Cluster, partitions: int, consumer: Any, producer: Any) -> None:
        self.cluster = cluster
        self._partitions = partitions
        self._consumer = consumer
        self._producer = producer

    def send(self, name: str, message: Command | bytes) -> Any:
        """Send a command or a live JSON message. The result's `get()` waits for the broker."""
        value = message if isinstance(message, bytes) else pack(message)
        return self.append(POSTS, name.encode(), value)

    def append(self, role: str, key: bytes, value: bytes, partition: int = 0) -> Any:
        return self._producer.send(self.cluster.topic(role), value, key, partition=partition)

    def sequencer(self) -> Sequencer:
        """A sequencer that carries on from the workers' last copy of the registry."""
        registry = Registry(self._partitions)
        for record in self.read(RUNS, self.bounds(RUNS)[1] - 1):
            registry = unpack(record.value, Registry)
        sequencer = Sequencer(registry)
        if (start := self.bounds(POSTS)[0]) > registry.position:
            sequencer.skip_to(start)
        return sequencer

    def registry(self) -> Registry:
        """The runs as they are now: the workers' last copy, and what was sent since."""
        sequencer = self.sequencer()
        for record in self.read(POSTS, sequencer.registry.position):
            sequencer.feed(record.offset, record.key, record.value, record.timestamp / 1000)
            sequencer.drain()
        return sequencer.registry

    def run(self, name: str) -> Run:
        run = self.registry().runs.get(check_run_name(name))
        if run is None:
            raise TagreuseError(f"There is no run named {name}. See `tagreuse runs`.")
        return run

    def start(self, name: str, plan: Plan) -> Run:
        """Start a run, or find the one that this same plan has started."""
        registry = self.registry()
        if name not in registry.runs:
            check_plan(plan, registry)
            self.send(name, Start(plan)).get()
            registry = self.registry()  # Someone else may have taken the name first.
        run = registry.runs.get(name)
        if run is None:
            raise TagreuseError(f"There can be {MAX_RUNS} runs. See `tagreuse runs delete`.")
        if run.error:
            raise TagreuseError(f"The run {name} has stopped. {run.error}")
        check_same_plan(name, run.plan, plan)
        return run

    def latest_reports(self) -> dict[str, Report]:
        latest = {record.key: record.value for record in self.read(METRICS, 0)}
        reports = filter(None, map(_report, latest.values()))
        return {report["run"]: report for report in reports}

    def reports(self, name: str) -> Iterator[Report | None]:
        """The run's latest report, then each new one, with None after every quiet second."""
        key = name.encode()
        latest = {record.key: record.value for record in self.read(METRICS, 0)}
        yield _report(latest.get(key))
        heard = time.monotonic()
        while True:
            for record in self._poll():
                if record.key == key:
                    heard = time.monotonic()
                    yield _report(record.value)
            if time.monotonic() - heard > 1:
                self.bounds(METRICS)  # Fails if the broker stays away.
                heard = time.monotonic()
                yield None

    def bounds(self, role: str, number: int = 0) -> tuple[int, int]:
        partition = TopicPartition(self.cluster.topic(role), number)
        start, end = (
            ask([partition], timeout_ms=PATIENCE_SECONDS * 1000)[partition]
            for ask in (self._consumer.beginning_offsets, self._consumer.end_offsets)
        )
        return start, end

    def read(self, role: str, offset: int, number: int = 0) -> Iterator[Any]:
        """The records from `offset` to the present end. Polling can carry on from there."""
        partition = TopicPartition(self.cluster.topic(role), number)
        start, end = self.bounds(role, number)
        self._consumer.assign([partition])
        self._consumer.seek(partition, max(offset, start))
        while self._consumer.position(partition) < end:
            records = self._poll()
            if not records:
                self.bounds(role)
            yield from records

    def _poll(self) -> list[Any]:
        batches = self._consumer.poll(timeout_ms=500).values()
        return [record for records in batches for record in records]


def _report(raw: bytes | None) -> Report | None:
    if raw is None:
        return None
    try:
        report = msgspec.json.decode(raw, type=Report)
    except ValueError:
        return None  # Someone else's message is no reason to stop watching.
    if report.get("version", VERSION) != VERSION:
        raise TagreuseError(f"The metrics are of version {report['version']}. Upgrade tagreuse.")
    return report if "version" in report else None

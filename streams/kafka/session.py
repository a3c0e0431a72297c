"""A command's view of Kafka: the runs, their metrics, and a way to send."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
from kafka import KafkaProducer, TopicPartition

from streams.kafka.cluster import Cluster
from streams.kafka.lookout import PATIENCE_SECONDS, HeldBack, Lookout, patiently, reader
from streams.kafka.records import JSON_VERSION, Command, Entry, Plan, Start, pack, unpack
from streams.kafka.registry import REGISTRY_KEY, Registered, Registry, how_to_rebuild
from streams.kafka.sequencer import Sequencer, check_plan, check_same_plan
from streams.kafka.topics import DEAD, LOG, MAX_RECORD_BYTES, METRICS, PARTIALS, POSTS, RUNS
from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import MAX_RUNS
from tagreuse_state.settings import check_run_name

CHECK_SECONDS = 5
"""How often a command that may last for days asks whether its run is still there."""
STALL_SECONDS = 5
"""A run that moves is reported on far more often."""

Report = dict[str, Any]
"""A message of the metrics topic."""


@contextmanager
def connect(cluster: Cluster | None = None) -> Iterator[Session]:
    with Lookout(cluster or Cluster.from_environment()) as lookout, session_of(lookout) as session:
        yield session


@contextmanager
def session_of(lookout: Lookout) -> Iterator[Session]:
    writing = lookout.cluster.client(
        KafkaProducer,
        acks="all",
        max_request_size=MAX_RECORD_BYTES,
        allow_auto_create_topics=False,
        delivery_timeout_ms=PATIENCE_SECONDS * 1000,
    )
    with reader(lookout.cluster, "read_committed") as consumer, writing as producer:
        yield Session(lookout, consumer, producer)


class Session:
    def __init__(self, lookout: Lookout, consumer: Any, producer: Any) -> None:
        self.lookout, self.cluster, self.topics = lookout, lookout.cluster, lookout.topics
        self._consumer = consumer
        self._producer = producer
        self._next: tuple[Any, int] | None = None
        """Where the consumer is. A seek would throw away what it has fetched ahead."""
        self._known = pack(Registry(self.topics.partitions))
        """The latest registry that this session has worked out."""

    def send(self, name: str, message: Command | bytes) -> Any:
        """Send a command or a live JSON message. The result's `get()` waits for the broker."""
        value = message if isinstance(message, bytes) else pack(message)
        return self.append(POSTS, name.encode(), value)

    def append(self, role: str, key: bytes, value: bytes, partition: int = 0) -> Any:
        return self._producer.send(self.cluster.topic(role), value, key, partition=partition)

    def saved_registry(self) -> Registry:
        """The workers' last copy. Only what it counts is sure to be in the log."""
        registry = self.last_copy()
        registry.bind(self.topics, self.cluster)
        return registry

    def last_copy(self) -> Registry:
        """The same, though it may be about other topics."""
        # A worker saves one before it writes anything else, so this must be asked first.
        orphaned = not self.bounds(RUNS)[1] and self._workers_have_written()
        if copies := list(self.read(RUNS, self.bounds(RUNS)[1] - 1)):
            return unpack(copies[-1].value or b"", Registry)
        if orphaned:
            raise TagreuseError(
                f"The topic {self.cluster.topic(RUNS)} was deleted, and with it the list of runs. "
                + how_to_rebuild(self.cluster)
            )
        return Registry(self.topics.partitions, record_bytes=self.topics.record_bytes)

    def save(self, registry: Registry) -> None:
        self.append(RUNS, REGISTRY_KEY, registry.packed()).get()

    def held_back(self) -> HeldBack:
        return patiently(self.lookout.held_back)

    def registry(self, including: int = -1) -> Registry:
        """The runs as they are now, and no sooner than after the record at this offset."""
        known: Registry = unpack(self._known, Registry)
        registry = max(self.saved_registry(), known, key=lambda it: it.position)
        sequencer = Sequencer.resume(registry, *self.bounds(POSTS), self.cluster)
        for record in self.read(POSTS, registry.offset, including=including):
            sequencer.feed(record.offset, record.key, record.value, record.timestamp / 1000)
            sequencer.drain()
        self._known = registry.packed()
        return registry

    def run(self, name: str) -> Registered:
        held = self.held_back()
        run = self.registry().runs.get(check_run_name(name))
        if run is None and name in held.messages:
            run = self.registry(including=held.end - 1).runs.get(name)
        if run is None:
            raise TagreuseError(f"There is no run named {name}. See `tagreuse runs`.")
        return run

    def start(self, name: str, plan: Plan) -> Registered:
        """Start a run, or find the one that this same plan has started."""
        registry = self.registry()
        if name not in registry.runs:
            check_plan(plan, registry)
            # Someone else may have taken the name first.
            registry = self.registry(including=self.send(name, Start(plan)).get().offset)
        if name not in registry.runs:
            raise TagreuseError(
                f"The run was refused: there can be {MAX_RUNS:,} runs, and workers of an older "
                f"release start none. The topic {self.cluster.topic(DEAD)} has the reason."
            )
        run = registry.check_going(name, registry.runs[name].id)
        check_same_plan(name, run.plan, plan)
        return run

    def latest_reports(self) -> dict[str, Report]:
        """Without their results."""
        latest = {record.key: record for record in self.read(METRICS, 0)}
        reports = filter(None, map(_standing, latest.values()))
        return {it["run"]: it | {"results": None, "recent": None} for it in reports}

    def reports(self, name: str) -> Iterator[Report | None]:
        """The run's latest report, then each new one, with None after every quiet second."""
        key, latest, offset = name.encode(), None, self.bounds(METRICS)[0]
        for record in self.read(METRICS, offset):
            latest, offset = record if record.key == key else latest, record.offset + 1
        yield latest and _standing(latest)
        heard = time.monotonic()
        while True:
            records, offset = self._poll(METRICS, 0, offset)
            for record in records:
                if record.key == key:
                    heard = time.monotonic()
                    yield _report(record.value)
            if time.monotonic() - heard > 1:
                heard = time.monotonic()
                yield None

    def bounds(self, role: str, number: int = 0) -> tuple[int, int]:
        """A partition's first offset, and its end or else its oldest open transaction's start."""
        self._check_topic(role)
        partition = TopicPartition(self.cluster.topic(role), number)
        start, end = (
            ask([partition], timeout_ms=PATIENCE_SECONDS * 1000)[partition]
            for ask in (self._consumer.beginning_offsets, self._consumer.end_offsets)
        )
        return start, end

    def read(self, role: str, offset: int, number: int = 0, including: int = -1) -> Iterator[Any]:
        """The records from `offset` to the present end, and at least to the offset `including`."""
        start, end = self.bounds(role, number)
        if end <= including:
            logging.getLogger("tagreuse").info(
                f"Waiting for another producer's transaction on {self.cluster.topic(role)} to end."
            )
        offset = max(offset, start)
        while offset < max(end, including + 1):
            records, offset = self._poll(role, number, offset)
            yield from records

    def entries(self, number: int) -> Iterator[Entry]:
        """A partition of the log. What can't be read is for its shards to judge."""
        for record in self.read(LOG, 0, number):
            with suppress(TagreuseError):
                yield unpack(record.value or b"", Entry)

    def _workers_have_written(self) -> bool:
        places = [(PARTIALS, 0), (METRICS, 0), *((LOG, n) for n in range(self.topics.partitions))]
        partitions = [TopicPartition(self.cluster.topic(role), n) for role, n in places]
        return any(
            self._consumer.end_offsets(partitions, timeout_ms=PATIENCE_SECONDS * 1000).values()
        )

    def _check_topic(self, role: str) -> None:
        patiently(lambda: self.lookout.check_topics([role]))

    def _poll(self, role: str, number: int, offset: int) -> tuple[list[Any], int]:
        """Some records from `offset` on, and the offset to go on from."""
        consumer, partition = self._consumer, TopicPartition(self.cluster.topic(role), number)
        if self._next != (partition, offset):
            consumer.assign([partition])
            consumer.seek(partition, offset)
        try:
            records = consumer.poll(timeout_ms=500).get(partition, [])
        finally:
            self._check_topic(role)  # The records, or the error, may be another topic's.
        if not records:
            self.bounds(role, number)  # Fails if the broker stays away.
        self._next = partition, consumer.position(partition)
        return records, self._next[1]


def _standing(record: Any) -> Report | None:
    """A run's last report says only how it stood then."""
    report = _report(record.value)
    is_old = time.time() - record.timestamp / 1000 > STALL_SECONDS
    return stalled(report) if is_old else report


def stalled(report: Report | None) -> Report | None:
    """What has become of a run that has had no report since this one for too long."""
    was_running = report and report.get("status") == "running"
    return (
        report | {"status": "stalled", "posts_per_second": 0} if report and was_running else report
    )


def _report(raw: bytes | None) -> Report | None:
    if raw is None:
        return None
    try:
        report = msgspec.json.decode(raw, type=Report)
    except ValueError:
        return None  # Someone else's message is no reason to stop watching.
    if report.get("version", JSON_VERSION) != JSON_VERSION:
        raise TagreuseError(f"The metrics are of version {report['version']}. Upgrade tagreuse.")
    return report if "version" in report else None

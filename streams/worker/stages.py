"""What a worker does with each partition that it owns. The agents hand them their records."""

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import msgspec
from faust.types import TP

from streams.kafka.cluster import Cluster
from streams.kafka.records import pack, unpack
from streams.kafka.registry import REGISTRY_KEY, Registry
from streams.kafka.sequencer import Messages, Sequencer
from streams.kafka.topics import LOG, METRICS, PARTIALS, POSTS, RUNS, Topics
from streams.monitoring import Monitor
from streams.worker.aggregator import Aggregator, Partial, heading
from streams.worker.client import KafkaClient
from streams.worker.pace import PACE
from streams.worker.partition import Partition
from tagreuse_state.algorithms.plugins import Plugins
from tagreuse_state.errors import TagreuseError
from tagreuse_state.pacing import CheckpointClock, Slice

Record = Any
"""aiokafka's `ConsumerRecord`."""

PUBLISH_SECONDS = 0.2


class Host(Protocol):
    """What a stage needs of its worker."""

    cluster: Cluster
    topics: Topics
    kafka: KafkaClient
    folder: Path
    plugins: Plugins
    registry: Registry
    reports: dict[str, bytes]
    monitor: Monitor
    rebalancing: bool

    async def fresh_registry(self) -> Registry: ...


class Stage:
    """No result depends on a partition having only one owner. Ownership just saves work."""

    def __init__(self, worker: Host, tp: TP) -> None:
        self.worker, self.tp = worker, tp
        self.position: int | None = None
        """The next offset to read, once it is open."""
        self.end = 0
        """Where the partition ended when last asked."""
        self.dropped = False
        self.lock = asyncio.Lock()
        """Guards its state. It is fair, and held only briefly."""
        self.consuming = asyncio.Lock()
        self._published_at = 0.0

    @property
    def active(self) -> bool:
        return not (self.dropped or self.worker.rebalancing)

    @property
    def saved_position(self) -> int | None:
        """Where a restart would resume, which is what Kafka is told."""
        return self.position

    @property
    def unread(self) -> int:
        return max(self.end - (self.position or 0), 0)

    async def open(self) -> None:
        raise NotImplementedError

    async def consume(self, records: Sequence[Record]) -> None:
        """Take records from `position` on, as many as it likes, and move `position`."""
        raise NotImplementedError

    async def pass_over(self, offset: int) -> None:
        """There are no records from `position` up to this offset."""
        self.position = offset

    async def publish_if_due(self) -> None:
        if self.active and time.monotonic() - self._published_at >= PUBLISH_SECONDS:
            began = time.monotonic()
            if await self.publish():
                self._published_at = began

    async def publish(self) -> bool:
        """Send whatever is new, and say whether there was any."""
        return False

    def republish(self) -> None:
        """After a rebalance: a former owner may have had the last word."""

    async def maintain(self) -> None:
        """Slow work, apart from publishing."""

    async def close(self) -> None:
        pass


class FollowingRuns(Stage):
    """Every worker keeps a copy of the registry."""

    async def open(self) -> None:
        start, self.end = await self.worker.kafka.bounds(self.tp)
        self.position = max(start, self.end - 1)

    async def consume(self, records: Sequence[Record]) -> None:
        try:
            registry: Registry = unpack(records[-1].value or b"", Registry)
        except TagreuseError as error:
            raise TagreuseError(f"Can't read the topic {self.tp.topic}: {error}") from error
        if registry.position >= self.worker.registry.position:
            self.worker.registry = registry
        self.position = records[-1].offset + 1


class FollowingMetrics(Stage):
    """Every worker keeps each run's latest report, for its web routes."""

    async def open(self) -> None:
        self.position, self.end = await self.worker.kafka.bounds(self.tp)

    async def consume(self, records: Sequence[Record]) -> None:
        self.worker.reports |= {
            it.key.decode(errors="replace"): it.value for it in records if it.key and it.value
        }
        self.position = records[-1].offset + 1


class Sequencing(Stage):
    """Its checkpoint is the registry, which it keeps in Kafka, so it needs no disk."""

    _saved: int | None = None

    @property
    def saved_position(self) -> int | None:
        return self._saved

    @property
    def unread(self) -> int:
        return max(super().unread, self.worker.kafka.held.end - (self.position or 0))

    async def open(self) -> None:
        registry: Registry = unpack(pack(await self.worker.fresh_registry()), Registry)
        start, self.end = await self.worker.kafka.bounds(self.tp)
        registry.bind(self.worker.topics, self.worker.cluster)
        self._sequencer = Sequencer.resume(registry, start, self.end, self.worker.cluster)
        self.position = registry.offset

    async def consume(self, records: Sequence[Record]) -> None:
        await self.worker.kafka.check_topics([POSTS])
        async with self.lock:
            if self._saved is None:
                await self._save()  # So a log without a registry means that one was deleted.
            entries, others = await asyncio.to_thread(self._sequencer.sequence, records)
            await asyncio.gather(*map(self._append, entries.keys(), entries.values()))
            for role, messages in others.items():
                await self.worker.kafka.send(role, messages)
            self.position = self._sequencer.registry.offset

    async def pass_over(self, offset: int) -> None:
        async with self.lock:
            self._sequencer.pass_over(offset)
            self.position = offset

    async def publish(self) -> bool:
        async with self.lock:  # So all that the registry counts is in the log.
            if self.position == self._saved or not self.active:
                return False
            await self._save()
        return True

    def republish(self) -> None:
        self._saved = None

    async def _save(self) -> None:
        await self.worker.kafka.send(RUNS, [(REGISTRY_KEY, pack(self._sequencer.registry))])
        self._saved = self.position

    async def _append(self, partition: int, entries: Messages) -> None:
        # One at a time: if a later entry got in while an earlier one failed, that would be a gap.
        for entry in entries:
            await self.worker.kafka.send(LOG, [entry], partition)


class Scoring(Stage):
    """Predict, then update. The engines work in a thread, one slice for each hold of the lock."""

    def __init__(self, worker: Host, tp: TP) -> None:
        super().__init__(worker, tp)
        self.partition = Partition(tp.partition, worker.folder / str(tp.partition), worker.plugins)
        self.steady = asyncio.Lock()
        """Keeps the engines as they are, for a request. Only a slice makes it wait: sums,
        checkpoints and making room for a replay's batch need just `lock`."""
        self._published: dict[int, tuple[int, str | None]] = {}
        self._clock = CheckpointClock()

    @property
    def saved_position(self) -> int | None:
        return self.partition.saved_position

    async def open(self) -> None:
        registry = await self.worker.fresh_registry()
        start, self.end = await self.worker.kafka.bounds(self.tp)
        await asyncio.to_thread(self.partition.open, registry, start, self.end)
        self.position = self.partition.position

    async def consume(self, records: Sequence[Record]) -> None:
        slices = self._slices(records)
        while self.active:
            async with self.lock:
                if not (work := await asyncio.to_thread(next, slices, None)):
                    break
                async with self.steady:
                    steps = await asyncio.to_thread(work)
            self._clock.steps += steps
            self.worker.monitor.applied(steps)
        self.position = self.partition.position

    def _slices(self, records: Sequence[Record]) -> Iterator[Slice]:
        for record in records:
            key, value = record.key or b"", record.value or b""
            yield from self.partition.slices(record.offset, key, value, self.worker.registry)

    async def publish(self) -> bool:
        shards = self.partition.shards
        async with self.lock:
            states = {run: (shard.steps, shard.error) for run, shard in shards.items()}
            if not (news := [run for run in states if states[run] != self._published.get(run)]):
                return False
            partials = await asyncio.to_thread(lambda: [self._partial(run) for run in news])
        self._published = states
        if self.active:
            await self.worker.kafka.send(PARTIALS, [(it.key, pack(it)) for it in partials])
        return True

    def republish(self) -> None:
        self._published = {}

    def _partial(self, run: int) -> Partial:
        shard = self.partition.shards[run]
        tally = shard.engine.tally() if shard.engine else None
        return Partial(shard.name, run, self.tp.partition, shard.steps, tally, shard.error)

    async def maintain(self) -> None:
        if self._clock.is_due(PACE.checkpoint_steps()):
            async with self.lock:
                await asyncio.to_thread(self.partition.drop_deleted, self.worker.registry)
            await self._checkpoint()

    async def close(self) -> None:
        await self._checkpoint()
        async with self.lock:
            await asyncio.to_thread(self.partition.close)

    async def _checkpoint(self) -> None:
        async with self.lock:
            self._clock = CheckpointClock()
            if not self.partition.unsaved:
                return
            write = await asyncio.to_thread(self.partition.capture)
        await asyncio.to_thread(write)
        self.worker.monitor.checkpoint_seconds.observe(time.monotonic() - self._clock.began)


class Aggregating(Stage):
    """It keeps nothing: a new owner rereads the compacted partial sums before it speaks."""

    async def open(self) -> None:
        self.aggregator = Aggregator()
        await self.worker.fresh_registry()
        self.position, self.end = await self.worker.kafka.bounds(self.tp)
        self._first_end = self.end

    @property
    def caught_up(self) -> bool:
        return self.position is not None and self.position >= self._first_end

    async def consume(self, records: Sequence[Record]) -> None:
        for record in records:
            if record.value is None:
                self.aggregator.forget(record.key)
                continue
            try:
                self.aggregator.add(unpack(record.value, Partial))
            except TagreuseError as error:
                logging.getLogger("tagreuse").warning(
                    "Skipped offset %d of %s: %s", record.offset, self.tp, error
                )
        self.position = records[-1].offset + 1

    async def publish(self) -> bool:
        if not self.caught_up:
            return False
        registry = self.worker.registry
        deleted = self.aggregator.take_deleted(registry)
        gone = {it.name: it.run for it in deleted if it.name not in registry.runs}
        reports = [heading(name, run, "deleted") for name, run in gone.items()]
        reports += self.aggregator.take_due(
            registry, time.monotonic(), self.worker.kafka.held.messages
        )
        messages = [(report["run"].encode(), msgspec.json.encode(report)) for report in reports]
        await self.worker.kafka.send(METRICS, messages)
        await self.worker.kafka.send(PARTIALS, [(partial.key, None) for partial in deleted])
        return bool(reports)

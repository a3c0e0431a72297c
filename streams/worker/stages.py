"""What a worker does with each partition that it owns. The agents hand them their records."""

import asyncio
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import msgspec
from faust.types import TP

from streams.kafka.cluster import Cluster
from streams.kafka.records import pack, unpack
from streams.kafka.registry import REGISTRY_KEY, Registry
from streams.kafka.sequencer import Messages, Sequencer
from streams.kafka.topics import LOG, METRICS, PARTIALS, POSTS, RUNS, Topics
from streams.worker.aggregator import Aggregator, Partial, heading
from streams.worker.client import KafkaClient
from streams.worker.lanes import Lane, Places
from streams.worker.pace import PUBLISH_SECONDS, TICK_SECONDS
from streams.worker.partition import Partition
from streams.worker.reports import Reports
from streams.worker.shard import Shard
from tagreuse_state.algorithms.plugins import Plugins
from tagreuse_state.errors import TagreuseError

Record = Any
"""aiokafka's `ConsumerRecord`."""

_TIDY_SECONDS = 0.5
_MOST_AHEAD = 100_000
"""Records of a partition. Each takes a little memory until it has been applied."""
_SAVING_SECONDS = 50e-6
"""Between two copies of the registry, for each run in it."""


class Host(Protocol):
    """What a stage needs of its worker."""

    cluster: Cluster
    topics: Topics
    kafka: KafkaClient
    folder: Path
    plugins: Plugins
    registry: Registry
    reports: Reports
    places: Places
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
        start, self.end = await self.worker.kafka.bounds(self.tp)
        await self.pass_over(start)

    async def consume(self, records: Sequence[Record]) -> None:
        for record in {it.key: it for it in records if it.key and it.value}.values():
            self.worker.reports.add(record.value, record.timestamp / 1000)
        await self.pass_over(records[-1].offset + 1)

    async def pass_over(self, offset: int) -> None:
        self.position = offset
        self.worker.reports.complete |= offset >= self.end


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
            await asyncio.gather(*map(self._append, entries.keys(), entries.values(), strict=True))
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
        await asyncio.sleep(len(self._sequencer.registry.runs) * _SAVING_SECONDS)
        return True

    def republish(self) -> None:
        self._saved = None

    async def _save(self) -> None:
        await self.worker.kafka.send(RUNS, [(REGISTRY_KEY, self._sequencer.registry.packed())])
        self._saved = self.position

    async def _append(self, partition: int, entries: Messages) -> None:
        # One at a time: if a later entry got in while an earlier one failed, that would be a gap.
        # Entries of different runs have no order, and go together.
        while entries:
            firsts: dict[bytes, int] = {}
            for place, (name, _) in enumerate(entries):
                firsts.setdefault(name, place)
            await self.worker.kafka.send(LOG, [entries[it] for it in firsts.values()], partition)
            entries = [it for place, it in enumerate(entries) if firsts[it[0]] != place]


class Scoring(Stage):
    """Predict, then update. It reads ahead, and gives a lane to each shard that has work."""

    def __init__(self, worker: Host, tp: TP) -> None:
        super().__init__(worker, tp)
        self.partition: Partition | None = None
        self.lanes: dict[int, Lane] = {}
        self.outbox: dict[int, Partial] = {}
        self._tidied_at = 0.0

    @property
    def shards(self) -> list[Shard]:
        return list(self.partition.shards.values()) if self.partition else []

    @property
    def saved_position(self) -> int | None:
        return self.partition.saved.offset if self.partition else None

    @property
    def unread(self) -> int:
        return super().unread + sum(len(shard.to_do) for shard in self.shards if shard.busy)

    def lane(self, shard: Shard) -> Lane:
        if not (lane := self.lanes.get(shard.run)):
            lane = self.lanes[shard.run] = Lane(shard, self, self.worker.places)
            self.worker.places.ask(lane)
        return lane

    async def open(self) -> None:
        worker, registry = self.worker, await self.worker.fresh_registry()
        start, self.end = await worker.kafka.bounds(self.tp)
        folder = worker.folder / str(self.tp.partition)
        self.partition = await asyncio.to_thread(
            Partition, folder, worker.plugins, registry, start, self.end
        )
        self.position = self.partition.position
        for shard in self.shards[: max(worker.places.free, 0)]:  # Spare them a slow first answer.
            self.lane(shard)

    async def consume(self, records: Sequence[Record]) -> None:
        partition = self.partition
        assert partition

        def take() -> None:
            for it in records:
                partition.take(it.offset, it.key or b"", it.value or b"", self.worker.registry)

        async with self.lock:
            await asyncio.to_thread(take)
        self.position = partition.position
        self._stir()
        while self.active and sum(len(it.to_do) for it in self.shards if it.busy) > _MOST_AHEAD:
            await asyncio.sleep(TICK_SECONDS)

    async def publish(self) -> bool:
        partials, self.outbox = list(self.outbox.values()), {}
        if partials:
            await self.worker.kafka.send(PARTIALS, [(it.key, pack(it)) for it in partials])
        return False  # Each lane keeps its own pace.

    def republish(self) -> None:
        for shard in self.shards:
            shard.announced = False
        for lane in self.lanes.values():
            lane.stir()

    async def maintain(self) -> None:
        self.worker.places.settle()
        if not self.partition or time.monotonic() < self._tidied_at + _TIDY_SECONDS:
            return
        self._tidied_at = time.monotonic()
        self._stir()
        for shard in self.shards:
            if self.worker.registry.has_deleted(shard.name, shard.run):
                await self._drop(self.partition, shard)
            elif not shard.announced and self.worker.reports.lack(shard):
                self.lane(shard)
        async with self.lock:
            if not any(shard.busy for shard in self.shards):
                self.partition.spool.clear()
        await asyncio.to_thread(self.partition.save_bookmark)

    async def close(self) -> None:
        lanes = list(self.lanes.values())
        for lane in lanes:
            lane.dismiss()
        for lane in lanes:
            await lane.closed.wait()
        if self.partition:
            await asyncio.to_thread(self.partition.save_bookmark)
            self.partition.spool.close()

    def _stir(self) -> None:
        for shard in self.shards:
            deleted = self.worker.registry.has_deleted(shard.name, shard.run)
            if shard.busy and not (deleted or self.dropped):
                self.lane(shard).stir()

    async def _drop(self, partition: Partition, shard: Shard) -> None:
        if lane := self.lanes.get(shard.run):
            lane.dismiss()  # The next round finds it closed.
        else:
            del partition.shards[shard.run]
            await asyncio.to_thread(shard.delete)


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
        async with self.lock:
            await asyncio.to_thread(self._add, records)
        self.position = records[-1].offset + 1

    def _add(self, records: Sequence[Record]) -> None:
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

    async def publish(self) -> bool:
        registry, held = self.worker.registry, self.worker.kafka.held.messages
        if not self.caught_up or not self.aggregator.may_have_news(registry, held):
            return False
        async with self.lock:
            deleted = self.aggregator.take_deleted(registry)
            due = await asyncio.to_thread(
                self.aggregator.take_due, registry, time.monotonic(), held
            )
        gone = {it.name: it.run for it in deleted if it.name not in registry.runs}
        reports = [*(heading(name, run, "deleted") for name, run in gone.items()), *due]
        messages = [(report["run"].encode(), msgspec.json.encode(report)) for report in reports]
        await self.worker.kafka.send(METRICS, messages)
        await self.worker.kafka.send(PARTIALS, [(partial.key, None) for partial in deleted])
        return bool(reports)

"""Every use of Faust's private names. Most of them change its transport, for exactness and speed.

Faust resumes from the group's committed offsets, and makes an event of every record. Here each
partition is read from wherever its stage says, and an event is a whole fetch. A stage gets its next
event only when it has finished the last, which bounds memory in bytes.
"""

import asyncio
from collections.abc import Coroutine, Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any, NamedTuple, Protocol, cast

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import IllegalStateError, NoOffsetForPartitionError, OffsetOutOfRangeError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from streams.kafka.cluster import Cluster
from streams.kafka.topics import TARGET_RECORD_BYTES
from streams.worker.assignor import Assignor

SESSION_SECONDS = 6
"""How long the group waits for a dead worker: the least that brokers allow by default."""


class Fetch(NamedTuple):
    """The value of an event: a partition's records, from the offset `start` up to `stop`.

    There are none if those offsets held only a transaction's marker or its aborted records.
    """

    tp: TP
    start: int
    stop: int
    records: list[Any]


class Reader(Protocol):
    """What the transport needs of the worker."""

    cluster: Cluster
    assignor: Assignor
    busy: set[TP]
    wanted_changed: asyncio.Event

    def wanted(self) -> dict[TP, int]: ...
    def reopen(self, tp: TP) -> None: ...
    def pause(self) -> None: ...
    def fatal_on_error(self) -> AbstractContextManager[None]: ...


class BaseApp(faust.App):
    worker: Reader

    async def _on_partitions_revoked(self, revoked: Any) -> None:
        self.worker.pause()
        await super()._on_partitions_revoked(revoked)


class ConsumerThread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> Any:
        worker = cast(BaseApp, self.app).worker
        return AIOKafkaConsumer(
            **worker.cluster.connection(),
            group_id=worker.cluster.prefix,
            partition_assignment_strategy=[worker.assignor],
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            max_partition_fetch_bytes=2 * TARGET_RECORD_BYTES,
            fetch_max_wait_ms=100,  # A partition that gets ready waits for the fetch under way.
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=500,
            rebalance_timeout_ms=30_000,
            max_poll_interval_ms=2**31 - 1,  # Heartbeats alone say whether a worker lives.
        )


class Consumer(driver.Consumer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._handed: dict[TP, tuple[int, int]] = {}
        """For each partition: the generation, and where its last fetch ended."""
        self._fetching = asyncio.Lock()

    @property
    def client(self) -> Any:
        """aiokafka's consumer. Its coroutines must go through `in_thread`."""
        return self._thread._ensure_consumer()

    def in_thread[T](self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        future = asyncio.run_coroutine_threadsafe(coroutine, self._thread.thread_loop)
        return asyncio.wrap_future(future)

    def _new_consumer_thread(self) -> ConsumerThread:
        return ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def perform_seek(self) -> None:
        """Faust calls this as a rebalance ends. Seeking is left to `_fetch`."""

    async def verify_all_partitions_active(self) -> None:
        """Faust would warn that offsets aren't committed through its acknowledgements."""

    async def _drain_messages(self, fetcher: Any) -> None:
        worker = cast(BaseApp, self.app).worker
        with worker.fatal_on_error():
            while not (self.should_stop or fetcher.should_stop):
                for fetch in await self._next_fetches():
                    worker.busy.add(fetch.tp)
                    await self.callback(self._message(fetch))

    async def _next_fetches(self) -> list[Fetch]:
        worker = cast(BaseApp, self.app).worker
        worker.wanted_changed.clear()
        wanted = worker.wanted() if self.flow_active else {}
        changed = asyncio.ensure_future(worker.wanted_changed.wait())
        fetching = self.in_thread(self._fetch(wanted, worker.assignor))
        try:
            both: list[asyncio.Future[Any]] = [changed, fetching]
            await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
            return fetching.result() if fetching.done() and self.flow_active else []
        except OffsetOutOfRangeError as error:
            for tp in error.args[0]:
                worker.reopen(TP(*tp))
            return []
        finally:
            changed.cancel()
            fetching.cancel()  # If that loses records, the next fetch seeks back to them.

    async def _fetch(self, wanted: Mapping[TP, int], assignor: Assignor) -> list[Fetch]:
        # A cancellation takes a moment to cross threads. Until it has, the earlier fetch could
        # take records from under this one, which would then skip them.
        async with self._fetching:
            # These two errors only mean that a rebalance is under way.
            with suppress(IllegalStateError, NoOffsetForPartitionError):
                if wanted:
                    return await self._seek_and_fetch(wanted, assignor)
        await asyncio.sleep(0.05)
        return []

    async def _seek_and_fetch(self, wanted: Mapping[TP, int], assignor: Assignor) -> list[Fetch]:
        generation = assignor.generation
        for tp, offset in wanted.items():
            if self._handed.get(tp) != (generation, offset):
                self.client.seek(TopicPartition(*tp), offset)
                self._handed[tp] = generation, offset
        found = await self.client.getmany(*(TopicPartition(*tp) for tp in wanted), timeout_ms=500)
        if generation != assignor.generation:
            return []  # A new assignment starts from the committed offsets.
        fetches = []
        for tp, start in wanted.items():
            records = found.get(tp, [])
            stop = records[-1].offset + 1 if records else await self.client.position(tp)
            if stop > start:
                fetches.append(Fetch(tp, start, stop, records))
                self._handed[tp] = generation, stop
        return fetches

    def _message(self, fetch: Fetch) -> ConsumerMessage:
        tp, offset, generation = fetch.tp, fetch.stop - 1, self.app.consumer_generation_id
        value = cast(bytes, fetch)
        return ConsumerMessage(
            *tp, offset, 0, 0, [], None, value, None, 0, 0, tp, generation_id=generation
        )


class Producer(driver.Producer):
    def _settings_auth(self) -> Mapping[str, Any]:
        return cast(BaseApp, self.app).worker.cluster.connection()


class Transport(driver.Transport):
    Consumer = Consumer
    Producer = Producer

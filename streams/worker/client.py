"""A worker's requests to Kafka, other than fetching."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import cast

import faust
from aiokafka import TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError, KafkaTimeoutError
from faust.exceptions import ProducerSendError
from faust.types import TP
from kafka import errors as admin_errors

from streams.kafka.lookout import HeldBack, Lookout
from streams.kafka.topics import RETENTION
from streams.worker.faust_internals import Consumer
from tagreuse_state.errors import TagreuseError

Sent = Sequence[tuple[bytes, bytes | None]]
"""Keys and values. None deletes a key."""

SILENCE_SECONDS = 10
STUCK_SECONDS = 5
"""A producer that uses transactions nearly always has one open, for a moment."""


class KafkaClient:
    def __init__(self, app: faust.App, lookout: Lookout) -> None:
        self._app, self._cluster, self._lookout = app, lookout.cluster, lookout
        self.held = HeldBack()
        """As of the last look."""
        self._heard_at = self._held_since = time.monotonic()
        # Apart from the engines' threads. Looks take turns, as each counts on from the last.
        self._checking, self._looking = ThreadPoolExecutor(4), ThreadPoolExecutor(1)

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - self._heard_at

    @property
    def broken(self) -> bool:
        return self.silent_seconds > SILENCE_SECONDS

    @property
    def stuck(self) -> bool:
        """Whether one transaction has held the posts topic back for long."""
        return bool(self.held.messages) and time.monotonic() - self._held_since > STUCK_SECONDS

    async def check_topics(self, roles: Iterable[str] = RETENTION) -> None:
        """Whatever was read from these topics so far came from those that the worker began with."""
        await self._in_thread(self._checking, lambda: self._lookout.check_topics(roles))

    async def look(self) -> HeldBack:
        held = await self._in_thread(self._looking, self._lookout.held_back)
        if held.start != self.held.start or not self.held.messages:
            self._held_since = time.monotonic()
        self.held = held
        return held

    async def send_once(self, role: str, messages: Sent, partition: int = 0) -> list[int]:
        """Return their offsets."""
        topic, producer = self._cluster.topic(role), self._app.producer
        try:
            deliveries = [await producer.send(topic, *it, partition, None, None) for it in messages]
        except ProducerSendError as error:
            raise error.__cause__ or error from None
        return [it.offset for it in await asyncio.gather(*deliveries)]

    async def send(self, role: str, messages: Sent, partition: int = 0) -> None:
        """Keep sending until Kafka has them all. Every topic that stages write bears repeats."""
        await self._retrying(lambda: self.send_once(role, messages, partition))

    async def bounds(self, tp: TP) -> tuple[int, int]:
        """A partition's first offset, and its end or else its oldest open transaction's start."""
        consumer, asked = cast(Consumer, self._app.consumer), TopicPartition(*tp)

        async def ask() -> tuple[int, int]:
            both = consumer.client.beginning_offsets([asked]), consumer.client.end_offsets([asked])
            starts, ends = await asyncio.gather(*both)
            return starts[asked], ends[asked]

        bounds = await self._retrying(lambda: consumer.in_thread(ask()))
        await self.check_topics([tp.topic.rpartition(".")[2]])
        return bounds

    async def commit(self, offsets: Mapping[TP, int]) -> dict[TP, int]:
        """Commit for the sake of Kafka's tools, if that can be done now. Return the ends."""
        consumer = cast(Consumer, self._app.consumer)
        asked = {TopicPartition(*tp): offset for tp, offset in offsets.items()}
        ends = {}
        with suppress(KafkaError, IllegalStateError, TimeoutError):
            async with asyncio.timeout(5):
                ends = await consumer.in_thread(consumer.client.end_offsets(list(asked)))
                self._heard_at = time.monotonic()
                await consumer.in_thread(consumer.client.commit(asked))
        return {TP(*tp): end for tp, end in ends.items()}

    async def _in_thread[T](self, threads: ThreadPoolExecutor, ask: Callable[[], T]) -> T:
        while True:
            try:
                return await asyncio.wrap_future(threads.submit(ask))
            except admin_errors.AuthorizationError as error:
                raise TagreuseError(f"This Kafka user lacks a right: {error}") from error
            except admin_errors.KafkaError:
                await asyncio.sleep(0.2)  # The other clients say that the broker is away.

    async def _retrying[T](self, attempt: Callable[[], Awaitable[T]]) -> T:
        while True:
            try:
                answer = await attempt()
            except KafkaError as error:
                if not (error.retriable or isinstance(error, KafkaTimeoutError)):
                    raise TagreuseError(f"Kafka refused a request: {error!r}") from error
                logging.getLogger("tagreuse").warning("Waiting for Kafka: %r", error)
                await asyncio.sleep(1)
            else:
                return answer

"""A worker's requests to Kafka, other than fetching."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar, cast

import faust
from aiokafka import TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError, KafkaTimeoutError
from faust.exceptions import ProducerSendError
from faust.types import TP

from producers.kafka.cluster import Cluster
from streams.transport import Consumer
from tagreuse_state.errors import TagreuseError

T = TypeVar("T")
Messages = Sequence[tuple[bytes, bytes | None]]

SILENCE_SECONDS = 10


class Link:
    def __init__(self, app: faust.App, cluster: Cluster) -> None:
        self._app, self._cluster = app, cluster
        self._heard_at = time.monotonic()

    @property
    def broken(self) -> bool:
        return time.monotonic() - self._heard_at > SILENCE_SECONDS

    async def send_once(self, role: str, messages: Messages, partition: int = 0) -> None:
        topic, producer = self._cluster.topic(role), self._app.producer
        try:
            deliveries = [await producer.send(topic, *it, partition, None, None) for it in messages]
        except ProducerSendError as error:
            raise error.__cause__ or error from None
        await asyncio.gather(*deliveries)

    async def send(self, role: str, messages: Messages, partition: int = 0) -> None:
        """Keep sending until Kafka has them all. Every topic that stages write bears repeats."""
        await self._retrying(lambda: self.send_once(role, messages, partition))

    async def bounds(self, tp: TP) -> tuple[int, int]:
        """A partition's first offset, and the one after its last."""
        consumer, asked = cast(Consumer, self._app.consumer), TopicPartition(*tp)

        async def ask() -> tuple[int, int]:
            both = consumer.client.beginning_offsets([asked]), consumer.client.end_offsets([asked])
            starts, ends = await asyncio.gather(*both)
            return starts[asked], ends[asked]

        return await self._retrying(lambda: consumer.in_thread(ask()))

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

    async def _retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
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

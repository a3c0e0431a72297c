"""Makes Kafka start new files, since it deletes only whole ones, and checks that it has.

A broker may accept `segment.ms` and not follow it. But Kafka answers a fetch from one file, so an
answer that stops between two records shows that a file ends there. A broker that reads on across
files can't pass for one that has rolled.
"""

import asyncio
import time

from aiokafka import AIOKafkaClient
from aiokafka.errors import KafkaError
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.record.memory_records import MemoryRecords

from streams.kafka.records import Divider, pack
from streams.kafka.session import Session
from streams.kafka.topics import configurations, configure
from tagreuse_state.errors import TagreuseError

SEGMENT_MS = "100"
ATTEMPTS = 30
FETCH_BYTES = 48 << 20


def divide(session: Session, role: str) -> list[int]:
    """Where to cut each partition, so that no file keeps anything that is there now."""
    admin, topic = session.lookout.admin, session.cluster.topic(role)
    before = configurations(admin, [topic], "modified")[topic].get("segment.ms")
    (described,) = admin.describe_topics([topic])
    replicas = {it["partition_index"]: it["replica_nodes"] for it in described["partitions"]}

    def append_dividers() -> list[int]:
        sent = [session.append(role, b"purge", pack(Divider()), it) for it in sorted(replicas)]
        return [delivery.get().offset for delivery in sent]

    configure(admin, topic, {"segment.ms": SEGMENT_MS})
    try:
        firsts = append_dividers()
        for _ in range(ATTEMPTS):  # Each replica hears of the setting in its own time.
            time.sleep(0.3)
            lasts = append_dividers()
            unsure = asyncio.run(_unrolled(session, topic, replicas, firsts, lasts))
            if not unsure:
                return [last + 1 for last in lasts]
    finally:  # A purge that was killed here may have left its own.
        configure(admin, topic, {"segment.ms": None if before == SEGMENT_MS else before})
    raise TagreuseError(
        f"Nothing was purged: broker {min(unsure)} shows no new file for {topic}, so erased users "
        f"could stay on its disk. Every replica must be up, and follow segment.ms={SEGMENT_MS}."
    )


async def _unrolled(
    session: Session,
    topic: str,
    replicas: dict[int, list[int]],
    firsts: list[int],
    lasts: list[int],
) -> set[int]:
    """The brokers where some partition's first and last divider may share a file."""
    client = AIOKafkaClient(**session.cluster.connection())  # Consumers ask only the leader.
    try:
        await client.bootstrap()
        return {
            broker
            for number, brokers in replicas.items()
            for broker in brokers
            if not await _rolled(client, broker, topic, number, firsts[number], lasts[number])
        }
    except KafkaError as error:
        raise TagreuseError(f"Nothing was purged, as Kafka failed: {error}") from error
    finally:
        await client.close()


async def _rolled(
    client: AIOKafkaClient, broker: int, topic: str, number: int, first: int, last: int
) -> bool:
    request = FetchRequest(0, 0, FETCH_BYTES, 0, [(topic, [(number, first, FETCH_BYTES)])])
    for _ in range(10):
        try:
            ((_, ((_, error, end, *_, data),)),) = (await client.send(broker, request)).topics
        except KafkaError:
            return False
        if not error and end > last:
            records, reached = MemoryRecords(data), first
            while records.has_next():
                reached = records.next_batch().next_offset
            return first < reached <= last and len(data) < FETCH_BYTES // 2  # Not merely full.
        await asyncio.sleep(0.1)  # A follower learns a moment later that the last is confirmed.
    return False

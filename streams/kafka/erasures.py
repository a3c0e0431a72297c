"""Reading the workers' list of erasures, for a restore."""

import logging

from kafka import TopicPartition

from streams.kafka.cluster import Cluster
from streams.kafka.lookout import PATIENCE_SECONDS, reader
from tagreuse_state.errors import TagreuseError
from tagreuse_state.storage.erasures import Erasure, parse


def read_erasures(topic: str) -> list[Erasure]:
    """It creates no topic, and a backup must serve even when its cluster is lost."""
    cluster, partition, records = Cluster.from_environment(), TopicPartition(topic, 0), []
    try:
        with reader(cluster, "read_committed") as consumer:
            if topic not in consumer.topics():
                raise TagreuseError("There is no such topic, or this user may not see it.")
            consumer.assign([partition])
            consumer.seek_to_beginning()
            ends = consumer.end_offsets([partition], timeout_ms=PATIENCE_SECONDS * 1000)
            while consumer.position(partition) < ends[partition]:
                records += consumer.poll(timeout_ms=500).get(partition, [])
    except TagreuseError as error:
        logging.getLogger("tagreuse").warning(
            f"Users who were erased since this backup are listed in the topic {topic}, which can't "
            f"be read, so they may be back. Set TAGREUSE_BROKER and restore again.\n{error}"
        )
    return list(parse(record.value or b"" for record in records))

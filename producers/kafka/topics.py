"""The topics, and their creation."""

from typing import Any, NamedTuple

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource
from kafka.errors import TopicAlreadyExistsError

from producers.kafka.cluster import Cluster
from tagreuse_state.errors import TagreuseError

POSTS, LOG, RUNS, PARTIALS, METRICS, DEAD = "posts", "log", "runs", "partials", "metrics", "dead"

MAX_RECORD_BYTES = 16 << 20
"""Room for the largest post that a file may hold."""
TARGET_RECORD_BYTES = 1 << 20

FOREVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
LATEST_PER_KEY = {"cleanup.policy": "compact"}
RETENTION = {
    POSTS: FOREVER,
    LOG: FOREVER,
    RUNS: LATEST_PER_KEY,
    PARTIALS: LATEST_PER_KEY,
    METRICS: LATEST_PER_KEY,
    DEAD: {},
}
"""A topic that differs from this would lose records, and is refused."""
EVERYWHERE = {
    "message.timestamp.type": "LogAppendTime",  # A producer's clock must not judge its own posts.
    "compression.type": "uncompressed",  # So producers may use codecs that the worker lacks.
    "max.message.bytes": str(MAX_RECORD_BYTES),
}
"""Set on the topics if it is missing."""
SMALL_SEGMENTS = {"segment.bytes": str(MAX_RECORD_BYTES)}
DEFAULTS = {
    RUNS: SMALL_SEGMENTS,  # Readers start from the top, and only closed segments are compacted.
    PARTIALS: SMALL_SEGMENTS,
    METRICS: SMALL_SEGMENTS,
    DEAD: {"cleanup.policy": "compact,delete", "retention.ms": str(30 * 24 * 3600 * 1000)},
}


class Log(NamedTuple):
    id: str
    """Kafka's id of the topic, which tells it from another of the same name."""
    partitions: int


def ensure_topics(cluster: Cluster) -> Log:
    """Create the topics that are missing, and refuse any that would lose or reorder records."""
    names = {cluster.topic(role): role for role in RETENTION}
    with cluster.client(KafkaAdminClient) as admin:
        existing = set(admin.list_topics())
        if missing := {n: _new_topic(cluster, r) for n, r in names.items() if n not in existing}:
            for result in admin.create_topics(missing, raise_errors=False)["topics"]:
                if result["error_code"] not in (0, TopicAlreadyExistsError.errno):
                    cause = result["error_message"]
                    raise TagreuseError(f"Can't create the topic {result['name']}: {cause}")
        admin.wait_for_topics(names, timeout_ms=30_000)
        topics = {topic["name"]: topic for topic in admin.describe_topics(list(names))}
        resources = [ConfigResource("topic", name) for name in names]
        for name, entries in admin.describe_configs(resources, config_filter="all")[
            "topic"
        ].items():
            config = {key: entry["value"] for key, entry in entries.items()}
            _check(name, names[name], len(topics[name]["partitions"]), config)
            if changes := {k: v for k, v in EVERYWHERE.items() if config.get(k) != v}:
                outcome = admin.alter_configs([ConfigResource("topic", name, changes)])["topic"]
                if outcome[name] != "OK":
                    raise TagreuseError(f"Can't set {changes} on the topic {name}: {outcome[name]}")
    log = topics[cluster.topic(LOG)]
    return Log(str(log["topic_id"]), len(log["partitions"]))


def _new_topic(cluster: Cluster, role: str) -> dict[str, Any]:
    return {
        "num_partitions": cluster.partitions if role == LOG else 1,
        "replication_factor": cluster.replication,
        "configs": {
            "min.insync.replicas": str((cluster.replication + 1) // 2),
            **EVERYWHERE,
            **RETENTION[role],
            **DEFAULTS.get(role, {}),
        },
    }


def _check(name: str, role: str, partitions: int, config: dict[str, str]) -> None:
    if role not in (LOG, DEAD) and partitions != 1:
        raise TagreuseError(
            f"The topic {name} has {partitions} partitions, but needs one, to have one order. "
            "Delete it, or use other topics with TAGREUSE_PREFIX."
        )
    for key, needed in RETENTION[role].items():
        if config.get(key) != needed:
            raise TagreuseError(
                f"The topic {name} would lose records, as its {key} is {config.get(key)}. "
                f"Set {key}={needed} on it, or use other topics with TAGREUSE_PREFIX."
            )

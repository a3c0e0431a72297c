"""The topics, and their creation."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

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
        configs = configurations(admin, names)
        for name, role in names.items():
            _check(name, role, len(topics[name]["partitions"]), configs[name])
            if changes := {k: v for k, v in EVERYWHERE.items() if configs[name].get(k) != v}:
                configure(admin, name, changes)
    log = topics[cluster.topic(LOG)]
    return Log(str(log["topic_id"]), len(log["partitions"]))


def configurations(
    admin: Any, topics: Iterable[str], which: Literal["all", "modified"] = "all"
) -> dict[str, dict[str, str]]:
    """Each topic's settings: all that apply to it, or those that are its own."""
    resources = [ConfigResource("topic", name) for name in topics]
    found = admin.describe_configs(resources, config_filter=which)["topic"]
    return {name: {key: it["value"] for key, it in found[name].items()} for name in found}


def configure(admin: Any, topic: str, settings: dict[str, str]) -> None:
    outcome = admin.alter_configs([ConfigResource("topic", topic, settings)])["topic"][topic]
    if outcome != "OK":
        raise TagreuseError(f"Can't set {settings} on the topic {topic}: {outcome}")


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

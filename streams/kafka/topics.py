"""The topics, and their creation."""

import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from kafka.admin import AlterConfigOp, ConfigResource
from kafka.errors import TopicAlreadyExistsError, TopicAuthorizationFailedError

from streams.kafka.cluster import Cluster
from tagreuse_state.errors import TagreuseError

POSTS, LOG, RUNS, PARTIALS, METRICS, DEAD = "posts", "log", "runs", "partials", "metrics", "dead"
ERASURES = "erasures"

NEEDED_RECORD_BYTES = 8 << 20
"""The most that Confluent Cloud's smaller clusters and MSK Serverless allow."""
MAX_RECORD_BYTES = 16 << 20
"""On topics that allow it, as those made by version 0.1 do."""
TARGET_RECORD_BYTES = 1 << 20
READY_SECONDS = 30

FOREVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
LATEST_PER_KEY = {"cleanup.policy": "compact"}
RETENTION = {
    POSTS: FOREVER,
    LOG: FOREVER,
    RUNS: LATEST_PER_KEY,
    PARTIALS: LATEST_PER_KEY,
    METRICS: LATEST_PER_KEY,
    DEAD: {},
    ERASURES: FOREVER,
}
"""A topic that differs from this would lose records, and is refused."""
DEFAULTS = {DEAD: {"cleanup.policy": "compact,delete", "retention.ms": str(30 * 24 * 3600 * 1000)}}
SMALL_SEGMENT_BYTES = 16 << 20, 50 << 20
"""Confluent Cloud allows the second, and MSK Serverless neither."""


class Topics(NamedTuple):
    ids: dict[str, str]
    """By role: Kafka's id of the topic, which tells it from another of the same name."""
    partitions: int
    """Of the log."""
    record_bytes: int
    """What both the posts topic and the log take."""


def ensure_topics(cluster: Cluster, admin: Any) -> Topics:
    """Create the topics that are missing, and refuse any that would lose or reorder records."""
    names = {cluster.topic(role): role for role in RETENTION}
    existing = set(admin.list_topics())
    created = _create(
        admin, {n: _new_topic(cluster, r) for n, r in names.items() if n not in existing}
    )
    topics, configs = _describe_when_ready(admin, list(names))
    for name, role in names.items():
        _check(name, role, len(topics[name]["partitions"]), configs[name])
        if lacking := _lacking(configs[name]):
            configure(admin, name, lacking)
            configs[name] |= lacking
        if name in created and RETENTION[role] is LATEST_PER_KEY:
            _prefer_small_segments(admin, name)
    _warn_of_few_replicas(cluster, admin, topics)
    limits = (int(configs[cluster.topic(role)]["max.message.bytes"]) for role in (POSTS, LOG))
    return Topics(
        {role: str(topics[name]["topic_id"]) for name, role in names.items()},
        len(topics[cluster.topic(LOG)]["partitions"]),
        min(MAX_RECORD_BYTES, *limits),
    )


def configurations(
    admin: Any, topics: Iterable[str], which: Literal["all", "modified"] = "all"
) -> dict[str, dict[str, str]]:
    """Each topic's settings: all that apply to it, or those that are its own. kafka-python drops
    the error where Kafka won't tell, which leaves none."""
    resources = [ConfigResource("topic", name) for name in topics]
    found = admin.describe_configs(resources, config_filter=which)["topic"]
    return {name: {key: it["value"] for key, it in found[name].items()} for name in found}


def configure(admin: Any, topic: str, settings: Mapping[str, str | None]) -> None:
    """None gives a setting back to the cluster's default."""
    changes = {key: value or (AlterConfigOp.DELETE, None) for key, value in settings.items()}
    resource = ConfigResource("topic", topic, changes)
    outcome = admin.alter_configs([resource], raise_on_unknown=False)["topic"][topic]
    if TopicAuthorizationFailedError.__name__ in outcome:
        outcome = lacks_right("AlterConfigs", f"topic {topic}")
    if outcome != "OK":
        raise TagreuseError(f"Can't set {settings} on the topic {topic}. {outcome}")


def lacks_right(right: str, resource: str) -> str:
    return f"This Kafka user lacks the {right} right on the {resource}."


def _new_topic(cluster: Cluster, role: str) -> dict[str, Any]:
    configs = _lacking({}) | RETENTION[role] | DEFAULTS.get(role, {})
    if cluster.replication:  # The cluster's minimum is meant for its own number of replicas.
        configs["min.insync.replicas"] = str((cluster.replication + 1) // 2)
    return {
        "num_partitions": cluster.partitions if role == LOG else 1,
        "replication_factor": cluster.replication or -1,
        "configs": configs,
    }


def _lacking(config: dict[str, str]) -> dict[str, str]:
    """The settings that every topic needs, less those that this one has."""
    lacking = {}
    if config.get("message.timestamp.type") != "LogAppendTime":
        # A producer's clock must not judge its own posts.
        lacking["message.timestamp.type"] = "LogAppendTime"
    if int(config.get("max.message.bytes", 0)) < NEEDED_RECORD_BYTES:
        lacking["max.message.bytes"] = str(NEEDED_RECORD_BYTES)
    return lacking


def _create(admin: Any, topics: dict[str, Any]) -> set[str]:
    """Return those that nobody else created meanwhile."""
    results = admin.create_topics(topics, raise_errors=False)["topics"] if topics else []
    for result in results:
        name, code, cause = result["name"], result["error_code"], result["error_message"]
        if code == TopicAuthorizationFailedError.errno:
            raise TagreuseError(lacks_right("Describe or Create", f"topic {name}"))
        if code not in (0, TopicAlreadyExistsError.errno):
            raise TagreuseError(f"Can't create the topic {name}: {cause}")
    return {result["name"] for result in results if not result["error_code"]}


def _describe_when_ready(
    admin: Any, names: list[str]
) -> tuple[dict[str, Any], dict[str, dict[str, str]]]:
    """Any broker may answer, and each hears of a new topic in its own time."""
    deadline = time.monotonic() + READY_SECONDS
    while True:
        topics = {topic["name"]: topic for topic in admin.describe_topics(names)}
        configs = configurations(admin, names)
        for name, topic in topics.items():
            rights = topic.get("authorized_operations")
            if not configs[name] and rights and "DESCRIBE_CONFIGS" not in rights:
                raise TagreuseError(lacks_right("DescribeConfigs", f"topic {name}"))
        unready = [
            name
            for name, topic in topics.items()
            if not configs[name]
            or min((p["leader_id"] for p in topic["partitions"]), default=-1) < 0
        ]
        if not unready:
            return topics, configs
        if time.monotonic() > deadline:
            raise TagreuseError(
                f"Kafka shows no leader or no settings for {', '.join(unready)}. Check that its "
                "brokers are up, and that this user has the Describe and DescribeConfigs rights."
            )
        time.sleep(0.1)


def _prefer_small_segments(admin: Any, topic: str) -> None:
    """Readers start from the top, and only closed segments are compacted. It only saves time."""
    for size in SMALL_SEGMENT_BYTES:
        with suppress(TagreuseError):
            return configure(admin, topic, {"segment.bytes": str(size)})
    return None


def _warn_of_few_replicas(cluster: Cluster, admin: Any, topics: dict[str, Any]) -> None:
    """Adding replicas copies a topic between brokers, which is for the cluster's owner to do."""
    wanted = cluster.replication or min(2, len(admin.describe_cluster()["brokers"]))
    if few := sorted(
        name
        for name, topic in topics.items()
        if any(len(partition["replica_nodes"]) < wanted for partition in topic["partitions"])
    ):
        logging.getLogger("tagreuse").warning(
            f"Warning: a lost disk can lose confirmed posts, as there are fewer than {wanted} "
            f"replicas of {', '.join(few)}. Add some with kafka-reassign-partitions.sh, and delete "
            "the topics' own min.insync.replicas. TAGREUSE_REPLICATION=1 says that one will do."
        )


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

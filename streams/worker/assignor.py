"""Who owns which partition."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec
from aiokafka.coordinator.protocol import (
    ConsumerProtocolMemberAssignment,
    ConsumerProtocolMemberMetadata,
)
from msgspec import Struct

from streams.kafka.cluster import Cluster
from streams.kafka.topics import LOG, METRICS, PARTIALS, POSTS, RUNS


class Member(Struct):
    url: str
    saved: dict[int, int]
    """By partition of the log: the offset that its disk has reached."""


def in_order(members: Mapping[str, Member]) -> list[str]:
    """Of n members, the one in place i owns the partitions p with p % n == i.

    New runs and shards take neighbouring partitions, so they spread evenly. Within that rule,
    workers go where their disks spare them the most reading.
    """
    count = len(members)
    claims = sorted(
        (-sum(offset for p, offset in member.saved.items() if p % count == i), member.url, name, i)
        for name, member in members.items()
        for i in range(count)
    )
    places: dict[int, str] = {}
    for _, _, name, i in claims:
        if i not in places and name not in places.values():
            places[i] = name
    return [places[i] for i in range(count)]


class Assignor:
    """aiokafka's interface for assignors. It is called in the consumer's thread."""

    name = "tagreuse"

    def __init__(self, cluster: Cluster, partitions: int, describe: Callable[[], Member]) -> None:
        self._cluster, self._partitions, self._describe = cluster, partitions, describe
        self.urls: list[str] = []
        """Of the workers' web servers, in order. The last also sequences and aggregates."""
        self.generation = 0

    def metadata(self, topics: Iterable[str]) -> Any:
        return ConsumerProtocolMemberMetadata(
            0, list(topics), msgspec.json.encode(self._describe())
        )

    def assign(self, _: object, metadata: Mapping[str, Any]) -> dict[str, Any]:
        members = {n: msgspec.json.decode(it.user_data, type=Member) for n, it in metadata.items()}
        ordered = in_order(members)
        urls = msgspec.json.encode([members[name].url for name in ordered])
        assignments = {}
        for i, name in enumerate(ordered):
            owned = {RUNS: [0], METRICS: [0], LOG: list(range(i, self._partitions, len(ordered)))}
            if name == ordered[-1]:
                owned |= {POSTS: [0], PARTIALS: [0]}
            topics = [(self._cluster.topic(role), numbers) for role, numbers in owned.items()]
            assignments[name] = ConsumerProtocolMemberAssignment(0, topics, urls)
        return assignments

    def on_assignment(self, assignment: Any) -> None:
        self.urls = msgspec.json.decode(assignment.user_data, type=list[str])
        self.generation += 1

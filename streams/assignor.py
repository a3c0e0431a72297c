"""Who owns which partition."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec
from aiokafka.coordinator.protocol import (
    ConsumerProtocolMemberAssignment,
    ConsumerProtocolMemberMetadata,
)
from msgspec import Struct

from producers.kafka.cluster import Cluster
from producers.kafka.topics import LOG, METRICS, PARTIALS, POSTS, RUNS


class Member(Struct):
    url: str
    saved: dict[int, int]
    """By partition of the log: the offset that its disk has reached."""


def seat(members: Mapping[str, Member]) -> list[str]:
    """Put the members in order: the one in seat s owns the partitions p with p % seats == s.

    New runs and shards take neighbouring partitions, so they spread evenly. Within that rule,
    workers go where their disks spare them the most reading.
    """
    count = len(members)
    claims = sorted(
        (-sum(offset for p, offset in member.saved.items() if p % count == s), member.url, name, s)
        for name, member in members.items()
        for s in range(count)
    )
    seats: dict[int, str] = {}
    for _, _, name, s in claims:
        if s not in seats and name not in seats.values():
            seats[s] = name
    return [seats[s] for s in range(count)]


class Assignor:
    """aiokafka's interface for assignors. It is called in the consumer's thread."""

    name = "tagreuse"

    def __init__(self, cluster: Cluster, partitions: int, describe: Callable[[], Member]) -> None:
        self._cluster, self._partitions, self._describe = cluster, partitions, describe
        self.urls: list[str] = []
        """Of the workers' web servers, by seat. The last also sequences and aggregates."""
        self.generation = 0

    def metadata(self, topics: Iterable[str]) -> Any:
        return ConsumerProtocolMemberMetadata(
            0, list(topics), msgspec.json.encode(self._describe())
        )

    def assign(self, _: object, metadata: Mapping[str, Any]) -> dict[str, Any]:
        members = {n: msgspec.json.decode(it.user_data, type=Member) for n, it in metadata.items()}
        seated = seat(members)
        urls = msgspec.json.encode([members[name].url for name in seated])
        assignments = {}
        for s, name in enumerate(seated):
            owned = {RUNS: [0], METRICS: [0], LOG: list(range(s, self._partitions, len(seated)))}
            if name == seated[-1]:
                owned |= {POSTS: [0], PARTIALS: [0]}
            topics = [(self._cluster.topic(role), numbers) for role, numbers in owned.items()]
            assignments[name] = ConsumerProtocolMemberAssignment(0, topics, urls)
        return assignments

    def on_assignment(self, assignment: Any) -> None:
        self.urls = msgspec.json.decode(assignment.user_data, type=list[str])
        self.generation += 1

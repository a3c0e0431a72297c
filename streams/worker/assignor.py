"""Who owns which partition."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec
import numpy as np
from aiokafka.coordinator.protocol import (
    ConsumerProtocolMemberAssignment,
    ConsumerProtocolMemberMetadata,
)
from msgspec import Struct
from scipy.optimize import linear_sum_assignment

from streams.kafka.cluster import Cluster
from streams.kafka.topics import LOG, METRICS, PARTIALS, POSTS, RUNS


class Member(Struct):
    url: str
    saved: dict[int, int]
    """By partition of the log: the offset that its disk has reached."""
    owned: list[int] = []


def owners(members: Mapping[str, Member], partitions: int) -> list[str]:
    """Of each partition of the log. Every member gets an even share.

    Within that rule as few as possible move, and those go where a disk spares the most reading.
    Then neighbours are dealt to different members, as new runs and shards take neighbours.
    """
    share, numbers = partitions // len(members), range(partitions)
    furthest = np.max([[it.saved.get(p, 0) for p in numbers] for it in members.values()], axis=0)
    seats, merits = [], []
    by_seniority = sorted(members.items(), key=lambda it: (-len(it[1].owned), it[1].url))
    for place, (name, member) in enumerate(by_seniority):
        saved = np.array([member.saved.get(p, 0) for p in numbers]) / np.maximum(furthest, 1)
        merit = np.where(np.isin(numbers, member.owned), 1e3, saved)
        for turn in range(share + 1):
            out_of_turn = ((np.array(numbers) - turn * len(members) - place) / partitions) ** 2
            seats.append(name)
            merits.append(1e6 * (turn < share) + merit - out_of_turn / 100)
    return [seats[it] for it in linear_sum_assignment(np.transpose(merits), maximize=True)[1]]


class Assignor:
    """aiokafka's interface for assignors. It is called in the consumer's thread."""

    name = "tagreuse"

    def __init__(self, cluster: Cluster, partitions: int, describe: Callable[[], Member]) -> None:
        self._cluster, self._partitions, self._describe = cluster, partitions, describe
        self.urls: list[str] = []
        """Of the web servers of each partition's owner, and then of all the workers."""
        self.owned: list[int] = []
        self.generation = 0

    def metadata(self, topics: Iterable[str]) -> Any:
        return ConsumerProtocolMemberMetadata(
            0, list(topics), msgspec.json.encode(self._describe())
        )

    def assign(self, _: object, metadata: Mapping[str, Any]) -> dict[str, Any]:
        members = {n: msgspec.json.decode(it.user_data, type=Member) for n, it in metadata.items()}
        owning = owners(members, self._partitions)
        urls = msgspec.json.encode([members[name].url for name in [*owning, *members]])
        sequencing = min(members, key=lambda name: (owning.count(name), members[name].url))
        assignments = {}
        for name in members:
            owned = {RUNS: [0], METRICS: [0], LOG: [p for p, it in enumerate(owning) if it == name]}
            if name == sequencing:
                owned |= {POSTS: [0], PARTIALS: [0]}
            topics = [(self._cluster.topic(role), numbers) for role, numbers in owned.items()]
            assignments[name] = ConsumerProtocolMemberAssignment(0, topics, urls)
        return assignments

    def on_assignment(self, assignment: Any) -> None:
        self.urls = msgspec.json.decode(assignment.user_data, type=list[str])
        self.owned = list(dict(assignment.assignment).get(self._cluster.topic(LOG), ()))
        self.generation += 1

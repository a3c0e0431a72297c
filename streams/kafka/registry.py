"""The runs that exist, as of some position on the posts topic."""

import copy
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from streams.kafka.cluster import Cluster
from streams.kafka.records import Plan, pack
from streams.kafka.topics import (
    LOG,
    MAX_RECORD_BYTES,
    METRICS,
    PARTIALS,
    POSTS,
    RUNS,
    TARGET_RECORD_BYTES,
    Topics,
)
from tagreuse_state.errors import TagreuseError
from tagreuse_state.storage.erasures import Source

REGISTRY_KEY = b"registry"
DERIVED = LOG, RUNS, PARTIALS, METRICS
"""The topics that make sense only together."""


class Registered(Struct):
    id: int
    plan: Plan
    partitions: list[int]
    """Of the log: one for each shard."""
    steps: int = 0
    """How many posts and other changes are in the log."""
    rejected: int = 0
    finished: bool = False
    error: str | None = None
    simulated: bool = False
    """Whether a live post has said that it is."""

    @property
    def holds_simulated(self) -> bool:
        return self.simulated or bool(self.plan.replay and self.plan.replay.simulated)

    @property
    def source(self) -> Source:
        if not (it := self.plan.replay):
            return Source()
        return Source(it.source, it.given_split, it.provenance.as_json() if it.provenance else None)

    def lineage(self, name: str) -> str:
        """What ties its backups to its erasures."""
        return f"{name}/{self.id}"

    @property
    def replaying(self) -> bool:
        return self.plan.replay is not None and self.steps < self.plan.replay.posts


class Registry(Struct):
    """The sequencer's whole state. It depends on the records before `position` and nothing else,
    so any copy of it, however old and whoever wrote it, is a sound place to resume from."""

    partitions: int
    position: int = 0
    runs: dict[str, Registered] = {}
    rejected: int = 0
    """All refused messages, with or without a run."""
    early_rejects: dict[str, int] = {}
    """Those that named a run before it existed."""
    lost: tuple[int, int] = (0, 0)
    """The latest range of offsets that was gone from the posts topic before it was read."""
    purges: int = 0
    """A worker's state from before the latest one is thrown away."""
    topic_ids: dict[str, str] = {}
    """Of the posts topic and the log that all this is about. Version 0.1 kept none."""
    origin: int = 0
    """The position of the posts topic's offset 0. Run ids are positions, so those never go back,
    even when `runs recover` goes on in a new topic."""
    record_bytes: int = MAX_RECORD_BYTES
    """What the topics took when they were new."""
    plans: list[Plan] = []
    rows: list[tuple[str, int, int, list[int], int, int, bool, str | None, bool]] = []
    """On the topic these two stand for `runs`: each one's name and fields, with a plan's place."""

    def __post_init__(self) -> None:
        for name, run_id, plan, *others in self.rows:
            self.runs[name] = Registered(run_id, self.plans[plan], *others)  # type: ignore[arg-type]
        self.plans, self.rows = [], []

    def packed(self) -> bytes:
        """Thousands of runs may share a plan, which is most of each."""
        short, places = copy.copy(self), dict[Plan, int]()
        short.rows = []
        for name, run in self.runs.items():
            row: Any = name, run.id, places.setdefault(run.plan, len(places)), *astuple(run)[2:]
            short.rows.append(row)
        short.runs, short.plans = {}, list(places)
        return pack(short)

    @property
    def offset(self) -> int:
        """The next to read on the posts topic."""
        return self.position - self.origin

    @property
    def batch_bytes(self) -> int:
        return self.record_bytes - TARGET_RECORD_BYTES

    def bind(self, topics: Topics, cluster: Cluster) -> None:
        """Refuse topics that only have the same names as its own."""
        ids = {role: topics.ids[role] for role in (POSTS, LOG)}
        own = self.topic_ids = self.topic_ids or ids
        if own[LOG] != ids[LOG]:
            raise TagreuseError(
                f"The topic {cluster.topic(LOG)} was deleted, and with it the runs' history. "
                + how_to_rebuild(cluster)
            )
        if own[POSTS] != ids[POSTS]:
            raise TagreuseError(
                f"The topic {cluster.topic(POSTS)} was deleted and created again, so whatever the "
                f"old one held from offset {self.offset:,} on is lost, erasures included. To keep "
                "the runs and go on from the start of the new one: tagreuse runs recover"
            )

    def has_deleted(self, name: str, run_id: int) -> bool:
        run = self.runs.get(name)
        return run_id < self.position and (run is None or run.id != run_id)

    def check_going(self, name: str, run_id: int) -> Registered:
        """The run that was started with this id, unless it has been deleted or has stopped."""
        run = self.runs.get(name)
        if run is None or run.id != run_id:
            raise TagreuseError(f"The run {name} was deleted.")
        if run.error:
            raise TagreuseError(f"The run {name} has stopped. {run.error}")
        return run

    def place(self, shards: int) -> list[int]:
        """The least used stretch of partitions. Neighbours belong to different workers."""
        load = [0] * self.partitions
        for run in self.runs.values():
            for partition in run.partitions:
                load[partition] += 1
        stretches = (
            [(first + shard) % self.partitions for shard in range(shards)]
            for first in range(self.partitions)
        )
        return min(stretches, key=lambda stretch: sum(load[p] for p in stretch))


def how_to_rebuild(cluster: Cluster) -> str:
    return (
        f"To rebuild the runs from what {cluster.topic(POSTS)} still holds, stop the workers and "
        f"delete all of {', '.join(map(cluster.topic, DERIVED))}."
    )

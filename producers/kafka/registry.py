"""The runs that exist, as of some position on the posts topic."""

from msgspec import Struct

from producers.kafka.records import Plan
from tagreuse_state.errors import TagreuseError

MAX_RUNS = 200
"""Each costs a RocksDB, so a producer that keys by user must not create them without end."""


class Run(Struct):
    id: int
    plan: Plan
    partitions: list[int]
    """Of the log: one for each shard."""
    steps: int = 0
    """How many posts and other changes are in the log."""
    rejected: int = 0
    finished: bool = False
    error: str | None = None

    @property
    def replaying(self) -> bool:
        return self.plan.replay is not None and self.steps < self.plan.replay.posts


class Registry(Struct):
    """The sequencer's whole state. It depends on the records before `position` and nothing else,
    so any copy of it, however old and whoever wrote it, is a sound place to resume from."""

    partitions: int
    position: int = 0
    runs: dict[str, Run] = {}
    rejected: int = 0
    """All refused messages, with or without a run."""
    early_rejects: dict[str, int] = {}
    """Those that named a run before it existed."""
    lost: tuple[int, int] = (0, 0)
    """The latest range of offsets that was gone from the posts topic before it was read."""
    purges: int = 0
    """A worker's state from before the latest one is thrown away."""

    def has_deleted(self, name: str, run_id: int) -> bool:
        run = self.runs.get(name)
        return run_id < self.position and (run is None or run.id != run_id)

    def check_going(self, name: str, run_id: int) -> Run:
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

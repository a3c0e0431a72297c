"""One partition of the log: the shards that live on it, and where a restart resumes."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from streams.kafka.records import Changes, pack, unpack
from streams.kafka.registry import Registry
from streams.worker.shard import Shard
from streams.worker.spool import Spool
from tagreuse_state.algorithms.plugins import Plugins
from tagreuse_state.errors import TagreuseError
from tagreuse_state.files import replacing
from tagreuse_state.settings import check_run_name


class Bookmark(Struct):
    """Where to resume reading. It only saves time: a shard's own checkpoint says what it has."""

    offset: int = 0
    steps: dict[int, int | None] = {}
    """By run: what its shard had saved by `offset`, or None if it had stopped short of that."""
    purges: int = 0

    @classmethod
    def read(cls, folder: Path) -> Bookmark:
        try:
            return unpack((folder / "bookmark").read_bytes(), cls)
        except FileNotFoundError, TagreuseError:
            return cls()


def drop_if_purged(folder: Path, registry: Registry) -> None:
    """Remove a partition's folder if it is older than a purge, as its files hold erased users."""
    if folder.exists() and Bookmark.read(folder).purges < registry.purges:
        shutil.rmtree(folder)


def stored_runs(folder: Path, registry: Registry) -> Iterator[tuple[str, int]]:
    """The names and ids of the shards in a partition's folder. Deleted ones are removed."""
    for path in folder.glob("[0-9]*-*"):
        run, _, name = path.name.partition("-")
        if run.isdecimal() and registry.has_deleted(name, int(run)):
            shutil.rmtree(path, ignore_errors=True)
        elif run.isdecimal():
            yield name, int(run)


class _Addressed(Struct):
    """All that is read of an entry to hand it to its shard. A divider has none."""

    run: int | None = None


class Partition:
    """It only sorts the log's records by shard. Each shard applies its own, at its own pace."""

    def __init__(
        self, folder: Path, plugins: Plugins, registry: Registry, start: int, end: int
    ) -> None:
        """`folder` is named by its number. Its bounds in Kafka are newer than `registry`."""
        drop_if_purged(folder, registry)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self.folder, self._plugins, self._purges = folder, plugins, registry.purges
        self.saved = bookmark = Bookmark.read(folder)
        if bookmark.offset > end:
            raise TagreuseError(
                f"Kafka has lost records: partition {folder.name} of the log ends at {end:,}, and "
                f"this worker had read to {bookmark.offset:,}. To rebuild from what is left, "
                f"remove {folder}"
            )
        self.spool = Spool(folder)
        self.shards: dict[int, Shard] = {}
        for name, run in stored_runs(folder, registry):
            shard = self._shard(name, run)
            if (steps := bookmark.steps.get(run)) is not None:
                shard.saved_steps, shard.read_to = steps, bookmark.offset
        alive = {run.id for run in registry.runs.values()}
        complete = all(
            run in self.shards and steps is not None
            for run, steps in bookmark.steps.items()
            if run in alive or run >= registry.position
        )
        self.position = max(bookmark.offset if complete else 0, start)
        """The next offset to read."""
        self._first_end = end
        self._expected = [
            (name, run.id, run.steps)
            for name, run in registry.runs.items()
            if int(folder.name) in run.partitions
        ]
        self._check_expected(registry)

    def has_caught_up(self, shard: Shard) -> bool:
        """With the log as it was when this worker took the partition over."""
        return not self._expected and shard.is_past(self._first_end) and self._has_read

    def take(self, offset: int, key: bytes, value: bytes, registry: Registry) -> None:
        name = key.decode(errors="replace")
        try:
            check_run_name(name)
            addressed: _Addressed = unpack(value, _Addressed)
            run = addressed.run
        except TagreuseError:
            # A run that lost steps by it meets a gap, so stopping the one that it names is enough.
            run = registry.runs[name].id if name in registry.runs else None
        if run is not None and not registry.has_deleted(name, run):
            shard = self._shard(name, run)
            if offset >= shard.read_to:
                shard.take(offset, value)
        self.position = offset + 1
        self._check_expected(registry)

    def save_bookmark(self) -> None:
        offset, shards = self.position, list(self.shards.values())  # In this order.
        for shard in shards:
            offset = shard.resumes_before(offset)
        steps = {
            shard.run: None if shard.error else shard.saved_steps
            for shard in shards
            if shard.error or shard.saved_steps is not None
        }
        if (bookmark := Bookmark(offset, steps, self._purges)) != self.saved:
            with replacing(self.folder / "bookmark") as file:
                file.write(pack(bookmark))
            self.saved = bookmark

    @property
    def _has_read(self) -> bool:
        return self.position >= self._first_end

    def _shard(self, name: str, run: int) -> Shard:
        if run not in self.shards:
            self.shards[run] = Shard(name, run, self.folder, self._plugins, self.spool)
        return self.shards[run]

    def _check_expected(self, registry: Registry) -> None:
        """A run whose last records are gone has no later one to reveal the gap, so it gets one."""
        while self._has_read and self._expected:
            name, run, steps = self._expected[-1]
            if not registry.has_deleted(name, run):
                shard = self._shard(name, run)
                if shard.saved_steps is None or shard.saved_steps < steps:
                    shard.take(max(self._first_end - 1, 0), pack(Changes(run, steps, [])))
            self._expected.pop()

"""One partition of the log: the shards that live on it, and the order of a checkpoint."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from streams.kafka.records import Divider, Entry, Opening, Snapshot, SnapshotPiece, pack, unpack
from streams.kafka.registry import Registry
from streams.worker.shard import Shard
from tagreuse_state.algorithms.plugins import Plugins
from tagreuse_state.errors import TagreuseError
from tagreuse_state.files import replacing
from tagreuse_state.pacing import Slice
from tagreuse_state.settings import check_run_name


class Bookmark(Struct):
    """Where to resume reading. It only saves time: a shard's own checkpoint says what it has."""

    offset: int = 0
    steps: dict[int, int | None] = {}
    """By run: what its shard had saved by `offset`, or None if it had stopped short of that."""
    purges: int = 0

    @classmethod
    def read(cls, folder: Path) -> "Bookmark":
        try:
            return unpack((folder / "bookmark").read_bytes(), cls)
        except (FileNotFoundError, TagreuseError):
            return cls()


def drop_if_purged(folder: Path, registry: Registry) -> None:
    """Remove a partition's folder if it is older than a purge, as its files hold erased users."""
    if folder.exists() and Bookmark.read(folder).purges < registry.purges:
        shutil.rmtree(folder)


def stored_shards(folder: Path, plugins: Plugins) -> Iterator[Shard]:
    for path in folder.glob("[0-9]*-*"):
        run, _, name = path.name.partition("-")
        if run.isdecimal():
            yield Shard(name, int(run), folder, plugins)


class Partition:
    def __init__(self, number: int, folder: Path, plugins: Plugins) -> None:
        self.number, self.folder, self._plugins = number, folder, plugins
        self.shards: dict[int, Shard] = {}
        self.position = 0
        """The next offset to read."""
        self.saved_position = 0
        self._expected: list[tuple[str, int, int]] = []
        self._expected_by = 0
        self._purges = 0
        self._pieces = bytearray()

    def open(self, registry: Registry, start: int, end: int) -> None:
        """Load the checkpoints. `start` and `end` bound the log, and are newer than `registry`."""
        drop_if_purged(self.folder, registry)
        self._purges = registry.purges
        self.folder.mkdir(parents=True, exist_ok=True)
        bookmark = Bookmark.read(self.folder)
        if bookmark.offset > end:
            raise TagreuseError(
                f"Kafka has lost records: partition {self.number} of the log ends at {end:,}, and "
                f"this worker had read to {bookmark.offset:,}. To rebuild from what is left, "
                f"remove {self.folder}"
            )
        for shard in stored_shards(self.folder, self._plugins):
            if registry.has_deleted(shard.name, shard.run):
                shard.delete()
            else:
                shard.load()
                self.shards[shard.run] = shard
        alive = {run.id for run in registry.runs.values()}
        complete = all(
            self._has(run, steps)
            for run, steps in bookmark.steps.items()
            if run in alive or run >= registry.position
        )
        self.position = self.saved_position = max(bookmark.offset if complete else 0, start)
        self._expected_by = end
        self._expected = [
            (name, run.id, run.steps)
            for name, run in registry.runs.items()
            if self.number in run.partitions
        ]
        self._check_expected(registry)

    @property
    def caught_up(self) -> bool:
        """With the log as it was when this worker took the partition over."""
        return self.position >= self._expected_by

    def apply(self, offset: int, key: bytes, value: bytes, registry: Registry) -> None:
        for work in self.slices(offset, key, value, registry):
            work()

    def slices(self, offset: int, key: bytes, value: bytes, registry: Registry) -> Iterator[Slice]:
        """One record's work, to be run in turn. It may be left half done, and given again."""
        try:
            name = check_run_name(key.decode(errors="replace"))
            entry: Entry = unpack(value, Entry)
        except TagreuseError as error:
            # Only a newer worker or a stranger writes such a thing. A run that lost steps by it
            # meets a gap, so stopping the one that it names is enough.
            if run := registry.runs.get(name := key.decode(errors="replace")):
                self._shard(name, run.id).stop(f"Record {offset:,} of the log is unread: {error}")
        else:
            if not (isinstance(entry, Divider) or registry.has_deleted(name, entry.run)):
                shard = self._shard(name, entry.run)
                if isinstance(entry, Opening):
                    shard.open(entry, self.number)
                elif isinstance(entry, Snapshot):
                    shard.restore(entry)
                elif isinstance(entry, SnapshotPiece):
                    self._restore(shard, entry)
                else:
                    yield from shard.slices(entry)
        self.position = offset + 1
        self._check_expected(registry)

    @property
    def unsaved(self) -> bool:
        return self.position != self.saved_position or any(s.unsaved for s in self.shards.values())

    def capture(self) -> Callable[[], None]:
        """The first half of a checkpoint. The returned function does the rest."""
        shards = list(self.shards.values())
        writes = [shard.capture() for shard in shards if shard.unsaved]
        steps = {shard.run: None if shard.error else shard.steps for shard in shards}
        bookmark = Bookmark(self.position, steps, self._purges)

        def write() -> None:
            for write_shard in writes:
                write_shard()
            with replacing(self.folder / "bookmark") as file:  # Last, or it could be ahead.
                file.write(pack(bookmark))
            self.saved_position = bookmark.offset

        return write

    def drop_deleted(self, registry: Registry) -> None:
        for shard in list(self.shards.values()):
            if registry.has_deleted(shard.name, shard.run):
                self.shards.pop(shard.run).delete()

    def close(self) -> None:
        for shard in self.shards.values():
            shard.close()

    def _shard(self, name: str, run: int) -> Shard:
        if run not in self.shards:
            self.shards[run] = Shard(name, run, self.folder, self._plugins)
        return self.shards[run]

    def _restore(self, shard: Shard, piece: SnapshotPiece) -> None:
        """A shard that a restart finds half restored reads the log again, so none is missed."""
        self._pieces[piece.start :] = piece.value
        if len(self._pieces) == piece.size:
            shard.restore(Snapshot(piece.run, piece.key, bytes(self._pieces)))
            self._pieces.clear()

    def _has(self, run: int, steps: int | None) -> bool:
        """Whether reading the log again would do nothing for this run."""
        shard = self.shards.get(run)
        if shard is None or shard.engine is None:
            return shard is not None and shard.error is not None
        return steps is not None and shard.steps >= steps

    def _check_expected(self, registry: Registry) -> None:
        """A run whose last records are gone has no later one to reveal the gap."""
        while self.caught_up and self._expected:
            name, run, steps = self._expected.pop()
            if registry.has_deleted(name, run):
                continue
            shard = self._shard(name, run)
            if shard.engine is None or shard.steps < steps:
                shard.stop_at_gap(steps)

"""One shard of one run: it follows the log's entries, and stops alone if one goes wrong."""

import logging
import shutil
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from streams.kafka.records import Batch, Changes, Entry, Opening, Snapshot, SnapshotPiece, unpack
from streams.worker.pace import PACE
from streams.worker.receipts import Receipts
from streams.worker.spool import Spool, Spooled
from tagreuse_state.algorithms.plugins import Plugins
from tagreuse_state.compiled.scratch import DiskFull
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.pacing import Slice
from tagreuse_state.posts import Posts
from tagreuse_state.storage.run import Run
from tagreuse_state.storage.store import Note, Store

log = logging.getLogger("tagreuse")


class Shard:
    """It takes entries whether or not it is open. One thread at a time may do anything else."""

    def __init__(self, name: str, run: int, parent: Path, plugins: Plugins, spool: Spool) -> None:
        self.name, self.run, self._plugins, self._spool = name, run, plugins, spool
        self.folder, self.partition = parent / f"{run}-{name}", int(parent.name)
        self.error: str | None = None
        """Why it has stopped. A stopped shard applies and saves nothing more."""
        self.receipts = Receipts()
        self.state: Run | None = None
        self.saved_steps: int | None = None
        self.read_to = 0
        """The offset before which it is known to have every entry."""
        self.announced = False
        """Whether it has sent its sums since the last rebalance."""
        self.to_do: deque[Spooled] = deque()
        self._to_save: deque[int] = deque()
        """The offsets of the entries that no checkpoint holds whole. The first `_done` are done."""
        self._done = 0
        self._store: Store | None = None
        self._pieces = bytearray()

    @property
    def steps(self) -> int:
        return state.note.steps if (state := self.state) else self.saved_steps or 0

    @property
    def busy(self) -> bool:
        return bool(self.to_do) and not self.error

    @property
    def unsaved(self) -> bool:
        return self.state is not None and (self._done > 0 or self.steps != self.saved_steps)

    def resumes_before(self, offset: int) -> int:
        """Where a restart would have to read from, or this offset if that is earlier."""
        with suppress(IndexError):  # Another thread may take the last one.
            return offset if self.error else min(offset, self._to_save[0])
        return offset

    def is_past(self, offset: int) -> bool:
        """Whether it has applied all that it has taken from before this offset."""
        with suppress(IndexError):
            return self.to_do[0].offset >= offset
        return True

    def take(self, offset: int, value: bytes) -> None:
        if not self.error:
            self._to_save.append(offset)
            self.to_do.append(self._spool.add(offset, value))

    def open(self) -> None:
        expected = self.saved_steps
        if not (self.state or self.error) and self.folder.exists():
            self._load()
        if expected is not None and (not self.state or self.steps < expected):
            self.stop(f"{self.folder} has lost posts. Start the worker again, to catch it up.")

    def slices(self) -> Iterator[Slice]:
        """All that it has taken, to be run in turn. An entry may be left half done."""
        while self.busy:
            record = self.to_do[0]
            try:
                entry: Entry = unpack(self._spool.read(record), Entry)
            except TagreuseError as error:  # Only a newer worker or a stranger writes such a thing.
                self.stop(f"Record {record.offset:,} of the log is unread: {error}")
                return
            if isinstance(entry, Batch | Changes):
                yield from self._steps_in(entry)
            elif not self.state:
                self._begin_with(entry)
            self._done += 1
            self.to_do.popleft()

    def snapshot(self) -> Iterator[Snapshot]:
        assert self._store and self.state
        # The store may have begun as an earlier snapshot, which holds users erased since.
        self._store.purge(self.state.engine, self.state.note)
        return (Snapshot(self.run, key, value) for key, value in self._store.records())

    def capture(self) -> Callable[[], None]:
        assert self.state
        write_state, steps, done, self._done = self.state.capture(), self.steps, self._done, 0

        def write() -> None:
            write_state()
            self.saved_steps = steps
            for _ in range(done):
                self._to_save.popleft()

        return write

    def stop(self, reason: str) -> None:
        if self.error is None:
            log.error("The run %s has stopped. %s", self.name, reason)
            self.error, self.state = reason, None

    def close(self) -> None:
        """What it has applied is saved first."""
        if self.unsaved:
            self.capture()()
        if held := self.state or self._store:
            held.close()
        self._store = self.state = None

    def delete(self) -> None:
        self.error, self.state = "It was deleted.", None
        with suppress(TagreuseError):
            self.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _load(self) -> None:
        store = self._opened()
        with self._stopping_on_error():
            if saved := store.load():
                self.state, self.saved_steps = Run(*saved, store, self._plugins), saved[1].steps

    def _begin_with(self, entry: Entry) -> None:
        if isinstance(entry, SnapshotPiece):
            self._pieces[entry.start :] = entry.value
            if len(self._pieces) == entry.size:
                entry = Snapshot(entry.run, entry.key, bytes(self._pieces))
                self._pieces.clear()
        if isinstance(entry, Snapshot):  # The engine appears with the last.
            self._opened().put(entry.key, entry.value)
            self._load()
        elif isinstance(entry, Opening):
            store, plan = self._opened(), entry.plan
            with self._stopping_on_error():
                engine = Engine(plan.settings, entry.partitions.index(self.partition), plan.shards)
                engine.foreseen = plan.replay.posts if plan.replay else 0
                self.state = Run(engine, Note(), store, self._plugins)

    def _steps_in(self, entry: Batch | Changes) -> Iterator[Slice]:
        if not (state := self.state) or entry.first > self.steps:
            missing = f"records {self.steps:,} to {entry.first - 1:,}" if state else "first records"
            self.stop(
                f"There is a gap in the log: the run's {missing} are gone. Restore a worker's data "
                "folder from after the gap, or delete the run and send its posts again."
            )
            return
        with self._stopping_on_error():
            start = self.steps - entry.first
            if isinstance(entry, Batch):
                state.engine.prepare(posts := state.engine.read(Posts.decode(entry.posts)))
                slices = state.slices_of_posts(posts, PACE.slice_seconds, start)
            else:
                if entry.changes:
                    state.engine.min_people = entry.min_people
                note = partial(self.receipts.note, entry.positions)
                slices = state.slices_of_changes(entry.changes, PACE.slice_seconds, start, note)
            for work in slices:
                state.engine.has_spare_core = PACE.has_spare_core()
                yield partial(self._advance, work)
                if self.error:
                    return

    def _opened(self) -> Store:
        """A store that can't be opened for writing is the worker's trouble, not this run's."""
        self._store = self._store or Store(self.folder)
        return self._store

    def _advance(self, work: Slice) -> int:
        with self._stopping_on_error():
            return work()
        return 0

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        """Whatever is wrong with one run must not take the others down."""
        try:
            yield
        except MemoryError, DiskFull:
            raise
        except TagreuseError as error:
            self.stop(f"The worker can't go on with it: {error}")
        except Exception as error:
            log.exception("The engine of the run %s failed", self.name)
            self.stop(f"Its engine failed: {error!r}")

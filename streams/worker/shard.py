"""One shard of one run: its engine, its store, and how far along the run's steps it is."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from streams.kafka.records import Batch, Changes, Opening, Snapshot, pack, unpack
from streams.worker.receipts import Receipts
from streams.worker.slices import Slice, Slicer
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.storage.store import Store

log = logging.getLogger("tagreuse")


class Note(Struct):
    """Saved in the same WriteBatch as the engine's state."""

    steps: int


class Shard:
    def __init__(self, name: str, run: int, parent: Path) -> None:
        self.name, self.run = name, run
        self.folder = parent / f"{run}-{name}"
        self.engine: Engine | None = None
        self.steps = 0
        self.error: str | None = None
        """Why it has stopped. A stopped shard applies and saves nothing more."""
        self._store: Store | None = None
        self._saved_steps: int | None = None
        self.receipts = Receipts()
        self._slicer = Slicer(self.receipts)

    @property
    def unsaved(self) -> bool:
        return self.engine is not None and self.steps != self._saved_steps

    def load(self) -> None:
        # A store that can't be opened for writing is the worker's trouble, not this run's.
        self._store = self._store or Store(self.folder)
        with self._stopping_on_error():
            if saved := self._store.load():
                self.steps = self._saved_steps = unpack(saved[1], Note).steps
                self.engine = saved[0]

    def open(self, opening: Opening, partition: int) -> None:
        if self.engine is None and self.error is None:
            self._store = self._store or Store(self.folder)
            with self._stopping_on_error():
                shard = opening.partitions.index(partition)
                self.engine = Engine(opening.plan.settings, shard, opening.plan.shards)

    def restore(self, part: Snapshot) -> None:
        """Take a part of a snapshot. The engine appears with the last."""
        if self.engine is None and self.error is None:
            self._store = self._store or Store(self.folder)
            self._store.put(part.key, part.value)
            self.load()

    def snapshot(self) -> Iterator[Snapshot]:
        assert self._store and self.engine
        # The store may have begun as an earlier snapshot, which holds users erased since.
        self._store.purge(self.engine, pack(Note(self.steps)))
        return (Snapshot(self.run, key, value) for key, value in self._store.records())

    def slices(self, entry: Batch | Changes) -> Iterator[Slice]:
        """The entry's steps that are new."""
        if self.engine is None or entry.first > self.steps:
            self.stop_at_gap(entry.first)
            return
        with self._stopping_on_error():
            for work in self._slicer.slices(self.engine, entry, self.steps - entry.first):
                yield partial(self._advance, work)
                if self.error:  # It failed, or was deleted meanwhile.
                    return

    def capture(self) -> Callable[[], None]:
        """Copy out what has changed. The returned function writes it, while the engine goes on."""
        store, steps = self._store, self.steps
        assert store and self.engine
        checkpoint = store.capture(self.engine, pack(Note(steps)))

        def write() -> None:
            # The log can replace a lost checkpoint.
            store.write(checkpoint, sync=False)
            self._saved_steps = steps

        return write

    def stop_at_gap(self, next_known: int) -> None:
        missing = (
            f"records {self.steps:,} to {next_known - 1:,}" if self.engine else "first records"
        )
        self.stop(
            f"There is a gap in the log: the run's {missing} are gone. Restore a worker's data "
            "folder from after the gap, or delete the run and send its posts again."
        )

    def stop(self, reason: str) -> None:
        if self.error is None:
            log.error("The run %s has stopped. %s", self.name, reason)
            self.error, self.engine = reason, None

    def close(self) -> None:
        if self._store:
            self._store.close()
        self._store = self.engine = None

    def delete(self) -> None:
        self.error = "It was deleted."
        with suppress(TagreuseError):
            self.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _advance(self, work: Slice) -> int:
        before = self.steps
        with self._stopping_on_error():
            self.steps += work()
        return self.steps - before

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        """Whatever is wrong with one run must not take the others down."""
        try:
            yield
        except TagreuseError as error:
            self.stop(f"The worker can't go on with it: {error}")
        except MemoryError:
            raise
        except Exception as error:
            log.exception("The engine of the run %s failed", self.name)
            self.stop(f"Its engine failed: {error!r}")

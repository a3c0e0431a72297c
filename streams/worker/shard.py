"""One shard of one run: it follows the log's entries, and stops alone if one goes wrong."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from streams.kafka.records import Batch, Changes, Opening, Snapshot
from streams.worker.pace import PACE
from streams.worker.receipts import Receipts
from tagreuse_state.algorithms.plugins import Plugins
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.pacing import Slice
from tagreuse_state.posts import Posts
from tagreuse_state.storage.run import Run
from tagreuse_state.storage.store import Note, Store

log = logging.getLogger("tagreuse")


class Shard:
    def __init__(self, name: str, run: int, parent: Path, plugins: Plugins) -> None:
        self.name, self.run, self._plugins = name, run, plugins
        self.folder = parent / f"{run}-{name}"
        self.error: str | None = None
        """Why it has stopped. A stopped shard applies and saves nothing more."""
        self.receipts = Receipts()
        self._state: Run | None = None
        self._store: Store | None = None
        self._note = Note()
        self._saved_steps: int | None = None

    @property
    def engine(self) -> Engine | None:
        return state.engine if (state := self._state) else None

    @property
    def steps(self) -> int:
        return self._note.steps

    @property
    def unsaved(self) -> bool:
        return self._state is not None and self.steps != self._saved_steps

    def load(self) -> None:
        store = self._opened()
        with self._stopping_on_error():
            if saved := store.load():
                self._note, self._saved_steps = saved[1], saved[1].steps
                self._state = Run(*saved, store, self._plugins)

    def open(self, opening: Opening, partition: int) -> None:
        if not (self._state or self.error):
            store, plan = self._opened(), opening.plan
            with self._stopping_on_error():
                engine = Engine(plan.settings, opening.partitions.index(partition), plan.shards)
                self._state = Run(engine, self._note, store, self._plugins)

    def restore(self, part: Snapshot) -> None:
        """Take a part of a snapshot. The engine appears with the last."""
        if not (self._state or self.error):
            self._opened().put(part.key, part.value)
            self.load()

    def snapshot(self) -> Iterator[Snapshot]:
        assert self._store and self.engine
        # The store may have begun as an earlier snapshot, which holds users erased since.
        self._store.purge(self.engine, self._note)
        return (Snapshot(self.run, key, value) for key, value in self._store.records())

    def slices(self, entry: Batch | Changes) -> Iterator[Slice]:
        """The entry's steps that are new."""
        if not (state := self._state) or entry.first > self.steps:
            self.stop_at_gap(entry.first)
            return
        with self._stopping_on_error():
            start = self.steps - entry.first
            if isinstance(entry, Batch):
                state.engine.prepare(posts := Posts.decode(entry.posts))
                slices = state.slices_of_posts(posts, PACE.slice_seconds, start)
            else:
                state.engine.min_people = entry.min_people
                note = partial(self.receipts.note, entry.positions)
                slices = state.slices_of_changes(entry.changes, PACE.slice_seconds, start, note)
            for work in slices:
                yield partial(self._advance, work)
                if self.error:  # It failed, or was deleted meanwhile.
                    return

    def capture(self) -> Callable[[], None]:
        assert self._state
        # The log can replace a lost checkpoint.
        write_state, steps = self._state.capture(sync=False), self.steps

        def write() -> None:
            write_state()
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
            self.error, self._state = reason, None

    def close(self) -> None:
        if self._store:
            self._store.close()
        self._store = self._state = None

    def delete(self) -> None:
        self.error = "It was deleted."
        with suppress(TagreuseError):
            self.close()
        shutil.rmtree(self.folder, ignore_errors=True)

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
        except TagreuseError as error:
            self.stop(f"The worker can't go on with it: {error}")
        except MemoryError:
            raise
        except Exception as error:
            log.exception("The engine of the run %s failed", self.name)
            self.stop(f"Its engine failed: {error!r}")

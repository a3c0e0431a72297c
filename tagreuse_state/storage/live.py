"""A run that takes live changes in this process, and has each on disk before it returns."""

import os
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from tagreuse_state.changes import Change, EraseUser, PassedOver, Post
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import MIN_PEOPLE
from tagreuse_state.settings import LIVE_SETTINGS, Settings
from tagreuse_state.storage.erasures import Erasure, Origin, append, digest
from tagreuse_state.storage.store import Store

T = TypeVar("T")

LIVE = b"live:"
"""Starts the checkpoint's note, so that whatever built the run won't resume it."""
SIMULATED = b":simulated"
"""Ends the note of a run that holds simulated posts."""
HALF_BUILT = "half-built"
"""An empty file in a run's folder, for as long as `evaluate` has posts left to put in."""


class LiveRun:
    """One thread at a time may use it. Without a folder it lives in memory."""

    def __init__(
        self, folder: Path | None, settings: Settings = LIVE_SETTINGS, min_people: int = MIN_PEOPLE
    ) -> None:
        """`settings` are for a new run. A stored one keeps its own."""
        if folder and (folder / HALF_BUILT).exists():
            raise HalfBuilt(
                f"the run in {folder} is half built: wait for `tagreuse evaluate` or, if that was "
                "stopped, run it again"
            )
        self._store = store = None if folder is None else Store(folder)
        try:
            self.engine, note = (store and store.load()) or (Engine(settings), b"")
        except TagreuseError:
            self.close()
            raise
        self.engine.min_people = min_people
        self.simulated = note.endswith(SIMULATED)
        self.failure: str | None = None
        """Why a change broke off. Memory may hold half of it, which nobody must see."""
        self.lists: set[Path] = set()
        """The folders in which erasures are listed."""
        self._folder, self._lineages = None, [str(uuid.uuid4())]
        if store:
            self._folder, self._lineages = str(store.folder), store.lineages
            self.lists = {
                it for it in (store.folder, store.folder.parent) if os.access(it, os.W_OK)
            }
        self._closed = False

    def intact_engine(self) -> Engine:
        if self.failure:
            raise TagreuseError(self.failure)
        return self.engine

    def origin(self) -> Origin:
        """Of a backup that is made now."""
        return Origin(self._lineages, time.time(), self._folder)

    def apply(self, changes: Sequence[Change]) -> list[PassedOver]:
        def work(engine: Engine) -> list[PassedOver]:
            passed_over = engine.apply(changes)
            self.simulated |= any(isinstance(it, Post) and it.simulated for it in changes)
            repeats = {it.change for it in passed_over}
            made = (change for place, change in enumerate(changes, 1) if place not in repeats)
            self._list_erasures([it.user for it in made if isinstance(it, EraseUser)])
            return passed_over

        return self.change(work)

    def change(self, work: Callable[[Engine], T]) -> T:
        """Let `work` change the engine, and save the result."""
        engine = self.intact_engine()
        engine.settings.check_takes_changes()
        if self._closed:
            raise TagreuseError("the run is closed")
        try:
            result = work(engine)
            if self._store:
                self._store.save(engine, LIVE + SIMULATED * self.simulated)
        except BaseException as error:
            cause = str(error) or type(error).__name__
            self.failure = f"the run has stopped, and must be opened again: {cause}"
            raise
        return result

    def close(self) -> None:
        store, self._store, self._closed = self._store, None, True
        if store:
            store.close()

    def _list_erasures(self, users: list[str]) -> None:
        listed = [Erasure(digest(it, user), time.time()) for user in users for it in self._lineages]
        for folder in self.lists if listed else ():
            try:
                append(folder, listed)
            except OSError as error:
                raise TagreuseError(f"can't list the erasure in {folder}: {error}") from error


class HalfBuilt(TagreuseError):
    """It would suggest from part of its history, and a live post would keep the rest out."""


def is_run(folder: Path) -> bool:
    return (folder / "CURRENT").is_file()

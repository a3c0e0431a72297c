"""A run that takes live changes in this process, and has each on disk before it returns."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.settings import LIVE_SETTINGS, Settings
from tagreuse_state.storage.store import Store

T = TypeVar("T")

_LIVE = b"live:"
"""Marks the checkpoint's note, so that whatever built the run won't resume it."""
SIMULATED = b":simulated"
"""Ends the note of a run that holds simulated posts."""


class LiveRun:
    """One thread at a time may use it. Without a folder it lives in memory."""

    def __init__(self, folder: Path | None, settings: Settings = LIVE_SETTINGS) -> None:
        """`settings` are for a new run. A stored one keeps its own."""
        self._store = None if folder is None else Store(folder)
        try:
            self.engine, note = (self._store and self._store.load()) or (Engine(settings), b"")
        except TagreuseError:
            self.close()
            raise
        self._note = _LIVE + note.removeprefix(_LIVE).removesuffix(SIMULATED)
        self.simulated = note.endswith(SIMULATED)
        self.failure: str | None = None
        """Why it takes no more changes."""

    def change(self, work: Callable[[Engine], T]) -> T:
        """Let `work` change the engine, and save the result."""
        self.engine.settings.check_takes_changes()
        if self.failure:
            raise TagreuseError(self.failure)
        try:
            result = work(self.engine)
            if self._store:
                self._store.save(self.engine, self._note + SIMULATED * self.simulated)
        except BaseException as error:
            # Memory may now hold half a change, which must never reach the disk.
            cause = str(error) or type(error).__name__
            self.failure = f"the run has stopped, and must be opened again: {cause}"
            raise
        return result

    def close(self) -> None:
        self.failure = "the run is closed"
        store, self._store = self._store, None
        if store:
            store.close()


def is_run(folder: Path) -> bool:
    return (folder / "CURRENT").is_file()

"""One folder, one user: not two processes, not two names for it, and not both sides of a fork."""

import ctypes
import fcntl
import os
from pathlib import Path
from typing import ClassVar
from weakref import WeakSet

from tagreuse_state.errors import TagreuseError

AFTER_FORK = (
    "For several processes, as under gunicorn, run `tagreuse serve` and call it over HTTP. "
    "For one, open the run only after the fork: without --preload, or with the spawn start method"
)


class Claim:
    """Keeps others out of a folder. RocksDB's own lock tells folders apart by their spelling."""

    _all: ClassVar[WeakSet[Claim]] = WeakSet()
    _first_process: int | None = None

    def __init__(self, folder: Path) -> None:
        Claim._first_process = Claim._first_process or os.getpid()
        if Claim._first_process != os.getpid():  # RocksDB would wait for threads that are gone.
            raise TagreuseError(
                f"can't open {folder} in a process that was forked after a run had been opened. "
                + AFTER_FORK
            )
        self.database: object = None
        self._file = (folder / "tagreuse.lock").open("ab")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise TagreuseError(
                f"can't open the state in {folder}: this or another process is using it. Threads "
                "can share one Recommender, and processes one `tagreuse serve`"
            ) from None
        Claim._all.add(self)

    def release(self) -> None:
        self._file.close()

    @classmethod
    def _disown_all(cls) -> None:
        for claim in cls._all:
            # Never freed, or the child would flush its copy into the parent's files as it exits.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(claim.database))
            claim.release()


os.register_at_fork(after_in_child=Claim._disown_all)

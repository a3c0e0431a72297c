"""The records that a partition has read ahead of its runs, so that no run waits for another."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tagreuse_state.compiled.scratch import DiskFull


class Spooled(NamedTuple):
    offset: int
    """In the log."""
    start: int
    size: int


class Spool:
    """A file without a name. One thread adds and clears, and any may read."""

    def __init__(self, folder: Path) -> None:
        self._file, self._end = tempfile.TemporaryFile(dir=folder), 0  # noqa: SIM115
        self._folder = folder

    def add(self, offset: int, value: bytes) -> Spooled:
        try:
            self._file.write(value)
            self._file.flush()
        except OSError as error:
            raise DiskFull(f"can't write in {self._folder}: {error.strerror}") from error
        self._end += len(value)
        return Spooled(offset, self._end - len(value), len(value))

    def read(self, record: Spooled) -> bytes:
        return os.pread(self._file.fileno(), record.size, record.start)

    def clear(self) -> None:
        if self._end:
            self._end = self._file.seek(self._file.truncate(0))

    def close(self) -> None:
        with suppress(OSError):  # It would try a failed write again.
            self._file.close()

"""The records that a partition has read ahead of its runs, so that no run waits for another."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple


class Spooled(NamedTuple):
    offset: int
    """In the log."""
    start: int
    size: int


class Spool:
    """A file without a name. One thread adds and clears, and any may read."""

    def __init__(self, folder: Path) -> None:
        self._file, self._end = tempfile.TemporaryFile(dir=folder), 0  # noqa: SIM115

    def add(self, offset: int, value: bytes) -> Spooled:
        self._file.write(value)
        self._file.flush()
        self._end += len(value)
        return Spooled(offset, self._end - len(value), len(value))

    def read(self, record: Spooled) -> bytes:
        return os.pread(self._file.fileno(), record.size, record.start)

    def clear(self) -> None:
        if self._end:
            self._end = self._file.seek(self._file.truncate(0))

    def close(self) -> None:
        self._file.close()

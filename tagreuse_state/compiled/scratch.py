"""Where large arrays lie: in the process's memory up to a budget, and beyond it in scratch files.

A scratch file has no name, so nobody else can open it, and it is gone when its process is. It is
mapped, which leaves it to the system to keep the pages that are in use in memory.
"""

import _thread
import ctypes
import mmap
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self
from weakref import WeakSet

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tagreuse_state.errors import TagreuseError
from tagreuse_state.files import cache_folder

BUDGET = 1280 << 20
"""Bytes, for all the arrays of this process. One stays in memory if it would fit thrice."""
INDEX_BUDGET = max(BUDGET, os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 8)
"""An index is written all over, so it is the last to leave."""
SMALL = 4 << 20

HOMES: list[Path] = []
"""The folders of the open runs. Scratch goes on the disk that was chosen for the state."""

_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0  # Or Linux counts what is never touched.
_IN_MEMORY: WeakSet[_Mapping] = WeakSet()
_COUNTING = threading.Lock()
_HUGE_PAGE, _POPULATE = 2 << 20, 23
_madvise = ctypes.CDLL(None).madvise  # `mmap`'s own holds the GIL.


class DiskFull(TagreuseError):
    """It is raised before anything has changed."""


@contextmanager
def explaining() -> Iterator[Path]:
    """The folder for scratch files, around work on them. /tmp won't do, as it may be memory."""
    folder = next(iter(HOMES[-1:]), None) or cache_folder() or Path("/var/tmp")
    try:
        yield folder
    except OSError as error:
        raise DiskFull(
            f"can't write a scratch file in {folder}: {error.strerror or error}. Scratch lies "
            "beside the state or, where there is none, in the folder that TAGREUSE_CACHE names"
        ) from error


class _Mapping(mmap.mmap):
    """More addresses than its array needs, so that it can grow where it is."""

    file: IO[bytes] | None = None
    held = 0
    """The bytes that count against the budget or, in a file, that the disk has promised."""

    @classmethod
    def in_memory(cls, size: int) -> Self:
        mapping = cls(-1, size, mmap.MAP_PRIVATE | _NO_RESERVE)
        with _COUNTING:
            _IN_MEMORY.add(mapping)
        with suppress(AttributeError, OSError):  # Only Linux has huge pages, and not always.
            mapping.madvise(mmap.MADV_HUGEPAGE)
        return mapping

    @classmethod
    def on_disk(cls, size: int, smaller: _Mapping | None = None) -> Self:
        with explaining() as folder:
            file = (smaller and smaller.file) or tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            file.truncate(size := 8 * size)  # A hole takes no room.
            mapping = cls(file.fileno(), size)
        mapping.file, mapping.held = file, smaller.held if smaller else 0
        # Reading ahead makes large pages, and a change to one row would write a whole page again.
        mapping.madvise(mmap.MADV_RANDOM)
        return mapping

    def expect(self, start: int, stop: int) -> None:
        """Have the system clear these pages on another core. It can be a third of a run's time."""
        if sys.platform == "linux" and not self.file:
            pages = start // _HUGE_PAGE * _HUGE_PAGE, stop
            with suppress(RuntimeError):  # Without a thread, they are cleared as they are used.
                _thread.start_new_thread(self._populate, pages)  # A `Thread` would be waited for.

    def _populate(self, start: int, stop: int) -> None:
        address = np.frombuffer(self, np.uint8).ctypes.data
        for page in range(start, stop, _HUGE_PAGE):  # Other threads can't map memory meanwhile.
            _madvise(ctypes.c_void_p(address + page), min(_HUGE_PAGE, stop - page), _POPULATE)

    def array(self, count: int, dtype: np.dtype[Any], used: int) -> NDArray[Any]:
        if not self.file:
            self.held = used * dtype.itemsize
        elif (more := count * dtype.itemsize - self.held) > 0:
            with explaining() as folder:  # On a full disk, touching a hole would kill the process.
                if sys.platform == "linux":
                    os.posix_fallocate(self.file.fileno(), self.held, more)
                elif shutil.disk_usage(folder).free < 2 * more:
                    raise OSError("the disk is nearly full")
            self.held += more
        return np.ndarray(count, dtype, self)


def zeros(count: int, dtype: DTypeLike, *, index: bool = False) -> NDArray[Any]:
    dtype = np.dtype(dtype)
    if (size := count * dtype.itemsize) < SMALL:
        return np.zeros(count, dtype)
    if _fits(size, index):
        most = INDEX_BUDGET if index else BUDGET // 3
        return _Mapping.in_memory(max(size, most)).array(count, dtype, count)
    return _Mapping.on_disk(size).array(count, dtype, count)


def untouched(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros of which few will be used. `np.zeros` may write them all out."""
    if (size := count * np.dtype(dtype).itemsize) < SMALL:
        return np.zeros(count, dtype)
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | _NO_RESERVE), dtype)


def enlarged(rows: NDArray[Any], used: int, count: int, *, index: bool = False) -> NDArray[Any]:
    """An array of `count` rows that starts with the used ones. `rows` can still be read."""
    mapping: object = rows.base
    size = count * rows.itemsize
    if isinstance(mapping, _Mapping):
        if mapping.file and size > len(mapping):
            mapping = _Mapping.on_disk(size, mapping)
        if mapping.file or _fits(size, index, mapping):
            mapping.expect(used * rows.itemsize, min(count, used + used // 4) * rows.itemsize)
            return mapping.array(count, rows.dtype, used)
    larger = zeros(count, rows.dtype, index=index)
    opaque(larger)[:used] = opaque(rows)[:used]
    if isinstance(mapping := larger.base, _Mapping):
        return mapping.array(count, rows.dtype, used)
    return larger


def opaque(rows: NDArray[Any]) -> NDArray[Any]:
    """numpy copies records field by field, and plain bytes far faster."""
    return rows.view(f"V{rows.itemsize}")


def _fits(size: int, index: bool, instead_of: _Mapping | None = None) -> bool:
    with _COUNTING:
        held = sum(it.held for it in _IN_MEMORY if it is not instead_of)
    return held + size <= INDEX_BUDGET if index else held + 3 * size <= BUDGET

"""Frames that lie in scratch files once they are large, and are polars frames all the same.

polars copies whatever it reads, Arrow IPC included. So each column's buffers are written as Arrow
lays them out, mapped, and handed over through pyarrow.
"""

import mmap
import os
import weakref
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagreuse_state.compiled import scratch
from tagreuse_state.prefetch import prefetched

MOST_ROWS = 2_000_000
"""A frame of up to this many stays in memory."""
SLICE = 100_000

_INLINE = 12
"""A text of up to this many bytes lies in its view: a length, a prefix, a buffer and an offset."""
_BUFFER = 1 << 30


def spilled(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The parts end to end in one chunk, as gathering from several is slow.

    A column is null where a part lacks it. It holds numbers, Booleans, text or lists of those.
    """
    parts, first, height = iter(parts), list[pl.DataFrame](), 0
    for part in parts:
        first.append(part)
        if (height := height + part.height) > MOST_ROWS:
            break
    else:
        frame = pl.concat(first, how="diagonal") if first else pl.DataFrame()
        first.clear()
        for name in frame.columns:  # one at a time, so that there are never two copies of all
            frame = frame.with_columns(frame[name].rechunk())
        return frame
    columns, height = dict[str, _Column](), 0
    for part in chain((first.pop(0) for _ in range(len(first))), prefetched(parts)):
        with scratch.explaining() as folder:
            for cells in part:
                columns.setdefault(cells.name, _Column(cells.dtype, str(folder)))
                columns[cells.name].fill(height).append(cells)
        height += part.height
    with scratch.explaining():
        arrays = {name: column.fill(height).to_arrow() for name, column in columns.items()}
    return pl.DataFrame({name: pl.Series(array) for name, array in arrays.items()})


def distinct(parts: Iterable[pl.Series]) -> int:
    """How many different values there are, with only a share of them in a hash table at once."""
    values = spilled(part.unique().to_frame() for part in parts).to_series()
    return sum(values.gather(rows).n_unique() for rows in shares(values.hash().to_numpy()))


def shares(hashes: NDArray[np.uint64]) -> Iterator[NDArray[np.intp]]:
    """Their places, in sets that are small enough for memory. Equal ones are in the same set."""
    count = 1 + len(hashes) // MOST_ROWS
    share = (hashes.astype(np.uint32) % count).astype(np.min_scalar_type(count))
    return (np.flatnonzero(share == number) for number in range(count))


class Queue:
    """Frames of any columns, first in and first out. Those beyond `MOST_ROWS` wait on disk."""

    def __init__(self) -> None:
        self._waiting, self._height = deque[pl.DataFrame | tuple[IO[bytes], int, int]](), 0
        self._file: IO[bytes] | None = None

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, frame: pl.DataFrame) -> None:
        self._height += frame.height
        if self._height <= MOST_ROWS:
            return self._waiting.append(frame)
        with scratch.explaining() as folder:
            if not self._file:
                self._file = TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start = self._file.tell()
            _write(self._file, frame.serialize())
        return self._waiting.append((self._file, self._file.tell() - start, start))

    def get(self) -> pl.DataFrame:
        if isinstance(frame := self._waiting.popleft(), tuple):
            file, size, start = frame
            frame = pl.DataFrame.deserialize(os.pread(file.fileno(), size, start))
        self._height -= frame.height
        return frame


def _write(file: IO[bytes], data: bytes | NDArray[Any]) -> None:
    """The file is unbuffered, so that a full disk fails here and not again on closing."""
    rest = np.frombuffer(data, np.uint8)
    while len(rest):
        rest = rest[file.write(rest.data) :]


class _Column:
    def __init__(self, dtype: pl.DataType, folder: str) -> None:
        self.dtype, self.length, self.nulls = dtype, 0, 0
        self.items = _Column(dtype.inner, folder) if isinstance(dtype, pl.List) else None  # type: ignore[arg-type]
        self.files = defaultdict[str, IO[bytes]](lambda: TemporaryFile(dir=folder, buffering=0))  # noqa: SIM115

    def fill(self, length: int) -> _Column:
        while self.length < length:
            self.append(pl.Series(dtype=self.dtype).clear(min(length - self.length, SLICE)))
        return self

    def append(self, cells: pl.Series) -> None:
        cells = cells.cast(self.dtype)
        _write(self.files["valid"], cells.is_not_null().to_numpy())
        if self.items:
            ends = cells.list.len().fill_null(0).to_numpy().cumsum(dtype=np.int64)
            first = np.zeros(0 if "values" in self.files else 1, np.int64)
            _write(self.files["values"], np.r_[first, ends + self.items.length])
            self.items.append(cells.explode(empty_as_null=False, keep_nulls=False))
        elif self.dtype == pl.String:
            self._append_texts(cells.fill_null("").rechunk())
        else:
            _write(self.files["values"], cells.fill_null(strategy="zero").to_numpy())
        self.length += len(cells)
        self.nulls += cells.null_count()

    def _append_texts(self, texts: pl.Series) -> None:
        array = _to_arrow(texts)
        views = np.frombuffer(array.buffers()[1], np.uint32).reshape(-1, 4)
        views = views[array.offset :][: len(texts)].copy()
        long = np.flatnonzero(views[:, 0] > _INLINE)
        sizes = views[long, 0].astype(np.int64)
        starts = self.files["text"].tell() + sizes.cumsum() - sizes
        views[long, 2], views[long, 3] = np.divmod(starts, _BUFFER)
        _write(self.files["values"], views)
        _write(self.files["text"], texts.gather(long).str.join("").cast(pl.Binary).item())

    def _mapped(self, name: str) -> NDArray[Any]:
        with self.files[name] as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.tell() else b""
        return np.frombuffer(data, np.uint8)

    def to_arrow(self) -> Any:
        import pyarrow as pa

        buffers = [np.packbits(self._mapped("valid"), bitorder="little"), self._mapped("values")]
        if self.dtype == pl.Boolean:
            buffers[1] = np.packbits(buffers[1], bitorder="little")
        elif self.dtype == pl.String:
            text = self._mapped("text")
            buffers += [text[at : at + 2 * _BUFFER] for at in range(0, len(text), _BUFFER)]
        return pa.Array.from_buffers(
            _to_arrow(pl.Series(dtype=self.dtype)).type,
            self.length,
            list(map(pa.py_buffer, buffers)),
            self.nulls,
            children=[self.items.to_arrow()] if self.items else None,
        )


def _to_arrow(cells: pl.Series) -> Any:
    """In polars' own layout, which it takes back without a copy."""
    return cells.to_arrow(compat_level=pl.CompatLevel.newest())

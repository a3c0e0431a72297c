"""An engine's checkpoints, in RocksDB.

A table is stored as a series of segments, each a list of rows. A checkpoint appends the rows that
are new or changed, so it costs what changed. When the files outgrow the tables by a quarter,
the next checkpoints also sweep the tables, each copying a stretch in proportion to its own changes.
The segments from before the sweep are then dropped, and with them whole files.

    "manifest"               MessagePack: `Manifest`
    "table/NAME/" + number   MessagePack: `Segment`; the number is a big-endian uint64
"""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import msgspec
import numpy as np
from rocksdict import (
    BottommostLevelCompaction,
    CompactOptions,
    DBCompressionType,
    Options,
    Rdict,
    WriteBatch,
    WriteOptions,
)

from tagreuse_state.compiled import scratch
from tagreuse_state.compiled.table import Piece, Rows, Table, assembled, filled, is_saved
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.files import size_of
from tagreuse_state.formats import VERSION, Format, Versioned, upgraded_rows
from tagreuse_state.settings import Settings
from tagreuse_state.storage.claim import Claim
from tagreuse_state.storage.erasures import VERSION_ONE, Source

_MANIFEST = b"manifest"
_SEGMENT_BYTES = 4 << 20
_FLUSHED_BYTES = 1 << 20
"""A checkpoint this large goes straight to its final file, and not also through RocksDB's log."""
_BATCH_BYTES = 64 << 20
"""Segments beyond this are written ahead. They count only once the manifest names them."""
_SEGMENT_COST = 1024
"""What reading one more segment is worth, in bytes."""
_SLACK_BYTES, _CLOSED_SLACK_BYTES = 8 << 20, 256 << 10
"""Removing files takes a few syncs, so a small run does it seldom, and as it closes."""


class Sweep(msgspec.Struct):
    """A copy of a table that is under way."""

    first_segment: int
    rows: int
    """Later rows are in segments that it keeps."""
    next_row: int = 0


class Stored(msgspec.Struct):
    """What is on disk of one table."""

    layout: str
    rows: int = 0
    wiped: int = 0
    first_segment: int = 0
    next_segment: int = 0
    sweep: Sweep | None = None


class Note(msgspec.Struct):
    """What is saved of a run besides its engine."""

    steps: int = 0
    """How many posts and other changes it has been given."""
    fingerprint: str | None = None
    """Of the dataset that it was built from, until it takes anything else."""
    simulated: bool = False
    lineages: list[str] = []
    """What ties it to its backups: see `erasures`."""
    source: Source = msgspec.field(default_factory=Source)


class Manifest(Versioned):
    settings: Settings
    shard: int
    shards: int
    tables: dict[str, Stored]
    note: Note


def _type_the_note(manifest: dict[str, Any]) -> None:
    note: bytes = manifest["note"]
    if note.startswith(b"\0tagreuse\1"):  # A worker's.
        manifest["note"] = msgspec.msgpack.decode(note[10:])
    else:
        source, simulated, _ = note.decode().partition(":simulated")
        fingerprint = source if source not in ("", "live:") else None
        manifest["note"] = {"fingerprint": fingerprint, "simulated": bool(simulated)}
    manifest["note"]["lineages"] = [VERSION_ONE]


FORMAT = Format(msgspec.msgpack, {1: _type_the_note})


class Segment(msgspec.Struct, array_like=True):
    places: int | bytes
    """The first of consecutive rows, or each row's number as a little-endian int32 or int64."""
    rows: memoryview

    def piece(self, dtype: np.dtype[Any]) -> Piece:
        rows, places = np.frombuffer(self.rows, dtype), self.places
        if isinstance(places, int):
            return places, rows
        return np.frombuffer(places, f"<i{len(places) // len(rows)}"), rows


class Checkpoint(NamedTuple):
    batch: WriteBatch
    size: int
    """Bytes."""
    ends_sweep: bool


class Store:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).resolve()  # The working folder may change.
        self._stored: dict[str, Stored] = {}
        self._unwritten = False
        options = Options(raw_mode=True)  # any other mode pickles
        options.create_if_missing(True)
        options.set_compression_type(DBCompressionType.none())
        # Segments are large and never change: blob files spare compaction from copying them.
        options.set_enable_blob_files(True)
        options.set_min_blob_size(4096)
        options.set_write_buffer_size(_SEGMENT_BYTES)  # RocksDB's log reserves as much on disk.
        options.set_manifest_preallocation_size(0)
        options.set_max_manifest_file_size(1 << 18)
        options.set_max_log_file_size(1 << 17)
        options.set_max_open_files(20)
        options.set_table_cache_num_shard_bits(0)
        options.set_keep_log_file_num(2)
        with self._explaining("open"), ExitStack() as on_failure:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            self._claim = Claim(self.folder)
            on_failure.callback(self._claim.release)
            self._claim.database = self._database = Rdict(str(self.folder), options)
            self.identity = (self.folder / "IDENTITY").read_text().strip()
            self._on_disk = self._measure()
            on_failure.pop_all()
        scratch.HOMES.append(self.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with suppress(ValueError):
            scratch.HOMES.remove(self.folder)
        with self._explaining("close"), ExitStack() as in_any_case:
            in_any_case.callback(self._claim.release)
            self._database.close()

    def load(self) -> tuple[Engine, Note] | None:
        """The last checkpoint, if there is one."""
        with self._explaining("read"):
            if (raw := self._database.get(_MANIFEST)) is None:
                return None
            manifest = FORMAT.decode(raw, Manifest, f"the state in {self.folder}")
            engine = Engine(manifest.settings, manifest.shard, manifest.shards)
            self._stored, empty = manifest.tables, engine.tables()
            current = manifest.version == VERSION
            kept = self._stored.keys() & empty.keys()
            largest_first = sorted(kept, key=lambda name: -self._stored[name].rows)
            with ThreadPoolExecutor(2) as pool:  # One copies or indexes while the other reads.
                tables = pool.map(lambda it: self._read(it, empty[it], current), largest_first)
                engine.restore(dict(zip(largest_first, tables, strict=True)))
        return engine, manifest.note

    def save(self, engine: Engine, note: Note) -> None:
        self.write(self.capture(engine, note))

    def capture(self, engine: Engine, note: Note, *, whole: bool = False) -> Checkpoint:
        """Copy out what has changed. The engine may go on while the copy is written."""
        if self._unwritten:
            raise TagreuseError(f"an earlier checkpoint never reached {self.folder}: restart")
        self._unwritten = True
        tables = engine.tables()
        dropped = self._stored.keys() - tables.keys()  # Only an earlier version had them.
        self._stored = {name: it for name, it in self._stored.items() if name in tables}
        # An upgrade or a compaction has replaced some tables.
        whole |= any(it.rows != tables[name].head["saved"] for name, it in self._stored.items())
        sweeping = any(stored.sweep for stored in self._stored.values())
        if whole or (not sweeping and self._cost() > 1.25 * _size(tables) + _SLACK_BYTES):
            sweeping = True
            for stored in self._stored.values():
                stored.rows = 0 if whole else stored.rows
                stored.sweep = Sweep(stored.next_segment, stored.rows)

        batch = WriteBatch(raw_mode=True)
        for key, segment in self._segments(tables):
            batch.put(key, msgspec.msgpack.encode(segment))
            if batch.size_in_bytes() > _BATCH_BYTES:
                self._write(batch)
                batch = WriteBatch(raw_mode=True)
        for name in dropped:
            batch.delete_range(_key(name, 0), _key(name, 2**63))
        for name, stored in self._stored.items():
            if (sweep := stored.sweep) and sweep.next_row == sweep.rows:
                stored.first_segment, stored.sweep = sweep.first_segment, None
                batch.delete_range(_key(name, 0), _key(name, stored.first_segment))
                # A crash may have left some that were written ahead.
                batch.delete_range(_key(name, stored.next_segment), _key(name, 2**63))
        manifest = Manifest(
            VERSION, engine.settings, engine.shard, engine.shards, self._stored, note
        )
        batch.put(_MANIFEST, msgspec.msgpack.encode(manifest))
        swept = sweeping and not any(stored.sweep for stored in self._stored.values())
        # A small run is compacted often, and its files can wait.
        return Checkpoint(batch, batch.size_in_bytes(), swept and self._on_disk > _SLACK_BYTES // 2)

    def write(self, checkpoint: Checkpoint) -> None:
        """All of a checkpoint is kept, or none."""
        self._write(checkpoint.batch)
        self._unwritten = False
        if checkpoint.ends_sweep:
            self._remove_dropped()

    def settle(self, engine: Engine, note: Note) -> None:
        """Before closing, if all has been saved: leave little waste."""
        tables = engine.tables()
        saved = not self._unwritten and all(map(is_saved, tables.values()))
        if saved and self._on_disk > 3 * _size(tables) + _CLOSED_SLACK_BYTES:
            self._rewrite(engine, note)

    def purge(self, engine: Engine, note: Note) -> None:
        """Save the engine so that no file holds anything that it has forgotten."""
        old_files = [*self.folder.glob("*.sst"), *self.folder.glob("*.blob")]
        engine.compact()
        self._rewrite(engine, note)
        with self._explaining("purge"):
            if any(map(Path.exists, old_files)):  # rocksdict reports no failed compaction.
                raise OSError("its old files are still there. Is the disk full?")

    def records(self) -> Iterator[tuple[bytes, bytes]]:
        """Everything stored, for `put`. The manifest comes last and makes the copy count."""
        with self._explaining("read"):
            for key, value in self._database.items(backwards=True):
                yield cast(bytes, key), value

    def put(self, key: bytes, value: bytes) -> None:
        with self._explaining("write"):
            self._database.put(key, value)
        self._on_disk += len(value)

    def _rewrite(self, engine: Engine, note: Note) -> None:
        self.write(self.capture(engine, note, whole=True)._replace(ends_sweep=True))

    def _write(self, batch: WriteBatch) -> None:
        # rocksdict holds the GIL in a write but not in a flush, so the waiting is left to those.
        options, size = WriteOptions(), batch.size_in_bytes()
        options.disable_wal = size >= _FLUSHED_BYTES  # type: ignore[method-assign,assignment]
        with self._explaining("write"):
            self._database.write(batch, options)
            if size >= _FLUSHED_BYTES:
                self._database.flush()
            else:
                self._database.flush_wal(sync=True)
        self._on_disk += size

    def _remove_dropped(self) -> None:
        """This copies only keys. A blob file goes once none of them is left for it."""
        thoroughly = CompactOptions()
        thoroughly.set_bottommost_level_compaction(BottommostLevelCompaction.force())
        with self._explaining("write"):
            self._database.flush()
            self._database.compact_range(None, None, thoroughly)
            self._on_disk = self._measure()

    def _measure(self) -> int:
        return sum(size_of(it) for it in self.folder.iterdir() if it.stem.isdecimal())

    def _cost(self) -> int:
        segments = sum(it.next_segment - it.first_segment for it in self._stored.values())
        return self._on_disk + segments * _SEGMENT_COST

    def _segments(self, tables: dict[str, Table]) -> Iterator[tuple[bytes, Segment]]:
        """What has changed, and the sweep's next stretch. The tables then count as saved."""
        changed = sum(int(it.head["journaled"]) * (it.rows.itemsize + 4) for it in tables.values())
        to_sweep = 4 * changed + (128 << 10)
        for name, table in tables.items():
            rows, stored = filled(table), self._stored.setdefault(name, Stored(""))
            edited = table.journal[: table.head["journaled"]]
            if rows.dtype.names:
                rows["saved"][edited] = rows["saved"][stored.rows :] = True
            stretches = [range(stored.rows, len(rows))]
            if (sweep := stored.sweep) and to_sweep > 0:
                stretches.append(range(sweep.next_row, sweep.rows)[: to_sweep // rows.itemsize + 1])
                sweep.next_row += len(stretches[1])
                to_sweep -= len(stretches[1]) * rows.itemsize
            for segment in _cut_up(scratch.opaque(rows), edited, stretches):
                yield _key(name, stored.next_segment), segment
                stored.next_segment += 1
            stored.layout = _layout(rows.dtype)
            stored.rows, stored.wiped = len(rows), int(table.head["wiped"])
            table.head["saved"], table.head["journaled"] = len(rows), 0

    def _read(self, name: str, empty: Table, current: bool) -> Table:
        stored, dtype = self._stored[name], empty.rows.dtype
        as_stored = dtype if stored.layout == _layout(dtype) else _dtype(stored.layout)
        if current and as_stored != dtype:
            raise ValueError(f"its table {name} has another layout")

        def pieces() -> Iterator[Piece]:
            for number in range(stored.first_segment, stored.next_segment):
                raw = self._database[_key(name, number)] or b""
                places, rows = msgspec.msgpack.decode(raw, type=Segment).piece(as_stored)
                yield places, upgraded_rows(rows, dtype)

        table = assembled(dtype, stored.rows, stored.wiped, pieces())
        table.head["saved"] = stored.rows if as_stored == dtype else 0
        return table

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except TagreuseError:
            raise
        except Exception as error:  # rocksdict raises nothing more specific
            cause = "another process is using it" if "LOCK" in str(error) else error
            raise TagreuseError(f"can't {action} the state in {self.folder}: {cause}") from error


def _size(tables: dict[str, Table]) -> int:
    return sum(filled(table).nbytes for table in tables.values())


def _cut_up(rows: Rows, edited: Rows, stretches: list[range]) -> Iterator[Segment]:
    step, width = max(1, _SEGMENT_BYTES // (rows.itemsize + 4)), 4 if len(rows) < 2**31 else 8
    for start in range(0, len(edited), step):
        places = edited[start : start + step]
        yield Segment(places.astype(f"<i{width}").tobytes(), rows[places].view(np.uint8).data)
    for stretch in stretches:
        for start in stretch[::step]:
            yield Segment(start, rows[start : stretch.stop][:step].view(np.uint8).data)


@cache
def _layout(dtype: np.dtype[Any]) -> str:
    return " ".join("".join(map(str, field)) for field in dtype.descr)


def _dtype(layout: str) -> np.dtype[Any]:
    fields = re.findall(r"(\w+)([<|]\w+)(?:\((\d+),\))?", layout)
    return np.dtype([(name, kind, (int(count),) if count else ()) for name, kind, count in fields])


def _key(table: str, segment: int) -> bytes:
    return f"table/{table}/".encode() + segment.to_bytes(8)

"""An engine's checkpoints, in RocksDB.

A table is stored as a series of segments, each a list of rows. A checkpoint appends the rows that
are new or changed, so it costs what changed. When a table's segments add up to over twice its
size, the next checkpoints also sweep over it, each copying a stretch in proportion to its own size.
The segments from before the sweep are then dropped, which keeps restarts short.

    "manifest"               MessagePack: `Manifest`
    "table/NAME/" + number   MessagePack: `Segment`; the number is a big-endian uint64
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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

from tagreuse_state.compiled.table import Rows, Table, capacity_for, filled, with_room, zeros
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.formats import VERSION, Format, Versioned, upgraded_rows
from tagreuse_state.settings import Settings
from tagreuse_state.storage.claim import Claim
from tagreuse_state.storage.erasures import VERSION_ONE

_MANIFEST = b"manifest"
_SEGMENT_BYTES = 8 << 20
_FLUSHED_BYTES = 1 << 20
"""A checkpoint this large goes straight to its final file, and not also through RocksDB's log."""
_SEGMENT_COST = 4096
"""What reading one more segment is worth, in bytes."""


class Sweep(msgspec.Struct):
    """A copy of a table that is under way."""

    first_segment: int
    earlier_cost: int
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
    cost: int = 0
    sweep: Sweep | None = None

    def start_over(self) -> None:
        """The next checkpoint will write every row, and drop these segments."""
        self.rows, self.sweep = 0, Sweep(self.next_segment, self.cost, 0)


class Note(msgspec.Struct):
    """What is saved of a run besides its engine."""

    steps: int = 0
    """How many posts and other changes it has been given."""
    fingerprint: str | None = None
    """Of the dataset that it was built from, until it takes anything else."""
    simulated: bool = False
    lineages: list[str] = []
    """What ties it to its backups: see `erasures`."""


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
    """The first of consecutive rows, or each row's number as a little-endian int32."""
    rows: memoryview


class Checkpoint(NamedTuple):
    batch: WriteBatch
    size: int
    """Bytes."""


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
        options.set_min_blob_size(_SEGMENT_COST)
        options.set_max_open_files(128)
        options.set_keep_log_file_num(2)
        with self._explaining("open"), ExitStack() as on_failure:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            self._claim = Claim(self.folder)
            on_failure.callback(self._claim.release)
            self._claim.database = self._database = Rdict(str(self.folder), options)
            self.identity = (self.folder / "IDENTITY").read_text().strip()
            on_failure.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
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
            engine.restore({name: self._read(name, empty[name], current) for name in self._stored})
        return engine, manifest.note

    def start_over(self) -> None:
        """Let the next checkpoint be of a new engine with the same tables."""
        for stored in self._stored.values():
            stored.start_over()

    def save(self, engine: Engine, note: Note) -> None:
        self.write(self.capture(engine, note))

    def capture(self, engine: Engine, note: Note, *, whole: bool = False) -> Checkpoint:
        """Copy out what has changed. The engine may go on while the copy is written."""
        if self._unwritten:
            raise TagreuseError(f"an earlier checkpoint never reached {self.folder}: restart")
        self._unwritten = True
        batch = WriteBatch(raw_mode=True)
        for name, table in engine.tables().items():
            self._capture_table(batch, name, table, whole)
        manifest = Manifest(
            VERSION, engine.settings, engine.shard, engine.shards, self._stored, note
        )
        batch.put(_MANIFEST, msgspec.msgpack.encode(manifest))
        return Checkpoint(batch, batch.size_in_bytes())

    def write(self, checkpoint: Checkpoint, *, sync: bool = True) -> None:
        """All of a checkpoint is kept, or none. Only a power cut can lose one that isn't synced."""
        # rocksdict holds the GIL in a write but not in a flush, so the waiting is left to those.
        options, flushed = WriteOptions(), checkpoint.size >= _FLUSHED_BYTES
        options.disable_wal = flushed  # type: ignore[method-assign,assignment]
        with self._explaining("write"):
            self._database.write(checkpoint.batch, options)
            if flushed:
                self._database.flush()
            elif sync:
                self._database.flush_wal(sync=True)
        self._unwritten = False

    def purge(self, engine: Engine, note: Note) -> None:
        """Save the engine so that no file holds anything that it has forgotten."""
        old_files = [*self.folder.glob("*.sst"), *self.folder.glob("*.blob")]
        self.write(self.capture(engine, note, whole=True))
        thoroughly = CompactOptions()
        thoroughly.set_bottommost_level_compaction(BottommostLevelCompaction.force())
        with self._explaining("purge"):
            self._database.flush()
            self._database.compact_range(None, None, thoroughly)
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

    def _capture_table(self, batch: WriteBatch, name: str, table: Table, whole: bool) -> None:
        rows = filled(table)
        stored = self._stored.get(name) or self._stored.setdefault(name, Stored(_layout(rows)))
        edited = table.journal[: table.head["journaled"]]
        if rows.dtype.names:
            rows["saved"][edited] = rows["saved"][stored.rows :] = True
        if whole or (not stored.sweep and stored.cost > 2 * rows.nbytes + 64 * _SEGMENT_COST):
            stored.sweep = Sweep(stored.next_segment, stored.cost, stored.rows)

        stretches, sweep = [range(stored.rows, len(rows))], stored.sweep
        if sweep:
            share = 2 * (len(edited) + 16 * _SEGMENT_COST // rows.itemsize + 1)
            stop = sweep.rows if whole else min(sweep.next_row + share, sweep.rows)
            stretches.append(range(sweep.next_row, stop))
            sweep.next_row = stop
        for segment in _segments(_opaque(rows), edited, stretches):
            batch.put(_key(name, stored.next_segment), value := msgspec.msgpack.encode(segment))
            stored.next_segment += 1
            stored.cost += len(value) + _SEGMENT_COST
        if sweep and sweep.next_row == sweep.rows:
            batch.delete_range(_key(name, stored.first_segment), _key(name, sweep.first_segment))
            stored.first_segment, stored.sweep = sweep.first_segment, None
            stored.cost -= sweep.earlier_cost
        stored.rows, stored.wiped = len(rows), int(table.head["wiped"])
        table.head["saved"], table.head["journaled"] = len(rows), 0

    def _read(self, name: str, empty: Table, current: bool) -> Table:
        stored, dtype = self._stored[name], empty.rows.dtype
        as_stored = dtype if stored.layout == _layout(empty.rows) else _dtype(stored.layout)
        if current and as_stored != dtype:
            raise ValueError(f"its table {name} has another layout")
        table = empty._replace(rows=zeros(capacity_for(stored.rows, dtype.itemsize), as_stored))
        table = table._replace(journal=zeros(len(table.rows), np.int32))
        rows = _opaque(table.rows)
        for number in range(stored.first_segment, stored.next_segment):
            segment = msgspec.msgpack.decode(
                self._database[_key(name, number)] or b"", type=Segment
            )
            values = np.frombuffer(segment.rows, rows.dtype)
            if isinstance(segment.places, int):
                rows[segment.places :][: len(values)] = values
            else:
                rows[np.frombuffer(segment.places, "<i4")] = values
        table.head["used"] = table.head["saved"] = stored.rows
        table.head["wiped"] = stored.wiped
        if as_stored != dtype:
            table = table._replace(rows=upgraded_rows(filled(table), dtype))
            stored.layout = _layout(table.rows)
            stored.start_over()
        return with_room(table, 1)

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except TagreuseError:
            raise
        except Exception as error:  # rocksdict raises nothing more specific
            cause = "another process is using it" if "LOCK" in str(error) else error
            raise TagreuseError(f"can't {action} the state in {self.folder}: {cause}") from error


def _segments(rows: Rows, edited: Rows, stretches: list[range]) -> Iterator[Segment]:
    step = max(1, _SEGMENT_BYTES // rows.itemsize)
    for start in range(0, len(edited), step):
        places = edited[start : start + step]
        yield Segment(places.astype("<i4").tobytes(), rows[places].view(np.uint8).data)
    for stretch in stretches:
        for start in stretch[::step]:
            yield Segment(start, rows[start : stretch.stop][:step].view(np.uint8).data)


def _opaque(rows: Rows) -> Rows:
    """numpy copies records field by field, and plain bytes far faster."""
    return rows.view(f"V{rows.itemsize}")


def _layout(rows: Rows) -> str:
    return " ".join("".join(map(str, field)) for field in rows.dtype.descr)


def _dtype(layout: str) -> np.dtype[Any]:
    fields = re.findall(r"(\w+)([<|]\w+)(?:\((\d+),\))?", layout)
    return np.dtype([(name, kind, (int(count),) if count else ()) for name, kind, count in fields])


def _key(table: str, segment: int) -> bytes:
    return f"table/{table}/".encode() + segment.to_bytes(8)

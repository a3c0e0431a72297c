"""Taking a run out of the service: as a backup, or as its surviving posts.

A backup is a NumPy `.npz` archive, so a zip with a checksum on each member: `manifest` holds JSON,
and every other member one table's rows. It is made from memory, where deleted data has been wiped,
and so holds nothing that an old RocksDB file might.
"""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import IO

import msgspec
import numpy as np

from tagreuse_state.compiled.table import Rows, Table, filled, with_room
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.files import replacing
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import look_up
from tagreuse_state.memory.revision import posts_of
from tagreuse_state.posts import PRIVATE
from tagreuse_state.settings import Settings
from tagreuse_state.storage.live import SIMULATED
from tagreuse_state.storage.store import Store, Versioned

FORMAT_VERSION = 1
_POSTS_AT_ONCE = 250
_DAMAGE = zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, OSError, RuntimeError


class _Manifest(Versioned):
    settings: Settings
    wiped: dict[str, int]
    simulated: bool


class Backup:
    """A copy of a run as it stands. The engine may go on while this is written."""

    def __init__(self, engine: Engine, simulated: bool) -> None:
        tables = engine.tables()
        wiped = {name: int(table.head["wiped"]) for name, table in tables.items()}
        manifest = msgspec.json.encode(_Manifest(FORMAT_VERSION, engine.settings, wiped, simulated))
        self._arrays = {"manifest": np.frombuffer(manifest, np.uint8)}
        self._arrays |= {name: _copy(filled(table)) for name, table in tables.items()}

    def write(self, file: IO[bytes]) -> None:
        np.savez(file, allow_pickle=False, **self._arrays)


def read_backup(path: Path) -> tuple[Engine, bool]:
    """The run, and whether it holds simulated posts."""
    with path.open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file)
            # numpy trusts a table's header, and may stop reading before the checksum is due.
            if member := archive.zip and archive.zip.testzip():
                raise ValueError(f"{member} fails its checksum")
            raw = bytes(archive["manifest"])
            if (version := msgspec.json.decode(raw, type=Versioned).version) != FORMAT_VERSION:
                raise TagreuseError(
                    f"{path} has format version {version}, and this release reads version "
                    f"{FORMAT_VERSION}: upgrade tagreuse"
                )
            manifest = msgspec.json.decode(raw, type=_Manifest)
            engine = Engine(manifest.settings)
            tables = engine.tables().items()
            engine.restore({it: _table(t, archive[it], manifest.wiped[it]) for it, t in tables})
        except (*_DAMAGE, msgspec.DecodeError) as error:
            raise TagreuseError(f"{path} is damaged, or is no tagreuse backup: {error}") from error
    return engine, manifest.simulated


def restore(backup: Path, folder: Path) -> Engine:
    """Make a backup into a new run's folder, which appears whole or not at all."""
    if folder.exists() and any(folder.iterdir()):
        raise TagreuseError(f"{folder} is not empty; move it away, or restore under another name")
    engine, simulated = read_backup(backup)
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=".restoring-", dir=folder.parent))
    try:
        with Store(draft) as store:
            store.save(engine, SIMULATED * simulated)
        draft.replace(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return engine


def private_file(path: Path) -> AbstractContextManager[IO[bytes]]:
    """For a backup or an export, which hold private posts: only its owner can read it."""
    return replacing(path, 0o600)


def surviving_posts(engine: Engine, simulated: bool, user: str | None) -> Iterator[bytes]:
    """Pieces of JSON Lines, in stream order. The engine may go on once this has returned."""
    state = engine.state
    if user is not None:
        posts = posts_of(state, int(look_up(state.text, state.users, [user])[0]))
        return iter(list(_lines(state, posts, simulated)))
    needed = "text", "users", "resources", "tags", "phrases", "posts", "assignments"
    tables = {name: getattr(state, name) for name in needed}
    state = state._replace(**{n: it._replace(rows=_copy(filled(it))) for n, it in tables.items()})
    return _lines(state, np.flatnonzero(state.posts.rows["size"]), simulated)


def _lines(state: Folksonomy, numbers: Rows, simulated: bool) -> Iterator[bytes]:
    text = state.text.rows.data

    def texts(names: Table, rows: Rows) -> list[str]:
        starts, lengths = (names.rows[it][rows].tolist() for it in ("text_start", "text_length"))
        return [str(text[at : at + n], "utf-8") for at, n in zip(starts, lengths, strict=True)]

    for start in range(0, len(numbers), _POSTS_AT_ONCE):
        posts = state.posts.rows[numbers[start : start + _POSTS_AT_ONCE]]
        spans = posts[["first_assignment", "size"]].tolist()
        uses = state.assignments.rows[[first + i for first, size in spans for i in range(size)]]
        spellings = texts(state.phrases, uses["spelling"]), texts(state.tags, uses["tag"])
        tags = (spelling or tag for spelling, tag in zip(*spellings, strict=True))
        lines = []
        for user, resource, title, (size, time, flags) in zip(
            texts(state.users, posts["user"]),
            texts(state.resources, posts["resource"]),
            texts(state.phrases, posts["title"]),
            posts[["size", "time", "flags"]].tolist(),
            strict=True,
        ):
            line = {"user": user, "resource": resource, "tags": list(islice(tags, size))}
            optional = {"title": title, "private": bool(flags & PRIVATE), "simulated": simulated}
            present = {name: value for name, value in optional.items() if value}
            lines.append({**line, "time": int(time) if time.is_integer() else time, **present})
        yield msgspec.json.Encoder().encode_lines(lines)


def _copy(rows: Rows) -> Rows:
    """numpy copies records field by field, and plain bytes far faster."""
    return rows.view(np.uint8).copy().view(rows.dtype)


def _table(empty: Table, rows: Rows, wiped: int) -> Table:
    if rows.dtype != empty.rows.dtype:
        raise ValueError("one of its tables has another layout")
    empty.head["used"], empty.head["wiped"] = len(rows), wiped
    return with_room(empty._replace(rows=rows), 1)

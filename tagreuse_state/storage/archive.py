"""Backups.

A backup is a NumPy `.npz` archive, so a zip with a checksum on each member: `manifest` holds JSON,
and every other member one table's rows. It is made from memory, where deleted data has been wiped,
and so holds nothing that an old RocksDB file might.
"""

import logging
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, NamedTuple

import msgspec
import numpy as np

from tagreuse_state.changes import EraseUser
from tagreuse_state.compiled.table import Rows, Table, copied, filled, with_room
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.files import drafting, replacing
from tagreuse_state.formats import VERSION, Format, Versioned, upgraded_rows
from tagreuse_state.memory.names import strings_of
from tagreuse_state.settings import Settings
from tagreuse_state.storage import erasures
from tagreuse_state.storage.erasures import Erasure, Origin
from tagreuse_state.storage.integrity import check_integrity
from tagreuse_state.storage.store import Note, Store

FORMAT = Format(msgspec.json)
_DAMAGE = zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, OSError, RuntimeError

log = logging.getLogger("tagreuse")


class _Manifest(Versioned):
    settings: Settings
    wiped: dict[str, int]
    simulated: bool
    origin: Origin = msgspec.field(default_factory=Origin)


class Backup:
    """A copy of a run as it stands. The engine may go on while this is written."""

    def __init__(self, engine: Engine, simulated: bool, origin: Origin) -> None:
        tables = engine.tables()
        wiped = {name: int(table.head["wiped"]) for name, table in tables.items()}
        manifest = _Manifest(VERSION, engine.settings, wiped, simulated, origin)
        self._arrays = {"manifest": np.frombuffer(msgspec.json.encode(manifest), np.uint8)}
        self._arrays |= {name: copied(table) for name, table in tables.items()}

    def write(self, file: IO[bytes]) -> None:
        np.savez(file, allow_pickle=False, **self._arrays)


class Saved(NamedTuple):
    engine: Engine
    simulated: bool
    origin: Origin


def read_backup(path: Path) -> Saved:
    with path.open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file)
            # numpy trusts a table's header, and may stop reading before the checksum is due.
            if member := archive.zip and archive.zip.testzip():
                raise ValueError(f"{member} fails its checksum")
            manifest = FORMAT.decode(bytes(archive["manifest"]), _Manifest, str(path))
            engine, tables = Engine(manifest.settings), {}
            for name, wiped in manifest.wiped.items():
                empty, rows = engine.tables()[name], archive[name]
                if manifest.version < VERSION:
                    rows = upgraded_rows(rows, empty.rows.dtype)
                tables[name] = _table(empty, rows, wiped)
            engine.restore(tables)
            check_integrity(engine)
        except (*_DAMAGE, msgspec.DecodeError) as error:
            raise TagreuseError(f"{path} is damaged, or is no tagreuse backup: {error}") from error
    return Saved(engine, manifest.simulated, manifest.origin)


def restore(
    backup: Path, folder: Path, from_topic: Callable[[str], Iterable[Erasure]] = lambda _: ()
) -> Engine:
    """Make a backup into a new run's folder, which appears whole or not at all.

    Users who have been erased since are left out. `from_topic` reads a list that is on Kafka.
    """
    if folder.exists() and any(folder.iterdir()):
        raise TagreuseError(f"{folder} is not empty; move it away, or restore under another name")
    engine, simulated, origin = read_backup(backup)
    listed = [
        *_listed_near(backup, folder, origin),
        *(from_topic(origin.topic) if origin.topic else ()),
    ]
    state = engine.state
    users = strings_of(state.text, state.users, np.flatnonzero(filled(state.users)["key"]))
    if erased := erasures.erased_since(origin, listed, users):
        engine.apply(map(EraseUser, erased))
        log.info(f"Users left out, as they have been erased since the backup: {len(erased):,}.")

    folder.parent.mkdir(parents=True, exist_ok=True)
    with drafting(folder) as draft, Store(draft) as store:
        store.save(engine, Note(engine.position, None, simulated, origin.lineages))
    return engine


def private_file(path: Path) -> AbstractContextManager[IO[bytes]]:
    """For a backup or an export, which hold private posts: only its owner can read it."""
    return replacing(path, 0o600)


def _listed_near(backup: Path, folder: Path, origin: Origin) -> list[Erasure]:
    source = [Path(origin.folder), Path(origin.folder).parent] if origin.folder else []
    lists = erasures.lists_in([backup.parent, folder.parent, *folder.parent.glob("*/"), *source])
    listed = [it for path in lists for it in erasures.parse(path.read_bytes().splitlines())]
    if origin.lineages[0] == erasures.VERSION_ONE:
        log.warning("This backup is from release 0.1, so only some later erasures can be applied.")
    elif not (
        origin.topic
        or erasures.digest(origin.lineages[0], erasures.NOBODY) in {it.digest for it in listed}
    ):
        log.warning(
            "The run's list of erasures is not here, so users who were erased since the backup may "
            f"be back. Put its file {erasures.FILE_NAME} beside the backup, and restore again."
        )
    return listed


def _table(empty: Table, rows: Rows, wiped: int) -> Table:
    if rows.dtype != empty.rows.dtype or rows.ndim != 1 or not 0 <= wiped < len(rows):
        raise ValueError("one of its tables has another layout")
    empty.head["used"], empty.head["wiped"] = len(rows), wiped
    return with_room(empty._replace(rows=rows), 1)

"""Files, whether they lie in a folder or an archive, and whether compressed or not."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePath, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any

from producers.reading.limits import FREE_EXPANSION, MAX_EXPANSION, MAX_FILES
from tagreuse_state.errors import TagreuseError

CHUNK_SIZE = 4 * 2**20
ZIP_SIGNATURE = b"PK\x03\x04"
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
SIGNATURES = {".gz": rb"\x1f\x8b", ".bz2": rb"BZh[1-9]", ".xz": rb"\xfd7zXZ\x00"}
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
DAMAGE = (EOFError, OSError, ValueError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile,
          zlib.error)  # fmt: skip


def plain(path: PurePath) -> PurePath:
    """The path without the suffix of a compression."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


@dataclass(frozen=True)
class File:
    path: PurePosixPath
    """Its place in the folder or archive that the user named."""
    label: str
    """What messages call it."""
    open_stored: Callable[[], IO[bytes]]
    stored_size: int
    owner: str = ""
    """Whose archive it is part of."""

    @classmethod
    def at(cls, path: Path, root: Path | None = None) -> File:
        place = PurePosixPath(path.relative_to(root or path.parent).as_posix())
        return cls(place, str(path), lambda: path.open("rb"), path.stat().st_size)

    @property
    def name(self) -> str:
        return plain(self.path).name.lower()

    def chunks(self, size: int = CHUNK_SIZE) -> Iterator[bytes]:
        """The content, decompressed, in pieces that end with a line where they can."""
        with reporting_damage(self.label), self.open_stored() as stored:
            start = stored.read(8)
            stored.seek(0)
            packed = [suffix for suffix, magic in SIGNATURES.items() if re.match(magic, start)]
            stream: IO[bytes] = COMPRESSIONS[packed[0]](stored) if packed else stored
            while chunk := stream.read(size) + stream.readline(size):
                if packed:
                    consumed = min(stored.tell(), self.stored_size)
                    check_expansion(self.label, stream.tell(), consumed)
                yield chunk

    def start(self) -> bytes:
        return next(self.chunks(512), b"")

    def read(self) -> bytes:
        return b"".join(self.chunks())


@contextmanager
def reporting_damage(label: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # zipfile's way to refuse a member
        cause = "a password" if "password" in str(error) else "a compression that we can't read"
        raise TagreuseError(f"{label} has {cause}. Unpack it first.") from error
    except DAMAGE as error:
        if isinstance(error, OSError) and error.errno:
            raise TagreuseError(f"Can't read {label}: {error.strerror}.") from error
        advice = "Download or copy it again."
        raise TagreuseError(f"{label} is a cut-off or damaged archive. {advice}") from error


def check_expansion(label: str, unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_EXPANSION, MAX_EXPANSION * packed):
        raise TagreuseError(
            f"{label} expands to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If you trust it, unpack it first."
        )


def contents(path: Path, opened: ExitStack) -> list[File] | None:
    """The files in a folder or an archive, by name, or None if `path` is neither."""
    with reporting_damage(str(path)):
        if path.is_dir():
            found = _folder(path)
        elif (start := File.at(path).start()).startswith((ZIP_SIGNATURE, b"PK\x05\x06")):
            archive = opened.enter_context(zipfile.ZipFile(path))
            if WORKBOOK_PARTS & set(archive.namelist()):
                return None
            found = _zip(path, archive)
        elif start[257:263] in (b"ustar\0", b"ustar "):
            found = _tar(path, opened)
        else:
            return None
        files = list(islice(found, MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise TagreuseError(f"{path} holds more than {MAX_FILES:,} files, which is the limit.")
    visible = (file for file in files if not any(map(_hidden, file.path.parts)))
    return sorted(visible, key=lambda file: file.path)


def _hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name == "__MACOSX"


def _folder(root: Path) -> Iterator[File]:
    def fail(error: OSError) -> None:
        raise error

    for folder, subfolders, names in os.walk(root, onerror=fail):
        subfolders[:] = [name for name in subfolders if not _hidden(name)]
        paths = (Path(folder, name) for name in names)
        yield from (File.at(path, root) for path in paths if path.is_file())


def _zip(path: Path, archive: zipfile.ZipFile) -> Iterator[File]:
    members = [member for member in archive.infolist() if not member.is_dir()]
    # zipfile never returns more than a member's declared size.
    check_expansion(str(path), sum(member.file_size for member in members), path.stat().st_size)
    for member in members:
        place = PurePosixPath(member.filename)
        yield File(place, f"{path}/{place}", partial(archive.open, member), member.compress_size)


def _tar(path: Path, opened: ExitStack) -> Iterator[File]:
    """A compressed tar can only be read from its start, so its files are copied out once."""
    folder = Path(opened.enter_context(TemporaryDirectory()))
    unpacked = 0
    with tarfile.open(path) as archive:
        for number, member in enumerate(archive):
            unpacked += member.size + tarfile.BLOCKSIZE
            check_expansion(str(path), unpacked, path.stat().st_size)
            if member.isfile() and (content := archive.extractfile(member)):
                with (folder / str(number)).open("wb") as copy:
                    shutil.copyfileobj(content, copy)
                place = PurePosixPath(member.name)
                yield replace(File.at(folder / str(number)), path=place, label=f"{path}/{place}")

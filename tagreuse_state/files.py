"""Where to write, and how to write a file so that a failure leaves the earlier one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from tagreuse_state.errors import TagreuseError


def cache_folder() -> Path | None:
    """Unless it can't be written."""
    import platformdirs

    folder = Path(os.environ.get("TAGREUSE_CACHE") or platformdirs.user_cache_dir("tagreuse"))
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def size_of(file: Path) -> int:
    """0 if it has just gone, as RocksDB's files do."""
    with suppress(FileNotFoundError):
        return file.stat().st_size
    return 0


def check_writable(path: Path) -> None:
    if not path.parent.is_dir():
        raise TagreuseError(f"Can't write {path}: there is no folder {path.parent}.")
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        raise TagreuseError(f"Can't write {path}: it is not a regular file.")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Where to make a file or folder that then replaces `path`, or what that links to."""
    target = Path(os.path.realpath(path))
    with TemporaryDirectory(prefix=".writing-", dir=target.parent) as folder:
        yield (draft := Path(folder, path.name))
        draft.replace(target)


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """A file that is drafted, and synced to disk."""
    check_writable(path)
    try:
        with drafting(path) as draft:
            draft.touch(mode)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
    except OSError as error:
        raise TagreuseError(f"Can't write {path}: {error.strerror or error}.") from error

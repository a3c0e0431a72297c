"""Writing a file so that a failure leaves the earlier one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from tagreuse_state.errors import TagreuseError


def check_writable(path: Path) -> None:
    if not path.parent.is_dir():
        raise TagreuseError(f"Can't write {path}: there is no folder {path.parent}.")
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        raise TagreuseError(f"Can't write {path}: it is not a regular file.")


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path`, or of what that links to, only once it is whole."""
    check_writable(path)
    target = Path(os.path.realpath(path))
    try:
        with TemporaryDirectory(prefix=".writing-", dir=target.parent) as folder:
            draft = Path(folder, path.name)
            draft.touch(mode)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise TagreuseError(f"Can't write {path}: {error.strerror or error}.") from error

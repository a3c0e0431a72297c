"""Downloads one file, with a progress bar."""

from collections.abc import Callable
from pathlib import Path

import pooch
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from tagreuse_state.errors import TagreuseError
from tagreuse_state.files import drafting

TIMEOUT = (5, 30)
"""Seconds to connect, and to wait for more data."""


class Bar:
    """rich's bar, behind the interface that pooch expects."""

    total = 0

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.task = progress.add_task("", total=None)

    def update(self, count: int) -> None:
        self.progress.update(self.task, total=self.total or None, advance=count)

    def reset(self) -> None:
        self.progress.reset(self.task)

    def close(self) -> None:
        self.progress.refresh()


def download(url: str, path: Path, verify: Callable[[Path], None]) -> None:
    """Put the file at `path` only once it is whole and `verify` has passed it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = BarColumn(), DownloadColumn(), TimeRemainingColumn()
    with drafting(path) as fetched:
        try:
            with Progress(*columns, console=Console(stderr=True)) as progress:
                fetch = pooch.HTTPDownloader(Bar(progress), chunk_size=2**16, timeout=TIMEOUT)
                fetch(url, str(fetched), None)
        except OSError as error:  # as all of requests' errors are
            response = getattr(error, "response", None)
            cause = error.strerror or "the connection failed"
            cause = cause if response is None else f"the server answered {response.status_code}"
            raise TagreuseError(
                f"Can't download {path.name}: {cause}. Get {url} some other way and put it at "
                f"{path}, or give the path of the archive or its folder as DATA."
            ) from error
        verify(fetched)

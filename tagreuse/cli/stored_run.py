"""What `backup` and `export` share: a run, in a folder or behind a service, and a file to fill."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import click

from tagreuse_state.errors import TagreuseError
from tagreuse_state.settings import LIVE_SETTINGS, check_run_name

if TYPE_CHECKING:
    from tagreuse_state.storage.run import Run

Command = Callable[..., Any]


class StoredRun(NamedTuple):
    name: str
    state: Path | None
    url: str | None

    def load(self) -> "Run":
        """The run, already closed."""
        from tagreuse_state.storage.run import HalfBuilt, Run, is_run

        assert self.state
        if not is_run(folder := self.state / self.name):
            others = (
                ", ".join(sorted(it.name for it in self.state.iterdir() if is_run(it))) or "none"
            )
            raise TagreuseError(f"{self.state} has no run named {self.name}; it has {others}")
        try:
            run = Run.live(folder, LIVE_SETTINGS, {}, 0)
        except HalfBuilt:
            raise
        except TagreuseError as error:
            raise TagreuseError(f"{error}. While a service runs, ask it with --url") from error
        run.close()
        return run

    def download(self, route: str, file: IO[bytes], **parameters: str) -> None:
        import asyncio

        from streams.web.client import download

        url = f"{(self.url or '').rstrip('/')}/runs/{self.name}/{route}"
        asyncio.run(download(url, parameters, file))


def stored_run_options(command: Command) -> Command:
    """Pass the command a `run: StoredRun` and an `out: Path`."""

    @click.option("--url", help="A running service or worker, such as http://127.0.0.1:6066.")
    @click.option(
        "--state",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="Or the folder of the runs, while nothing serves it.",
    )
    @click.option("--run", default="default", show_default=True, help="The run's name.")
    @click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
    @functools.wraps(command)
    def with_run(url: str | None, state: Path | None, run: str, **others: Any) -> Any:
        if bool(url) == bool(state):
            raise click.UsageError("Give either --url or --state.")
        return command(run=StoredRun(check_run_name(run), state, url), **others)

    return with_run

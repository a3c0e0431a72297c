"""What `backup` and `export` share: a run, in a folder or behind a service, and a file to fill."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from tagreuse.cli.files import ANY_FILE, EXISTING_FOLDER
from tagreuse.cli.options import passed_as, together
from tagreuse_state.errors import TagreuseError
from tagreuse_state.settings import LIVE_SETTINGS, check_run_name

if TYPE_CHECKING:
    from tagreuse_state.storage.run import Run


@dataclass(frozen=True)
class StoredRun:
    name: str
    state: Path | None
    url: str | None

    def __post_init__(self) -> None:
        if bool(self.url) == bool(self.state):
            raise click.UsageError("Give either --url or --state.")
        check_run_name(self.name)

    def load(self) -> Run:
        """The run, already closed."""
        from tagreuse_state.storage.run import HalfBuilt, Run, is_run

        assert self.state
        if not is_run(folder := self.state / self.name):
            others = ", ".join(sorted(it.name for it in self.state.iterdir() if is_run(it)))
            raise TagreuseError(
                f"{self.state} has no run named {self.name}; it has {others or 'none'}"
            )
        try:
            run = Run.live(folder, LIVE_SETTINGS, {}, 0)
        except HalfBuilt:
            raise
        except TagreuseError as error:
            raise TagreuseError(f"{error}. While a service runs, ask it with --url") from error
        run.close()
        return run

    def download(self, route: str, file: IO[bytes], **parameters: str) -> None:
        from streams.web.client import download

        url = f"{(self.url or '').rstrip('/')}/runs/{self.name}/{route}"
        asyncio.run(download(url, parameters, file))

    def ask(self, route: str) -> Any:
        from streams.web.client import Client

        async def ask() -> Any:
            async with Client((self.url or "").rstrip("/")) as client:
                return await client.json("GET", f"/runs/{self.name}/{route}")

        return asyncio.run(ask())


stored_run_options = together(
    click.option("--url", help="A running service or worker, such as http://127.0.0.1:6066."),
    click.option(
        "--state", type=EXISTING_FOLDER, help="Or the folder of the runs, while nothing serves it."
    ),
    click.option("--run", "name", default="default", show_default=True, help="The run's name."),
    click.option("--out", required=True, type=ANY_FILE),
    passed_as("run", StoredRun),
)

"""What the routes need from the process that holds the runs."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from prometheus_client import CollectorRegistry

from tagreuse_state.changes import Change
from tagreuse_state.engine import Engine


class Refusal(Exception):
    """An answer other than 200, with its cause. A plain `TagreuseError` is a 400."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


def no_such_run(name: str) -> Refusal:
    return Refusal(404, f"there is no run named {name}; its first post creates it")


class Elsewhere(Exception):
    """The worker at this address can answer."""

    def __init__(self, url: str) -> None:
        self.url = url


class Backend(Protocol):
    @property
    def prometheus(self) -> CollectorRegistry: ...

    def health(self) -> dict[str, Any]:
        """At least a `status`, which is `ok` if all is well."""

    async def runs(self) -> list[dict[str, Any]]:
        """Each run's report, which may lack the results."""

    async def report(self, name: str) -> dict[str, Any]:
        """A run's progress and results, as on the metrics topic."""

    def engine(self, name: str) -> AbstractAsyncContextManager[Engine]:
        """Borrow a run's engine, which stands still as long as the borrower awaits nothing."""

    def count_reject(self) -> None:
        """A post or another change was refused as invalid."""

    async def submit(self, name: str, changes: Sequence[Change]) -> None:
        """Return once the changes would survive a crash. A post creates the run if need be."""

"""Learning from a run's owner which of a request's changes it passed over."""

import asyncio
from contextlib import suppress

import aiohttp
import msgspec
from aiohttp import web

from streams.kafka.registry import Registered
from streams.web.backend import Refusal
from streams.web.routes import json_response
from streams.worker.worker import Unavailable, Worker
from tagreuse_state.changes import PassedOver
from tagreuse_state.errors import TagreuseError

_PATH = "/runs/{run}/passed-over/{first:[0-9]{1,19}}/{last:[0-9]{1,19}}"
_POLL_SECONDS = 0.002


def patience(changes: int) -> float:
    """The seconds for which a request waits to hear."""
    return 2 + min(changes, 20_000) / 1000


class Verdicts:
    def __init__(self, worker: Worker, token: str | None) -> None:
        self._worker = worker
        self._peers = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {token}"} if token else {}
        )
        self.route = web.get(_PATH, self._answer_peer)

    async def close(self) -> None:
        await self._peers.close()

    async def ask(
        self, name: str, run: Registered, positions: list[int]
    ) -> list[PassedOver] | None:
        """For the changes at these positions of the posts topic. None if it can't be told."""
        first, last = min(positions), max(positions)
        places = {position: place for place, position in enumerate(positions, 1)}
        with suppress(TagreuseError, TimeoutError, aiohttp.ClientError, msgspec.DecodeError):
            async with asyncio.timeout(patience(len(positions))):
                if owner := self._worker.other_owner(run):
                    url = f"{owner}/runs/{name}/passed-over/{first}/{last}"
                    async with self._peers.get(url, allow_redirects=False) as response:
                        found = msgspec.json.decode(await response.read(), type=list[PassedOver])
                else:
                    found = await self._await_here(run, first, last)
            return [PassedOver(places[it.change], it.reason) for it in found if it.change in places]
        return None

    async def _await_here(self, run: Registered, first: int, last: int) -> list[PassedOver]:
        while True:
            with suppress(Unavailable):  # A new run's shard is yet to be opened.
                async with self._worker.shard(run) as (shard, _):
                    if (found := shard.receipts.between(first, last)) is not None:
                        return found
            await asyncio.sleep(_POLL_SECONDS)

    async def _answer_peer(self, request: web.Request) -> web.Response:
        name = request.match_info["run"]
        first, last = int(request.match_info["first"]), int(request.match_info["last"])
        try:
            async with asyncio.timeout(patience(last - first + 1)):
                while name not in self._worker.registry.runs:  # The other has heard of it first.
                    await asyncio.sleep(_POLL_SECONDS)
                run = self._worker.registry.runs[name]
                return json_response(await self._await_here(run, first, last))
        except TimeoutError:
            raise Refusal(503, "the run has yet to apply these changes") from None

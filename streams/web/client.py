"""Asking a running service."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import IO, Any, Self

import aiohttp

from streams.web.guards import TOKEN_VARIABLE, token_from_environment
from tagreuse_state.errors import TagreuseError

_ATTEMPTS = 30


class Client:
    def __init__(self, url: str) -> None:
        token = token_from_environment()
        self._url = url if "://" in url else f"http://{url}"
        self._session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=aiohttp.ClientTimeout(connect=5, sock_read=120),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def json(self, method: str, path: str, **options: Any) -> Any:
        async with self.request(method, path, "Content-Type", **options) as response:
            return await response.json()

    @asynccontextmanager
    async def request(
        self, method: str, path: str, header: str, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Wait out a rebalance, and fail unless the whole answer comes, with this header."""
        url = self._url + path
        try:
            for attempt in range(1, _ATTEMPTS + 1):
                async with self._session.request(method, url, **options) as response:
                    if response.status == 200 and header in response.headers:
                        yield response
                        return
                    if response.status != 503 or attempt == _ATTEMPTS:
                        raise TagreuseError(f"{url}: {await _cause(response)}")
                await asyncio.sleep(1)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise TagreuseError(f"can't fetch {url}: {str(error) or 'it timed out'}") from error


async def download(url: str, parameters: dict[str, str], file: IO[bytes]) -> None:
    async with (
        Client(url) as client,
        client.request("GET", "", "Content-Disposition", params=parameters) as response,
    ):
        async for piece in response.content.iter_any():
            file.write(piece)


async def _cause(response: aiohttp.ClientResponse) -> str:
    if response.status == 401:
        return f"set {TOKEN_VARIABLE} to the service's token"
    try:
        return str((await response.json())["error"])
    except aiohttp.ContentTypeError, ValueError, LookupError, TypeError:
        return f"its answer ({response.status}) is not tagreuse's"

"""Fetching a file from a running service."""

import asyncio
from typing import IO

import aiohttp

from streams.web.guards import TOKEN_VARIABLE, token_from_environment
from tagreuse_state.errors import TagreuseError

_ATTEMPTS = 30


async def download(url: str, parameters: dict[str, str], file: IO[bytes]) -> None:
    """Wait out a rebalance, and fail unless the whole answer has come."""
    token = token_from_environment()
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    timeout = aiohttp.ClientTimeout(connect=5, sock_read=120)
    url = url if "://" in url else f"http://{url}"
    try:
        async with aiohttp.ClientSession(headers=headers, timeout=timeout) as session:
            for attempt in range(1, _ATTEMPTS + 1):
                async with session.get(url, params=parameters) as response:
                    if response.status == 200 and "Content-Disposition" in response.headers:
                        async for piece in response.content.iter_any():
                            file.write(piece)
                        return
                    if response.status != 503 or attempt == _ATTEMPTS:
                        raise TagreuseError(f"{url}: {await _cause(response)}")
                await asyncio.sleep(1)
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise TagreuseError(f"can't fetch {url}: {str(error) or 'it timed out'}") from error


async def _cause(response: aiohttp.ClientResponse) -> str:
    if response.status == 401:
        return f"set {TOKEN_VARIABLE} to the service's token"
    try:
        return str((await response.json())["error"])
    except (aiohttp.ContentTypeError, ValueError, LookupError, TypeError):
        return f"its answer ({response.status}) is not tagreuse's"

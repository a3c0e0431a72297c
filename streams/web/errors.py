"""Every error is JSON, also those that aiohttp answers before or after our routes have a say."""

import asyncio
from typing import Any

from aiohttp import EMPTY_PAYLOAD, StreamReader, web
from aiohttp.http import HttpProcessingError
from aiohttp.http_exceptions import LineTooLong

from streams.web.guards import RESPONSE_HEADERS
from streams.web.routes import json_response

MAX_URL_BYTES = 1 << 18
"""Enough for the longest title, in any script."""
MAX_HEADER_BYTES = 8190


class JsonRunner(web.AppRunner):
    def __init__(self, application: web.Application) -> None:
        super().__init__(application, shutdown_timeout=5)

    async def _make_server(self) -> web.Server:
        plain = await super()._make_server()

        async def handle(request: Any) -> web.StreamResponse:
            try:
                return await plain.request_handler(request)
            except web.HTTPError as error:
                cause = f"{error.reason}; see /openapi.json"
                response = json_response({"error": cause}, error.status)
                response.headers.extend(("Allow", it) for it in error.headers.getall("Allow", ()))
                return response

        return _Server(handle, request_factory=plain.request_factory)


class _Server(web.Server):
    def __call__(self) -> web.RequestHandler:
        return _Connection(
            self,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]  # URLs hold users and their tags.
            max_line_size=MAX_URL_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            auto_decompress=False,
        )


class _Connection(web.RequestHandler):
    _body: StreamReader = EMPTY_PAYLOAD
    """Of the latest request."""

    def data_received(self, data: bytes) -> None:
        """aiohttp queues a bad chunk's error behind its request, which would wait for ever."""
        super().data_received(data)
        if self._messages and (body := self._messages[-1][1]) is not self._body:
            if not self._body.is_eof():
                self._body.set_exception(HttpProcessingError())
            self._body = body

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        if isinstance(exc, LineTooLong):
            status, cause = (
                400,
                (
                    f"a URL may have {MAX_URL_BYTES:,} bytes, and a header {MAX_HEADER_BYTES:,}; "
                    "send a long question as JSON, with POST"
                ),
            )
        elif isinstance(exc, HttpProcessingError | web.RequestPayloadError):
            status, cause = (
                400,
                "the request is not valid HTTP; check its URL's encoding, and any chunks",
            )
        else:  # Only our own faults are logged: the others' messages quote users' text.
            super().handle_error(request, status, exc, message)
            cause = "the service failed; its log has the cause"
        response = json_response({"error": cause}, status)
        response.headers.update(RESPONSE_HEADERS)
        response.force_close()
        return response

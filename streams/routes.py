"""The worker's web routes. Faust's own pages, which expose its tables, are left out."""

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from streams.worker import Worker


def add_routes(application: web.Application, worker: Worker) -> None:
    async def health(_: web.Request) -> web.Response:
        healthy, state = worker.health()
        return web.json_response(state, status=200 if healthy else 503)

    async def metrics(_: web.Request) -> web.Response:
        body = generate_latest(worker.monitor.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    application.add_routes([web.get("/health", health), web.get("/metrics", metrics)])

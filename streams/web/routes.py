"""The API's routes. A handler's docstring describes it in the OpenAPI document."""

import asyncio
import io
import time
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from typing import IO, Any, cast
from weakref import WeakKeyDictionary

import msgspec
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from producers.provenance import provenance_notes, qualifiers
from streams.web.backend import Accepted, Backend, Refusal
from streams.web.curve import Curve
from streams.web.guards import has_token
from streams.web.openapi import Route
from streams.web.users import Users, find_users
from tagreuse_state.changes import (
    Change,
    DeletePost,
    DeleteResource,
    MergeTags,
    Name,
    RenameTags,
    Vocabulary,
    decode_change,
    json_object,
    make_change,
)
from tagreuse_state.content.sentences import vector_of
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.protocol_notes import headline_pair, protocol_note, served_notes
from tagreuse_state.settings import check_run_name
from tagreuse_state.storage import archive
from tagreuse_state.storage.export import surviving_posts
from tagreuse_state.storage.tag_list import Page, TagList, list_tags
from tagreuse_state.suggesting.question import Answer, Question, make_question
from tagreuse_state.suggesting.suggestions import suggest

MAX_BODY_BYTES = 8 << 20
MAX_CHANGES = 20_000
"""Or questions, in one request."""
_PROGRESS = "run", "id", "status", "error", "data", "simulated", "posts", "position", "total", "lag"


class WhosePosts(msgspec.Struct, forbid_unknown_fields=True):
    user: Name | msgspec.UnsetType = msgspec.UNSET


class Api:
    def __init__(self, backend: Backend, token: str | None, min_people: int) -> None:
        self._backend, self._token, self._min_people = backend, token, min_people
        self._curves: WeakKeyDictionary[Engine, Curve] = WeakKeyDictionary()

    def routes(self) -> list[Route]:
        posts, asked = "/runs/{run}/posts", "/runs/{run}/suggest"
        return [
            Route("GET", asked, self.suggest, query=Question, answer=Answer),
            Route(
                "POST",
                asked,
                self.ask,
                body=Question | list[Question],
                answer=Answer | list[Answer],
            ),
            Route("POST", posts, self.post, body=Change | list[Change], answer=Accepted),
            Route("DELETE", posts, self.delete, query=DeletePost, answer=Accepted),
            Route("POST", "/runs/{run}/rename", self.rename, body=RenameTags, answer=Accepted),
            Route("DELETE", "/runs/{run}/users/{user}", self.erase, answer=Accepted),
            Route("POST", "/runs/{run}/merge", self.merge, body=MergeTags, answer=Accepted),
            Route(
                "DELETE",
                "/runs/{run}/resources",
                self.delete_resource,
                query=DeleteResource,
                answer=Accepted,
            ),
            Route(
                "PUT",
                "/runs/{run}/vocabulary",
                self.set_vocabulary,
                body=Vocabulary,
                answer=Accepted,
            ),
            Route("GET", "/runs/{run}/vocabulary", self.vocabulary),
            Route("GET", "/runs/{run}/tags", self.tags, query=Page, answer=TagList),
            Route("GET", posts, self.export, query=WhosePosts, answer="application/jsonl"),
            Route("GET", "/runs/{run}/backup", self.backup, answer="application/zip"),
            Route("GET", "/runs/{run}/metrics", self.metrics),
            Route("GET", "/runs/{run}/curve", self.curve),
            Route("GET", "/runs/{run}/users", self.users, query=WhosePosts, answer=Users),
            Route("GET", "/runs", self.runs),
            Route("DELETE", "/runs/{run}", self.delete_run, answer=Accepted),
            Route("GET", "/health", self.health),
            Route("GET", "/metrics", self.prometheus, answer="text/plain"),
        ]

    async def suggest(self, request: web.Request) -> web.Response:
        """Suggest tags. Those that start with the prefix come before those that contain it."""
        fields: dict[str, Any] = {name: it or None for name, it in _parameters(request).items()}
        question = make_question(fields | {"given": request.query.getall("given", None)})
        return json_response(await self._answer(_run(request), question))

    async def ask(self, request: web.Request) -> web.Response:
        """Suggest tags for a question as JSON, which may be long, or for an array of them."""
        body = await _body(request)
        questions = await _decoded(body, "question", lambda it: make_question(json_object(it)))
        answers = []
        for question in questions:
            answers.append(await self._answer(_run(request), question))
            await asyncio.sleep(0)
        return json_response(answers if body.startswith(b"[") or len(answers) > 1 else answers[0])

    async def post(self, request: web.Request) -> web.Response:
        """Add a post, or replace the user's post on that resource.

        The body is one change, an array of them, or JSON Lines. If one is invalid, none is taken.
        """
        body, arrival = await _body(request), time.time()
        changes = await _decoded(body, "change", lambda it: decode_change(it, arrival))
        return await self._submit(request, changes)

    async def delete(self, request: web.Request) -> web.Response:
        """Delete a post."""
        return await self._submit_one(request, "delete", **_parameters(request))

    async def rename(self, request: web.Request) -> web.Response:
        """Rename a tag in all of one user's posts, or merge several into one."""
        return await self._submit_body(request, "rename")

    async def merge(self, request: web.Request) -> web.Response:
        """Rename a tag in everybody's posts, or merge several into one."""
        return await self._submit_body(request, "merge")

    async def delete_resource(self, request: web.Request) -> web.Response:
        """Delete everybody's posts on a resource."""
        return await self._submit_one(request, "delete_resource", **_parameters(request))

    async def set_vocabulary(self, request: web.Request) -> web.Response:
        """Say what may be offered, in place of all that was said before."""
        return await self._submit_body(request, "vocabulary")

    async def vocabulary(self, request: web.Request) -> web.Response:
        """Get the vocabulary, as it was put."""
        async with self._backend.engine(_run(request)) as engine:
            return json_response(engine.vocabulary.read(engine.state).fields())

    async def tags(self, request: web.Request) -> web.Response:
        """List the tags of the public posts and of the vocabulary, with their counts."""
        page = _query(request, Page)
        async with self._backend.engine(_run(request)) as engine:
            return json_response(list_tags(engine.state, page))

    async def erase(self, request: web.Request) -> web.Response:
        """Erase a user, with all their posts."""
        return await self._submit_one(request, "erase", user=request.match_info["user"])

    async def export(self, request: web.Request) -> web.StreamResponse:
        """Get the surviving posts, private ones included: everyone's, or one user's."""
        user = _query(request, WhosePosts).user or None
        simulated = await self._is_simulated(request)
        async with self._backend.engine(_run(request)) as engine:
            pieces = surviving_posts(engine, simulated, user)
        response = await _download(request, "application/jsonl", "jsonl")
        for piece in pieces:
            await response.write(piece)
            await asyncio.sleep(0)
        return response

    async def backup(self, request: web.Request) -> web.StreamResponse:
        """Get all that the run has learned as one file, for `tagreuse restore`."""
        simulated = await self._is_simulated(request)
        async with self._backend.engine(_run(request)) as engine:
            backup = archive.Backup(engine, simulated, self._backend.origin(_run(request), engine))
        response = await _download(request, "application/zip", "backup")
        await asyncio.to_thread(backup.write, cast(IO[bytes], _ResponseFile(response)))
        return response

    async def metrics(self, request: web.Request) -> web.Response:
        """Get a run's progress, and each algorithm's results."""
        report = await self._backend.report(_run(request))
        if "results" in report:
            report["sources"] = provenance_notes(report)
            report["headline"] = headline_pair(report["protocol"])
            report["notes"] = [protocol_note(report, with_count=False), *served_notes(report)]
            went_live = report.get("served", report)["scored"] < report["scored"]
            if went_live and report["protocol"] == "last":
                report["notes"].insert(1, "Since it went live, every new post is scored.")
        return json_response(report)

    async def users(self, request: web.Request) -> web.Response:
        """Get the five users who posted last, or look one up."""
        user = _query(request, WhosePosts).user or None
        async with self._backend.engine(_run(request)) as engine:
            return json_response(Users(find_users(engine.state, user), self._min_people))

    async def delete_run(self, request: web.Request) -> web.Response:
        """Delete a run, with all its posts and all that it has learned."""
        if request.query:  # Whoever sends ?user= means less than the whole run.
            raise Refusal(400, "deleting a run takes no parameters; for one post, use /posts")
        await self._backend.delete(_run(request))
        return json_response(Accepted(1))

    async def curve(self, request: web.Request) -> web.Response:
        """Get the cumulative F1@5 and both kinds of nDCG@10 at up to 65 points along the run."""
        async with self._backend.engine(_run(request)) as engine:
            curve = self._curves.setdefault(engine, Curve(engine.settings))
            outcomes, served, shards = engine.outcomes.rows, engine.served.rows, engine.shards
        points = await asyncio.to_thread(curve.points, outcomes, served)
        return json_response({"shards": shards, "points": points})

    async def runs(self, request: web.Request) -> web.Response:
        """List the runs, with their progress."""
        runs = [
            {key: it.get(key) for key in _PROGRESS}
            | {"label": f"{it.get('data') or ''}{qualifiers(it)}".strip()}
            for it in await self._backend.runs()
        ]
        return json_response({"runs": runs})

    async def health(self, request: web.Request) -> web.Response:
        """Say whether the service can answer. Only the details need the token."""
        health = self._backend.health() | {"needs_token": bool(self._token)}
        shown = health if has_token(request, self._token) else {"status": health["status"]}
        return json_response(shown, 200 if health["status"] == "ok" else 503)

    async def prometheus(self, request: web.Request) -> web.Response:
        """Get this process's metrics, for Prometheus."""
        body = generate_latest(self._backend.prometheus)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _answer(self, run: str, question: Question) -> Answer:
        async with self._backend.engine(run) as engine:
            if question.vector or not (model := engine.settings.model):
                return suggest(engine, question, self._min_people)
        try:
            question.vector = await asyncio.to_thread(vector_of, question, model)
        except TagreuseError as error:
            raise Refusal(503, str(error)) from error
        async with self._backend.engine(run) as engine:
            return suggest(engine, question, self._min_people)

    async def _is_simulated(self, request: web.Request) -> bool:
        return bool((await self._backend.report(_run(request))).get("simulated"))

    async def _submit_body(self, request: web.Request, kind: str) -> web.Response:
        change = decode_change(await _body(request), time.time(), kind=kind)
        return await self._submit(request, [change])

    async def _submit_one(self, request: web.Request, kind: str, /, **fields: Any) -> web.Response:
        return await self._submit(request, [make_change(fields | {"kind": kind}, time.time())])

    async def _submit(self, request: web.Request, changes: Sequence[Change]) -> web.Response:
        return json_response(
            await self._backend.submit(_run(request), changes) if changes else Accepted(0)
        )


def json_response(value: object, status: int = 200) -> web.Response:
    headers = {"Retry-After": "1"} if status == 503 else {}
    if status == 401:
        headers["WWW-Authenticate"] = 'Basic realm="tagreuse", charset="UTF-8"'
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json", headers=headers)


def _run(request: web.Request) -> str:
    return check_run_name(request.match_info["run"])


async def _body(request: web.Request) -> bytes:
    return (await request.read()).removeprefix(BOM_UTF8).strip()


def _parameters(request: web.Request) -> dict[str, str]:
    parameters: dict[str, str] = {}
    for name, value in request.query.items():
        if name in parameters and name != "given":
            raise Refusal(400, f"the parameter {name!r:.40} is given twice")
        parameters[name] = value
    return parameters


def _query(request: web.Request, kind: Any) -> Any:
    try:
        return msgspec.convert(_parameters(request), kind, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal(400, f"invalid parameters: {error!s:.200}") from error


async def _decoded[T](body: bytes, what: str, decode: Callable[[bytes], T]) -> list[T]:
    """One JSON object, an array of them, or JSON Lines."""
    messages, decoded = _messages(body, what), []
    for number, message in enumerate(messages, 1):
        try:
            decoded.append(decode(bytes(message)))
        except TagreuseError as error:
            which = f"{what} {number:,}: " if len(messages) > 1 else ""
            raise Refusal(400, f"{which}{error}") from None
        if number % 100 == 0:
            await asyncio.sleep(0)
    return decoded


def _messages(body: bytes, what: str) -> list[msgspec.Raw]:
    if not body:
        raise Refusal(400, f"the body is empty; send a {what} as JSON")
    try:
        if body.startswith(b"["):
            messages = msgspec.json.decode(body, type=list[msgspec.Raw])
        else:
            messages = msgspec.json.Decoder(msgspec.Raw).decode_lines(body)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refusal(400, f"the body is not JSON: {error}") from error
    if len(messages) > MAX_CHANGES:
        raise Refusal(413, f"a request may hold {MAX_CHANGES:,} {what}s, not {len(messages):,}")
    return messages


async def _download(request: web.Request, content_type: str, suffix: str) -> web.StreamResponse:
    disposition = f'attachment; filename="{_run(request)}.{suffix}"'
    response = web.StreamResponse(
        headers={"Content-Type": content_type, "Content-Disposition": disposition}
    )
    await response.prepare(request)
    return response


class _ResponseFile(io.RawIOBase):
    """Lets another thread write a response."""

    def __init__(self, response: web.StreamResponse) -> None:
        self._response, self._loop = response, asyncio.get_running_loop()

    def write(self, data: Any) -> int:
        view = memoryview(data)
        for start in range(0, len(view), 1 << 18):
            writing = self._response.write(view[start : start + (1 << 18)])
            asyncio.run_coroutine_threadsafe(writing, self._loop).result()
        return len(view)

"""The backend of a Faust worker: changes go to Kafka, and reads to the run's owner."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from time import time as now
from typing import Any

import faust
from aiohttp import web
from faust.web.drivers.aiohttp import Web

from streams.exclusive import check_port
from streams.kafka.lookout import HeldBack
from streams.kafka.records import Delete, Start, pack
from streams.kafka.registry import Registered
from streams.kafka.sequencer import LIVE_PLAN, check_takes_changes
from streams.kafka.topics import ERASURES
from streams.web import guards, server
from streams.web.backend import Accepted, Elsewhere, Refusal, no_such_run
from streams.worker.pace import PACE
from streams.worker.standing import HELD_BACK, NO_BROKER, Standing
from streams.worker.verdicts import Verdicts
from streams.worker.worker import Unavailable, Worker
from tagreuse_state.changes import (
    Change,
    EraseUser,
    Post,
    UndatedPost,
    creates_run,
    decode_change,
    encode_change,
)
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import MAX_RUNS
from tagreuse_state.storage.erasures import Origin

_PATIENCE_SECONDS = 5
_POLL_SECONDS = 0.02
_CATCH_UP_SECONDS = 2


class KafkaBackend:
    def __init__(self, worker: Worker, verdicts: Verdicts) -> None:
        self._worker, self._verdicts = worker, verdicts
        self._standing = Standing(worker)
        self.prometheus = worker.monitor.registry

    def health(self) -> dict[str, Any]:
        return self._worker.health()

    async def runs(self) -> list[dict[str, Any]]:
        await self._await_reports()
        if not self._worker.registry.runs:  # The posts topic may hold some that nobody has read.
            if self._worker.kafka.broken:
                raise Refusal(503, NO_BROKER)
            await self._await_sequenced()
        return [self._standing.of(name, run) for name, run in self._worker.registry.runs.items()]

    async def report(self, name: str) -> dict[str, Any]:
        await self._await_reports()
        run, reports = await self._find(name), self._worker.reports
        whole = reports.whole(name) if reports.complete and reports.progress(name, run.id) else {}
        standing = self._standing.of(name, run)
        at_rest = {} if standing["status"] in ("running", "live") else {"posts_per_second": 0}
        return whole | standing | at_rest

    @asynccontextmanager
    async def engine(self, name: str) -> AsyncIterator[Engine]:
        run = await self._find(name)
        if run.error:
            raise Refusal(409, f"The run has stopped. {run.error}")
        if self._worker.kafka.broken:
            raise Refusal(503, NO_BROKER)
        PACE.note_request()
        async with AsyncExitStack() as borrowed:
            try:
                _, engine = await borrowed.enter_async_context(self._worker.shard(run))
            except Unavailable as error:
                with suppress(Unavailable):
                    if owner := self._worker.other_owner(run):
                        raise Elsewhere(owner) from None
                raise Refusal(503, str(error)) from error
            except TagreuseError as error:
                raise Refusal(409, str(error)) from error
            yield engine

    def origin(self, name: str, engine: Engine) -> Origin:
        worker = self._worker
        if not (run := worker.registry.runs.get(name)):
            raise no_such_run(name)
        topic = worker.cluster.topic(ERASURES)
        return Origin([run.lineage(name)], worker.steps_of(engine), topic=topic, source=run.source)

    def count_reject(self) -> None:
        """A worker counts dead letters, and what HTTP refuses never becomes one."""

    async def submit(self, name: str, changes: Sequence[Change]) -> Accepted:
        """Refuse here whatever the sequencer would, or it would be acknowledged and then lost."""
        messages = list(map(encode_change, changes))
        decode_change(max(messages, key=len), now())  # Naming its kind may have lengthened one.
        run = await self._check_accepts(name, creates=creates_run(changes))
        start = [] if run or creates_run(changes[:1]) else [pack(Start(LIVE_PLAN))]
        try:
            offsets = (await self._worker.submit(name, [*start, *messages]))[len(start) :]
        except Unavailable as error:
            raise Refusal(503, str(error)) from error
        if any(isinstance(change, EraseUser) for change in changes):
            await self._await_applied(name, run, max(offsets) + 1)
        # Nobody need wait for a post that can't be passed over, and that hides nothing.
        if all(isinstance(it, UndatedPost) and it.id is None and not it.private for it in changes):
            return Accepted(len(changes), pending=self._worker.kafka.stuck)
        passed_over = None
        with suppress(Refusal):
            if not self._worker.kafka.stuck:
                if not run or any(
                    isinstance(it, Post) and it.simulated > run.simulated for it in changes
                ):
                    await self._await_sequenced(max(offsets) + 1)  # The registry has news to come.
                positions = [self._worker.registry.origin + offset for offset in offsets]
                passed_over = await self._verdicts.ask(name, await self._find(name), positions)
        return Accepted(len(changes), passed_over or [], pending=passed_over is None)

    async def delete(self, name: str) -> None:
        await self._find(name)
        try:
            (offset,) = await self._worker.submit(name, [pack(Delete())])
        except Unavailable as error:
            raise Refusal(503, str(error)) from error
        try:
            await self._await_sequenced(offset + 1)
        except Refusal as refusal:
            raise Refusal(503, f"Kafka has the deletion, but {refusal}") from None

    async def _check_accepts(self, name: str, creates: bool) -> Registered | None:
        """Return the run, unless it is still to be created."""
        if creates and name not in self._worker.registry.runs:
            held = await self._await_sequenced()
            if name not in (runs := self._worker.registry.runs):
                if len({*runs, *held.messages} - {name}) >= MAX_RUNS:
                    raise Refusal(409, f"posts create no more runs once there are {MAX_RUNS:,}")
                return None
        try:
            check_takes_changes(run := await self._find(name))
        except TagreuseError as error:
            raise Refusal(409, f"the change can't be taken: {error}") from error
        return run

    async def _await_applied(self, name: str, before: Registered | None, end: int) -> None:
        """Until every shard has applied the posts topic up to this offset."""
        await self._await_sequenced(end)
        run = await self._check_accepts(name, creates=False)  # Or it became a dead letter.
        if run is None or (before and before.id != run.id):
            raise Refusal(503, "the run was deleted and started again meanwhile")
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while (report := self._standing.of(name, run))["position"] < run.steps:
                    if report["status"] == "failed":
                        error = report["error"]
                        raise Refusal(409, f"Kafka has it, but the run has stopped. {error}")
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            raise Refusal(503, "Kafka has the change, but the run has yet to apply it") from None

    async def _await_sequenced(self, end: int = 0) -> HeldBack:
        """Until the registry covers all that can be read now, and at least up to this offset."""
        worker = self._worker
        if worker.rebalancing:
            raise Refusal(503, "the workers are rebalancing")
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                with worker.fatal_on_error():
                    held = await worker.kafka.look()
                while worker.registry.offset < max(end, held.start):
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            behind = "the workers are behind the posts topic"
            raise Refusal(503, HELD_BACK if worker.kafka.held.messages else behind) from None
        return held

    async def _find(self, name: str) -> Registered:
        if name not in self._worker.registry.runs:
            held = await self._await_sequenced()  # Its first post may be on its way.
            if name in held.messages:
                await self._await_sequenced(held.end)
        if run := self._worker.registry.runs.get(name):
            return run
        raise no_such_run(name)

    async def _await_reports(self) -> None:
        """After a start, the metrics topic first tells how the runs stood long ago."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                while not self._worker.reports.complete:
                    await asyncio.sleep(_POLL_SECONDS)


class WorkerWeb(Web):
    """Starts our server in place of Faust's, whose pages would show its tables to anyone."""

    def __init__(self, app: faust.App, worker: Worker) -> None:
        super().__init__(app)
        self._listener: web.AppRunner | None = None
        self._worker = worker

    def prepare(self) -> None:
        """Whatever can be refused, before the worker joins its group."""
        conf = self.app.conf
        if conf.web_transport.scheme != "tcp":
            raise TagreuseError("Workers pass requests to each other, so the web must be on tcp.")
        guards.check_exposure(conf.web_bind, guards.token_from_environment())
        check_port(conf.web_bind, conf.web_port, "--web-port")

    async def start_server(self) -> None:
        conf, token, worker = self.app.conf, guards.token_from_environment(), self._worker
        self._verdicts = Verdicts(worker, token)
        self._listener = await server.listen(
            KafkaBackend(worker, self._verdicts),
            conf.web_bind,
            conf.web_port,
            token,
            worker.cluster.min_people,
            [self._verdicts.route],
        )

    async def stop_server(self) -> None:
        if self._listener:
            await self._listener.cleanup()
            await self._verdicts.close()

"""Each open shard works in a task of its own, so that no run waits for another.

Only so many are open at once. The idlest is closed when another has work or is asked for.
"""

import asyncio
import os
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from functools import partial
from typing import Protocol

from streams.monitoring import Monitor
from streams.worker.aggregator import Partial
from streams.worker.pace import PACE, PUBLISH_SECONDS, TICK_SECONDS
from streams.worker.shard import Shard
from tagreuse_state.engine import Engine
from tagreuse_state.pacing import CheckpointClock, Slice
from tagreuse_state.storage.open_runs import dispensability, most_open

_MOVING_AT_ONCE = 3
"""Opening and closing hold the GIL, which the web routes and the heartbeat need too."""
_TURN_SECONDS = 1
"""A busy lane keeps its place at least this long."""
_PATIENCE_SECONDS = 5
_MOST_UNINDEXED = 50_000


class Owner(Protocol):
    """What a lane needs of its partition's stage."""

    lanes: dict[int, Lane]
    outbox: dict[int, Partial]

    @property
    def active(self) -> bool: ...


class Lane:
    def __init__(self, shard: Shard, owner: Owner, places: Places) -> None:
        self.shard, self._owner, self._places = shard, owner, places
        self.used_at = time.monotonic()
        self.opened_at: float | None = None
        self.leaving = self._wants_index = False
        self.closed = asyncio.Event()
        self._stirred = asyncio.Event()
        self._steady = asyncio.Lock()
        """Only a slice makes a request wait: sums, checkpoints and making room don't."""
        self._announced: tuple[int, str | None] | None = None
        self._announced_at = 0.0
        self._clock = CheckpointClock()

    def stir(self) -> None:
        self._stirred.set()

    def dismiss(self) -> None:
        self.leaving = True
        self.stir()
        if self._places.waiting.pop(self, False):
            self.end()

    def end(self) -> None:
        del self._owner.lanes[self.shard.run]
        self.closed.set()

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[Engine | None]:
        """Between two slices. There is none if it has stopped, is leaving, or is slow to open."""
        self.used_at, shard = time.monotonic(), self.shard
        if not self.opened_at or self.used_at < self.opened_at + _TURN_SECONDS / 10:
            self._places.ask(self, first=True)
            await self._until(lambda: self.opened_at, _PATIENCE_SECONDS)
            await self._until(lambda: not shard.busy, _TURN_SECONDS)  # It came while it was closed.
        if self._is_unindexed:
            self._wants_index = True
            self.stir()
            await self._until(lambda: not self._wants_index, _PATIENCE_SECONDS)
        async with self._steady:
            ready = self.opened_at and not (self.leaving or self._wants_index)
            yield shard.state.engine if shard.state and ready else None

    async def work(self) -> None:
        shard, in_thread = self.shard, self._places.in_thread
        await in_thread(shard.open)
        self.opened_at = self.used_at = self._announced_at = time.monotonic()
        self._places.settle()
        slices: Iterator[Slice] = iter(())
        writing = asyncio.ensure_future(asyncio.sleep(0))
        while not (self.leaving or shard.error):
            self._stirred.clear()
            if self._wants_index and (state := shard.state):
                async with self._steady:
                    await in_thread(partial(state.engine.suggester.catch_up, state.engine.state))
                self._wants_index = False
            elif not (shard.busy and self._owner.active):
                await self._rest()
            elif work := await in_thread(lambda: next(slices, None)):  # noqa: B023
                async with self._steady:
                    steps = await in_thread(work)
                self._clock.steps += steps
                self._places.monitor.applied(steps)
                self.used_at = time.monotonic()
            else:
                slices = shard.slices()
            if time.monotonic() >= self._announced_at + PUBLISH_SECONDS:
                await self._announce()
            if shard.unsaved and writing.done() and self._clock.is_due(PACE.checkpoint_steps()):
                self._clock = CheckpointClock()
                writing = asyncio.ensure_future(self._write(await in_thread(shard.capture)))
        self.leaving = True
        await writing
        await self._announce()
        async with self._steady:
            await in_thread(shard.close)

    @property
    def _is_unindexed(self) -> bool:
        """So far that a suggestion would keep every other run's requests waiting."""
        engine = state.engine if self.opened_at and (state := self.shard.state) else None
        return bool(engine and engine.suggester.index.lag(engine.state) > _MOST_UNINDEXED)

    async def _until(self, condition: Callable[[], object], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not (condition() or self.leaving) and time.monotonic() < deadline:
            await asyncio.sleep(0.002)

    @property
    def _has_news(self) -> bool:
        shard = self.shard
        return not shard.announced or self._announced != (shard.steps, shard.error)

    async def _rest(self) -> None:
        self._places.settle()
        restless = self.shard.busy or self.shard.unsaved or self._has_news
        with suppress(TimeoutError):
            async with asyncio.timeout(TICK_SECONDS if restless else None):
                await self._stirred.wait()

    async def _announce(self) -> None:
        if self._has_news:
            shard, self._announced_at = self.shard, time.monotonic()
            shard.announced, self._announced = True, (shard.steps, shard.error)
            tally = await self._places.in_thread(shard.state.engine.tally) if shard.state else None
            self._owner.outbox[shard.run] = Partial(
                shard.name, shard.run, shard.partition, shard.steps, tally, shard.error
            )

    async def _write(self, write: Callable[[], None]) -> None:
        with self._places.fatal_on_error(), self._places.monitor.checkpoint_seconds.time():
            await self._places.in_thread(write)


class Places:
    """A worker's open lanes, those that wait to be, and their threads."""

    def __init__(
        self, monitor: Monitor, fatal_on_error: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self.monitor, self.fatal_on_error = monitor, fatal_on_error
        self.waiting: OrderedDict[Lane, bool] = OrderedDict()
        self._open: dict[Lane, asyncio.Task[None]] = {}
        self._threads = ThreadPoolExecutor(2 * (os.cpu_count() or 1) + 8)

    @property
    def free(self) -> int:
        return most_open() - len(self._open) - len(self.waiting)

    async def in_thread[T](self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._threads.submit(work))

    def ask(self, lane: Lane, *, first: bool = False) -> None:
        if lane not in self._open:
            self.waiting[lane] = True
            if first:
                self.waiting.move_to_end(lane, last=False)
            self.settle()

    def settle(self) -> None:
        if not self.waiting:
            return
        opening = sum(not lane.opened_at for lane in self._open)
        while self.waiting and len(self._open) < most_open() and opening < _MOVING_AT_ONCE:
            lane, opening = self.waiting.popitem(last=False)[0], opening + 1
            self._open[lane] = asyncio.create_task(self._live(lane))
        leaving = sum(lane.leaving for lane in self._open)
        if leaving < min(-self.free, _MOVING_AT_ONCE) and (able := list(self._able_to_leave())):
            max(able, key=_dispensability).dismiss()

    def _able_to_leave(self) -> Iterator[Lane]:
        for lane in self._open:
            if lane.opened_at and not lane.leaving:
                turn = _TURN_SECONDS if lane.shard.busy else 0.05  # A request is about to see it.
                if time.monotonic() > lane.opened_at + turn:
                    yield lane

    async def _live(self, lane: Lane) -> None:
        with self.fatal_on_error():
            await lane.work()
        del self._open[lane]
        lane.end()
        self.settle()


def _dispensability(lane: Lane) -> tuple[bool, float]:
    return not lane.shard.busy, dispensability(lane.used_at, lane.shard.steps)

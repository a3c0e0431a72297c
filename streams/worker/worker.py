"""A worker's partitions, from assignment to closing, and what its web routes may ask of it."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, NoReturn

import faust
from aiokafka.errors import KafkaError
from faust.types import TP

from streams.exclusive import claim_folder
from streams.kafka.cluster import Cluster
from streams.kafka.lookout import Lookout
from streams.kafka.registry import Registered, Registry
from streams.kafka.session import session_of
from streams.kafka.topics import LOG, METRICS, PARTIALS, POSTS, RUNS
from streams.monitoring import Monitor, Readings, ShardReading
from streams.worker.assignor import Assignor, Member
from streams.worker.client import KafkaClient
from streams.worker.faust_internals import Fetch
from streams.worker.lanes import Places
from streams.worker.pace import TICK_SECONDS
from streams.worker.partition import Bookmark, drop_if_purged, stored_runs
from streams.worker.reports import Reports
from streams.worker.shard import Shard
from streams.worker.stages import (
    Aggregating,
    FollowingMetrics,
    FollowingRuns,
    Scoring,
    Sequencing,
    Stage,
)
from tagreuse_state.algorithms.plugins import load_plugins
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError, printable

STAGES = {
    POSTS: Sequencing,
    LOG: Scoring,
    PARTIALS: Aggregating,
    RUNS: FollowingRuns,
    METRICS: FollowingMetrics,
}


class Unavailable(TagreuseError):
    """This worker can't answer just now. Asking again in a second may do."""


def die(reason: object) -> NoReturn:
    """Stop at once. That is always safe, and a worker in trouble may not manage more."""
    os.write(2, f"Error: {printable(str(reason))}\n".encode())
    os._exit(1)


class Worker:
    log = logging.getLogger("tagreuse")

    def __init__(self, app: faust.App, cluster: Cluster) -> None:
        self.app, self.cluster = app, cluster
        self.stages: dict[TP, Stage] = {}
        self.rebalancing = True
        self.busy: set[TP] = set()
        """Partitions with a fetch on its way to their stage, or in its hands."""
        self.wanted_changed = asyncio.Event()
        self.reports = Reports()
        self.monitor = Monitor(self._readings)
        self.places = Places(self.monitor, self.fatal_on_error)
        self._swept: object = None
        self._tasks: dict[TP, asyncio.Task[None]] = {}

    def prepare(self, data_folder: Path) -> None:
        """Everything that can be refused, before the group is disturbed."""
        claim_folder(data_folder, "worker", "faust -A streams.app --datadir DIR worker")
        self.plugins = load_plugins()
        lookout = Lookout(self.cluster).__enter__()  # For the worker's life.
        with session_of(lookout) as session:
            lookout.check_may_join()
            self.registry = session.saved_registry()
            """The runs, at most a moment old. Replaced, never changed."""
        self.topics, self.kafka = lookout.topics, KafkaClient(self.app, lookout)
        # Offsets and run ids mean something only in the log that they came from.
        self.folder = data_folder.resolve() / f"log-{self.topics.ids[LOG]}"
        for other in set(self.folder.parent.glob("log-*")) - {self.folder}:
            self.log.warning("%s is the state of other topics. Remove it if they are gone.", other)
        self.assignor = Assignor(self.cluster, self.topics.partitions, self._describe)

    # For web routes.

    def other_owner(self, run: Registered) -> str | None:
        """The web address of the worker that has the run's first shard, unless it is this one."""
        if self.rebalancing or not run.partitions:
            raise Unavailable("the run has no owner just now")
        owner = self.assignor.urls[run.partitions[0] % len(self.assignor.urls)]
        return None if owner == self._url else owner

    @asynccontextmanager
    async def shard(self, run: Registered) -> AsyncIterator[tuple[Shard, Engine]]:
        """Borrow any shard of the run that is here, between two of its slices."""
        for number in run.partitions:
            stage = self.stages.get(TP(self.cluster.topic(LOG), number))
            while isinstance(stage, Scoring) and stage.active and stage.partition:
                shard = stage.partition.shards.get(run.id)
                if shard and shard.error:
                    raise TagreuseError(f"The run has stopped. {shard.error}")
                if not (shard and stage.partition.has_caught_up(shard)):
                    break
                async with (lane := stage.lane(shard)).borrow() as engine:
                    if engine and stage.active:
                        yield shard, engine
                        return
                if not (lane.leaving or shard.error):
                    break
                await lane.closed.wait()
        raise Unavailable("the run is being opened, moving between workers, or catching up")

    def steps_of(self, engine: Engine) -> int:
        return next(it.steps for it in self._shards() if it.state and it.state.engine is engine)

    async def submit(self, name: str, messages: Sequence[bytes]) -> list[int]:
        """Put live JSON messages or commands on the posts topic, and return their offsets."""
        try:
            return await self.kafka.send_once(
                POSTS, [(name.encode(), message) for message in messages]
            )
        except KafkaError as error:
            raise Unavailable(f"Kafka did not confirm the message: {error}") from error

    def health(self) -> dict[str, Any]:
        """A stopped run is listed, but leaves the worker healthy: a restart wouldn't help it."""
        troubles = {
            "rebalancing": self.rebalancing,
            "no broker": self.kafka.broken,
            "held back": self.kafka.stuck,
        }
        shards = self._shards()
        return {
            "status": next((name for name, now in troubles.items() if now), "ok"),
            "workers": len(set(self.assignor.urls)),
            "runs": sorted({shard.name for shard in shards}),
            "stopped": {shard.name: shard.error for shard in shards if shard.error},
            "held_back": self.kafka.held.messages,
        }

    # For the agents and the transport.

    def wanted(self) -> dict[TP, int]:
        """Where to read each partition that is ready for more."""
        return {
            tp: stage.position
            for tp, stage in self.stages.items()
            if stage.position is not None and stage.active and tp not in self.busy
        }

    async def deliver(self, fetch: Fetch) -> None:
        with self.fatal_on_error():
            if stage := self.stages.get(fetch.tp):
                async with stage.consuming:
                    # Around a rebalance a fetch may be meant for an earlier stage, or come twice.
                    if stage.active and stage.position == fetch.start:
                        records = fetch.records
                        await (stage.consume(records) if records else stage.pass_over(fetch.stop))
        self.busy.discard(fetch.tp)
        self.wanted_changed.set()

    def pause(self) -> None:
        self.rebalancing = True
        self.wanted_changed.set()

    def resume(self, assigned: Iterable[TP]) -> None:
        assigned = set(assigned)
        for tp in self.stages.keys() - assigned:
            self.stages.pop(tp).dropped = True
        for tp in assigned - self.stages.keys():
            self._begin(tp)
        for stage in self.stages.values():
            stage.republish()
        self.rebalancing = False
        self.busy.clear()  # Faust has emptied the agents' queues.
        self.wanted_changed.set()

    def reopen(self, tp: TP) -> None:
        """The offset that its stage wants is not in the partition. Opening finds out why."""
        if tp.topic == self.cluster.topic(RUNS):
            die(f"The topic {tp.topic} was deleted or has lost records. Start the worker again.")
        if tp in self.stages:
            self.stages[tp].dropped = True
            self._begin(tp)

    async def stop(self) -> None:
        """Write last checkpoints. Waiting on an absent broker would be in vain."""
        self.resume([])
        scoring = [task for tp, task in self._tasks.items() if tp.topic == self.cluster.topic(LOG)]
        if scoring:
            await asyncio.wait(scoring, timeout=30)
        if self.kafka.broken:
            os._exit(0)

    @contextmanager
    def fatal_on_error(self) -> Iterator[None]:
        """Faust would log the error, restart the agent and go on without the records."""
        try:
            yield
        except Exception as error:
            if self.app.should_stop and not isinstance(error, TagreuseError):
                return
            if not isinstance(error, TagreuseError | OSError | KafkaError):
                self.log.exception("Unexpected error")
            die(f"The worker has stopped: {error}")

    async def commit(self) -> None:
        """Tell Kafka where a restart would resume, and learn the lag."""
        saved = {tp: stage.saved_position for tp, stage in self.stages.items()}
        if offsets := {tp: offset for tp, offset in saved.items() if offset is not None}:
            for tp, end in (await self.kafka.commit(offsets)).items():
                if tp in self.stages:
                    self.stages[tp].end = end

    def sweep(self) -> None:
        """Remove what deleted runs and purges left in the partitions that have moved elsewhere."""
        log = self.cluster.topic(LOG)
        ours = {tp.partition for tp, it in self._tasks.items() if tp.topic == log and not it.done()}
        state = ours, self.registry.purges, [run.id for run in self.registry.runs.values()]
        for folder in self._partition_folders() if state != self._swept else ():
            if int(folder.name) not in ours:
                drop_if_purged(folder, self.registry)
                list(stored_runs(folder, self.registry))
        self._swept = state

    async def fresh_registry(self) -> Registry:
        tp = TP(self.cluster.topic(RUNS), 0)
        _, end = await self.kafka.bounds(tp)
        while (stage := self.stages.get(tp)) and (stage.position or 0) < end:
            await asyncio.sleep(TICK_SECONDS)
        return self.registry

    def _begin(self, tp: TP) -> None:
        stage = self.stages[tp] = STAGES[tp.topic.rpartition(".")[2]](self, tp)
        self._tasks[tp] = asyncio.create_task(self._live(stage, after=self._tasks.get(tp)))

    async def _live(self, stage: Stage, after: asyncio.Task[None] | None) -> None:
        async def repeat(action: Callable[[], Awaitable[None]]) -> None:
            while not stage.dropped:
                await action()
                await asyncio.sleep(TICK_SECONDS)

        with self.fatal_on_error():
            if after:
                await after  # The partition's last stage must let go of its stores.
            if not stage.dropped:
                await stage.open()
                self.wanted_changed.set()
                await asyncio.gather(repeat(stage.publish_if_due), repeat(stage.maintain))
                async with stage.consuming:
                    await stage.close()

    def _shards(self) -> list[Shard]:
        scoring = (stage for stage in self.stages.values() if isinstance(stage, Scoring))
        return [shard for stage in scoring for shard in stage.shards]

    def _readings(self) -> Readings:
        shards = []
        for shard in self._shards():
            run = self.registry.runs.get(shard.name)
            if run and run.id == shard.run and shard.partition in run.partitions:
                number = run.partitions.index(shard.partition)
                lag = max(run.steps - shard.steps, 0) + self.kafka.held.messages.get(shard.name, 0)
                if lag or shard.state or shard.error:  # Thousands may be idle.
                    stopped = bool(shard.error)
                    shards.append(ShardReading(shard.name, number, shard.folder, lag, stopped))
        unread = {(tp.topic, tp.partition): stage.unread for tp, stage in self.stages.items()}
        return Readings(shards, self.registry.rejected, unread)

    def _partition_folders(self) -> list[Path]:
        return [folder for folder in self.folder.glob("*") if folder.name.isdecimal()]

    def _describe(self) -> Member:
        saved = {int(it.name): Bookmark.read(it).offset for it in self._partition_folders()}
        return Member(self._url, saved, self.assignor.owned)

    @property
    def _url(self) -> str:
        return str(self.app.conf.canonical_url).rstrip("/")

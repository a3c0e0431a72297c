"""The Faust app: `faust -A streams.app worker`.

posts ─► sequence ─► log ─► predict_then_update ─► partials ─► aggregate ─► metrics
            └─► runs

Every worker also follows the runs and the metrics.
"""

import asyncio
from typing import Any

from faust.serializers.schemas import Schema
from faust.types import StreamT

from streams.kafka.cluster import Cluster
from streams.kafka.topics import LOG, MAX_RECORD_BYTES, METRICS, PARTIALS, POSTS, RUNS
from streams.web.server import warm_up
from streams.worker.backend import WorkerWeb
from streams.worker.faust_internals import BaseApp, Fetch, Transport
from streams.worker.logs import quieten_the_log
from streams.worker.worker import Worker, die
from tagreuse_state import engine
from tagreuse_state.errors import TagreuseError

PARTITIONS_AT_ONCE = 16
AGENTS = {
    POSTS: "sequence",
    LOG: "predict_then_update",
    PARTIALS: "aggregate",
    RUNS: "follow_runs",
    METRICS: "follow_metrics",
}


class Undecoded(Schema[Any, Any]):
    """Faust would skip, and commit, a record that it can't decode."""

    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class App(BaseApp):
    worker: Worker

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(
            cluster.prefix,
            broker=[f"kafka://{server}" for server in cluster.servers],
            env_prefix="TAGREUSE_FAUST",  # Or a stray BROKER_URL or WEB_BIND would win.
            web_bind="127.0.0.1",
            web_host="127.0.0.1",
            topic_allow_declare=False,
            topic_disable_leader=True,
            producer_acks=-1,  # All replicas that are in sync.
            producer_max_request_size=MAX_RECORD_BYTES,
            producer_max_batch_size=1 << 18,
            producer_request_timeout=15,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            worker_redirect_stdouts=False,
        )
        self.worker = Worker(self, cluster)
        self.transport = Transport(self.conf.broker, self)
        self.web = self._routes = WorkerWeb(self, self.worker)

    async def on_first_start(self) -> None:
        quieten_the_log()
        try:
            if self.conf.web_enabled:
                self._routes.prepare()
            self.worker.prepare(self.conf.datadir)
        except (TagreuseError, OSError) as error:
            die(error)
        # Before joining: the compiler could starve the heartbeat.
        engine.warm_up()  # For replays, which score no suggestions.
        warm_up()

    def on_rebalance_end(self) -> None:
        super().on_rebalance_end()
        self.worker.resume(self.consumer.assignment())

    async def on_stop(self) -> None:
        await self.worker.stop()
        await super().on_stop()


try:
    app = App(Cluster.from_environment())
except TagreuseError as error:
    die(error)


async def deliver(fetches: StreamT[Fetch]) -> None:
    """Each agent hands a partition's records to that partition's stage, in `worker.stages`."""
    async for fetch in fetches:
        await app.worker.deliver(fetch)


for role, name in AGENTS.items():
    topic = app.topic(app.worker.cluster.topic(role), schema=Undecoded(), acks=False)
    app.agent(topic, name=name, concurrency=PARTITIONS_AT_ONCE if role == LOG else 1)(deliver)


@app.task  # type: ignore[untyped-decorator]
async def commit_and_sweep() -> None:
    with app.worker.fatal_on_error():
        while True:
            await app.worker.commit()
            app.worker.sweep()
            await asyncio.sleep(1)


@app.task  # type: ignore[untyped-decorator]
async def watch_topics() -> None:
    with app.worker.fatal_on_error():
        while True:
            await app.worker.kafka.check_topics()
            await app.worker.kafka.look()
            await asyncio.sleep(1)

"""Throughput and latency through a real broker, against a Faust app that works post by post."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from kafka import KafkaProducer

from benchmarks.harness import Row
from benchmarks.stream_rig import local_rig, prepare, timed_replay
from streams.programs import listening
from tagreuse_state.algorithms import COUNTING
from tagreuse_state.protocols import Stream
from tagreuse_state.settings import Settings
from tests.streams.rig import Rig, eventually

DATA = "sim:delicious"
SETTINGS = Settings(algorithms=COUNTING)
BASELINE_POSTS = 20_000
LIVE_RATE, LIVE_SECONDS = 1_000, 20


def measure() -> Iterator[Row]:
    stream = prepare(DATA, SETTINGS)
    with local_rig() as rig:
        baseline = per_event_rate(rig, messages(stream, BASELINE_POSTS))
        rig.worker().wait()
        timed_replay(rig, "small", prepare("sim:demo:scale=0.01", SETTINGS), SETTINGS)
        rate = len(stream) / timed_replay(rig, "full", stream, SETTINGS)[0]
        work = f"{len(stream):,} simulated posts, `last`, eight algorithms"
        theirs = f"per-event Faust: {baseline:,.0f} posts/s"
        yield Row(
            f"First post replayed to final metrics: {work}",
            f"{rate:,.0f} posts/s",
            theirs,
            rate / baseline,
            "100×, and 50,000 posts/s",
            rate >= max(100 * baseline, 50_000),
        )

        file = rig.folder / "posts.parquet"
        rig.run("simulate", DATA.removeprefix("sim:"), "--out", file)
        began = time.perf_counter()
        rig.run("replay", file, "--run=commands", "--algorithms=counting")
        rate = rig.watch("commands")["total"] / (time.perf_counter() - began)
        yield Row(
            "The same by `replay` and `watch`, with start-up and reading a Parquet file",
            f"{rate:,.0f} posts/s",
            theirs,
            rate / baseline,
        )

        median, p99 = np.percentile(
            latencies(rig, messages(stream, LIVE_RATE * LIVE_SECONDS)), [50, 99]
        )
        yield Row(
            f"A JSON post sent to its metric read, at {LIVE_RATE:,} simulated posts/s",
            f"p50 {median:.2f} s, p99 {p99:.2f} s",
            target="p99 under 1 s",
            met=bool(p99 < 1),
        )


def messages(stream: Stream, count: int) -> list[bytes]:
    posts = stream.frame.head(count).select("user", "resource", "tags", "time")
    return [json.dumps(post).encode() for post in posts.iter_rows(named=True)]


def per_event_rate(rig: Rig, posts: list[bytes]) -> float:
    """Posts for each second of the worker's CPU time, with all of them waiting on the topic.

    Faust stops to flush its changelogs after every 100 writes, and how long it then waits depends
    on what else is running. Its time on the clock varies by half for that, and is only longer.
    """
    name = f"{rig.cluster.prefix}-baseline"
    with rig.admin() as admin, rig.cluster.client(KafkaProducer) as producer:
        admin.create_topics([f"{name}.events"], wait_for_metadata=True)
        for post in posts:
            producer.send(f"{name}.events", post)
        producer.flush()
    with rig.worker("baseline", "benchmarks.stream_baseline", TAGREUSE_PREFIX=name) as worker:
        worker.wait_until(lambda: listening(worker.port))

        def progress() -> list[float]:
            return json.loads(worker.get("/counted"))

        eventually(lambda: progress()[0])
        first, began = progress()
        worker.wait_until(lambda: progress()[0] == len(posts))
        return (len(posts) - first) / (progress()[1] - began)


def latencies(rig: Rig, posts: list[bytes]) -> np.ndarray:
    sent, seen = np.zeros(len(posts)), np.full(len(posts), np.inf)

    def listen() -> None:
        with rig.session() as session:
            for report in filter(None, session.reports("live")):
                covered = seen[: report["position"]]
                np.minimum(covered, time.perf_counter(), out=covered)
                if report["position"] == len(posts):
                    return

    with rig.session() as session, ThreadPoolExecutor() as pool:
        listener = pool.submit(listen)
        time.sleep(1)
        began = time.perf_counter()
        for number, post in enumerate(posts):
            sent[number] = began + number / LIVE_RATE  # When it was due, should the sender lag.
            time.sleep(max(sent[number] - time.perf_counter(), 0))
            session.send("live", post)
        listener.result()
    return seen - sent

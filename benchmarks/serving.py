"""How fast suggestions come, in Python and over HTTP, and what running the service costs."""

import asyncio
import gc
import itertools
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import aiohttp
import numpy as np

from benchmarks.harness import TAGREUSE, Row, run, timed
from benchmarks.stream_rig import local_rig
from producers.load import load
from producers.write import write
from tagreuse import Recommender
from tests.streams.rig import Rig, eventually
from tests.web.service import Client, Service

DATA = "sim:citeulike:scale=1.12"
"""A million posts and 300,000 tags."""
RATE, SECONDS = 500, 20

Fields = dict[str, Any]


class Call(NamedTuple):
    path: str
    body: Fields | None = None


def measure() -> Iterator[Row]:
    posts = load(DATA).posts
    # Users are drawn by their posts, so the heavy ones ask the most.
    sample = posts.sample(RATE * SECONDS, seed=0).to_dicts()
    size = f"{len(posts):,} simulated posts"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(posts, file := folder / "posts.parquet")
        del posts
        run([*TAGREUSE, "evaluate", file, "--state", folder / "state"])
        yield from in_python(folder / "state" / "default", sample, size)
        yield from embedded(folder / "state", sample, size)
        with local_rig() as rig:
            yield from through_kafka(rig, file, sample, size)


def questions(sample: list[Fields]) -> Iterator[Fields]:
    """A form as it opens, with a tag's start, with a tag's middle, and a stranger's, in turn."""
    for number, post in enumerate(sample):
        tag, *others = post["tags"]
        form = {"user": post["user"], "resource": post["resource"], "title": f"All about {tag}"}
        yield (
            form
            | [
                {},
                {"prefix": tag[: 1 + number % 3], "given": others},
                {"prefix": tag[2:6], "given": others},
                {"user": "stranger", "prefix": tag[: number % 3]},
            ][number % 4]
        )


def suggestions(sample: list[Fields], run: str = "default") -> list[Call]:
    return [Call(f"/runs/{run}/suggest?{urlencode(it, doseq=True)}") for it in questions(sample)]


def latency_row(work: str, seconds: Iterable[float], limit_ms: float | None = None) -> Row:
    median, p99 = np.percentile(list(seconds), [50, 99]) * 1000
    ours = f"p50 {median:.2f} ms, p99 {p99:.2f} ms"
    if limit_ms is None:
        return Row(work, ours)
    return Row(work, ours, target=f"p99 under {limit_ms:,} ms", met=bool(p99 < limit_ms))


def in_python(folder: Path, sample: list[Fields], size: str) -> Iterator[Row]:
    with Recommender(folder) as tagger:
        seconds = [timed(lambda it=it: tagger.suggest(**it)) for it in questions(sample)]
        yield latency_row(f"`Recommender.suggest` on {size}", seconds, 1)
        learning, asking = [], []
        for n, (it, question) in enumerate(zip(sample[:1000], questions(sample), strict=False)):
            learning.append(timed(partial(tagger.learn, it["user"], f"python{n}", it["tags"])))
            asking.append(timed(partial(tagger.suggest, **question)))
        yield latency_row("`Recommender.learn` on the same, each post on disk", learning)
        yield latency_row("The first suggestion after each of those", asking)


def embedded(state: Path, sample: list[Fields], size: str) -> Iterator[Row]:
    began = time.perf_counter()
    with Service(state) as service:
        started, client = time.perf_counter() - began, Client(service.url, "default")
        gauges = dict(it.rsplit(" ", 1) for it in client.get("/metrics").text.splitlines() if it)
        memory = float(gauges.get("process_resident_memory_bytes", "nan")) / 1e6
        disk = float(gauges['tagreuse_state_bytes{run="default",shard="0"}']) / 1e6
        yield Row(
            f"`serve` on {size}: start, memory, disk",
            f"{started:.1f} s, {memory:,.0f} MB, {disk:,.0f} MB",
        )
        calls = suggestions(sample)
        row = latency_row(f"`serve`: {RATE} suggestions/s", drive(service.url, calls), 5)
        idle = drive(service.url, [Call("/health")] * (len(calls) // 4))
        yield row._replace(baseline=f"`/health`: {latency_row('', idle).ours}")

        for number in range(0, len(calls), 10):
            post = {key: sample[number][key] for key in ("user", "tags")}
            calls[number] = Call("/runs/default/posts", post | {"resource": f"http{number}"})
        yield latency_row(
            "The same with a post as every tenth request", drive(service.url, calls), 5
        )

        for command in "backup", "export":
            out = state.with_name(command)
            seconds = run([*TAGREUSE, command, "--url", service.url, "--out", out]).seconds
            yield Row(f"`{command} --url`", f"{seconds:.1f} s, {out.stat().st_size / 1e6:,.0f} MB")
    restore = "restore", state.with_name("backup"), "--state", state, "--run=restored"
    yield Row("`restore`", f"{run([*TAGREUSE, *restore]).seconds:.1f} s")


def through_kafka(rig: Rig, file: Path, sample: list[Fields], size: str) -> Iterator[Row]:
    worker = rig.worker().wait()
    client, calls = Client(worker.url, "default"), suggestions(sample)

    def replaying() -> bool:
        response = client.request("GET", "metrics")
        return response.ok and response.json()["status"] == "running"

    rig.start("replay", str(file), "--run=default")
    eventually(replaying)
    with ThreadPoolExecutor(1) as pool:
        finished = pool.submit(eventually, lambda: not replaying(), 1800)
        seconds = drive(worker.url, itertools.cycle(calls), until=finished.done)
    yield latency_row(f"Worker: {RATE} suggestions/s from a run being replayed", seconds, 25)
    yield latency_row(f"Worker: the same on {size}, at rest", drive(worker.url, calls), 5)

    def post_and_see(tag: str) -> None:
        client.post("newcomer", tag, tag)
        for _ in range(2000):
            if tag in client.tags(user="newcomer", prefix=tag):
                return
            time.sleep(0.005)
        raise RuntimeError(f"the tag {tag} never showed")

    seconds = [timed(lambda n=n: post_and_see(f"fresh{n}")) for n in range(100)]
    yield latency_row("Worker: a post sent to its tag suggested", seconds, 1000)


def drive(url: str, calls: Iterable[Call], until: Callable[[], bool] = bool) -> list[float]:
    """Each call's seconds. Calls leave on schedule, whether or not earlier ones are back."""
    seconds = []

    async def send(session: aiohttp.ClientSession, call: Call) -> None:
        began = time.perf_counter()
        async with session.request("POST" if call.body else "GET", call.path, json=call.body) as it:
            await it.read()
        seconds.append(time.perf_counter() - began)

    async def send_all() -> None:
        session = aiohttp.ClientSession(url, raise_for_status=True)
        async with session, asyncio.TaskGroup() as group:
            began = time.perf_counter()
            for number, call in enumerate(itertools.takewhile(lambda _: not until(), calls)):
                await asyncio.sleep(began + number / RATE - time.perf_counter())
                group.create_task(send(session, call))

    gc.freeze()  # The client's own pauses would count against the server.
    asyncio.run(send_all())
    return seconds

"""Ten thousand small runs under a limit of 1,024 open files, and a live run beside a slow one."""

import json
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.harness import Memory, Row, size_on_disk, timed
from benchmarks.serving import latency_row
from benchmarks.stream_rig import local_rig
from streams.programs import Program
from tests.streams.rig import eventually
from tests.web.service import Client, Service

RUNS, FILES = 10_000, 1024
POSTS = [{"user": f"u{n % 3}", "resource": f"r{n}", "tags": ["all", f"t{n}"]} for n in range(10)]


def limited(program: Program) -> Memory:
    resource.prlimit(program.process.pid, resource.RLIMIT_NOFILE, (FILES, FILES))
    return Memory(program.process.pid)


def asking(url: str, who: str) -> Row:
    clients = (Client(url, f"team{number}") for number in range(0, RUNS, RUNS // 200))
    seconds = [timed(lambda it=it: it.tags(user="u1")) for it in clients]
    return latency_row(f"{who}: a suggestion from a run that was closed", seconds)


def within_a_gigabyte(who: str, seconds: float, memory: Memory, folder: Path) -> Row:
    return Row(
        f"{who}: {RUNS:,} new runs of {len(POSTS)} simulated posts",
        f"{seconds:.0f} s, {memory.peak / 1e6:.0f} MB; {size_on_disk(folder) / 1e9:.1f} GB on disk",
        target="1 GB",
        met=memory.peak < 1e9,
    )


def served() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, Service(state := Path(folder, "runs")) as service:
        memory, began = limited(service), time.perf_counter()
        clients = (Client(service.url, f"team{number}") for number in range(RUNS))
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda it: it.change("POST", "posts", json=POSTS), clients))
        seconds = time.perf_counter() - began
        yield asking(service.url, "`serve`")
        yield within_a_gigabyte("`serve`", seconds, memory, state)


def on_a_worker() -> Iterator[Row]:
    with local_rig() as rig:
        memory, began = limited(worker := rig.worker().wait()), time.perf_counter()
        with rig.session() as session:
            for number in range(RUNS):
                sent = [session.send(f"team{number}", json.dumps(it).encode()) for it in POSTS]
                if number % 100 == 99:
                    sent[-1].get()

        def applied() -> int:
            time.sleep(2)
            return sum(it["position"] for it in Client(worker.url).get("/runs").json()["runs"])

        eventually(lambda: applied() == RUNS * len(POSTS), 3600)
        seconds = time.perf_counter() - began
        yield asking(worker.url, "A worker")
        yield within_a_gigabyte("A worker", seconds, memory, worker.folder)
        worker.stop()
        began, memory = time.perf_counter(), limited(worker := rig.worker())
        eventually(lambda: Client(worker.wait().url, "team9999").request("GET", "suggest").ok)
        seconds = time.perf_counter() - began
        yield Row("Its restart, to a suggestion", f"{seconds:.1f} s, {memory.peak / 1e6:.0f} MB")


def beside_folkrank() -> Iterator[Row]:
    with local_rig(TAGREUSE_PARTITIONS="1") as rig:
        live = Client(rig.worker().wait().url, "live", at_once=False)
        live.post("ann", "first", "first")
        rig.run("replay", "sim:demo:scale=0.01", "--run=warm", "--algorithms=folkrank")
        rig.watch("warm")
        rig.start(
            "replay", "sim:delicious", "--run=slow", "--protocol=all", "--algorithms=folkrank"
        )

        def post_and_see(tag: str) -> None:
            live.request("POST", "posts", json={"user": "ann", "resource": tag, "tags": [tag]})
            while tag not in live.tags(user="ann", prefix=tag):
                time.sleep(0.005)

        seconds = []
        for number in range(150):
            seconds.append(timed(lambda number=number: post_and_see(f"fresh{number}")))
            time.sleep(0.2)
        assert rig.runs()["slow"]["status"] == "running"
        work = "A live post to its tag suggested, on the partition of a FolkRank replay"
        yield Row(work, f"at most {max(seconds):.2f} s", target="2 s", met=max(seconds) < 2)


def measure() -> Iterator[Row]:
    yield from beside_folkrank()
    yield from served()
    yield from on_a_worker()

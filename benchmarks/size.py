"""Large runs through each command: time, the process's own memory, and the disk.

All data is simulated. It takes 60 GB of disk.
"""

import ctypes
import os
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.harness import TAGREUSE, Memory, NotRun, Row, Usage, run, size_on_disk, timed
from benchmarks.serving import latency_row, questions
from benchmarks.stream_rig import local_rig
from tests.streams.rig import eventually
from tests.web.service import Client, Service

BYTES_A_POST, MOST_BYTES = 170, 6e9


def simulated(folder: Path, scale: float) -> Path:
    file = folder / f"{scale}.parquet"
    run([*TAGREUSE, "simulate", f"delicious:scale={scale}", "--out", file])
    return file


def posts_in(file: Path) -> int:
    return pl.scan_parquet(file).select(pl.len()).collect().item()


def bounded(work: str, usage: Usage, file: Path) -> Row:
    posts = posts_in(file)
    limit = min(BYTES_A_POST * posts, MOST_BYTES)
    return Row(
        f"{work}, {posts / 1e6:.1f}M simulated posts",
        f"{usage.seconds:.1f} s, {usage.seconds / posts * 1e6:.1f} µs a post; "
        f"{usage.peak_bytes / 1e9:.2f} GB, {usage.peak_bytes / posts:.0f} bytes a post",
        target=f"{limit / 1e9:.1f} GB" if posts > 1e7 else "",
        met=usage.peak_bytes <= limit if posts > 1e7 else None,
    )


def restarted(work: str, began: float) -> Row:
    work, seconds = f"{work}, to its first suggestion", time.perf_counter() - began
    return Row(work, f"{seconds:.1f} s", "", None, "10 s", seconds <= 10)


def page_out(pid: int) -> None:
    """Have Linux drop a process's scratch files from memory, as it would if it were short."""
    process_madvise, page_out_advice = 440, 21
    process, call = os.pidfd_open(pid), ctypes.CDLL(None, use_errno=True).syscall
    os.sync()
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        if "rw-s" in line and line.endswith("(deleted)"):
            start, stop = (int(it, 16) for it in line.split()[0].split("-"))
            for piece in range(start, stop, 1 << 30):
                span = (ctypes.c_size_t * 2)(piece, min(stop - piece, 1 << 30))
                if call(process_madvise, process, span, 1, page_out_advice, 0) < 0:
                    raise NotRun(f"can't page out: {os.strerror(ctypes.get_errno())}")


def warm_and_cold(service: Service, file: Path) -> Iterator[Row]:
    """One question at a time, and none twice."""
    posts = pl.scan_parquet(file).gather_every(posts_in(file) // 600).collect().to_dicts()
    client = Client(service.url, "default")
    for work, asked in ("Its suggestions", posts[::2]), ("With no scratch in memory", posts[1::2]):
        yield latency_row(work, [timed(partial(client.tags, **it)) for it in questions(asked)])
        page_out(service.process.pid)


def evaluating(files: list[Path], algorithms: str) -> Iterator[Row]:
    for file in files:
        usage = run([*TAGREUSE, "evaluate", file, "--algorithms", algorithms])
        yield bounded(f"`evaluate`, {algorithms}", usage, file)


def in_a_folder(file: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        state, out = Path(name, "state"), Path(name, "out")
        building = "evaluate", file, "--algorithms=counting", "--state", state
        yield bounded("`evaluate --state`", run([*TAGREUSE, *building]), file)
        yield Row("Its state on disk", f"{size_on_disk(state) / 1e9:.1f} GB")
        began = time.perf_counter()
        with Service(state) as service:
            memory = Memory(service.process.pid)
            Client(service.url, "default").tags(user="u1")
            yield restarted("`serve`", began)
            yield from warm_and_cold(service, file)
            for command in "backup", "export":
                usage = run([*TAGREUSE, command, "--url", service.url, "--out", out])
                yield bounded(f"`{command} --url`", usage, file)
            yield bounded(
                "`serve` through these", Usage(time.perf_counter() - began, memory.peak, ""), file
            )
        out.unlink()
        yield bounded("`purge`", run([*TAGREUSE, "purge", "--state", state]), file)


def on_a_worker(file: Path) -> Iterator[Row]:
    with local_rig() as rig:
        memory, began = Memory((worker := rig.worker().wait()).process.pid), time.perf_counter()
        replay = [*TAGREUSE, "replay", file, "--run=default", "--algorithms=counting"]
        yield bounded("`replay`", run(replay, env=rig.environment), file)
        run([*TAGREUSE, "watch", "default", "--json"], env=rig.environment)
        yield bounded("A worker", Usage(time.perf_counter() - began, memory.peak, ""), file)
        worker.stop()
        began, worker = time.perf_counter(), rig.worker()
        eventually(lambda: worker.health()["status"] == "ok")
        eventually(lambda: Client(worker.url, "default").request("GET", "suggest").ok)
        yield restarted("A restarted worker", began)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        files = [simulated(Path(folder), scale) for scale in (1, 8, 33)]
        yield from evaluating(files, "counting")
        yield from evaluating(files[:2], "counting,adaptive")
        large = simulated(Path(folder), 9.7)
        yield from in_a_folder(large)
        yield from on_a_worker(large)

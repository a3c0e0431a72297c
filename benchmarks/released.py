"""What users most often run, side by side with the checkout that TAGREUSE_RELEASED names.

Both read one file, since a `sim:` preset's posts differ between releases.
"""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import polars as pl
from kafka import KafkaProducer

from benchmarks.harness import TAGREUSE, NotRun, Row, real_data, run
from benchmarks.stream_rig import local_rig
from streams.kafka.topics import POSTS
from tests.streams.rig import ROOT, Rig

SIX = "frequency,recency,semcon,girp,bll,bll_ac"
JSON_POSTS = 300_000


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        run([*TAGREUSE, "simulate", "delicious", "--out", file := Path(folder, "posts.parquet")])
        yield from embedded(file)
        yield from through_kafka(file)


def checkouts() -> tuple[Path, Path]:
    released = Path(os.environ.get("TAGREUSE_RELEASED", "")).resolve()
    if released == ROOT or not (released / "tagreuse_state").is_dir():
        raise NotRun("TAGREUSE_RELEASED does not name a checkout of the released commit")
    return ROOT, released


def compared(work: str, ours: float, theirs: float) -> Row:
    return Row(
        work, f"{ours:.2f} s", f"released: {theirs:.2f} s", theirs / ours, "2×", theirs >= 2 * ours
    )


def embedded(file: Path) -> Iterator[Row]:
    def seconds(checkout: Path, data: object, options: list[str]) -> float:
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        return run(
            [*TAGREUSE, "evaluate", str(data), *options], cwd=checkout, env=environment
        ).seconds

    small = real_data("lastfm-2k")
    for data, repeats, options in [
        (file, 3, f"--protocol paper --algorithms {SIX}"),
        (file, 3, "--protocol paper --algorithms frequency"),
        (file, 1, "--algorithms adaptive"),
        (file, 1, "--protocol last"),
        (file, 1, "--protocol all"),
        (small, 3, "--protocol last"),
        (small, 3, "--protocol all"),
    ]:
        for checkout in checkouts():
            seconds(checkout, "sim:demo:scale=0.1", options.split())  # It may have to compile.
        rounds = [
            [seconds(it, data, options.split()) for it in checkouts()] for _ in range(repeats)
        ]
        size = "LastFM" if data == small else "1.45M simulated posts"
        yield compared(f"`evaluate {options}`, {size}", *map(min, zip(*rounds, strict=True)))


def through_kafka(file: Path) -> Iterator[Row]:
    """From the command's start to the final metrics, with each release's default algorithms."""
    seconds: dict[str, list[float]] = {"last": [], "all": []}
    for checkout in checkouts():
        with chdir(checkout), local_rig(PYTHONPATH=str(checkout)) as rig:
            rig.worker().wait()
            replayed(rig, "sim:demo", "small", "all")
            for protocol, taken in seconds.items():
                taken.append(replayed(rig, file, protocol, protocol))
    for protocol, taken in seconds.items():
        yield compared(f"`replay --protocol {protocol}` and `watch`, the same posts", *taken)
    yield single_posts(file)


def replayed(rig: Rig, data: object, name: str, protocol: str) -> float:
    began = time.perf_counter()
    rig.start("replay", str(data), f"--run={name}", f"--protocol={protocol}")
    run([*TAGREUSE, "watch", name, "--json"], env=rig.environment)
    return time.perf_counter() - began


def single_posts(file: Path) -> Row:
    """They wait on the topic, or the producer would take one of the cores."""
    posts = pl.read_parquet(file).sort("time", maintain_order=True).head(JSON_POSTS)
    with local_rig() as rig:
        posts.write_parquet(head := rig.folder / "head.parquet")
        with rig.session(), rig.cluster.client(KafkaProducer) as producer:
            for post in posts.select(
                "user", "resource", "tags", pl.col("time").dt.epoch("s")
            ).iter_rows(named=True):
                producer.send(rig.cluster.topic(POSTS), json.dumps(post).encode(), b"live")
            producer.flush()
        rig.worker().wait()
        began = time.perf_counter()
        first = rig.wait_for("live", lambda _: True)["position"]
        rig.wait_for("live", lambda report: report["position"] == len(posts))
        rate = (len(posts) - first) / (time.perf_counter() - began)
        replay_rate = len(posts) / replayed(rig, head, "replay", "all")
    return Row(
        f"{len(posts):,} of them as single JSON posts",
        f"{rate:,.0f} posts/s",
        f"their replay under `all`: {replay_rate:,.0f}",
        rate / replay_rate,
        "2/3",
        rate >= replay_rate * 2 / 3,
    )

"""Two workers against one, and recovery from kill -9."""

import time
from collections.abc import Iterator

from benchmarks.harness import Row
from benchmarks.stream_rig import local_rig, prepare, timed_replay
from tagreuse_state.algorithms import COUNTING
from tagreuse_state.engine import Engine
from tagreuse_state.protocols import Stream
from tagreuse_state.settings import Settings, Split
from tests.streams.rig import Rig

SCORING_HEAVY = "sim:lastfm", Settings(Split("all"), ("folkrank",))
COUNTING_ALL = "sim:lastfm", Settings(Split("all"), COUNTING)


def measure() -> Iterator[Row]:
    with local_rig(NUMBA_NUM_THREADS="1") as rig:
        yield two_workers(rig)
    for data, settings in SCORING_HEAVY, COUNTING_ALL:
        yield projection(data, settings)
    with local_rig() as rig:
        yield recovery(rig)


def two_workers(rig: Rig) -> Row:
    data, settings = SCORING_HEAVY
    stream = prepare(data, settings)
    small = prepare("sim:demo:scale=0.01", settings)  # Has each worker load its kernels.
    first = rig.worker("a").wait()
    timed_replay(rig, "small1", small, settings)
    one, expected = timed_replay(rig, "one", stream, settings)
    rig.run("runs", "delete", "one")
    rig.worker("b").wait(2)
    first.wait(2)
    timed_replay(rig, "small2", small, settings, shards=2)
    two, report = timed_replay(rig, "two", stream, settings, shards=2)
    assert report["results"] == expected["results"]
    return Row(
        f"Two workers and two shards: FolkRank, {report['scored']:,} simulated posts scored",
        f"{two:.1f} s",
        f"one single-threaded worker: {one:.1f} s",
        one / two,
        "1.6×",
        one / two >= 1.6,
    )


def projection(data: str, settings: Settings) -> Row:
    """Worked out from one shard's share of the work, not run on that many cores."""
    stream = prepare(data, settings)
    whole, share_16, share_64, learning = (
        shard_seconds(stream, settings, shards) for shards in (1, 16, 64, 10**9)
    )
    names = "eight counting algorithms" if settings.algorithms == COUNTING else "FolkRank"
    return Row(
        f"Projected from one shard's CPU time: {names}, {data} (simulated), `all`",
        f"16 shards {whole / share_16:.1f}×, 64 shards {whole / share_64:.1f}×, "
        f"at most {whole / learning:.0f}×",
        f"one shard {whole:.2f} s, of which learning {learning:.2f} s",
    )


def shard_seconds(stream: Stream, settings: Settings, shards: int) -> float:
    batches, engine = list(stream.batches()), Engine(settings, 0, shards)
    Engine(settings).process(batches[0].slice(0, 100))
    began = time.process_time()
    for posts in batches:
        engine.process(posts)
    return time.process_time() - began


def recovery(rig: Rig) -> Row:
    worker = rig.worker().wait()
    rig.start("replay", "sim:demo:scale=5", "--run=live", "--protocol=all", "--rate=1000")
    rig.wait_for("live", lambda report: report["position"] > 5000)
    worker.kill()
    killed = time.perf_counter()
    rig.worker()
    with rig.session() as session:
        sent = session.run("live").steps
    rig.wait_for("live", lambda report: report["position"] > sent)
    seconds = time.perf_counter() - killed
    return Row(
        "kill -9 and a restart, to new metrics", f"{seconds:.1f} s", "", None, "15 s", seconds < 15
    )

"""The sequencer, a log partition and the aggregator as plain objects, under every ordering."""

import random
import shutil
import tempfile
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streams.kafka.records import (
    MAGIC,
    Batch,
    Delete,
    End,
    Entry,
    Plan,
    Replay,
    Start,
    pack,
    unpack,
)
from streams.kafka.recover import catch_up
from streams.kafka.registry import Registered, Registry
from streams.kafka.replay import encode_in_parts, paced
from streams.kafka.sequencer import LIVE_PLAN, Sequencer
from streams.kafka.topics import NEEDED_RECORD_BYTES, TARGET_RECORD_BYTES
from streams.worker.aggregator import Aggregator, Partial
from streams.worker.assignor import Member, owners
from streams.worker.partition import Partition
from tagreuse_state.changes import Post
from tagreuse_state.engine import Engine
from tagreuse_state.limits import MAX_RUNS
from tagreuse_state.posts import Posts
from tagreuse_state.settings import Settings, Split
from tagreuse_state.tally import summarise
from tests.streams.feeds import any_change, applied, post

NOW = 2e9
POSTS = Posts.of([Post(f"u{n % 3}", f"r{n}", [f"t{n % 4}"], 10.0 * n) for n in range(10)])


def replay_plan(protocol="last"):
    return Plan(Settings(Split(protocol)), 1, Replay("made up", True, "fingerprint", len(POSTS)))


def batch(start, stop, run=0):
    return Batch(run, start, POSTS.slice(start, stop).encode())


def sequence(sequencer, *messages, name="run"):
    """Feed the next records, and return the log's new ones and the dead letters' reasons."""
    for message in messages:
        value = message if isinstance(message, bytes) else pack(message)
        sequencer.feed(sequencer.registry.position, name.encode(), value, NOW)
    entries, dead, _ = sequencer.drain()
    return [pack(routed.entry) for routed in entries], [letter.reason for letter in dead]


def read(partition, log, registry):
    for offset in range(partition.position, len(log)):
        partition.take(offset, b"run", log[offset], registry)
    for shard in partition.shards.values():
        shard.open()
        for work in shard.slices():
            work()


def opened(folder, log, registry, start=0):
    return Partition(Path(folder, "0"), {}, registry, start, len(log))


def close(partition, crash=False):
    for shard in partition.shards.values():
        if crash:
            shard.state = None
        shard.close()
    if not crash:
        partition.save_bookmark()
    partition.spool.close()


@settings(max_examples=12)
@given(st.integers(0, 2**32))
def test_rival_sequencers_and_crashing_shards_count_each_change_once(seed):
    dice = random.Random(seed)
    messages = [post(0), *(any_change(dice, number) for number in range(1, 60))]
    saved, log = [pack(Registry(1))], []
    rivals = [Sequencer(Registry(1)) for _ in range(3)]
    while max(it.registry.position for it in rivals) < len(messages):
        which = dice.randrange(len(rivals))
        if dice.random() < 0.3:
            rivals[which] = Sequencer(unpack(dice.choice(saved), Registry))
        position = rivals[which].registry.position
        log += sequence(rivals[which], *messages[position : position + dice.randint(1, 12)])[0]
        if dice.random() < 0.5:
            saved.append(rivals[which].registry.packed())

    registry = unpack(dice.choice(saved), Registry)
    with tempfile.TemporaryDirectory() as folder:
        for end in [*sorted(dice.choices(range(len(log)), k=2)), len(log)]:
            partition = opened(folder, log, registry)
            read(partition, log[:end], registry)
            if end < len(log):
                partition.take(end, b"run", log[end], registry)
                next(partition.shards[0].slices(), int)()  # Left half done.
                write = partition.shards[0].capture()
                if dice.random() < 0.7:
                    write()
                partition.save_bookmark()
            else:
                result = summarise(LIVE_PLAN.settings, [partition.shards[0].state.engine.tally()])
            close(partition, crash=True)
    assert result == applied(messages)


def test_replays_may_repeat_and_overlap_but_not_skip(tmp_path):
    sequencer = Sequencer(Registry(1))
    start = Start(replay_plan())
    log, dead = sequence(
        sequencer, start, batch(0, 4), start, batch(0, 4), batch(6, 10), batch(2, 10)
    )
    assert dead == ["it starts at post 6, but 4 is next"]
    assert sequencer.registry.runs["run"].finished
    partition = opened(tmp_path, log, sequencer.registry)
    read(partition, log, sequencer.registry)
    assert partition.shards[0].state.engine.position == len(POSTS)
    close(partition)


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([Start(replay_plan()), post(1)], "still being replayed"),
        ([Start(replay_plan()), End()], "ends with its last post"),
        ([Start(replay_plan("paper")), batch(0, 10), post(1)], "can't go live"),
        ([Start(replay_plan()), Start(replay_plan("all"))], "other settings"),
        ([Start(Plan(Settings(study="paper"))), Start(Plan(Settings()))], "(study paper)"),
        ([post(1), batch(0, 10)], "not part of"),
        ([Start(replay_plan()), Delete(), Start(replay_plan()), batch(0, 10)], "was deleted"),
        ([Start(replay_plan()), Batch(0, 0, b"junk")], "unreadable"),
        ([Start(Plan(Settings(), shards=5))], "1 to 4 shards"),
        ([Start(Plan(Settings(algorithms=())))], "name an algorithm"),
    ],
)
def test_what_would_change_a_result_is_refused(messages, reason):
    (refusal,) = sequence(Sequencer(Registry(4)), *messages)[1]
    assert reason in refusal


@given(st.binary(max_size=40), st.sampled_from([b"", MAGIC, MAGIC + b"\x01", b'{"user":']))
def test_no_bytes_can_stop_the_sequencer(tail, head):
    sequencer = Sequencer(Registry(1))
    sequencer.feed(0, tail, head + tail, NOW)
    sequencer.feed(1, b"run", head + tail, NOW)
    assert sequencer.registry.rejected == 2


@pytest.mark.parametrize("time", [10**400, "0001-01-01T00:00:00+14:00", [], True, "\udc80"])
def test_strange_times_become_dead_letters(time):
    sequencer = Sequencer(Registry(1))
    sequencer.feed(0, b"run", post(1, time=time), NOW)
    entries, (letter,), _ = sequencer.drain()
    assert not entries
    assert msgspec.json.decode(msgspec.json.encode(letter))["reason"]


def test_an_erasure_under_a_misspelt_key_is_a_dead_letter_and_starts_no_run():
    sequencer = Sequencer(Registry(1))
    sequence(sequencer, post(1), name="app")
    log, (refusal,) = sequence(sequencer, b'{"kind": "erase", "user": "u1"}', name="ap")
    assert "no such run" in refusal
    assert (log, [*sequencer.registry.runs]) == ([], ["app"])


def test_the_number_of_runs_is_bounded(monkeypatch):
    monkeypatch.setattr("streams.kafka.sequencer.MAX_RUNS", 5)
    sequencer = Sequencer(Registry(16))
    refusals = [sequence(sequencer, post(1), name=f"user{n}")[1] for n in range(6)]
    assert [bool(refusal) for refusal in refusals] == [False] * 5 + [True]


def test_a_registry_of_the_most_runs_fits_a_record():
    runs = {f"{n:0100}": Registered(n, LIVE_PLAN, [3], 10**9) for n in range(MAX_RUNS)}
    registry = Registry(16, runs=runs)
    assert len(registry.packed()) < NEEDED_RECORD_BYTES / 2
    assert unpack(registry.packed(), Registry) == registry


def test_a_shard_that_is_found_older_than_the_bookmark_is_read_again(tmp_path):
    sequencer = Sequencer(Registry(1))
    log, registry = sequence(sequencer, Start(replay_plan()), batch(0, 4))[0], sequencer.registry
    folder = tmp_path / "0" / "0-run"
    for turn in range(4):
        read(partition := opened(tmp_path, log, registry), log, registry)
        assert bool(partition.shards[0].error) == (turn == 2)
        close(partition)
        if turn == 0:
            shutil.copytree(folder, tmp_path / "older")
            log += sequence(sequencer, batch(4, 10))[0]
        if turn == 1:
            shutil.rmtree(folder)
            (tmp_path / "older").rename(folder)
    assert partition.shards[0].steps == 10


def test_a_bookmark_ahead_of_the_state_makes_the_partition_read_again(tmp_path):
    sequencer = Sequencer(Registry(1))
    log, registry = sequence(sequencer, Start(replay_plan()), batch(0, 10))[0], sequencer.registry
    partition = opened(tmp_path, log, registry)
    read(partition, log, registry)
    close(partition)
    partition = opened(tmp_path, log, registry)
    assert partition.position == len(log)
    partition.shards[0].delete()
    assert opened(tmp_path, log, registry).position == 0


def test_recovery_numbers_on_from_the_log_and_not_from_an_older_registry():
    sequencer = Sequencer(Registry(3))
    sequence(sequencer, post(0), name="whole")
    sequence(sequencer, Start(Plan(Settings(), shards=2)), post(0), name="torn")
    saved = unpack(pack(sequencer.registry), Registry)
    logs = [sequence(sequencer, post(1), name=name)[0] for name in ("whole", "torn", "unsaved")]
    catch_up(saved, [[unpack(raw, Entry) for raw in log] for log in logs])
    assert (saved.runs["whole"].steps, saved.runs["whole"].error) == (2, None)
    assert "some of its shards" in saved.runs["torn"].error
    assert saved.position > sequencer.registry.runs["unsaved"].id


def test_a_run_that_is_deleted_during_a_rebuild_leaves_no_gap(tmp_path):
    sequencer = Sequencer(Registry(1))
    log = sequence(sequencer, post(1))[0]
    partition = opened(tmp_path, log, sequencer.registry)
    sequence(sequencer, Delete())
    read(partition, log, sequencer.registry)
    assert not partition.shards


def test_an_algorithm_that_this_worker_lacks_stops_its_run(tmp_path):
    sequencer = Sequencer(Registry(1))
    log = sequence(sequencer, Start(Plan(Settings(algorithms=("from_the_future",)))), post(1))[0]
    partition = opened(tmp_path, log, sequencer.registry)
    read(partition, log, sequencer.registry)
    assert "unknown algorithm" in partition.shards[0].error
    close(partition)


def test_a_run_is_finished_only_when_every_shard_is_and_stays_so():
    sequencer, aggregator = Sequencer(Registry(2)), Aggregator()
    sequence(sequencer, Start(Plan(Settings(), 2, replay_plan().replay)), batch(0, 10))

    def status_after(shard, steps):
        engine = Engine(Settings(), shard, 2)
        engine.process(POSTS.slice(0, steps))
        aggregator.add(Partial("run", 0, shard, steps, engine.tally(), None))
        (report,) = aggregator.take_due(sequencer.registry, 0, {})
        return report["status"], report["position"]

    assert status_after(0, 10) == ("starting", 0)
    assert status_after(1, 4) == ("running", 4)
    assert status_after(1, 10) == ("finished", 10)
    assert status_after(0, 2) == ("finished", 10)
    assert aggregator.take_due(sequencer.registry, 100, {}) == []


def dealt(earlier, names):
    owned = {name: [p for p, it in enumerate(earlier) if it == name] for name in names}
    return owners({name: Member(name, {}, owned[name]) for name in names}, 16)


def test_a_newcomer_takes_only_its_share_and_neighbours_are_spread():
    now = dealt([], "a")
    for names in "ab", "abc", "abcd", "abcde":
        earlier, now = now, dealt(now, names)
        moved = [new for old, new in zip(earlier, now, strict=True) if old != new]
        assert moved == [names[-1]] * (16 // len(names))
        for runs in range(1, 17):
            loads = [now[:runs].count(name) for name in names]
            assert max(loads) - min(loads) <= 1 + (len(names) > 2 and runs < 16)
    without = dealt(now, "abde")
    assert {old for old, new in zip(now, without, strict=True) if old != new} == {"c"}


def test_workers_get_the_partitions_that_their_disks_have():
    members = {"a": Member("a", {}), "b": Member("b", {0: 5, 2: 90}), "c": Member("c", {0: 50})}
    assert owners(members, 3) == ["c", "a", "b"]
    assert len(set(owners(members, 2))) == 2


def test_large_posts_are_split_to_fit_a_record():
    posts = Posts.of([Post("u", f"r{n}", ["t"], 0.0, "x" * 16_000) for n in range(200)])
    counts, parts = zip(*encode_in_parts(posts), strict=True)
    assert max(map(len, parts)) <= TARGET_RECORD_BYTES
    assert [len(Posts.decode(part)) for part in parts] == list(counts)
    assert sum(counts) == 200


@pytest.mark.parametrize(("rate", "speedup", "gap"), [(2, None, 0.5), (None, 5, 2), (1, 100, 1)])
def test_pacing_follows_the_rate_or_the_datas_clock(monkeypatch, rate, speedup, gap):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds + 1e-9

    monkeypatch.setattr("streams.kafka.replay.time", clock := Clock())
    batches = paced([POSTS.slice(0, 6), POSTS.slice(6, 10)], rate, speedup)
    moments = [clock.now for posts in batches for _ in range(len(posts))]
    assert moments == pytest.approx([gap * n for n in range(10)], abs=1e-6)

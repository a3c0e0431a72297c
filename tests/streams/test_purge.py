"""Erasure through Kafka, checked by searching the bytes of a broker and a worker."""

import json
import shutil
import time

import msgspec
import pytest
from kafka.admin import ConfigResource

from streams.kafka.records import DeadLetter, Delete, End, Plan, pack
from streams.kafka.topics import DEAD, LOG
from streams.programs import Broker
from streams.purge import purge
from tagreuse_state.changes import make_change
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.settings import Settings, Split
from tagreuse_state.tally import summarise
from tests.streams.fixtures import require_java
from tests.streams.rig import Rig, assert_same, eventually
from tests.support import traces

pytestmark = pytest.mark.broker

SETTINGS = Settings(Split("all"))
SECRETS = b"zelda-the-user", b"zelda-resource", b"zelda-tag", b"zelda-title", b"zelda-typo"
HERS = {"user": "zelda-the-user", "resource": "zelda-resource", "title": "zelda-title", "time": 5}


def others(start, stop):
    return [
        {"user": f"u{n % 7}", "resource": f"r{n % 23}", "tags": ["all", f"t{n % 5}"], "time": n}
        for n in range(start, stop)
    ]


def send(rig, messages):
    with rig.session() as session:
        for message in messages:
            session.send("app", json.dumps(message).encode())
        session.send("app", End()).get()


def test_a_purge_leaves_no_trace_and_changes_nothing_else(tmp_path):
    require_java()  # Its own broker, since it reads the broker's files.
    before = [*others(0, 60), HERS | {"tags": ["zelda-tag", "all"]}, *others(60, 100)]
    refused = [HERS | {"tags": "zelda-typo"}, {"user": "u1", "tags": "kept-typo"}]
    while_stopped = [{"kind": "erase", "user": HERS["user"]}, *others(100, 120)]
    after = [*others(120, 200), {"kind": "rename", "user": "u1", "tags": ["t1"], "to": "t2"}]
    engine = Engine(SETTINGS)
    engine.min_people = 3
    engine.apply(make_change(message, 1e9) for message in before + while_stopped + after)
    expected = summarise(SETTINGS, [engine.tally()])

    with Broker(tmp_path / "broker") as broker:
        broker.wait()
        with Rig(broker.address, tmp_path) as rig:
            with rig.session() as session:
                session.start("app", Plan(SETTINGS, shards=2))
            send(rig, before + refused)
            worker = rig.worker()
            rig.watch("app")
            assert "Stop them all" in rig.run("purge", "--kafka", fails=True)
            worker.stop()
            assert traces(broker.folder, SECRETS) == set(SECRETS)
            assert traces(worker.folder, SECRETS) == set(SECRETS[:4])

            send(rig, while_stopped)
            rig.run("purge", "--kafka")
            eventually(lambda: not traces(broker.folder, SECRETS))
            letters = [json.loads(record.value)["message"] for record in rig.records(DEAD)]
            assert letters == [json.dumps(refused[1])]

            send(rig, after)
            worker = rig.worker()
            assert_same(rig.watch("app"), expected)
            worker.stop()
            assert not traces(worker.folder, SECRETS)

            # A second purge starts from the first one's snapshots, and so does an empty disk.
            rig.run("purge", "--kafka")
            shutil.rmtree(worker.folder)
            last = others(200, 201)
            send(rig, last)
            engine.apply([make_change(last[0], 1e9)])
            rig.worker()
            assert_same(rig.watch("app"), summarise(SETTINGS, [engine.tally()]))
            assert not traces(broker.folder, SECRETS)


def test_a_user_who_is_in_one_purges_snapshot_is_erased_by_the_next(rig):
    def in_the_log():
        log = b"".join(record.value for record in rig.records(LOG))
        return {secret for secret in SECRETS if secret in log}

    send(rig, [*others(0, 20), HERS | {"tags": ["zelda-tag"]}])
    purge(rig.cluster)
    assert in_the_log() == set(SECRETS[:4])
    send(rig, [{"kind": "erase", "user": HERS["user"]}])
    purge(rig.cluster)
    assert not in_the_log()


def test_posts_behind_an_open_transaction_survive(rig):
    with rig.open_transaction("app", json.dumps(others(0, 1)[0]).encode(), seconds=5):
        send(rig, others(1, 10))
        purge(rig.cluster)
    with rig.session() as session:
        assert session.run("app").steps == 10


@pytest.mark.parametrize("version", [1, 2])
def test_dead_letters_go_with_their_run_and_are_not_kept_for_ever(rig, version):
    with rig.session() as session:
        for key, days in (b"old", 31), (b"recent", 29):
            letter = DeadLetter("bad", None, 0, time.time() - days * 86400, 0, key.decode())
            session.append(DEAD, key, msgspec.json.encode(letter))
        session.send("other", b"of another run")
        session.start("app", Plan(SETTINGS))
        session.send("app", b"of a deleted run")
        session.send("app", pack(Delete(), version))
        session.send("app", b"of its successor")
        session.start("app", Plan(SETTINGS))
    purge(rig.cluster)
    letters = [json.loads(record.value)["message"] for record in rig.records(DEAD)]
    assert letters == ["recent", "of another run", "of its successor"]


def test_a_broker_that_will_not_start_new_files_stops_the_purge(rig, monkeypatch):
    send(rig, others(0, 5))
    monkeypatch.setattr("streams.kafka.segments.ATTEMPTS", 3)
    # One refuses the setting. Another takes it, and holds it to ten minutes as Redpanda does.
    for followed, cause in ("-1", r"Can't set.*segment\.ms"), ("600000", "no new file"):
        monkeypatch.setattr("streams.kafka.segments.SEGMENT_MS", followed)
        with pytest.raises(TagreuseError, match=cause):
            purge(rig.cluster)
    assert rig.records("posts")[0].offset == 0


def test_the_tiny_files_that_a_killed_purge_asked_for_are_not_kept(rig):
    topics = {rig.cluster.topic("posts"): "100", rig.cluster.topic(LOG): "3600000"}
    with rig.session(), rig.admin() as admin:
        settings = [ConfigResource("topic", it, {"segment.ms": topics[it]}) for it in topics]
        admin.alter_configs(settings)
        purge(rig.cluster)
        posts, log = map(admin.describe_configs(settings)["topic"].get, topics)
    assert not posts
    assert log["segment.ms"]["value"] == "3600000"

"""What the commands do on their own, with no worker."""

import json
import os

import pytest

from streams.kafka.records import JSON_VERSION, Delete, End, Plan, pack
from streams.kafka.registry import Registry
from streams.kafka.sequencer import LIVE_PLAN
from streams.kafka.topics import METRICS, RUNS
from streams.kafka.watch import follow
from tests.streams.feeds import post

pytestmark = pytest.mark.broker

SMALL = "sim:demo:scale=0.1"


def test_a_paced_replay_and_its_watch_end_when_the_run_is_deleted(rig):
    replay = rig.start("replay", SMALL, "--run=doomed", "--rate=2")
    replay.wait_until(lambda: "Sent" in replay.output)
    assert os.getpriority(os.PRIO_PROCESS, replay.process.pid) == os.getpriority(os.PRIO_PROCESS, 0)
    watch = rig.start("watch", "doomed")
    watch.wait_until(lambda: "Waiting for news" in watch.output)
    with rig.session() as session:
        session.send("doomed", Delete()).get()
    for program in watch, replay:
        assert program.process.wait(30) == 1
        assert "was deleted" in program.output


def test_a_run_starts_while_another_producer_has_a_transaction_open(rig):
    with rig.open_transaction("app", post(1), seconds=2), rig.session() as session:
        assert session.start("new", Plan(LIVE_PLAN.settings, 2)).plan.shards == 2


def test_a_run_whose_first_post_is_held_back_is_waited_for(rig):
    with rig.open_transaction("app", post(1), seconds=1), rig.session() as session:
        assert session.run("app").steps == 1


def test_watch_takes_no_report_for_final_while_posts_are_held_back(rig):
    rig.send("app", [post(0), End()])
    final = {"version": JSON_VERSION, "id": 0, "status": "finished", "position": 1, "rejected": 0}
    with rig.session() as session:
        session.save(session.registry())
        session.append(METRICS, b"app", json.dumps(final).encode()).get()
        assert next(follow(session, "app")) == final
        with rig.open_transaction("app", post(1), seconds=2):
            assert next(follow(session, "app")) is None


def test_a_posts_topic_that_is_shorter_than_what_was_read_is_named(rig):
    with rig.session() as session:
        session.append(RUNS, b"registry", pack(Registry(6, position=50))).get()
    assert "Kafka has lost records" in rig.run("runs", "create", "app", fails=True)


def test_json_may_be_asked_for_before_or_after_list(rig):
    for arguments in ["--json"], ["list", "--json"], ["--json", "list"]:
        assert json.loads(rig.run("runs", *arguments)) == {
            "runs": [],
            "rejected": 0,
            "held_back": {},
        }

"""Replay, worker and watch, as users run them, with one worker for all of these tests."""

import json
import shutil
import subprocess
import time

import pytest
from kafka import KafkaProducer

from producers.load import load
from streams.broker import java
from streams.kafka.records import MAGIC, Batch, pack
from tagreuse_state.engine import Engine
from tagreuse_state.limits import MAX_MESSAGE_BYTES, MAX_TAGS_PER_POST
from tagreuse_state.protocols import arrange
from tagreuse_state.settings import Settings
from tests.streams.feeds import applied, post
from tests.streams.fixtures import require_java
from tests.streams.rig import Rig, assert_same, evaluate, eventually
from tests.support import unavailable

pytestmark = pytest.mark.broker

SMALL = "sim:demo:scale=0.1"


@pytest.fixture(scope="module")
def shared(broker, tmp_path_factory):
    with Rig(broker, tmp_path_factory.mktemp("pipeline")) as rig:
        rig.worker().wait()
        yield rig
        assert "Traceback" not in rig.workers[0].output


def send(rig, records, **options):
    with rig.cluster.client(KafkaProducer, max_request_size=8 << 20, **options) as producer:
        topic = rig.cluster.topic("posts")
        for delivery in [producer.send(topic, value, key) for key, value in records]:
            delivery.get()


@pytest.mark.real_data
@pytest.mark.parametrize("dataset", ["ml-10m", "lastfm-2k"])
def test_real_data_gives_what_evaluate_gives(shared, real_data, dataset):
    runs = {
        f"{dataset}-{p}": (str(real_data / dataset), f"--protocol={p}")
        for p in ("last", "all", "paper")
    }
    for name, arguments in runs.items():
        shared.start("replay", *arguments, f"--run={name}")
    for name, arguments in runs.items():
        assert_same(shared.watch(name), evaluate(*arguments))


def test_every_algorithm_gives_the_same_for_any_number_of_shards(shared):
    arguments = "sim:demo:scale=0.03", "--protocol=all", "--algorithms=all"
    for shards in 1, 2, 5:
        shared.run("replay", *arguments, f"--run=shards{shards}", f"--shards={shards}")
    for shards in 1, 2, 5:
        assert_same(shared.watch(f"shards{shards}"), evaluate(*arguments))


def test_watch_may_start_first_and_metrics_flow_during_a_paced_replay(shared):
    watch = shared.start("watch", "paced")
    began = time.monotonic()
    shared.run("replay", SMALL, "--run=paced", "--protocol=all", "--rate=400")
    expected = evaluate(SMALL, "--protocol=all")
    assert time.monotonic() - began > expected["scored"] / 400 - 0.1
    assert watch.process.wait(60) == 0
    assert "(simulated)" in watch.output
    assert f"{expected['results']['bll']['f1@5']:.4f}" in watch.output
    reports = [json.loads(it.value) for it in shared.records("metrics") if it.key == b"paced"]
    positions = [report["position"] for report in reports]
    assert positions == sorted(positions)
    assert len(set(positions)) > 3
    assert reports[-1]["recent"]["scored"] == 1000


def test_a_name_is_kept_for_its_data_and_settings_until_it_is_deleted(shared):
    shared.run("replay", SMALL, "--run=taken")
    shared.run("replay", SMALL, "--run=taken")
    assert_same(shared.watch("taken"), evaluate(SMALL))
    for other, cause in [
        ([SMALL + ":seed=9"], "other data"),
        ([SMALL, "--protocol=all"], "other settings (protocol last)"),
        ([SMALL, "--shards=2"], "shards"),
    ]:
        assert cause in shared.run("replay", *other, "--run=taken", fails=True)
    row = shared.runs()["taken"]
    assert (row["status"], row["applied"], row["rejected"]) == ("finished", row["total"], 0)

    folder = eventually(lambda: list(shared.folder.glob("worker/*/*/*-taken")))[0]
    shared.run("runs", "delete", "taken")
    assert "taken" not in shared.runs()
    shared.run("replay", SMALL, "--protocol=all", "--run=taken")
    assert_same(shared.watch("taken"), evaluate(SMALL, "--protocol=all"))
    eventually(lambda: not folder.exists())


def test_watch_ends_when_its_run_is_deleted(shared):
    shared.start("replay", SMALL, "--run=doomed", "--rate=20")
    watch = shared.start("watch", "doomed")
    watch.wait_until(lambda: "Running" in watch.output)
    shared.run("runs", "delete", "doomed")
    assert watch.process.wait(60) == 1
    assert "was deleted" in watch.output


def test_kcat_feeds_a_live_run_and_a_repeated_id_counts_once(shared):
    if not shutil.which("kcat"):
        unavailable("kcat is not installed")
    messages = [post(number, id=f"p{number}") for number in range(50)]
    address, topic = shared.cluster.servers[0], shared.cluster.topic("posts")
    subprocess.run(
        ["kcat", "-b", address, "-P", "-t", topic, "-k", "kcat", "-z", "zstd"],
        input=b"\n".join([*messages, *messages[:20]]),
        check=True,
    )
    shared.run("runs", "end", "kcat")
    assert_same(shared.watch("kcat"), applied(messages))
    assert json.loads(shared.run("watch", "kcat", "--once", "--json"))["scored"] == 50


def test_a_finished_replay_goes_on_live_with_edits_and_erasure(shared):
    stream = arrange(load(SMALL).posts, Settings().split)
    engine = Engine(Settings())
    for posts in stream.batches():
        engine.process(posts)
    someone = stream.frame["user"][0]
    messages = [
        *map(post, range(30)),
        post(3, tags=["edited"]),
        json.dumps({"kind": "delete", "user": "u4", "resource": "r4"}).encode(),
        json.dumps({"kind": "erase", "user": someone}).encode(),
        *map(post, range(30, 60)),
    ]
    shared.run("replay", SMALL, "--run=onward", "--shards=2")
    send(shared, [(b"onward", message) for message in messages])
    shared.run("runs", "end", "onward")
    assert_same(shared.watch("onward"), applied(messages, engine))


def test_an_aborted_transaction_does_not_count(shared):
    topic = shared.cluster.topic("posts")
    with shared.cluster.client(KafkaProducer, transactional_id=topic) as producer:
        producer.init_transactions()
        for number, finish in enumerate([producer.abort_transaction, producer.commit_transaction]):
            producer.begin_transaction()
            producer.send(topic, post(number), b"transactions").get()
            finish()
    assert shared.wait_for("transactions", lambda it: it["position"])["dataset"]["posts"] == 1
    shared.run("runs", "end", "transactions")
    assert_same(shared.watch("transactions"), applied([post(1)]))


def test_bad_messages_become_dead_letters_and_change_nothing_else(shared):
    with_run = [
        (b"{not json", "not a JSON object"),
        (b"\xff\xfe", "not a JSON object"),
        (b"[" * 100_000, "not a JSON object"),
        (None, "empty"),
        (post(1, tags="one"), "tags"),
        (post(1, user=None), "user"),
        (post(1, tags=[]), "no tags"),
        (post(1, version=2), "version"),
        (post(1, tags=list(map(str, range(MAX_TAGS_PER_POST + 1)))), "tags"),
        (post(1, title="x" * 10 * MAX_MESSAGE_BYTES), "limit"),
        (post(1, time=time.time() * 1000), "ahead"),
        (MAGIC + b"\x63", "version 99"),
        (MAGIC + b"\x01\xc1", "malformed"),
        (pack(Batch(10**9, 0, b"")), "never started"),
    ]
    bad = [(b"mixed", value, reason) for value, reason in with_run]
    bad += [(None, post(1), "no key"), (b"../escape", post(1), "can't name a run")]
    good = [post(number) for number in range(len(bad))]
    before = len(shared.records("dead"))
    send(
        shared,
        [r for (k, v, _), ok in zip(bad, good, strict=True) for r in [(k, v), (b"mixed", ok)]],
    )
    shared.run("runs", "end", "mixed")

    report = shared.watch("mixed")
    assert_same(report, applied(good))
    assert report["rejected"] == len(with_run)
    letters = [json.loads(record.value) for record in shared.records("dead")[before:]]
    letters = [letter for letter in letters if letter["run"] in ("mixed", None)]
    for letter, (_, _, reason) in zip(letters, bad, strict=True):
        assert reason in letter["reason"]
    assert letters[0]["message"] == "{not json"
    assert shared.workers[0].gauge("tagreuse_rejects_total") >= len(bad)
    assert not list(shared.folder.rglob("*escape*"))


def test_the_worker_reports_its_health_and_metrics(shared):
    shared.run("replay", SMALL, "--run=observed")
    total, worker = shared.watch("observed")["total"], shared.workers[0]
    assert "observed" in worker.health()["runs"]
    assert worker.gauge("tagreuse_posts_total") >= total
    assert worker.gauge("tagreuse_posts_per_second") >= 0
    assert worker.gauge('tagreuse_lag_posts{run="observed"') == 0
    eventually(lambda: worker.gauge("tagreuse_checkpoint_seconds_count"))
    eventually(lambda: worker.gauge('tagreuse_state_bytes{run="observed"') > 100_000)


def test_a_second_worker_names_the_clash(shared):
    same_folder = shared.worker("worker")
    same_port = shared.worker("other", port=shared.workers[0].port)
    for worker, cause in (same_folder, "--datadir"), (same_port, "--web-port"):
        assert worker.process.wait(120) == 1
        assert cause in worker.output
        assert "Traceback" not in worker.output


def test_kafkas_own_tool_shows_the_true_lag(rig):
    require_java()

    def lag():
        command = java(
            "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
            *("--bootstrap-server", rig.cluster.servers[0]),
            *("--describe", "--group", rig.cluster.prefix),
        )
        rows = [line.split() for line in subprocess.check_output(command, text=True).splitlines()]
        return [(row[1].split(".")[-1], row[5]) for row in rows if row[:1] == [rig.cluster.prefix]]

    worker = rig.worker()
    rig.run("replay", SMALL, "--run=first")
    rig.watch("first")
    eventually(lambda: {behind for _, behind in lag()} == {"0"})
    assert worker.stop() == 0
    send(rig, [(b"live", post(number)) for number in range(7)])
    assert [row for row in lag() if row[1] != "0"] == [("posts", "7")]

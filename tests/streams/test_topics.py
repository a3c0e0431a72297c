"""Topics that are deleted and created again, were made by version 0.1, or hold compressed posts."""

import msgspec
import pytest
from kafka import KafkaProducer

from streams.kafka.records import MAGIC, Batch, End, Plan, Replay, Start
from streams.kafka.registry import DERIVED, REGISTRY_KEY
from streams.kafka.topics import DEAD, LOG, METRICS, PARTIALS, POSTS, RETENTION, RUNS
from streams.purge import purge
from tagreuse_state.changes import Post
from tagreuse_state.errors import TagreuseError
from tagreuse_state.posts import Posts
from tagreuse_state.settings import Settings, Split
from tests.streams.feeds import applied, post
from tests.streams.rig import PATIENCE, assert_same

pytestmark = pytest.mark.broker

POSTED = [post(number) for number in range(500)]


def assert_exits(worker, cause):
    assert worker.process.wait(PATIENCE) == 1
    assert cause in worker.output.splitlines()[-1]


def test_no_post_of_a_new_posts_topic_is_skipped(rig):
    worker = rig.worker()
    rig.send("app", [*POSTED[:100], End()])
    rig.watch("app")
    assert worker.stop() == 0
    rig.delete(POSTS)
    rig.send("second", POSTED[:5])  # At the offset that gave the first run its id.
    rig.send("app", [*POSTED[100:250], End()])
    assert_exits(rig.worker(), "tagreuse runs recover")
    assert "tagreuse runs recover" in rig.run("runs", fails=True)

    rig.run("runs", "recover")
    worker = rig.worker()
    assert_same(rig.watch("app"), applied(POSTED[:250]))

    rig.delete(POSTS)  # Now under a running worker, whose place the new topic soon passes.
    rig.send("app", [*POSTED[250:], End()])
    assert_exits(worker, f"{rig.cluster.topic(POSTS)} was deleted")
    rig.evict_workers()
    rig.run("runs", "recover")
    rig.send("second", [End()])
    purge(rig.cluster)
    rig.worker()
    assert_same(rig.watch("app"), applied(POSTED))
    assert_same(rig.watch("second"), applied(POSTED[:5]))


def test_the_other_topics_are_filled_again_or_refused_until_they_can_be(rig):
    worker = rig.worker()
    rig.send("app", [*POSTED[:20], End()])
    rig.watch("app")
    with rig.session() as session:
        reports = session.reports("app")
        next(reports)
        rig.delete(PARTIALS, METRICS, DEAD)
        rig.send("app", [*POSTED[20:40], End()])
        with pytest.raises(TagreuseError, match="metrics was deleted"):
            all(True for _ in reports)
    assert_exits(worker, "was deleted")
    rig.evict_workers()
    worker = rig.worker()
    assert_same(rig.watch("app"), applied(POSTED[:40]))

    # Each step leaves something that new runs would be taken for.
    for deleted, named in ([LOG], LOG), ([RUNS], RUNS), ([PARTIALS], RUNS):
        rig.delete(*deleted)
        with rig.session() as session, pytest.raises(TagreuseError, match=f"{named} was deleted"):
            session.registry()
        assert_exits(worker, "was deleted")
    rig.evict_workers()
    rig.delete(*DERIVED)
    rig.worker()
    assert_same(rig.watch("app"), applied(POSTED[:40]))


def test_topics_of_version_0_1_open_whole_with_any_codec_and_their_large_records(rig):
    large = {"max.message.bytes": str(16 << 20)}
    topics = {rig.cluster.topic(it): {"configs": RETENTION[it] | large} for it in (POSTS, LOG)}
    with rig.admin() as admin:
        admin.create_topics(topics, wait_for_metadata=True)
    codecs = "gzip", "snappy", "lz4", "zstd"
    for codec in codecs:
        with rig.cluster.client(KafkaProducer, compression_type=codec, linger_ms=1000) as producer:
            for message in POSTED[:30]:
                producer.send(rig.cluster.topic(POSTS), message, codec.encode())
            producer.flush()
    posts = Posts.of([Post("u", f"r{n}", ["t"], 0.0, "x" * 16_000) for n in range(900)])
    plan = Plan(Settings(Split("all"), ("frequency",)), 1, Replay("wide", True, "", len(posts)))
    old = {"partitions": 1, "position": 0, "runs": {}, "rejected": 0, "lost": [0, 0], "purges": 0}
    with rig.session() as session:
        session.append(RUNS, REGISTRY_KEY, MAGIC + b"\x01" + msgspec.msgpack.encode(old)).get()
        run = session.send("wide", Start(plan)).get().offset
        session.send("wide", Batch(run, 0, posts.encode())).get()
    sent = {name: row["sent"] for name, row in rig.runs().items()}
    assert sent == dict.fromkeys(codecs, 30) | {"wide": 900}

    rig.worker()
    assert rig.wait_for("wide", lambda it: it["status"] == "finished")["position"] == 900
    for codec in codecs:
        report = rig.wait_for(codec, lambda it: it["position"] == 30)
        assert report["results"] == applied(POSTED[:30])["results"]

"""What a released version stored must open whole. Never rewrite a released version's files.

`python -m tests.engine.test_formats` writes the present version's, from made-up posts.
"""

import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import msgspec
import numpy as np
import pytest

from streams.kafka import records
from streams.kafka.registry import Registry
from streams.kafka.sequencer import Sequencer
from streams.worker.aggregator import Partial
from streams.worker.partition import Partition
from tagreuse import Recommender
from tagreuse_state.changes import make_change
from tagreuse_state.engine import Engine
from tagreuse_state.formats import VERSION, upgraded_rows
from tagreuse_state.posts import Posts
from tagreuse_state.settings import Settings, Split
from tagreuse_state.storage.archive import Backup, read_backup, restore
from tagreuse_state.storage.erasures import Origin
from tagreuse_state.storage.export import surviving_posts
from tagreuse_state.storage.store import FORMAT, Manifest, Note, Store
from tagreuse_state.tally import summarise

STORED = Path(__file__).with_name("formats")
SETTINGS = Settings(Split("all"), ("bll_ac_mp_r", "folkrank", "pitf", "adaptive"))
POSTS = [
    {"user": "ann", "resource": "r1", "tags": ["Café", "tea"], "time": 1, "title": "On tea"},
    {"user": "bob", "resource": "r1", "tags": ["tea"], "time": 2},
    {"user": "ann", "resource": "r2", "tags": ["diary"], "time": 3, "private": True},
]
LIVE = [POSTS[2], POSTS[1] | {"user": "cy"}, {"kind": "erase", "user": "cy"}]


def from_state(folder):
    with Store(folder / "state") as store:
        return store.load()[0]


def from_backup(folder):
    return read_backup(folder / "backup")[0]


def from_log(folder):
    registry = records.unpack((folder / "registry").read_bytes(), Registry)
    log = sorted(folder.glob("log-*"))
    partition = Partition(folder / "worker" / "0", {}, registry, 0, len(log))
    for offset, record in enumerate(log):
        partition.take(offset, b"run", record.read_bytes(), registry)
    for work in (shard := partition.shards[0]).slices():
        work()
    engine = shard.state.engine
    shard.close()
    return engine


@pytest.mark.parametrize("opened", [from_state, from_backup, from_log])
@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_every_version_opens_whole_and_goes_on(tmp_path, version, opened):
    unpacked(tmp_path, version)
    engine = opened(tmp_path)
    assert (engine.settings, engine.tally().algorithms.scored) == (SETTINGS, 4)
    later = {"user": "bob", "resource": "r3", "tags": ["tea"], "time": 5}
    engine.apply([make_change(later, 9)])
    lines = b"".join(surviving_posts(engine, False, None)).splitlines()
    assert list(map(json.loads, lines)) == [*POSTS, later]
    assert all(engine.outcomes.rows["hits"][-1] & 0b11), "each has bob's tag first or second"


def unpacked(folder, version=1):
    with zipfile.ZipFile(STORED / f"version-{version}.zip") as stored:
        stored.extractall(folder)


DYING = """
import os, sys
from tagreuse import Recommender
from tagreuse_state.storage.store import Store

def write(store, checkpoint, original=Store.write):
    if sys.argv[2] == "after":
        original(store, checkpoint)
    os.kill(os.getpid(), 9)

Store.write = write
Recommender(sys.argv[1]).delete("bob", "r1")
"""


@pytest.mark.parametrize(("moment", "posts"), [("before", POSTS), ("after", POSTS[::2])])
def test_death_while_upgraded_state_is_first_written_loses_nothing(tmp_path, moment, posts):
    unpacked(tmp_path)
    assert (
        subprocess.run([sys.executable, "-c", DYING, tmp_path / "state", moment]).returncode == -9
    )
    for _ in range(2):
        with Store(tmp_path / "state") as store:
            engine, note = store.load()
            store.save(engine, note)
        assert (
            list(map(json.loads, b"".join(surviving_posts(engine, False, None)).splitlines()))
            == posts
        )


def test_rows_are_upgraded_by_the_names_of_their_fields():
    old = np.array([(1, 2, [3, 4])], [("gone", "i4"), ("title", "i4"), ("pair", "i2", 2)])
    new = np.dtype([("pair", "i4", 3), ("added", "f8"), ("phrases", "i4", 2)])
    assert upgraded_rows(old, new) == np.array([([3, 4, 0], 0, [2, 0])], new)


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        (b"live::simulated", Note(simulated=True)),
        (b"abc123", Note(fingerprint="abc123")),
        (b"", Note()),
        (records.MAGIC + b"\1" + msgspec.msgpack.encode({"steps": 7}), Note(steps=7)),
    ],
)
def test_each_drivers_note_of_version_1_is_understood(note, expected):
    fields = {"version": 1, "settings": {}, "shard": 0, "shards": 1, "tables": {}, "note": note}
    manifest = FORMAT.decode(msgspec.msgpack.encode(fields), Manifest, "it")
    assert manifest.note == msgspec.structs.replace(expected, lineages=[""])


def test_sums_of_version_1_get_their_names_and_a_new_metric_breaks_none():
    tally = {"position": 1, "dataset": {}, "scored": 1, "recent": [[1], [1], [0]]}
    tally["sums"] = [[number << 32 for number in range(44)]]
    fields = {"name": "a", "run": 0, "partition": 0, "steps": 1, "tally": tally, "error": None}
    partial = records.unpack(records.MAGIC + b"\1" + msgspec.msgpack.encode(fields), Partial)
    del partial.tally.algorithms.sums["coverage"]
    results = summarise(Settings(algorithms=("bll",)), [partial.tally])["results"]["bll"]
    assert (results["ndcg@10"], results["mrr@10"], "coverage" in results) == (1, 43, False)


def test_posts_in_a_log_of_version_1_keep_their_meaning():
    def post(resource, time, **others):
        fields = {"kind": "post", "user": "ann", "resource": resource, "tags": ["a"], "time": time}
        return fields | {"title": None, "private": False, "id": None} | others

    changes = [post("r1", 9.5, private=True), post("r2", 3.0), post("r1", 1.0, tags=["b"])]
    entry = {"type": "Changes", "run": 0, "first": 0, "changes": changes}
    raw = records.MAGIC + b"\1" + msgspec.msgpack.encode(entry)
    engine = Engine(SETTINGS)
    assert engine.apply(records.unpack(raw, records.Entry).changes) == []
    assert list(map(json.loads, b"".join(surviving_posts(engine, False, None)).splitlines())) == [
        {"user": "ann", "resource": "r2", "tags": ["a"], "time": 9.5},
        {"user": "ann", "resource": "r1", "tags": ["b"], "time": 9.5},
    ]


def test_a_backup_of_version_1_is_restored_without_those_erased_since(tmp_path):
    unpacked(tmp_path)
    with Recommender(tmp_path / "state") as upgraded:
        upgraded.erase("bob")
    assert restore(tmp_path / "backup", tmp_path / "restored").tally().dataset["users"] == 1


def write_present_version(folder):
    replayed = Posts.of([make_change(post, 9) for post in POSTS[:2]])
    engine = Engine(SETTINGS)
    engine.process(replayed)
    engine.min_people = 3
    engine.apply(make_change(change, 9) for change in LIVE)
    with Store(folder / "state") as store, (folder / "backup").open("wb") as backup:
        store.save(engine, Note())
        Backup(engine, False, Origin()).write(backup)

    sequencer = Sequencer(Registry(partitions=1))
    plan = records.Plan(SETTINGS, replay=records.Replay("made up", False, "", len(replayed)))
    commands = map(records.pack, [records.Start(plan), records.Batch(0, 0, replayed.encode())])
    for offset, value in enumerate([*commands, *(json.dumps(it).encode() for it in LIVE)]):
        sequencer.feed(offset, b"run", value, 9)
    for offset, routed in enumerate(sequencer.drain()[0]):
        (folder / f"log-{offset}").write_bytes(records.pack(routed.entry))
    (folder / "registry").write_bytes(sequencer.registry.packed())

    with zipfile.ZipFile(STORED / f"version-{VERSION}.zip", "x", zipfile.ZIP_DEFLATED) as out:
        for path in sorted(folder.rglob("*")):
            if path.is_file() and not path.name.startswith(("LOG", "OPTIONS")):
                out.write(path, path.relative_to(folder))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_present_version(Path(scratch))

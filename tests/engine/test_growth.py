"""A run's size follows what it holds, and where its tables lie changes nothing."""

import os
import random

import pytest

from tagreuse import Recommender, TagreuseError
from tagreuse_state.algorithms import ALGORITHMS, DEFAULT_ALGORITHMS
from tagreuse_state.changes import EraseUser, Post, RenameTags
from tagreuse_state.compiled import scratch
from tagreuse_state.compiled.table import with_room
from tagreuse_state.engine import Engine
from tagreuse_state.memory.compaction import Ledger
from tagreuse_state.settings import Settings, Split
from tagreuse_state.storage.export import surviving_posts
from tagreuse_state.storage.store import Note, Store
from tagreuse_state.suggesting.question import Question
from tagreuse_state.suggesting.suggestions import suggest
from tagreuse_state.tally import summarise
from tests.engine.test_store import SETTINGS, assert_same_tables, disk, random_changes, size

EVERY = Settings(Split("all"), tuple(ALGORITHMS), min_people=2)
DEFAULT = Settings(Split("all"), DEFAULT_ALGORITHMS, min_people=2)


def after(changes, settings, batch=10**6, shard=0, shards=1):
    engine = Engine(settings, shard, shards)
    for start in range(0, len(changes), batch):
        engine.apply(changes[start : start + batch])
    return engine


def exported(engine):
    return b"".join(surviving_posts(engine, False, None))


@pytest.fixture(scope="module")
def changes():
    return list(random_changes(random.Random(2), 4000))


def test_compacting_changes_no_result(changes, monkeypatch):
    settings = Settings(Split("all"), (*DEFAULT_ALGORITHMS, "folkrank"), min_people=2)
    compacting = after(changes, settings)
    monkeypatch.setattr(Ledger, "is_due", lambda *_: False)
    growing = after(changes, settings)
    assert size(compacting) < 0.8 * size(growing)
    assert compacting.tally() == growing.tally()
    assert exported(compacting) == exported(growing)
    for people in 1, 3:
        question = Question(user="u1", resource="r7", title="on t3", time=2e9)
        assert suggest(compacting, question, people) == suggest(growing, question, people)


def test_batches_and_shards_compact_alike(changes):
    changes = changes[:1500]
    whole = after(changes, EVERY)
    assert whole.position > len(whole.state.posts.rows[: whole.state.posts.head["used"]])
    assert_same_tables(whole, after(changes, EVERY, batch=7))
    tallies = [after(changes, EVERY, 100, shard, 3).tally() for shard in range(3)]
    assert summarise(EVERY, tallies) == summarise(EVERY, [whole.tally()])


def hundred(turn, kind):
    for n in range(100):
        post = Post(f"u{n % 9}", f"r{n}", [f"t{n}", f"t{n % 7}", "all"], turn, f"Title {n}")
        if kind == "new tags":
            post.tags = [f"{tag}.{turn}" for tag in post.tags]
        elif kind == "long titles":
            post.title = f"{turn} {n} " + "x" * 5000
        elif kind == "renames" and turn:
            post = RenameTags(post.user, [f"t{n}" + f".{turn - 1}" * (turn > 1)], f"t{n}.{turn}")
        yield post


@pytest.mark.parametrize("kind", ["the same", "new tags", "long titles", "renames"])
def test_edits_leave_a_run_within_twice_a_fresh_one(tmp_path, kind):
    engine, fresh = Engine(DEFAULT), size(after(list(hundred(0, kind)), DEFAULT))
    with Store(tmp_path) as store:
        for turn in range(30):
            engine.apply(hundred(turn, kind))
            store.save(engine, Note())
            assert size(engine) < 2 * fresh
        store.settle(engine, Note())
    assert disk(tmp_path) < 3 * size(engine) + 500_000


def test_edits_leave_no_chain_of_deleted_posts_on_a_resource(monkeypatch):
    monkeypatch.setattr(Ledger, "is_due", lambda *_: False)
    engine = after([Post(f"u{n % 3}", "r", ["a"], n) for n in range(300)], DEFAULT)
    tables, chain = engine.models[0].tables, []
    post = tables["resources"].rows["latest_post"][1]
    while post:
        chain.append(post)
        post = tables["posts"].rows["previous"][post]
    assert chain == [300, 299, 298]


def test_a_purge_gives_back_what_erased_posts_took(tmp_path):
    kept = [Post(f"u{n}", f"r{n}", [f"t{n}"], 1.0) for n in range(5000)]
    hers = [Post("ann", f"hers{n}", [f"her{n}"], 1.0) for n in range(1000)]
    engine = after([*hers, *kept, EraseUser("ann")], SETTINGS)
    before, fresh = size(engine), size(after(kept, SETTINGS))
    with Store(tmp_path) as store:
        store.purge(engine, Note())
    assert before > 1.15 * fresh
    assert size(engine) == fresh + len(hers) * engine.outcomes.rows.itemsize
    assert disk(tmp_path) < 1.2 * fresh


@pytest.fixture
def on_disk(monkeypatch):
    for name, value in {"BUDGET": 60_000, "INDEX_BUDGET": 0, "SMALL": 1000}.items():
        monkeypatch.setattr(scratch, name, value)
    monkeypatch.setattr("tagreuse_state.compiled.table.SMALL", 1000)


def test_tables_on_disk_give_the_same(changes, request, tmp_path):
    in_memory = after(changes, DEFAULT, batch=50)
    request.getfixturevalue("on_disk")
    with Store(tmp_path) as store:
        engine = after(changes, DEFAULT, batch=50)
        assert engine.state.assignments.rows.base.file
        assert engine.state.user_tags.slots.base.file
        assert_same_tables(engine, in_memory)
        store.save(engine, Note())
        assert_same_tables(store.load()[0], in_memory)


def test_scratch_lies_beside_the_state_and_has_no_name(on_disk, tmp_path):
    with Store(tmp_path):
        before, file = set(tmp_path.iterdir()), scratch.zeros(10**6, "u1").base.file
        status = os.fstat(file.fileno())
        assert (status.st_nlink, status.st_mode & 0o077) == (0, 0)
        assert set(tmp_path.iterdir()) == before
        with scratch.explaining() as folder:
            assert folder == tmp_path


def test_a_full_disk_is_an_error_that_loses_nothing(on_disk, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with Recommender(tmp_path) as tagger, monkeypatch.context() as patch:
        tagger.learn("ann", "r", ["kept"])
        patch.setattr(os, "posix_fallocate", full, raising=False)
        patch.setattr("shutil.disk_usage", full)
        with pytest.raises(TagreuseError, match=r"scratch file in .* No space left"):
            tagger.learn_from("sim:demo:scale=0.1")
    with Recommender(tmp_path) as tagger:
        assert tagger.metrics()["dataset"]["posts"] == 1


def test_text_beyond_two_gibibytes(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "BUDGET", 1 << 40)  # Untouched memory costs nothing.
    engine = Engine(SETTINGS)
    text = with_room(engine.state.text, 2**31 + 100)
    engine.state = engine.state._replace(text=text)
    with Store(tmp_path) as store:
        store.save(engine, Note())
        text.head["used"] = text.head["saved"] = store._stored["text"].rows = 2**31 + 5
        for change in Post("ann", "r", ["a"], 1.0), Post("bo", "s", ["b"], 1.0), EraseUser("bo"):
            engine.apply([change])
            store.save(engine, Note())
        loaded = store.load()[0]
    assert loaded.state.users.rows["text_start"][1] > 2**31
    assert bytes(loaded.state.text.rows[2**31 + 5 :][:9]) == b"annra\0\0\0\0"
    assert exported(loaded) == b'{"user":"ann","resource":"r","tags":["a"],"time":1}\n'

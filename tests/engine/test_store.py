import random
import shutil
from unittest.mock import Mock

import msgspec
import numpy as np
import pytest
from rocksdict import Options, Rdict

from tagreuse_state import recent_ids
from tagreuse_state.algorithms import ALGORITHMS, COUNTING
from tagreuse_state.changes import DeletePost, EraseUser, Post, RenameTags
from tagreuse_state.compiled.table import filled, for_writing
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.posts import Posts
from tagreuse_state.settings import Settings, Split
from tagreuse_state.storage.store import Note, Store
from tests.support import traces

SETTINGS = Settings(Split("all"), COUNTING)


def random_changes(draw, count):
    for _ in range(count):
        user, resource = f"u{draw.randrange(6)}", f"r{draw.randrange(300)}"
        tags = ["Always", *(f"t{draw.randrange(200)}" for _ in range(3))]
        post = Post(
            user,
            resource,
            tags,
            draw.uniform(0, 1e9),
            f"on {tags[1]}",
            draw.random() < 0.1,
            id=draw.randrange(5000),
        )
        others = DeletePost(user, resource), RenameTags(user, tags[1:], "t0"), EraseUser(user)
        yield draw.choices([post, *others], [500, 30, 5, 1])[0]


def assert_same_tables(one, other):
    for name, table in one.tables().items():
        rows, others = filled(table), filled(other.tables()[name])
        for field in set(rows.dtype.names or [...]) - {"saved"}:
            np.testing.assert_array_equal(rows[field], others[field], f"{name}.{field}")


def test_restarts_change_nothing(tmp_path):
    settings = Settings(Split("all"), tuple(ALGORITHMS))
    draw = random.Random(3)
    steady = Engine(settings)
    for turn in range(8):
        with Store(tmp_path) as store:
            restarted, note = store.load() or (Engine(settings), Note())
            assert note == Note(turn)
            assert_same_tables(steady, restarted)
            for _ in range(20):
                changes = list(random_changes(draw, 8))
                assert restarted.apply(changes) == steady.apply(changes)
                store.save(restarted, Note(turn + 1))
            assert restarted.tally() == steady.tally()


def test_a_checkpoint_costs_what_changed(tmp_path):
    engine = Engine(SETTINGS)
    engine.apply(Post(f"u{n % 500}", f"r{n}", [f"t{n % 999}", "all"], 1.0) for n in range(20_000))
    with Store(tmp_path) as store:
        store.write(first := store.capture(engine, Note()))
        engine.apply([Post("u1", "r2", ["t3", "all"], 2.0)])
        assert store.capture(engine, Note()).size < 5000 < 1_000_000 < first.size


@pytest.mark.parametrize("counts", [(40_000,), (5, 40_000), (40_000, 5)])
def test_a_written_checkpoint_of_any_size_outlives_a_crash(tmp_path, counts):
    engine = Engine(SETTINGS)
    with Store(tmp_path / "open") as store:
        for turn, count in enumerate(counts):
            engine.apply(Post(f"u{n}", f"r{turn}.{n}", [f"t{n}"], 1.0) for n in range(count))
            store.write(store.capture(engine, Note()))
        shutil.copytree(tmp_path / "open", tmp_path / "crashed")
    with Store(tmp_path / "crashed") as store:
        assert_same_tables(engine, store.load()[0])


def test_preparing_enlarges_tables_aside_and_changes_nothing():
    engine, untouched = (Engine(Settings(Split("all"), tuple(ALGORITHMS))) for _ in range(2))
    for each in engine, untouched:
        each.apply(random_changes(random.Random(5), 10))
    posts = Posts.of([Post(f"u{n}", f"r{n}.", [f"t{n}", "a"], 1e9, f"w{n}") for n in range(999)])
    old = engine.state.posts
    old_slots = old.slots.copy()
    engine.prepare(posts)
    np.testing.assert_array_equal(old.slots, old_slots)
    assert len(engine.state.posts.slots) > len(old_slots)
    assert_same_tables(engine, untouched)

    prepared = engine.tables()
    engine.process(posts)
    enlarged = {name for name, table in engine.tables().items() if table is not prepared[name]}
    assert enlarged == {"outcomes"}


def test_ids_are_forgotten_oldest_first_across_restarts(tmp_path, monkeypatch):
    monkeypatch.setattr(recent_ids, "REMEMBERED_IDS", 3)
    accepted = []
    for number in [1, 2, 3, 1, 4, 2, 1, 4, 2]:
        with Store(tmp_path) as store:
            engine, _ = store.load() or (Engine(SETTINGS), Note())
            accepted.append(not engine.apply([Post("ann", "r", ["a"], 1.0, id=number)]))
            store.save(engine, Note())
    assert accepted == [1, 1, 1, 0, 1, 0, 1, 0, 1]


def test_nothing_is_saved_on_top_of_a_checkpoint_that_was_lost(tmp_path):
    engine = Engine(SETTINGS)
    with Store(tmp_path) as store:
        store.capture(engine, Note())
        with pytest.raises(TagreuseError, match="never reached"):
            store.save(engine, Note())


def test_a_folder_in_use_is_refused(tmp_path):
    with Store(tmp_path), pytest.raises(TagreuseError, match="another process is using it"):
        Store(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    database = Rdict(str(tmp_path), Options(raw_mode=True))
    database[b"manifest"] = msgspec.msgpack.encode({"version": 99})
    database.close()
    with Store(tmp_path) as store, pytest.raises(TagreuseError, match="version 99"):
        store.load()


def test_a_purge_leaves_no_trace_of_an_erased_user(tmp_path):
    engine = Engine(Settings(Split("all"), tuple(ALGORITHMS)))
    secrets = b"zelda-the-user", b"zelda-resource", b"zelda-tag", b"Zelda-Tag", b"zelda-title"
    hers = Post("zelda-the-user", "zelda-resource", ["Zelda-Tag", "always"], 5.0, "zelda-title")
    draw = random.Random(4)
    for changes in [hers], random_changes(draw, 200), [EraseUser(hers.user)]:
        with Store(tmp_path) as store:
            engine = (store.load() or [engine])[0]
            engine.apply(changes)
            store.save(engine, Note())
    assert traces(tmp_path, secrets) == set(secrets)

    with Store(tmp_path) as store:
        store.purge(*store.load())
        assert not traces(tmp_path, secrets)
    engine.compact()
    with Store(tmp_path) as store:
        assert_same_tables(engine, store.load()[0])


def test_a_purge_that_leaves_old_files_says_so(tmp_path):
    engine = Engine(SETTINGS)
    engine.apply(random_changes(random.Random(4), 200))
    with Store(tmp_path) as store:
        store.save(engine, Note())
    with Store(tmp_path) as store:
        saved = store.load()
        store._database = Mock(wraps=store._database, compact_range=Mock())
        with pytest.raises(TagreuseError, match="old files are still there"):
            store.purge(*saved)


def disk(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def size(engine):
    return sum(filled(table).nbytes for table in engine.tables().values())


def test_old_files_go_without_a_large_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr("tagreuse_state.storage.store._SLACK_BYTES", 0)
    engine = Engine(SETTINGS)
    engine.apply(Post(f"u{n}", f"r{n}", [f"t{n}"], 1.0) for n in range(20_000))
    sizes, draw = [], random.Random(0)
    for turn in range(40):
        with Store(tmp_path) as store:
            if turn:
                reopened = store.load()[0]
                assert_same_tables(engine, reopened)
                engine = reopened
            for _ in range(5):
                names = [draw.sample(range(20_000), 3) for _ in range(500)]
                # Rows change, and few are added.
                for user, resource, tag in names:
                    for name, row in ("users", user), ("resources", resource), ("tags", tag):
                        for_writing(getattr(engine.state, name), row + 1)["references"] += 1
                for row in draw.sample(range(1, 20_000), 2000):
                    for_writing(engine.state.posts, row)["time"] += 1
                store.write(checkpoint := store.capture(engine, Note()))
                sizes.append(checkpoint.size)
                assert disk(tmp_path) < 3 * size(engine)
    assert sum(sizes) > 6 * size(engine)
    assert max(sizes[1:]) < sizes[0] / 4


def test_what_a_crash_leaves_of_a_large_checkpoint_counts_for_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("tagreuse_state.storage.store._BATCH_BYTES", 0)
    engine = Engine(SETTINGS)
    engine.apply(random_changes(random.Random(4), 200))
    with Store(tmp_path) as store:
        store.save(engine, Note())
    with Store(tmp_path) as store:
        doomed = store.load()[0]
        doomed.apply([Post("zelda", "r", ["a"], 1.0)])
        store.capture(doomed, Note(), whole=True)
    assert traces(tmp_path, [b"zelda"])
    with Store(tmp_path) as store:
        assert_same_tables(engine, (saved := store.load())[0])
        store.purge(*saved)
    assert not traces(tmp_path, [b"zelda"])

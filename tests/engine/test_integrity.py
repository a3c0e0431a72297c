"""A backup with good checksums and bad rows is refused, or does no harm."""

import random

import numpy as np
import pytest

from tagreuse_state.changes import EraseUser, RenameTags
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.storage.archive import Backup, read_backup
from tagreuse_state.storage.erasures import Origin
from tagreuse_state.storage.export import surviving_posts
from tagreuse_state.suggesting.question import Question
from tagreuse_state.suggesting.suggestions import suggest
from tests.engine.test_revision import EVERY
from tests.engine.test_store import random_changes

pytestmark = pytest.mark.bounds


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    engine = Engine(EVERY)
    engine.apply(random_changes(random.Random(1), 25))
    with (path := tmp_path_factory.mktemp("backup") / "whole").open("wb") as file:
        Backup(engine, False, Origin()).write(file)
    return dict(np.load(path))


def reopened(members, path):
    with path.open("wb") as file:
        np.savez(file, **members)
    return read_backup(path).engine


def exercise(engine):
    users = [f"u{number}" for number in range(6)]
    for user in users:
        for algorithm in "adaptive", "bll_ac_mp_r", "pitf":
            question = Question(user=user, title="on t1", given=["always"], algorithm=algorithm)
            suggest(engine, question, len(user + algorithm) % 2 + 1)
    engine.apply(random_changes(random.Random(1), 2))
    engine.apply([RenameTags("u1", ["always"], "t0")])
    list(surviving_posts(engine, False, None))
    engine.apply(map(EraseUser, users))
    engine.tally()


def test_any_number_may_be_wrong(members, tmp_path):
    draw, refused = random.Random(0), 0
    for name, rows in members.items():
        for field in rows.dtype.names or ():
            if rows[field].dtype.kind != "i" or len(rows) < 2:
                continue
            for value in np.iinfo(rows[field].dtype).max // 2, -2, draw.randrange(1, len(rows)):
                damaged = rows.copy()
                damaged[field][draw.randrange(1, len(rows))] = value
                try:
                    exercise(reopened(members | {name: damaged}, tmp_path / "damaged"))
                except TagreuseError as error:
                    refused += "damaged" in str(error)
    assert refused > 50


def test_any_table_may_be_cut_short(members, tmp_path):
    exercise(reopened(members, tmp_path / "whole"))
    for name in "text", "tags", "posts", "user_tags", "model0.tags", "model0.by_feature", "ids":
        with pytest.raises(TagreuseError, match="damaged"):
            reopened(members | {name: members[name][1:-1]}, tmp_path / "damaged")

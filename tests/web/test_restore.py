"""A restore brings nobody back who was erased since the backup."""

import shutil

import pytest

from tagreuse import Recommender
from tagreuse_state.storage.archive import restore
from tagreuse_state.storage.erasures import FILE_NAME
from tests.support import traces

USERS = "ann-the-user", "bob-the-user"


def filled(folder):
    tagger = Recommender(folder)
    for user in USERS:
        tagger.learn(user, "r", [f"tag-of-{user}"])
    return tagger


def restored_users(backup, folder):
    restore(backup, folder)
    with Recommender(folder) as tagger:
        return [user for user in USERS if tagger.suggest(user)]


@pytest.fixture
def backup(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups" / "app.backup"


@pytest.mark.parametrize("target", ["state/app", "scratch/other"])
def test_an_erasure_outlasts_its_run(tmp_path, backup, target):
    with filled(tmp_path / "state" / "app") as tagger:
        tagger.backup(backup)
        tagger.delete(USERS[0], "r")  # So the run no longer knows her when she is erased.
        tagger.erase(USERS[0])
    shutil.rmtree(tmp_path / "state" / "app")
    assert restored_users(backup, tmp_path / target) == [USERS[1]]
    assert not traces(tmp_path / "state", [USERS[0].encode()])
    assert not traces(tmp_path / target, [USERS[0].encode()])


def test_on_another_machine_the_list_is_asked_for(tmp_path, backup, caplog):
    with filled(tmp_path / "state" / "app") as tagger:
        tagger.backup(backup)
        tagger.erase(USERS[0])
    (tmp_path / "state").rename(tmp_path / "far")
    with filled(tmp_path / "state" / "app") as other:  # A new disk, and another run's list.
        other.erase(USERS[1])
    assert restored_users(backup, tmp_path / "new" / "first") == [*USERS]
    assert FILE_NAME in caplog.text
    caplog.clear()
    shutil.copy(tmp_path / "far" / FILE_NAME, backup.parent)
    assert restored_users(backup, tmp_path / "new" / "second") == [USERS[1]]
    assert FILE_NAME not in caplog.text


def test_someone_who_came_back_or_was_erased_from_another_run_stays(tmp_path, backup):
    with filled(tmp_path / "app") as tagger, filled(tmp_path / "other") as other:
        tagger.erase(USERS[0])
        tagger.learn(USERS[0], "r", ["again"])
        tagger.backup(backup)
        other.erase(USERS[1])
    assert restored_users(backup, tmp_path / "restored") == [*USERS]


def test_an_erasure_in_a_restored_run_counts_and_so_does_one_after_half_a_line(tmp_path, backup):
    with filled(tmp_path / "app") as tagger:
        tagger.backup(backup)
    restore(backup, tmp_path / "first")
    (tmp_path / FILE_NAME).write_text('{"digest": "12')
    with Recommender(tmp_path / "first") as tagger:
        tagger.erase(USERS[1])
    shutil.rmtree(tmp_path / "first")
    assert restored_users(backup, tmp_path / "second") == [USERS[0]]


def test_a_run_in_memory_lists_erasures_beside_its_backups(tmp_path, backup):
    tagger = filled(None)
    tagger.backup(backup)
    tagger.erase(USERS[0])
    assert restored_users(backup, tmp_path / "run") == [USERS[1]]

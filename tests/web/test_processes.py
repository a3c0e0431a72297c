"""One folder has one user."""

import subprocess
import sys
from pathlib import Path

import pytest

from tagreuse import Recommender, TagreuseError
from tests.web.service import ENVIRONMENT

FORKING = """
import os, sys
from tagreuse import Recommender, TagreuseError

tags = Recommender("run")
tags.learn("ann", "r", ["a"])
tags.learn("bob", "r", ["b"])
if not (child := os.fork()):
    for use in (
        lambda: tags.learn("cy", "r", ["c"]),
        lambda: tags.suggest("bob"),
        lambda: Recommender("run"),
        lambda: Recommender("other"),
    ):
        try:
            use()
        except TagreuseError as error:
            print(error)
    if sys.argv[1] == "close":
        tags.close()
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
tags.erase("bob")
tags.learn("dee", "r", ["d"])
os._exit(0)
"""


@pytest.mark.parametrize("ending", ["close", "exit"])
def test_a_forked_process_is_refused_and_harms_nothing(tmp_path, ending):
    Recommender().learn("to", "compile", ["here"])
    command = [sys.executable, "-c", FORKING, ending]
    done = subprocess.run(
        command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    assert ["tagreuse serve" in line for line in done.stdout.splitlines()] == [True] * 4
    with Recommender(tmp_path / "run") as reopened:
        users = "ann", "bob", "cy", "dee"
        assert [it.tag for user in users for it in reopened.suggest(user)] == ["a", "d"]


def test_a_folder_is_one_under_all_its_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("link").symlink_to("run")
    with Recommender("run") as tags:
        for name in tmp_path / "run", "link", "./run/../run":
            with pytest.raises(TagreuseError, match="share one Recommender"):
                Recommender(name)
        Path("elsewhere").mkdir()
        monkeypatch.chdir("elsewhere")
        tags.apply({"user": f"u{n}", "resource": "r", "tags": [f"t{n}"]} for n in range(5000))
    with Recommender(tmp_path / "run") as reopened:
        assert reopened.metrics()["dataset"]["posts"] == 5000

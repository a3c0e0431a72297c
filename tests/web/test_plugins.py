"""One class, through every interface."""

import json
import runpy

import pytest

import tagreuse as api
from tagreuse import Recommender, TagreuseError
from tests.streams.rig import assert_same
from tests.web.service import Client, Service, tagreuse

DATA = "sim:demo:scale=0.03"
CODE = """
from collections import Counter

class Popular:
    def __init__(self):
        self.counts = Counter()

    def learn(self, post):
        if "poison" in post.tags:
            raise KeyError("poisoned")
        self.counts.update(post.tags)

    def rank(self, query):
        return {"never used": 1e9, **self.counts}

class Refitted:
    def fit(self, posts):
        self.tags = posts["tags"].explode().tail(10).to_list()

    def rank(self, query):
        return self.tags
"""


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "mine.py").write_text(CODE)
    return path


@pytest.fixture
def popular(file):
    return runpy.run_path(file)["Popular"]


def test_the_command_line_gives_what_python_gives(file, popular):
    expected = api.evaluate(DATA, ["bll", popular])
    found = json.loads(
        tagreuse("evaluate", DATA, "--plugin", file, "--algorithms=bll,popular", "--json")
    )
    assert found["results"] == expected.summary["results"]
    assert expected["Popular"]["recall@10"] > 0 == expected["Popular"]["precision@1"]
    assert expected.rankings().filter(algorithm="Popular", rank=1)["tag"][0] == "never used"
    everything = json.loads(tagreuse("evaluate", DATA, "--plugin", file, "--json"))["results"]
    assert list(everything)[-3:] == ["adaptive", "Popular", "Refitted"]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("def (", "SyntaxError"),
        ("", "no class"),
        (None, "no plug-in file"),
    ],
)
def test_a_bad_file_is_named(tmp_path, code, cause):
    if code is not None:
        (tmp_path / "bad.py").write_text(code)
    assert cause in tagreuse("evaluate", DATA, "--plugin", tmp_path / "bad.py", fails=True)


def test_a_stored_run_learns_it_again(tmp_path, popular):
    api.evaluate(DATA, popular, protocol="all", state=tmp_path)
    with Recommender(tmp_path / "default", algorithms=popular) as stored:
        unbroken = Recommender(algorithms=popular)
        unbroken.learn_from(DATA)
        for tagger in stored, unbroken:
            tagger.erase("u1")
            tagger.learn("ann", "r", [tagger.suggest("ann")[1].tag], 5)
        assert stored.suggest("bob") == unbroken.suggest("bob")
        metrics = stored.metrics()
        assert (metrics.pop("data"), metrics.pop("provenance")["source"]) == (DATA, DATA)
        assert metrics == unbroken.metrics()
    with (
        Recommender(tmp_path / "default") as without,
        pytest.raises(TagreuseError, match="not given"),
    ):
        without.suggest("bob")


def test_a_stored_evaluation_follows_changes_to_the_code(tmp_path, popular):
    assert api.evaluate(DATA, popular, state=tmp_path)["Popular"]["coverage"] == 1
    popular.rank = lambda self, query: []
    assert api.evaluate(DATA, popular, state=tmp_path)["Popular"]["coverage"] == 0
    with Recommender(tmp_path / "default") as reopened:
        assert reopened.metrics()["results"]["Popular"]["coverage"] == 0


def test_its_lists_keep_the_threshold_private_posts_and_erasures(popular):
    tagger = Recommender(algorithms=popular)
    for user in "xia", "yan", "zoe":
        tagger.learn(user, "r", ["first", "second"])
        tagger.learn(user, "diary", ["second", "secret"], private=True)
    tagger.learn("ann", "r", ["first", "rare"])
    assert [(it.tag, it.score) for it in tagger.suggest("bob")] == [("first", 4), ("second", 3)]
    tagger.erase("ann")
    assert [it.score for it in tagger.suggest("bob")] == [3, 3]


def test_one_that_raises_stops_only_its_run(tmp_path, file):
    with Service(tmp_path / "state", "--plugin", file, "--algorithms=Popular") as service:
        poisoned, other = Client(service.url), Client(service.url)
        post = {"user": "ann", "resource": "r", "tags": ["poison"]}
        assert "poisoned" in poisoned.request("POST", "posts", json=post).json()["error"]
        other.post("ann", "r", "fine")
        assert other.get("suggest", user="ann").json()["algorithm"] == "Popular"
        assert list(other.get("/health").json()["stopped"]) == [poisoned.run]
    with Service(tmp_path / "state") as without:
        assert "--plugin" in Client(without.url).get("/health").json()["stopped"][other.run]


def test_a_resource_below_the_threshold_looks_like_any_new_one():
    asked = []

    class Curious:
        def learn(self, post):
            pass

        def rank(self, query):
            asked.append(query.resource)

    tagger = Recommender(algorithms=Curious, min_people=2)
    for user, resource in ("ann", "rare"), ("ann", "known"), ("bob", "known"):
        tagger.learn(user, resource, ["a"])
    for resource in "rare", "new", "known":
        tagger.suggest("cy", resource)
    assert asked[-3:] == ["", "", "known"]


def test_it_may_import_a_module_beside_it(file):
    file.with_name("beside.py").write_text("")
    file.write_text("import beside\n" + CODE)
    assert "Popular" in tagreuse("evaluate", DATA, "--plugin", file, "--algorithms=Popular")


@pytest.mark.broker
def test_a_worker_runs_only_what_its_operator_named(rig, file):
    options = DATA, "--protocol=all", "--plugin", file, "--algorithms=Popular,Refitted"
    rig.run("replay", *options, "--run=mine", "--shards=2")
    plain = rig.worker()
    assert "its code was not given" in rig.run("watch", "mine", fails=True)
    assert plain.stop() == 0
    worker = rig.worker(TAGREUSE_PLUGINS=str(file))
    report = rig.wait_for("mine", lambda it: it["status"] == "finished")
    assert_same(report, json.loads(tagreuse("evaluate", *options, "--json")))
    client = Client(worker.wait().url, "mine")
    assert client.get("suggest", algorithm="Refitted").json()["suggestions"][0]["score"]

"""A moderated site: its vocabulary, its moderators' changes, and shared spellings."""

import random

import pytest

from tagreuse import Recommender, TagreuseError
from tagreuse_state.storage.archive import restore
from tests.web.service import Client, tagreuse
from tests.web.test_privacy import copy_weights
from tests.web.test_suggestions import tagger, tags  # noqa: F401

# ruff: noqa: F811


def crowd(tagger, *spelled):
    for user in "xia", "yan", "zoe":
        tagger.learn(user, f"page of {user}", spelled, 1)


def test_only_allowed_tags_are_offered_and_blocked_ones_never(tagger):
    crowd(tagger, *(f"spam{number}" for number in range(60)), "good")
    tagger.learn("ada", "r", ["mine", "spam0"], 2)
    tagger.set_vocabulary(allowed=["Good", "unused"])
    for question in {}, {"prefix": "o"}, {"title": "spam1 mine"}, {"given": "spam2"}:
        assert tags(tagger, "ada", **question) == ["Good"]
    tagger.set_vocabulary(blocked=["SPAM0", "good"], public=["good"])
    assert not {"spam0", "good"} & set(tags(tagger, "ada", k=100))
    assert "spam0" not in tags(tagger, "ada", prefix="spam0")
    tagger.set_vocabulary()
    assert {"spam0", "good", "mine"} <= set(tags(tagger, "ada", k=100))
    assert tagger.metrics()["dataset"]["tags"] == 62


def test_public_tags_are_offered_from_the_start(tagger):
    tagger.set_vocabulary(public=["macOS", "iOS", "android"])
    found = {it.tag: it.reasons for it in tagger.suggest("new")}
    assert found == {"macOS": ["listed"], "iOS": ["listed"], "android": ["listed"]}
    assert tags(tagger, "new", prefix="os", given=["macos"]) == ["iOS"]
    assert tags(tagger, "new", title="An Android app")[0] == "android"
    assert tagger.metrics()["dataset"]["tags"] == 0
    tagger.learn("ada", "r", ["ios"])
    assert tagger.metrics()["results"]["served"]["recall@10"] == 1


def test_a_public_tag_does_not_show_who_used_it():
    def answers(used):
        tagger = Recommender()
        crowd(tagger, "health")
        tagger.learn("ann", "page of xia", ["health", used], 2, title="clinic")
        tagger.set_vocabulary(public=["flu", "hiv"])
        taggers.append(tagger)
        copy_weights(taggers[0], tagger)
        questions = {}, {"given": "health"}, {"given": "hiv"}, {"title": "clinic flu hiv"}
        return [tagger.suggest("bob", "page of xia", time=9, **it) for it in questions]

    taggers = []
    assert answers("hiv") == answers("flu") == answers("other")


def test_a_synonym_completes_to_its_main_tag(tagger):
    crowd(tagger, "js", "javascript", "json")
    tagger.set_vocabulary(synonyms={"JS": "JavaScript", "ecmascript": "JavaScript", "py": "python"})
    assert sorted(tags(tagger, "new")) == ["JavaScript", "json", "python"]
    assert sorted(tags(tagger, "new", prefix="js")) == ["JavaScript", "json"]
    assert (
        tags(tagger, "new", prefix="js", k=1) == tags(tagger, "new", prefix="ecm") == ["JavaScript"]
    )
    assert "JavaScript" not in tags(tagger, "new", given=["ecmascript"])
    assert tags(tagger, "xia", prefix="js", given=["json"]) == ["javascript"]


@pytest.mark.parametrize(
    ("vocabulary", "cause"),
    [
        ({"synonyms": {"a": "b", "b": "c"}}, "both a synonym and a main tag"),
        ({"synonyms": {"a": "b", "A": "c"}}, "two main tags"),
        ({"blocked": [" "]}, "empty tag"),
        ({"allowed": [f"tag{number}" for number in range(40_000)]}, "262,144 bytes"),
    ],
)
def test_a_vocabulary_that_makes_no_sense_is_refused(vocabulary, cause):
    with pytest.raises(TagreuseError, match=cause):
        Recommender().set_vocabulary(**vocabulary)


def test_a_shared_tag_is_spelled_as_enough_people_spell_it(tagger):
    for user, spelling in ("a", "iOS"), ("b", "iOS"), ("c", "ios"):
        tagger.learn(user, "r", [spelling])
    tagger.learn("c", "diary", ["iOS"], private=True)
    assert tags(tagger, "new") == ["ios"]
    tagger.learn("d", "r", ["iOS"])
    assert tags(tagger, "new") == ["iOS"]
    tagger.set_vocabulary(allowed=["ios"])
    assert tags(tagger, "new") == ["ios"]
    tagger.set_vocabulary()
    tagger.erase("a")
    assert tags(tagger, "new") == ["ios"]


def test_min_score_leaves_out_the_unlikely(tagger):
    tagger.learn("ada", "a", ["often", "once"], 1)
    tagger.learn("ada", "b", ["often"], 2)
    first, second = tagger.suggest("ada", time=3)
    assert tagger.suggest("ada", time=3, min_score=(first.score + second.score) / 2) == [first]


@pytest.mark.bounds
def test_moderation_equals_a_fresh_build_and_survives_a_restart_and_a_backup(tmp_path):
    draw = random.Random(0)
    posts = [
        {"user": f"u{n % 9}", "resource": f"r{n // 9}", "time": n, "private": n % 7 == 0}
        | {"tags": [f"t{it}" for it in draw.sample(range(12), 3)], "text": f"about t{n % 12}"}
        for n in range(180)
    ]
    vocabulary = {"allowed": [], "public": ["Unused"], "blocked": ["t5"], "synonyms": {"t6": "t7"}}
    fresh = Recommender()
    fresh.set_vocabulary(**vocabulary)
    fresh.apply(
        it | {"tags": [{"t1": "New", "t2": "New"}.get(tag, tag) for tag in it["tags"]]}
        for it in posts
        if it["resource"] != "r3"
    )
    with Recommender(tmp_path / "run") as tagger:
        tagger.apply(posts)
        for number in range(30):  # Enough to have the run compacted.
            tagger.set_vocabulary(public=[f"passing{number}.{it}" for it in range(300)])
        tagger.set_vocabulary(**vocabulary)
        tagger.merge(["t1", "T2", "unknown"], "New")
        tagger.delete_resource("r3")
        tagger.delete_resource("unknown")
        tagger._run.engine.compact()
        tagger.backup(tmp_path / "backup")
        tagger.apply([])
    restore(tmp_path / "backup", tmp_path / "restored")
    for folder in "run", "restored":
        with Recommender(tmp_path / folder) as tagger:
            assert (tagger.vocabulary(), tagger.tags()) == (vocabulary, fresh.tags())
            assert tagger.metrics()["dataset"] == fresh.metrics()["dataset"]
            for user in "u1", "new":
                question = {"time": 999, "k": 20, "algorithm": "bll_ac_mp_r"}
                assert tagger.suggest(user, "r4", **question) == fresh.suggest(
                    user, "r4", **question
                )
            assert tags(tagger, "new", title="unused", prefix="un") == ["Unused"]


def test_a_site_is_moderated_over_http(api):
    vocabulary = {"public": ["iOS"], "blocked": ["spam"], "synonyms": {"js": "javascript"}}
    api.change("PUT", "vocabulary", json=vocabulary)
    assert api.get("vocabulary").json() == vocabulary | {"allowed": []}
    assert api.tags(prefix="js") == ["javascript"]
    for user in "abc":
        api.post(user, "kept", "spam", "pyhton")
        api.post(user, "gone", "ios")
    api.post("a", "diary", "secret", private=True)
    api.change("POST", "merge", json={"tags": ["pyhton"], "to": "Python"})
    api.change("DELETE", "resources", params={"resource": "gone"})
    assert sorted(api.tags(user="new")) == ["Python", "iOS", "javascript"]
    assert api.tags(user="new", min_score=1) == []
    assert api.get("tags", limit=2).json() == {
        "tags": [{"tag": it, "posts": 3, "people": 3} for it in ("spam", "python")],
        "total": 4,
    }
    assert api.request("PUT", "vocabulary", json={"alowed": []}).status_code == 400


@pytest.fixture
def export(tmp_path):
    tagger = Recommender()
    crowd(tagger, "spam", "good")
    tagger.set_vocabulary(public=["iOS"], blocked=["spam"])
    tagger.export(tmp_path / "posts.jsonl")
    return tmp_path / "posts.jsonl"


def test_a_rebuild_from_an_export_keeps_the_vocabulary(export, tmp_path):
    tagreuse("evaluate", export, "--protocol", "all", "--state", tmp_path)
    learned = Recommender()
    learned.learn_from(export)
    with Recommender(tmp_path / "default") as evaluated:
        for rebuilt in learned, evaluated:
            assert sorted(tags(rebuilt, "new")) == ["good", "iOS"]
            rebuilt.export(tmp_path / "again")
            assert (tmp_path / "again").read_bytes() == export.read_bytes()


@pytest.mark.broker
def test_so_does_a_replay(export, worker):
    client = Client(worker.url)
    tagreuse("replay", export, "--protocol", "all", "--run", client.run, **worker.environment)
    tagreuse("watch", client.run, "--json", **worker.environment)
    assert sorted(client.tags(user="new")) == ["good", "iOS"]


def test_a_tie_with_a_synonym_is_settled_alike_for_any_k():
    tagger = Recommender()
    for number, tag in enumerate(["main"] * 3 + ["x"] * 3 + ["syn", "a", "a", "b", "b"]):
        tagger.learn("ann", f"r{number}", [tag], 100 + number)
    tagger.set_vocabulary(synonyms={"syn": "main"})
    lists = [tagger.suggest("ann", k=k, algorithm="frequency") for k in (1, 2)]
    assert [[it.tag for it in found] for found in lists] == [["main"], ["main", "x"]]

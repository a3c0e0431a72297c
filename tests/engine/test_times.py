"""A post keeps its own time, and an edit can't undo a later one."""

import json
import random
import time

import polars as pl
import pytest

import tagreuse
from tagreuse import Recommender
from tagreuse_state.changes import PassedOver, Post
from tagreuse_state.engine import Engine
from tagreuse_state.settings import LIVE_SETTINGS
from tagreuse_state.tally import summarise

OLDER = [PassedOver(1, "older")]


def exported(tagger, folder):
    tagger.export(folder / "export.jsonl")
    return [json.loads(line) for line in (folder / "export.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("how", ["apply", "learn_from"])
def test_history_keeps_its_times_after_a_live_post(tmp_path, how):
    history = [
        {"user": "ann", "resource": f"r{n}", "tags": ["a"], "time": 1e9 + n / 4} for n in range(9)
    ]
    tagger = Recommender()
    tagger.learn("ann", "live", ["b"])
    getattr(tagger, how)(pl.DataFrame(history) if how == "learn_from" else history)
    assert exported(tagger, tmp_path)[:-1] == history


@pytest.mark.parametrize("now", [0, 5e5, 2e6])
def test_a_use_after_the_question_is_of_age_zero(now):
    draw = random.Random(0)
    uses = [(draw.choice("aab"), draw.uniform(0, 1e6)) for _ in range(400)]  # Enough to be folded.
    tagger = Recommender()
    tagger.apply(
        {"user": "ann", "resource": str(it), "tags": [it[0]], "time": it[1]} for it in uses
    )
    levels = {
        tag: sum((max(now - at, 0) + 1) ** -0.5 for t, at in uses if t == tag) for tag in "ab"
    }
    found = {it.tag: it.score for it in tagger.suggest("ann", time=now, algorithm="bll")}
    assert found == pytest.approx({tag: it / sum(levels.values()) for tag, it in levels.items()})


def test_an_edit_keeps_a_post_private_unless_it_says_otherwise(tmp_path):
    tagger = Recommender()
    tagger.learn("ann", "r", ["a"], 1e9, private=True)
    tagger.learn("ann", "r", ["b"], 1e9)
    tagger.learn_from(
        pl.DataFrame([{"user": "ann", "resource": "r", "tags": ["c"], "time": 1.1e9}])
    )
    assert [(it["tags"], it["private"]) for it in exported(tagger, tmp_path)] == [(["c"], True)]
    tagger.learn("ann", "r", ["d"], private=False)
    assert "private" not in exported(tagger, tmp_path)[0]


def test_an_older_edit_can_only_make_a_post_private(tmp_path):
    tagger, post = Recommender(min_people=1), {"user": "ann", "resource": "r", "time": 1.5e9}
    assert tagger.learn(**post, tags=["new"], title="Kept") == []
    assert tagger.learn("ann", "r", ["old"], 1e9) == OLDER
    assert [it.tag for it in tagger.suggest("bob", "r")] == ["new"]
    assert tagger.learn("ann", "r", ["old"], 1e9, private=True) == OLDER
    assert tagger.suggest("bob", "r", title="Kept") == []
    old_export = post | {"tags": ["old"], "time": 1e9, "private": False}
    assert tagger.learn_from(pl.DataFrame([old_export])) == 1
    assert exported(tagger, tmp_path) == [
        post | {"tags": ["new"], "title": "Kept", "private": True}
    ]


def test_an_edit_without_a_time_replaces_a_post_that_is_dated_ahead(tmp_path):
    tagger = Recommender()
    tagger.learn("ann", "r", ["ahead"], ahead := time.time() + 80_000)
    assert tagger.learn("ann", "r", ["edited"]) == tagger.learn("ann", "s", ["next"]) == []
    assert [it["time"] < ahead - 70_000 for it in exported(tagger, tmp_path)] == [True, True]


def test_shards_agree_however_passed_over_posts_fall_in_their_batches():
    draw = random.Random(2)
    posts = [Post("ann", f"r{draw.randrange(40)}", [f"t{n % 4}"], draw.random()) for n in range(99)]
    whole, shards = Engine(LIVE_SETTINGS), [Engine(LIVE_SETTINGS, n, 3) for n in range(3)]
    assert whole.apply(posts)
    for shard, size in zip(shards, [1, 7, 99], strict=True):
        for start in range(0, len(posts), size):
            shard.apply(posts[start : start + size])
    tallies = [shard.tally() for shard in shards]
    assert summarise(LIVE_SETTINGS, tallies) == summarise(LIVE_SETTINGS, [whole.tally()])


@pytest.mark.parametrize("how", ["evaluate", "learn_from", "apply"])
def test_an_export_rebuilt_and_exported_again_is_identical(tmp_path, how):
    draw, tagger = random.Random(3), Recommender()
    for _ in range(80):
        tagger.learn(
            draw.choice(["ann", " ann", "null", "007"]),
            draw.choice(["r", "r ", "https://example.org/?a=1&amp;b"]) + " " * draw.randrange(9),
            draw.sample(["Python", "a, b", ".net", "two words", "NA"], draw.randint(1, 3)),
            draw.choice([None, 5, 2012, 1.7e9 + draw.random(), 1.7e9]),
            title=draw.choice([None, " A title", "Another"]),
            private=draw.random() < 0.3,
        )
    tagger.export(first := tmp_path / "first.jsonl")
    if how == "evaluate":
        tagreuse.evaluate(first, protocol="all", state=tmp_path)
    with Recommender(tmp_path / "default") as rebuilt:
        if how == "learn_from":
            rebuilt.learn_from(first)
        elif how == "apply":
            rebuilt.apply(map(json.loads, first.read_text().splitlines()))
        rebuilt.export(second := tmp_path / "second.jsonl")
    assert second.read_text() == first.read_text()

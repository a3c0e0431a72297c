import copy
import random

import numpy as np
import pytest

from tagreuse_state.algorithms.model import REASONS
from tagreuse_state.changes import DeletePost, EraseUser, Post, RenameTags
from tagreuse_state.compiled.table import filled
from tagreuse_state.limits import MAX_FIELD_LENGTH, MAX_TAGS_PER_POST
from tagreuse_state.suggesting.responder import Needs
from tests.adaptive.helpers import ask, best, crowd, engine_after


def community(imitating):
    """Everyone copies the resource's first tag, or everyone keeps to a tag of their own."""
    draw = random.Random(1)
    pairs = draw.sample([(user, resource) for user in range(40) for resource in range(40)], 600)
    return [
        Post(f"u{user}", f"r{resource}", [f"t{resource if imitating else user}"], float(time))
        for time, (user, resource) in enumerate(pairs)
    ]


@pytest.mark.parametrize(("imitating", "expected"), [(True, "theirs"), (False, "mine")])
def test_it_learns_which_factor_matters(imitating, expected):
    torn = [Post("ann", "old", ["mine"], 700.0), Post("bob", "page", ["theirs"], 700.0)]
    engine = engine_after([*community(imitating), *torn])
    assert best(engine, "ann", "page") == expected
    shares = engine.models[0].findings()["contributions"]
    assert sum(shares.values()) == pytest.approx(1)
    assert (shares["resource"] > shares["recent"] + shares["frequent"]) == imitating


def test_a_switch_hides_its_group():
    engine = engine_after(community(imitating=True), "adaptive:resource=0")
    assert engine.models[0].findings()["contributions"]["resource"] == 0
    resource = community(imitating=True)[0].resource
    assert ask(engine, "u1", resource)
    _, responder = engine.suggester.responder(engine.state, "", Needs(1, 0))
    strengths = responder._reasons.strengths
    assert strengths.any() and not strengths[:, list(REASONS).index("resource")].any()


@pytest.mark.parametrize("table", ["by_feature", "by_occasion"])
def test_a_step_follows_the_gradient_of_the_loss(table):
    engine = engine_after(crowd())
    post = Post("u1", "unseen", ["t3"], 1e6, "Page w3")

    def loss():
        chances = {tag: it[0] for tag, it in ask(engine, "u1", "unseen", post.title).items()}
        right = chances.pop("t3")
        wrong = np.array(list(chances.values()))
        ranking = np.log1p((wrong / (1 - wrong)).sum() * (1 - right) / right)
        return ranking - 0.5 * (np.log(right) + np.log1p(-wrong).sum())

    rows = filled(engine.models[0].tables[table])
    before = rows.copy()
    draw = np.random.default_rng(0)
    places = [tuple(draw.integers([1, 0], rows["weights"].shape)) for _ in range(150)]
    slopes = []
    for place in places:
        losses = []
        for nudge in 0.002, -0.002, 0:
            rows["weights"][place] = before["weights"][place] + nudge
            losses.append(loss())
        # A unit may switch off within the nudge, so the slopes on its two sides can differ.
        slopes.append(sorted([(losses[0] - losses[2]) / 0.002, (losses[2] - losses[1]) / 0.002]))

    engine.apply([post])
    steps = (before["weights"] - rows["weights"]) * np.sqrt(rows["squares"])
    for (low, high), place in zip(slopes, places, strict=True):
        gate = table == "by_occasion" and place[0] > 1 and place[1] >= 32
        assert low - 0.003 < steps[place] / (0.004 if gate else 0.05) < high + 0.003
    assert np.abs(slopes).max() > 0.05


def test_private_posts_teach_nothing_that_others_see():
    public = crowd()
    mixed = []
    for number, post in enumerate(public):
        if number % 3 == 0:
            tags = ["secret", f"t{number % 9}"]
            mixed.append(Post(post.user, f"r{60 + number}", tags, post.time, post.title, True))
        mixed.append(post)
    engine, without = engine_after(mixed), engine_after(public)
    for resource in "r1", "r60":
        question = "stranger", resource, "Page w1 secret"
        assert ask(engine, *question, prefix="e") == ask(without, *question, prefix="e")
        assert ask(engine, *question) == ask(without, *question)
    assert "secret" in ask(engine, public[0].user)


def test_erasure_takes_back_every_count_and_hash():
    theirs = [
        Post("gone", f"r{n}", ["rare tag", "t1"], 5e4, "Unusual unusual words", private=n > 1)
        for n in range(5)
    ]
    edits = [RenameTags("gone", ["t1"], "rarer"), DeletePost("gone", "r0"), copy.copy(theirs[1])]
    engine = engine_after([*crowd(), *theirs, *edits, EraseUser("gone")])
    without = engine_after(crowd())
    for table, field in ("words", "posts"), ("signatures", "title"):
        kept, expected = (
            filled(getattr(it.models[0]._mentions, table))[field] for it in (engine, without)
        )
        assert sorted(kept[kept != 0]) == sorted(expected[expected != 0]), table
    assert not filled(engine.models[0].tables["personal"])["weights"].any()
    assert not {"rare tag", "rarer", ""} & set(ask(engine, "u1", "r1", "Unusual rare tag"))


def test_the_largest_posts_are_learned():
    tags = [f"w{number}" for number in range(MAX_TAGS_PER_POST)]
    title = " ".join(tags)[:MAX_FIELD_LENGTH]
    posts = [Post(f"u{n % 2}", f"r{n // 2}", tags[n * 20 :], 0.0, title) for n in range(4)]
    engine = engine_after([*posts, *crowd(50)])
    found = ask(engine, "u0", "r1", title, given=tags[:100], prefix="w")
    assert len(found) == 100
    assert not set(found) & set(tags[:100])
    assert all(0 <= chance <= 1 for chance, _ in found.values())

import numpy as np
import pytest

from tagreuse_state.changes import DeletePost, Post, RenameTags
from tagreuse_state.compiled.table import filled
from tests.engine.helpers import run
from tests.models.helpers import (
    engine_after,
    lists,
    names,
    papers_metrics,
    random_posts,
    scores,
    suggested,
)


def vectors(engine):
    """Copies of U, R, TU and TR, whose rows are in order of first appearance."""
    tables = {name: filled(table)[1:] for name, table in engine.models[0].tables.items()}
    fields = [("users", "vector"), ("resources", "vector")]
    fields += [("tags", "with_user"), ("tags", "with_resource")]
    return [tables[name][field].astype(float) for name, field in fields]


@pytest.mark.parametrize("algorithm", ["pitf", "pitf:factors=5"])
def test_the_score_is_the_sum_of_two_dot_products(algorithm):
    posts = random_posts(50)
    engine = engine_after(algorithm, posts)
    users, resources, with_user, with_resource = vectors(engine)
    tags = names(engine, filled(engine.models[0].tables["tags"])["key"])
    expected = dict(zip(tags, with_user @ users[0] + with_resource @ resources[0], strict=True))
    assert scores(engine, posts[0].user, posts[0].resource) == pytest.approx(expected, abs=1e-4)


def test_training_takes_bpr_steps():
    """With no rehearsal and one possible rival, a post makes eight steps that we can follow."""
    engine = engine_after(
        "pitf:draws=0:rivals=100:rate=0.2:regularisation=0.1",
        [Post("ann", "r", ["right", "wrong"], 0.0)],
    )
    _, _, with_user, with_resource = vectors(engine)
    user, resource = np.zeros((2, 64))
    for _ in range(8):
        difference = (
            user @ -np.diff(with_user, axis=0).T + resource @ -np.diff(with_resource, axis=0).T
        )
        step = 0.2 / (1 + np.exp(difference))
        for context, tags in ((user, with_user), (resource, with_resource)):
            gradients = tags[0] - tags[1], np.array([context, -context])
            for values, gradient in zip((context, tags), gradients, strict=True):
                values += step * gradient - 0.2 * 0.1 * values
    engine.apply([Post("bob", "s", ["right"], 0.0)])
    users, resources, *tag_vectors = vectors(engine)
    found = [users[1], resources[1], *tag_vectors]
    for one, other in zip(found, [user, resource, with_user, with_resource], strict=True):
        np.testing.assert_allclose(one, other, atol=1e-6)


def test_it_learns_each_users_tag_and_each_resources_tag():
    pairs = [(user, resource) for user in range(8) for resource in range(8) if user != resource]
    engine = engine_after(
        "pitf", [Post(f"u{u}", f"r{r}", [f"u{u}", f"r{r}"], 0.0) for u, r in pairs]
    )
    for number in range(8):
        found = scores(engine, f"u{number}", f"r{number}")
        assert set(sorted(found, key=found.get)[-2:]) == {f"u{number}", f"r{number}"}
    for min_people, hidden in (8, True), (7, False):
        known, unknown = (suggested(engine, "u0", it, min_people) for it in ("r0", "new"))
        assert (known == unknown) == hidden


def test_the_highest_rate_does_not_overflow():
    engine = engine_after("pitf:rate=0.3:regularisation=0:draws=2000", random_posts(100))
    assert all(np.isfinite(values).all() for values in vectors(engine))


def test_batches_and_shards_change_no_bit():
    posts = random_posts(200, private=0.1)
    expected = lists("pitf", posts)
    assert lists("pitf", posts, 1) == expected
    assert lists("pitf", posts, 37, 0, 2) | lists("pitf", posts, 50, 1, 2) == expected


def test_held_out_posts_teach_nothing():
    rows = [(post.user, post.resource, 0, post.tags) for post in random_posts(100)]
    held_out = [(f"u{user}", "r0 again", 1, ["unseen"]) for user in range(12)]
    paper, ranked = run(rows + held_out, "paper", ["pitf"])
    assert len(ranked) == 12
    assert all("unseen" not in ranking["pitf"] for ranking in ranked)
    np.testing.assert_equal(vectors(paper), vectors(run(rows, "last", ["pitf"])[0]))


def test_private_posts_reach_their_owner_alone():
    posts = random_posts(100)
    secrets = [Post("u0", f"s{number}", ["secret", "t1"], 0.0, private=True) for number in range(9)]
    engine = engine_after("pitf", [*secrets[:4], *posts[:50], *secrets[4:], *posts[50:]])
    assert scores(engine, "u1", "r1") == scores(engine_after("pitf", posts), "u1", "r1")
    own = scores(engine, "u0", "new")
    assert "secret" in sorted(own, key=own.get)[-10:]


def test_only_surviving_tags_are_offered():
    posts = [Post("ann", "r", ["pyhton", "gone"], 0.0), Post("bob", "s", ["lost"], 0.0)]
    edit = Post("ann", "r", ["pyhton"], 0.0)
    revisions = [edit, DeletePost("bob", "s"), RenameTags("ann", ["pyhton"], "python")]
    assert set(scores(engine_after("pitf", posts + revisions), "ann", "r")) == {"python"}


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "published"), [("ml-10m", [0.156, 0.324]), ("lastfm-2k", [0.276, 0.414])]
)
def test_it_reaches_the_published_accuracy(real_data, name, published):
    assert min(papers_metrics("pitf", real_data / name) - published) > -0.01

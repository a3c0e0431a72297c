import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from scipy.optimize import minimize, minimize_scalar

from producers.dataset import POST_SCHEMA
from producers.load import load
from producers.simulator import simulate
from tagreuse.cli import main
from tagreuse_state.errors import TagreuseError

TABLE_1 = {
    "flickr": (9_590, 856_755, 125_119, 856_755),
    "citeulike": (18_474, 811_175, 273_883, 900_794),
    "bibsonomy": (10_179, 683_478, 201_254, 772_108),
    "delicious": (15_980, 963_741, 184_012, 1_447_267),
    "lastfm": (1_892, 12_522, 9_748, 71_062),
    "movielens": (4_009, 7_601, 15_238, 55_484),
}


def counts(posts):
    distinct = posts["user"], posts["resource"], posts["tags"].explode()
    return [*(column.n_unique() for column in distinct), len(posts)]


def assignments(spec):
    return simulate(spec).posts.with_row_index("post").explode("tags")


@pytest.mark.parametrize(
    ("preset", "scale"),
    [*((preset, 0.01) for preset in TABLE_1), ("delicious", 1), ("lastfm", 1), ("movielens", 10)],
)
def test_presets_have_the_papers_sizes(preset, scale):
    posts = simulate(f"{preset}:scale={scale}").posts
    assert counts(posts) == pytest.approx(np.multiply(TABLE_1[preset], scale), rel=0.1)


@pytest.mark.parametrize(
    "spec",
    [
        "demo",
        "planted:scale=0.01",
        "demo:users=1:posts=1:narrowness=1",
        "demo:users=10:posts=100:narrowness=10",
        "demo:scale=0.05:novelty=0:tags_per_post=20:imitation=1:reuse=1:decay=3:skew=3",
        "demo:scale=0.05:novelty=1:decay=0:skew=0",
    ],
)
def test_posts_are_well_formed(spec):
    dataset = simulate(spec)
    posts, tags = dataset.posts, dataset.posts["tags"]
    assert dataset.simulated
    assert posts.schema == POST_SCHEMA
    assert posts["time"].is_sorted()
    assert posts.select("user", "resource").is_unique().all()
    assert tags.list.len().min() >= 1
    assert (tags.list.n_unique() == tags.list.len()).all()


def test_the_seed_decides_everything():
    assert_frame_equal(simulate("demo:seed=3").posts, simulate("demo:seed=3").posts)
    assert not simulate("demo:seed=3").posts["tags"].equals(simulate("demo").posts["tags"])


def test_users_are_heavy_tailed_and_come_in_bursts():
    posts = simulate("movielens").posts
    per_user = posts["user"].value_counts(sort=True)["count"]
    gaps = posts.select(pl.col("time").diff().over("user"))["time"].drop_nulls()
    assert per_user[: len(per_user) // 10].sum() > 0.6 * len(posts)
    assert gaps.median() < 600 < 86_400 < gaps.mean()


def test_knobs_move_what_they_name():
    def shared(imitation):
        rows = assignments(f"demo:imitation={imitation}")
        return 1 - rows.select("resource", "tags").n_unique() / len(rows)

    assert shared(0) < 0.15 < 0.5 < shared(0.9)
    rows = assignments("demo:novelty=0.2:narrowness=2")
    assert rows["tags"].n_unique() / len(rows) == pytest.approx(0.2, rel=0.02)
    assert rows["resource"].n_unique() == 10_000


def histories(spec):
    """Each post's time and tags, with the times at which its user has used each tag before."""
    for _, posts in simulate(spec).posts.group_by("user", maintain_order=True):
        uses = {}
        for time, tags in posts.select("time", "tags").iter_rows():
            yield time, tags, uses
            for tag in tags:
                uses.setdefault(tag, []).append(time)


@pytest.mark.parametrize("decay", [0.3, 0.8])
def test_decay_is_the_exponent_of_the_base_level(decay):
    ages, chosen, post = [], [], []
    spec = f"demo:users=300:posts=6000:skew=0:tags_per_post=1:imitation=0:reuse=1:decay={decay}"
    for number, (time, (tag,), uses) in enumerate(histories(f"{spec}:novelty=0.3")):
        for other, times in uses.items() if tag in uses else ():
            ages += [time - then + 1 for then in times]
            chosen += [other == tag] * len(times)
            post += [number] * len(times)
    post = np.unique(post, return_inverse=True)[1]

    def surprise(exponent):
        weights = np.power(ages, -exponent)
        return -np.log(np.bincount(post, weights * chosen) / np.bincount(post, weights)).sum()

    assert minimize_scalar(surprise, bounds=(0, 2)).x == pytest.approx(decay, abs=0.04)


@pytest.mark.parametrize("decay", [0.3, 0.8])
def test_planted_reuse_follows_its_power_law(decay):
    days, reused = np.array(
        [
            ((time - times[-1]) / 86_400, tag in tags)
            for time, tags, uses in histories(f"planted:scale=0.1:decay={decay}")
            for tag, times in uses.items()
        ]
    ).T

    def surprise(fit):
        chance = fit[0] * (days + 1) ** -fit[1]
        return -np.log(np.where(reused, chance, 1 - chance)).sum()

    fit = minimize(surprise, [0.5, 0.5], bounds=[(0.01, 0.99), (0, 2)])
    assert fit.x == pytest.approx([0.3, decay], abs=0.03)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("", "Unknown preset ''. Choose from: demo"),
        ("demo:speed=2", "no knob 'speed'"),
        ("planted:imitation=1", "no knob 'imitation'"),
        ("demo:decay", "decay must be a number"),
        ("demo:decay=nan", "decay must be a number"),
        ("demo:seed=1.5", "whole number"),
        ("demo:scale=0", "scale must be"),
        ("demo:posts=10", "600 users need at least as many posts"),
        ("demo:narrowness=1000", "need more users"),
        ("delicious:scale=1000", "stops at"),
        ("planted:users=10", "at most"),
    ],
)
def test_a_bad_spec_names_its_cause(spec, cause):
    with pytest.raises(TagreuseError, match=cause):
        simulate(spec)


@pytest.mark.parametrize("name", ["posts.csv", "posts.parquet"])
def test_the_command_writes_what_loads_back(tmp_path, name):
    command = ["simulate", "demo:decay=0.7", "--scale", "0.05", "--out", str(tmp_path / name)]
    assert "1,000 simulated posts" in CliRunner().invoke(main, command).stderr
    assert_frame_equal(load(tmp_path / name).posts, simulate("demo:decay=0.7:scale=0.05").posts)
    assert load(tmp_path / name).simulated
    assert "--overwrite" in CliRunner().invoke(main, command).stderr
    assert CliRunner().invoke(main, [*command, "--overwrite"]).exit_code == 0

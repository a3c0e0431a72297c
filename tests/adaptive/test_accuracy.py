import numpy as np
import pytest

import tagreuse
from tagreuse import Recommender, load
from tagreuse_state.algorithms import COUNTING

LARGE = ["ml-10m", "lastfm-2k"]
PRESETS = ["flickr", "citeulike", "bibsonomy", "delicious", "lastfm", "movielens"]


def evaluate(data, protocol, adaptive="adaptive"):
    return tagreuse.evaluate(data, [*COUNTING, adaptive], protocol=protocol)


def assert_no_worse_than_counting(data, protocol):
    """Within two standard errors of the paired difference, against each counting algorithm."""
    posts = evaluate(data, protocol).per_post()
    by_algorithm = {
        name: rows["ndcg@10"].to_numpy() for (name,), rows in posts.group_by("algorithm")
    }
    for name in COUNTING:
        gain = by_algorithm["adaptive"] - by_algorithm[name]
        assert gain.mean() > -2 * gain.std() / np.sqrt(len(gain)), name


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "f1", "ndcg"), [("ml-10m", 0.190, 0.410), ("lastfm-2k", 0.312, 0.470)]
)
def test_it_beats_the_published_results_without_titles(real_data, name, f1, ndcg):
    result = evaluate(real_data / name, "paper", "adaptive:titles=0")["adaptive:titles=0"]
    assert f1 <= result["f1@5"] < f1 + 0.03
    assert ndcg <= result["ndcg@10_paper"] < ndcg + 0.04


@pytest.mark.real_data
@pytest.mark.parametrize("protocol", ["last", "all"])
@pytest.mark.parametrize("name", LARGE)
def test_it_is_a_tenth_above_the_best_counting_algorithm(real_data, name, protocol):
    results = evaluate(real_data / name, protocol)
    assert results["adaptive"]["ndcg@10"] >= 1.1 * results["bll_ac_mp_r"]["ndcg@10"]


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("stackexchange-cardano", 0.705),
        ("stackexchange-quantum", 0.659),
        ("stackexchange-matheducators", 0.525),
        ("bookmarks/small.html", 0.695),
        ("bookmarks/large.html", 0.354),
    ],
)
def test_content_carries_a_narrow_folksonomy(real_data, name, least):
    assert least <= evaluate(real_data / name, "all")["adaptive"]["ndcg@10"] < least + 0.06


@pytest.mark.real_data
@pytest.mark.parametrize("protocol", ["last", "all", "paper"])
@pytest.mark.parametrize("name", ["ml-latest-small", "stackexchange-cardano"])
def test_it_holds_up_on_small_real_data(real_data, name, protocol):
    assert_no_worse_than_counting(real_data / name, protocol)


@pytest.mark.parametrize("preset", PRESETS)
def test_it_holds_up_on_small_simulated_data(preset):
    assert_no_worse_than_counting(f"sim:{preset}:scale=0.01", "all")


def test_scores_read_as_chances():
    assert_calibrated("sim:demo:scale=0.25")


@pytest.mark.real_data
def test_scores_read_as_chances_with_content(real_data):
    assert_calibrated(real_data / "stackexchange-cardano")


@pytest.mark.real_data
def test_and_on_an_empty_form_where_posts_have_content(real_data):
    posts = load(real_data / "stackexchange-cardano").posts.sort("time").to_dicts()
    tagger, listed = Recommender(), []
    for post in posts:
        found = tagger.suggest(post["user"], time=post["time"])
        listed += [(it.score, it.tag.lower() in post["tags"]) for it in found]
        tagger.apply({key: post[key] for key in ("user", "resource", "tags", "time", "text")})
    scores, hits = zip(*listed[len(listed) // 2 :], strict=True)
    assert sum(scores) == pytest.approx(sum(hits), rel=0.25)


def assert_calibrated(data):
    listed = evaluate(data, "all").rankings().filter(algorithm="adaptive")
    scores, hits = listed["score"].to_numpy(), listed["relevant"].to_numpy()
    for low, high in (0, 0.1), (0.1, 0.3), (0.3, 0.6), (0.6, 1):
        band = (scores > low) & (scores <= high)
        assert hits[band].mean() == pytest.approx(scores[band].mean(), abs=0.07)

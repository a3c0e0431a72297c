import json
import random

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from tagreuse.cli import main
from tagreuse_state.algorithms import COUNTING, with_decays
from tagreuse_state.memory.folksonomy import FOLD_AFTER
from tagreuse_state.memory.names import look_up, text_of
from tagreuse_state.ranking import Query
from tests import reference
from tests.engine.helpers import post_lists, protocols, run
from tests.support import scores_of, unavailable


@given(post_lists, protocols, st.sampled_from([0.5, 1.3]))
def test_rankings_equal_the_reference(posts, protocol, decay):
    _, ranked = run(posts, protocol, with_decays(COUNTING, [decay]))
    expected = [rankings for _, rankings in reference.evaluate(posts, protocol, decay)]
    assert [list(it.values()) for it in ranked] == [list(it.values()) for it in expected]


def test_an_example_that_can_be_checked_by_eye():
    posts = [
        ("ann", "r1", 0, ["old", "twice"]),
        ("ann", "r2", 10, ["twice"]),
        ("bob", "r4", 20, ["old", "theirs"]),
        ("ann", "r3", 1000, ["fresh"]),
        ("ann", "r4", 1001, ["anything"]),
    ]
    rankings = run(posts, "last", COUNTING)[1][-1]
    assert rankings["frequency"] == ["twice", "fresh", "old"]
    assert rankings["recency"] == rankings["bll"] == ["fresh", "twice", "old"]
    assert rankings["semcon"] == ["old", "twice", "fresh"]
    assert rankings["mp_r"] == ["old", "theirs"]


def test_several_decays_in_one_pass_equal_separate_passes():
    draw = random.Random(0)
    posts = [("ann", f"r{n}", n**3, draw.sample("abcdefgh", 2)) for n in range(40)]
    algorithms = "bll:d=2", "bll_ac", "bll:d=0.1", "frequency", "bll"
    together = run(posts, "all", algorithms)[1]
    assert [it["bll:d=2"] for it in together] != [it["bll:d=0.1"] for it in together]
    for name in algorithms:
        assert [it[name] for it in together] == [it[name] for it in run(posts, "all", [name])[1]]


@pytest.mark.parametrize("decay", [0.01, 0.1, 0.5, 1, 2])
@pytest.mark.parametrize("later", [0, 1, 3600, 3e7, 6e9])
def test_folded_histories_stay_within_a_millionth(decay, later):
    draw = random.Random(1)
    times = np.cumsum([draw.choice([0, 1, 30, 10**4, 10**6]) for _ in range(5 * FOLD_AFTER)])
    posts = [
        ("ann", f"r{n}", int(time), ["always", f"third {n % 3}", f"rare {n % 70}"])
        for n, time in enumerate(times)
    ]
    engine, _ = run(posts, "last", [f"bll:d={decay}"])
    exact = reference.Reference(decay)
    for post in posts:
        exact.learn(*post)

    state, now = engine.state, float(times[-1] + later)
    query = Query(int(look_up(state.text, state.users, ["ann"])[0]), 0, now, np.zeros(0, "i4"), 0)
    found = scores_of(engine.models[0], state, query, 0)
    tags = [text_of(state.text, state.tags, tag) for tag in found.tags]
    expected = exact.scores("ann", None, now)["bll"]
    assert dict(zip(tags, found.scores, strict=True)) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.real_data
@pytest.mark.parametrize("protocol", ["paper", "last", "all"])
@pytest.mark.parametrize("dataset", ["ml-10m", "lastfm-2k"])
def test_real_data_equals_an_independent_programs_results(real_data, dataset, protocol):
    answers = real_data.parent / "expected.json"
    if not answers.exists():
        unavailable("there is no expected.json beside the folder in TAGREUSE_TEST_DATA")
    expected = json.loads(answers.read_text())[dataset][protocol]
    options = ["--protocol", protocol, "--algorithms", "counting", "--json"]
    found = json.loads(
        CliRunner().invoke(main, ["evaluate", str(real_data / dataset), *options]).stdout
    )
    assert (found["dataset"], found["scored"]) == (expected["dataset"], expected["scored"])
    for algorithm, metrics in expected["results"].items():
        ours = {metric: found["results"][algorithm][metric] for metric in metrics}
        assert ours == pytest.approx(metrics, abs=5e-5), algorithm

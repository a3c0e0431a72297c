from collections import Counter, defaultdict
from functools import partial

import polars as pl
import pytest

import tagreuse
from tagreuse import TagreuseError
from tagreuse_state.algorithms.plugins import best_of
from tests.research.helpers import SMALL

best_ten = partial(best_of, count=10)
PROTOCOLS = ["last", "all", "paper"]


class Frequency:
    """The engine's `frequency`, ties included."""

    def __init__(self):
        self.counts = defaultdict(Counter)

    def learn(self, post):
        self.counts[post.user].update(post.tags)

    def rank(self, query):
        return dict(reversed(self.counts[query.user].items()))


class BatchFrequency:
    def fit(self, posts):
        self.posts = posts

    def rank(self, query):
        tags = self.posts.filter(user=query.user)["tags"].to_list()
        return dict(reversed(Counter(tag for listed in tags for tag in listed).items()))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_class_is_scored_exactly_as_the_engines_twin(protocol):
    algorithms = ["frequency", Frequency, BatchFrequency]
    result = tagreuse.evaluate("sim:demo:scale=0.03", algorithms, protocol=protocol, refit_growth=0)
    assert result["frequency"]["f1@5"] > 0.05
    assert result["Frequency"] == result["BatchFrequency"] == result["frequency"]
    lists = [part.drop("algorithm") for part in result.rankings().partition_by("algorithm")]
    assert lists[0].equals(lists[1])
    assert lists[0].equals(lists[2])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_batch_holds_only_what_the_protocol_allows(protocol):
    sizes, asked = [], []

    class Watcher:
        def fit(self, posts):
            sizes.append(len(posts))
            self.known, self.latest = set(posts["user", "resource"].rows()), posts["time"].max()

        def rank(self, query):
            assert (query.user, query.resource) not in self.known
            asked.append(self.latest <= query.time)

    result = tagreuse.evaluate(SMALL, Watcher, protocol=protocol)
    assert result["Watcher"]["coverage"] == 0
    assert ("blind to the latest" in result.to_markdown()) == (protocol != "paper")
    if protocol == "paper":
        assert sizes == [result.summary["dataset"]["posts"] - result.summary["scored"]]
        assert not all(asked)
    else:
        assert all(asked)
        assert len(sizes) > 3
        assert (pl.Series(sizes).pct_change().drop_nulls() > 0.1).all()


def test_an_instance_is_not_trained_by_being_evaluated():
    ranker = Frequency()
    result = tagreuse.evaluate(SMALL, [ranker, ranker, {"made": lambda: Frequency()}])
    assert result.algorithms == ["Frequency", "Frequency (2)", "made"]
    assert result["Frequency"] == result["Frequency (2)"] == result["made"]
    assert not ranker.counts


def test_an_answer_becomes_ten_distinct_tags():
    many = [f"t{number}" for number in range(30)]
    assert best_ten(iter([" Jazz", "jazz", "", *many]))[0] == ["jazz", *many[:9]]
    scores = dict.fromkeys(many, 1) | {"A": 3, "a": 2}
    assert best_ten(scores) == (["a", *many[:9]], [3] + [1] * 9)
    assert best_ten(scores.keys())[0] == many[:10]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("jazz", "a str"),
        ({"jazz"}, "a set"),
        ([("jazz", 1)], "strings"),
        ({"a": float("nan")}, "NaN"),
    ],
)
def test_a_wrong_answer_is_explained(answer, cause):
    with pytest.raises(TagreuseError, match=cause):
        best_ten(answer)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"algorithms": [dict]}, "dict is not an algorithm"),
        ({"algorithms": {"base": "bll"}}, "list ours beside it"),
        ({"algorithms": []}, "choose from 1"),
        ({"protocol": "final"}, "unknown protocol"),
        ({"sample_scored": 0}, "at least 1"),
        ({"decay": [9]}, "from 0.01 to 2"),
    ],
)
def test_wrong_arguments_are_explained(arguments, cause):
    with pytest.raises(TagreuseError, match=cause):
        tagreuse.evaluate(SMALL, **arguments)

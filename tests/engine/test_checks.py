from collections import Counter
from typing import ClassVar

import pytest
from hypothesis import given, settings

from tagreuse import checks
from tagreuse_state.algorithms import ALGORITHMS
from tagreuse_state.protocols import arrange
from tagreuse_state.settings import Split
from tests.engine.helpers import frame_of, post_lists, protocols, run


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_algorithm_passes(name):
    checks.check_algorithm(name)


@settings(max_examples=20)
@given(post_lists, protocols)
def test_batch_size_changes_nothing(posts, protocol):
    assert run(posts, protocol, ALGORITHMS, 1)[1] == run(posts, protocol, ALGORITHMS, 1000)[1]


@settings(max_examples=20)
@given(post_lists)
def test_no_prediction_sees_its_answer_or_the_future(posts):
    in_order = arrange(frame_of(posts), Split()).frame.drop("scored", "held_out")
    checks.never_sees_the_answer("all", in_order)
    checks.ranking_changes_nothing("all", in_order)


class Popular:
    def __init__(self):
        self.counts = Counter()

    def learn(self, post):
        self.counts.update(post.tags)

    def rank(self, query):
        return self.counts


class SharesItsState(Popular):
    counts: ClassVar = Counter()

    def __init__(self):
        pass


class LearnsFromItself(Popular):
    def rank(self, query):
        self.counts[query.user] += 3
        return self.counts


class Silent(Popular):
    def rank(self, query):
        return []


def test_a_sound_class_passes():
    checks.check_algorithm(Popular)


@pytest.mark.parametrize(
    ("flawed", "complaint"),
    [(SharesItsState, "two runs differ"), (LearnsFromItself, "were ranked"), (Silent, "never")],
)
def test_a_flawed_class_is_told_what_is_wrong(flawed, complaint):
    with pytest.raises(AssertionError, match=complaint):
        checks.check_algorithm(flawed)

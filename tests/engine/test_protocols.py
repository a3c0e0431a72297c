import polars as pl
import pytest

from tagreuse_state.errors import TagreuseError
from tagreuse_state.protocols import arrange
from tagreuse_state.settings import Split
from tests.engine.helpers import frame_of

POSTS = frame_of(
    [
        ("ann", "a3", 30, ["x"]),
        ("bob", "b1", 40, ["x"]),
        ("ann", "a1", 10, ["x"]),
        ("ann", "a2", 10, ["x"]),
        ("cy", "too old", -1, ["x"]),
    ]
)


def order(posts, split):
    """The resources in stream order, with a star on the scored."""
    frame = arrange(posts, split).frame
    return " ".join(name + "*" * scored for name, scored in frame["resource", "scored"].rows())


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        (Split("last"), "a1 a2 a3* b1*"),
        (Split("all"), "a1* a2* a3* b1*"),
        (Split("paper"), "a1 a2 b1 a3*"),
        (Split("last", validation=True), "a1 a2*"),
    ],
)
def test_order_and_scored_posts(split, expected):
    assert order(POSTS, split) == expected


def test_only_paper_takes_the_time_of_a_posts_last_row():
    posts = POSTS.with_columns(last_row_time=pl.Series([5.0, 40, 10, 10, -1]))
    assert order(posts, Split("paper")) == "a3 a1 b1 a2*"
    assert order(posts, Split("last")) == "a1 a2 a3* b1*"


def test_a_given_split_is_honoured():
    posts = POSTS.with_columns(held_out=pl.col("resource") == "a2")
    assert order(posts, Split("paper")) == "a1 a3 b1 a2*"


def test_shuffles_and_samples_follow_the_seed():
    shuffled = [order(POSTS, Split(shuffle_ties=True, seed=seed % 9)) for seed in range(18)]
    assert set(shuffled) == {"a1 a2 a3* b1*", "a2 a1 a3* b1*"}
    assert shuffled[:9] == shuffled[9:]
    sampled = {order(POSTS, Split(sample=1, seed=seed)) for seed in range(9)}
    assert sampled == {"a1 a2 a3* b1", "a1 a2 a3 b1*"}


def test_nothing_left_is_an_error():
    with pytest.raises(TagreuseError, match="no posts are left"):
        arrange(POSTS.tail(1), Split())

"""Scoring on several cores changes no result."""

import random

import numpy as np
import pytest

import tagreuse
from tagreuse.api import arranged
from tagreuse.evaluating import threaded
from tagreuse_state.algorithms import COUNTING, DEFAULT_ALGORITHMS
from tagreuse_state.changes import Post
from tagreuse_state.engine import Engine
from tagreuse_state.posts import SCORED, Posts
from tagreuse_state.ranking import Rankings
from tagreuse_state.settings import Settings, Split
from tests.research.helpers import SMALL


@pytest.mark.parametrize("shards", [2, 3])
def test_a_team_ranks_and_counts_as_one_engine_does_despite_edits(shards):
    draw, settings = random.Random(shards), Settings(Split("all"), COUNTING)
    posts = Posts.of(
        [
            Post(f"u{draw.randrange(9)}", f"r{draw.randrange(200)}", draw.sample("abcdef", 2), time)
            for time in range(1500)
        ]
    )
    posts.columns.flags[:] = SCORED  # As a dataset's are. Live edits would renumber the rows.
    one, several, ones, theirs = Engine(settings), threaded.ThreadedEngine(settings, shards), [], []
    one.process(posts, ones.append)
    for start, stop in (0, 1), (1, 2), (2, 700), (700, 1500):
        several.process(posts.slice(start, stop), theirs.append)
    assert len(one.outcomes.rows) < len(posts)
    assert several.tally() == one.tally()
    for column, parts in zip(Rankings.merged(ones), zip(*theirs, strict=True), strict=True):
        np.testing.assert_array_equal(np.concatenate(parts), column)


def test_an_evaluation_is_the_same_on_any_number_of_cores(monkeypatch):
    results = []
    for cores in 1, 3:
        monkeypatch.setattr(threaded, "threads", lambda cores=cores: cores)
        results.append(tagreuse.evaluate(SMALL, "counting", protocol="all"))
    one, several = results
    assert several.summary == one.summary
    assert several.rankings().equals(one.rankings())
    assert several.per_post().equals(one.per_post())


def test_the_state_is_repeated_only_where_that_pays_and_fits(monkeypatch):
    monkeypatch.setattr(threaded, "threads", lambda: 8)

    def shards(protocol, algorithms):
        split = Split(protocol)
        return threaded.shards_for(Settings(split, algorithms), arranged(SMALL, split).stream)

    assert shards("all", COUNTING) == 4
    assert shards("last", COUNTING) == shards("all", DEFAULT_ALGORITHMS) == 1
    monkeypatch.setattr(threaded, "MOST_POSTS_HELD", 10)
    assert shards("all", COUNTING) == 1

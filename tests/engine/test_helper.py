"""The second thread changes no result, and nothing depends on having it."""

import subprocess
import sys

import numpy as np

from producers.load import load
from tagreuse_state.engine import Engine
from tagreuse_state.posts import PRIVATE
from tagreuse_state.protocols import arrange
from tagreuse_state.ranking import Rankings
from tagreuse_state.settings import Settings, Split

AFTER_THE_MAIN_THREAD = """
import threading
from tagreuse import Recommender

tags = Recommender()

def learn():
    threading.main_thread().join()
    tags.apply([{"user": "ann", "resource": str(it), "tags": ["late"]} for it in range(100)])
    print(tags.suggest("ann")[0].tag)

threading.Thread(target=learn).start()
"""


def test_lists_and_scores_are_the_same_with_and_without_it():
    (posts,) = arrange(load("sim:demo:scale=0.2").posts, Split("all")).batches()
    posts.columns.flags[::7] |= PRIVATE
    algorithms = "bll_ac_mp_r", "mp", "adaptive", "adaptive:titles=0"

    def rankings(helped):
        engine, parts = Engine(Settings(Split("all"), algorithms, min_people=3)), []
        engine.has_spare_core = helped
        engine.process(posts, parts.append)
        return Rankings.merged(parts)

    alone = rankings(False)
    assert alone.tags[-1].any(axis=1).all()
    np.testing.assert_equal(tuple(rankings(True)), tuple(alone))


def test_a_thread_can_go_on_after_the_main_one_has_ended():
    done = subprocess.run([sys.executable, "-c", AFTER_THE_MAIN_THREAD], capture_output=True)
    assert done.stdout.split() == [b"late"], done.stderr

import logging
import re

import pytest

from producers.simulator import simulate
from tagreuse_state import cost
from tagreuse_state.protocols import arrange
from tagreuse_state.settings import Settings, Split


@pytest.fixture
def announced(caplog, monkeypatch):
    monkeypatch.setattr(cost, "threads", lambda: 2)
    monkeypatch.setattr(logging.getLogger("tagreuse"), "handlers", [])
    caplog.set_level(logging.INFO, "tagreuse")
    posts = simulate("lastfm:scale=3").posts

    def announce(algorithm, protocol, sample=None, start=0):
        caplog.clear()
        settings = Settings(Split(protocol, sample=sample), (algorithm,))
        cost.announce_long_run(settings, arrange(posts, settings.split), start)
        return caplog.text

    return announce


def test_short_runs_start_without_a_word(announced):
    assert not announced("bll", "all")
    assert not announced("folkrank", "paper")
    assert not announced("folkrank", "all", start=213_000)


def test_a_long_run_offers_a_sample_that_makes_it_short(announced):
    offer = re.search(r"roughly \d+ minutes.*--sample-scored (\d+)", announced("folkrank", "all"))
    assert not announced("folkrank", "all", sample=int(offer[1]))


def test_no_sample_is_offered_where_training_takes_the_time(announced):
    note = announced("pitf:draws=2000", "last")
    assert "lower its draws" in note
    assert "--sample-scored" not in note

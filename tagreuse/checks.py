"""The checks that every algorithm passes: ours, by name, and a researcher's own."""

import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

import polars as pl

from tagreuse.api import Data, load
from tagreuse.evaluating import ranked
from tagreuse_state.algorithms.plugins import Plugin, sort_out
from tagreuse_state.engine import Engine
from tagreuse_state.posts import Posts
from tagreuse_state.protocols import arrange
from tagreuse_state.settings import Protocol, Settings, Split
from tagreuse_state.storage.run import Run

Algorithm = str | Plugin
Lists = dict[int, list[str]]
"""The rankings that aren't empty, by their post's place in the stream, from 1."""


def check_algorithm(algorithm: Algorithm, data: Data = "sim:demo:scale=0.01") -> None:
    """Raise an AssertionError that says what is wrong, if anything is. Keep `data` small."""
    posts = arrange(load(data).posts, Split()).frame.drop("scored", "held_out")
    for check in CHECKS:
        check(algorithm, posts)


def ranks_from_the_first_post_on(algorithm: Algorithm, posts: pl.DataFrame) -> None:
    """It must cope with having learned nothing, and with unknown users and resources."""
    if not _rank(algorithm, posts):
        raise AssertionError("it never offers a tag")


def repeats_itself(algorithm: Algorithm, posts: pl.DataFrame) -> None:
    _same(
        _rank(algorithm, posts),
        _rank(algorithm, posts),
        "two runs differ: seed its randomness, and keep its state out of class attributes",
    )


def ranking_changes_nothing(algorithm: Algorithm, posts: pl.DataFrame) -> None:
    scored = (arrange(posts, Split("last")).plan["scored"].arg_true() + 1).to_list()
    _same(
        _only(_rank(algorithm, posts), scored),
        _rank(algorithm, posts, "last"),
        "a ranking depends on which earlier posts were ranked",
    )


def never_sees_the_answer(algorithm: Algorithm, posts: pl.DataFrame) -> None:
    """Neither a post's own tags nor any later post may affect its ranking."""
    whole = _rank(algorithm, posts)
    for place in range(len(posts), 0, -max(len(posts) // 5, 1)):
        # A word of the title makes the most tempting tag to peek at.
        word = pl.col("title").str.extract(r"(\w+)").str.to_lowercase().fill_null("unseen")
        tags = pl.concat_list(word)
        last = posts[place - 1].with_columns(tags=tags, spellings=tags)
        altered = pl.concat([posts.head(place - 1), last], how="vertical_relaxed")
        _same(
            _only(whole, range(place + 1)),
            _rank(algorithm, altered),
            "a ranking depends on the post's own tags, or on later posts",
        )


def batches_change_nothing(algorithm: Algorithm, posts: pl.DataFrame) -> None:
    for size in 1, 7:
        lists = _feed(_engine(algorithm), arrange(posts, Split("all")).batches(size))
        _same(_rank(algorithm, posts), lists, f"batches of {size} give other rankings")


def restarts_change_nothing(algorithm: Algorithm, posts: pl.DataFrame) -> None:
    lists: Lists = {}
    settings, plugins = _engine(algorithm).settings, sort_out([algorithm])[1]
    with tempfile.TemporaryDirectory() as folder:
        for batch in arrange(posts, Split("all")).batches(len(posts) // 4 + 1):
            with closing(Run.open(Path(folder), settings, plugins)) as run, run.changing():
                lists |= _feed(run.engine, [batch])
    _same(_rank(algorithm, posts), lists, "saving and loading gives other rankings")


def shards_change_nothing(algorithm: Algorithm, posts: pl.DataFrame) -> None:
    lists: Lists = {}
    for shard in range(3):
        lists |= _feed(_engine(algorithm, "all", shard, 3), arrange(posts, Split("all")).batches())
    _same(_rank(algorithm, posts), lists, "three shards give other rankings")


CHECKS: list[Callable[[Algorithm, pl.DataFrame], None]] = [
    ranks_from_the_first_post_on,
    repeats_itself,
    ranking_changes_nothing,
    never_sees_the_answer,
    batches_change_nothing,
    restarts_change_nothing,
    shards_change_nothing,
]


def _engine(
    algorithm: Algorithm, protocol: Protocol = "all", shard: int = 0, shards: int = 1
) -> Engine:
    ours, own = sort_out([algorithm])
    engine = Engine(
        Settings(Split(protocol), ours, plugins=tuple(own), refit_growth=0), shard, shards
    )
    engine.plug_in(own)
    return engine


def _rank(algorithm: Algorithm, posts: pl.DataFrame, protocol: Protocol = "all") -> Lists:
    return _feed(_engine(algorithm, protocol), arrange(posts, Split(protocol)).batches())


def _feed(engine: Engine, batches: Iterable[Posts]) -> Lists:
    lists = ranked.Lists()
    for batch in batches:
        engine.process(batch, partial(lists.add, engine))
    return dict(pl.concat(lists.frames()).group_by("post").agg("tag").rows())


def _only(lists: Lists, places: Iterable[int]) -> Lists:
    return {place: lists[place] for place in places if place in lists}


def _same(expected: Lists, found: Lists, complaint: str) -> None:
    for place in sorted(expected.keys() | found.keys()):
        one, other = expected.get(place, []), found.get(place, [])
        if one != other:
            raise AssertionError(f"{complaint}. Post {place} got {one} and {other}")

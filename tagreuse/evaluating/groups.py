"""The groups into which a breakdown divides the scored posts."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from producers.layouts.frames import from_pandas
from tagreuse.evaluating.judging import hits_of
from tagreuse.evaluating.predictions import read_table
from tagreuse.statistics.jackknife import Outcomes
from tagreuse_state.errors import TagreuseError
from tagreuse_state.metrics import length_of
from tagreuse_state.protocols import Stream

Grouping = Literal["history", "resource", "time", "popularity"]
type UserGroups = Mapping[Any, Any] | Callable[[str], Any] | pl.DataFrame | os.PathLike[str]
Groups = Iterator[tuple[str, Outcomes]]

GROUPINGS = {
    "history": "the user's earlier posts",
    "resource": "new or known resource",
    "time": "period",
    "popularity": "the right tag's earlier posts",
}
POPULARITY_NOTE = (
    "In each column only the post's tags that had so many earlier posts count as right, and a "
    "post without such a tag is left out."
)
NO_GROUP = "(no group)"
MOST_GROUPS = 100
_COUNTS = {"0": 0, "1–4": 1, "5–19": 5, "20–99": 20, "100+": 100}
_MOST_PERIODS, _POSTS_PER_PERIOD = 8, 50


def of_posts(outcomes: Outcomes, posts: pl.DataFrame, by: str) -> Groups:
    if by == "resource":
        bands = _bands(posts["resource_posts"], {"new": 0, "known": 1})
    elif by == "history":
        bands = _bands(posts["history"], _COUNTS)
    else:  # Periods hold about equally many scored posts, and are named by their first day.
        days = (posts["time"] // 86_400).to_numpy()
        periods = np.clip(len(days) // _POSTS_PER_PERIOD, 2, _MOST_PERIODS)
        starts = np.unique(np.quantile(days, np.arange(periods) / periods, method="lower"))
        dates = (f"{datetime.fromtimestamp(day * 86_400, UTC):%Y-%m-%d}" for day in starts)
        bands = _bands(pl.Series(days), dict(zip(dates, starts, strict=True)))
    return ((label, outcomes.where(chosen)) for label, chosen in bands.items())


def of_tags(
    outcomes: Outcomes, posts: pl.DataFrame, stream: Stream, lists: Iterable[pl.DataFrame]
) -> Groups:
    """By how many posts had carried a right tag when the post was scored."""
    learned = (~pl.col("held_out")).cast(pl.Int32)
    uses = (
        pl.DataFrame([stream.source["tags"].gather(stream.plan["row"]), stream.plan["held_out"]])
        .with_row_index("post", 1)
        .explode("tags")
        .select(
            pl.col("post").cast(pl.Int64), "tags", earlier=learned.cum_sum().over("tags") - learned
        )
        .join(posts.select("post"), on="post", how="semi", maintain_order="left")
    )
    answers = {
        label: posts.drop("tags").join(
            uses.filter(chosen).group_by("post").agg("tags"), on="post", maintain_order="left"
        )
        for label, chosen in _bands(uses["earlier"], _COUNTS).items()
        if chosen.any()
    }
    length = length_of(outcomes.hits)
    hits = [[hits_of(frame, it, length) for it in answers.values()] for frame in lists]
    for place, (label, scored) in enumerate(answers.items()):
        chosen = outcomes.where(posts["post"].is_in(scored["post"].implode()).to_numpy())
        words, sizes = np.column_stack([it[place] for it in hits]), scored["tags"].list.len()
        yield label, chosen._replace(hits=words, sizes=sizes.to_numpy())


def of_users(outcomes: Outcomes, posts: pl.DataFrame, by: object) -> Groups:
    users = posts["user"].unique(maintain_order=True).to_list()
    given = {user: _ask(by, user) for user in users} if callable(by) else read_groups(by)
    group_of = {user: str(given[user]) for user in users if given.get(user) is not None}
    if not group_of:
        raise TagreuseError(
            f"the groups hold none of the users with a scored post, such as {users[0]!r:.60}"
        )
    found = {it if isinstance(it, Real) else str(it) for it in given.values() if it is not None}
    labels = map(str, sorted(found, key=lambda it: (isinstance(it, str), it)))
    if len(used := set(group_of.values())) > MOST_GROUPS:
        raise TagreuseError(
            f"a breakdown takes up to {MOST_GROUPS} groups, not {len(used):,}. For each user's own "
            "figures there is --per-user, or per_user() in Python"
        )
    groups = posts["user"].replace_strict(group_of, default=NO_GROUP)
    ordered = dict.fromkeys([*filter(used.__contains__, labels), *sorted(used), NO_GROUP])
    return ((label, outcomes.where((groups == label).to_numpy())) for label in ordered)


def _ask(group_of: Callable[[str], object], user: str) -> object:
    try:
        return group_of(user)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise TagreuseError(f"the grouping failed on the user {user!r:.60}: {cause}") from error


def read_groups(source: Any) -> dict[str, Any]:
    """Each user's group, from a dict or a pandas series, or from a frame or a file."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and Path(source).suffix):
        try:
            source = read_table(Path(source))
        except (pl.exceptions.PolarsError, OSError, ValueError) as error:
            raise TagreuseError(f"can't read {source}: {str(error).splitlines()[0]}") from error
    elif hasattr(source, "itertuples"):
        source = pl.DataFrame({str(name): from_pandas(cells) for name, cells in source.items()})
    if isinstance(source, pl.DataFrame):
        source = source.rename(lambda name: name.strip().lower())
        others = ["group"] if "group" in source else [it for it in source.columns if it != "user"]
        if "user" not in source or len(others) != 1:
            raise TagreuseError(
                f"the groups need the columns user and group, not {', '.join(source.columns):.200}"
            )
        cells = pl.col("user", *others).cast(pl.String).str.strip_chars().replace("", None)
        pairs = source.select(cells).drop_nulls().unique(maintain_order=True)
        if len(twice := pairs["user"].filter(pairs["user"].is_duplicated())):
            raise TagreuseError(f"the user {twice[0]!r:.60} is in two groups")
        source = dict(pairs.select("user", *others).rows())
    if not hasattr(source, "items"):
        raise TagreuseError(
            f"can't break down by {source!r:.60}; use {', '.join(GROUPINGS)}, or give each user's "
            "group as a dict, a function or a frame"
        )
    return {str(user): group for user, group in source.items() if group == group}  # not NaN


def _bands(values: pl.Series, starts: dict[str, Any]) -> dict[str, NDArray[np.bool_]]:
    band = np.searchsorted(list(starts.values()), values.to_numpy(), side="right") - 1
    return {label: band == place for place, label in enumerate(starts)}

"""A seeded generative folksonomy. docs/simulator.md describes the model."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from producers.dataset import POST_SCHEMA, Dataset
from producers.simulator import words
from producers.simulator.activity import Activity, draw_activity
from producers.simulator.presets import parse
from producers.simulator.tagging import Assignments, draw_tags, plant_recency
from producers.spill import SLICE, spilled


def simulate(spec: str) -> Dataset:
    """The posts, in time order, for what follows `sim:`, such as `delicious:scale=0.1:seed=2`."""
    preset, knobs = parse(spec)
    random = np.random.default_rng(int(knobs.seed))
    activity = draw_activity(knobs, random)
    order = pl.Series(activity.time).arg_sort().to_numpy().astype(np.int64)
    if preset == "planted":
        made = plant_recency(knobs, activity, random)
    else:
        made = draw_tags(knobs, activity, order, random)
    titles = _titles(activity, made) if preset == "demo" else None
    names = words.tag_names(int(made.tags.max()) + 1)
    parts = (order[start : start + SLICE] for start in range(0, len(order), SLICE))
    posts = spilled(_frame(activity, made, part, names, titles) for part in parts)
    return Dataset(
        f"sim:{spec}",
        posts.with_columns(spellings="tags", last_row_time="time").select(POST_SCHEMA.names()),
        simulated=True,
        layout="simulated posts",
        rows=len(made.tags),
    )


def _titles(activity: Activity, made: Assignments) -> pl.Series:
    """Each resource's title is about a tag that one of its posts carries."""
    resources, posts = np.unique(activity.resource, return_index=True)
    return pl.Series(map(words.title, resources, made.tags[made.starts[posts]]))


def _frame(
    activity: Activity,
    made: Assignments,
    order: NDArray[np.int64],
    names: pl.Series,
    titles: pl.Series | None,
) -> pl.DataFrame:
    sizes = made.starts[order + 1] - made.starts[order]
    post = np.repeat(np.arange(len(order), dtype=np.int32), sizes)
    place = np.repeat(made.starts[order + 1] - np.cumsum(sizes), sizes)
    place += np.arange(len(place))
    tags = pl.DataFrame({"post": post, "tags": names.gather(made.tags[place])}).set_sorted("post")
    resource = pl.Series(activity.resource[order])
    return (
        tags.group_by("post", maintain_order=True)
        .agg("tags")
        .with_columns(
            user="u" + pl.Series(activity.user[order]).cast(pl.String),
            resource="r" + resource.cast(pl.String),
            time=activity.time[order],
            title=pl.lit(None, pl.String) if titles is None else titles.gather(resource),
        )
        .drop("post")
    )

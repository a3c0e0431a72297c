"""A seeded generative folksonomy. docs/simulator.md describes the model."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from producers.dataset import POST_SCHEMA, Dataset
from producers.simulator.activity import Timeline, draw_timeline
from producers.simulator.knobs import Model
from producers.simulator.planted import plant_recency
from producers.simulator.presets import parse
from producers.simulator.tagging import Assignments, draw_tags
from producers.simulator.words import tag_names, title
from producers.spill import SLICE, spilled


def simulate(spec: str) -> Dataset:
    """The posts, in time order, for what follows `sim:`, such as `delicious:scale=0.1:seed=2`."""
    return generate(parse(spec), f"sim:{spec}")


def generate(model: Model, name: str) -> Dataset:
    timeline = draw_timeline(model)
    if model.preset == "planted":
        made = plant_recency(model.knobs, timeline)
    else:
        made = draw_tags(model, timeline)
    return as_dataset(name, timeline, made, titles_of(model, timeline, made))


def as_dataset(
    name: str, timeline: Timeline, made: Assignments, titles: pl.Series | None = None
) -> Dataset:
    names, order = tag_names(int(made.tags.max()) + 1), timeline.order
    parts = (order[start : start + SLICE] for start in range(0, len(order), SLICE))
    posts = spilled(
        arrivals(timeline, part, titles).with_columns(_listed(made, part, names)) for part in parts
    )
    return Dataset(
        name,
        posts.with_columns(spellings="tags", last_row_time="time").select(POST_SCHEMA.names()),
        simulated=True,
        layout="simulated posts",
        rows=int(made.sizes.sum()),
    )


def titles_of(model: Model, timeline: Timeline, made: Assignments) -> pl.Series | None:
    """By resource, for `demo`. Each is about a tag that one of the resource's posts carries."""
    if model.preset != "demo":
        return None
    tags = np.zeros(timeline.resource.max() + 1, np.int32)
    resources, posts = np.unique(timeline.resource, return_index=True)
    tags[resources] = made.tags[made.starts[posts]]
    return pl.Series(map(title, range(len(tags)), tags.tolist(), strict=True))


def arrivals(
    timeline: Timeline, posts: NDArray[np.int32], titles: pl.Series | None = None
) -> pl.DataFrame:
    """All of these posts but their tags."""
    resource = pl.Series(timeline.resource[posts])
    return pl.select(
        user="u" + pl.Series(timeline.user[posts]).cast(pl.String),
        resource="r" + resource.cast(pl.String),
        time=timeline.time[posts],
        title=pl.lit(None, pl.String) if titles is None else titles.gather(resource),
    )


def _listed(made: Assignments, posts: NDArray[np.int32], names: pl.Series) -> pl.Series:
    post = np.repeat(np.arange(len(posts), dtype=np.int32), made.sizes[posts])
    tags = pl.DataFrame({"post": post, "tags": names.gather(made.of(posts))}).set_sorted("post")
    return tags.group_by("post", maintain_order=True).agg("tags")["tags"]

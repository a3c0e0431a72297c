"""Load a tag log."""

import importlib
from pathlib import Path

import polars as pl

from producers.dataset import POST_SCHEMA, Dataset
from producers.options import LoadOptions
from tagreuse_state.errors import TagreuseError

__all__ = ["Dataset", "LoadOptions", "load"]


def load(source: object, options: LoadOptions = LoadOptions()) -> Dataset:  # noqa: B008
    """Read a MovieLens 10M or HetRec Last.fm folder, or simulate `sim:PRESET`."""
    if isinstance(source, str) and source.startswith("sim:"):
        simulated: Dataset = importlib.import_module("producers.simulator").simulate(source[4:])
        return simulated
    folder = Path(str(source))
    if (folder / "user_taggedartists-timestamps.dat").exists():
        rows = _fields(folder / "user_taggedartists-timestamps.dat", "\t", "user resource tag time")
        names = _fields(folder / "tags.dat", "\t", "tag name", "latin-1")
        rows = rows[1:].with_columns(
            pl.col("tag").replace_strict(names["tag"], names["name"]),
            pl.col("time").cast(pl.Float64) / 1000,
        )
        titles = _fields(folder / "artists.dat", "\t", "resource title")
    elif (folder / "tags.dat").exists():
        rows = _fields(folder / "tags.dat", "::", "user resource tag time")
        titles = _fields(folder / "movies.dat", "::", "resource title")
    else:
        raise TagreuseError(f"{folder} is not a MovieLens 10M or HetRec Last.fm folder.")
    distinct = rows["tag"].unique()
    posts = (
        rows.with_columns(
            pl.col("time").cast(pl.Float64),
            spelling=pl.col("tag").str.strip_chars(),
            tag=pl.col("tag").replace_strict(
                distinct, distinct.str.normalize().str.strip_chars().str.to_lowercase()
            ),
        )
        .with_columns(
            keep=(pl.col("tag") != "") & pl.struct("user", "resource", "tag").is_first_distinct()
        )
        .group_by("user", "resource", maintain_order=True)
        .agg(
            pl.max("time"),
            last_row_time=pl.last("time"),
            tags=pl.col("tag").filter("keep"),
            spellings=pl.col("spelling").filter("keep"),
        )
        .filter(pl.col("tags").list.len() > 0)
        .join(titles, on="resource", how="left", maintain_order="left")
    )
    return Dataset(folder.name, posts.select(POST_SCHEMA.names()), rows=rows.height)


def _fields(path: Path, separator: str, names: str, encoding: str = "utf-8") -> pl.DataFrame:
    lines = pl.read_lines(path.read_text(encoding).encode())["line"]
    return lines.str.split(separator).list.to_struct(fields=names.split()).struct.unnest()

"""Rankings that another program made, read from a file or a frame."""

from __future__ import annotations  # Or `help` would look up names that are never imported.

import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import polars as pl

from producers.formulas import unescape
from producers.layouts.frames import from_pandas
from producers.options import LoadOptions
from producers.reading.files import File
from producers.reading.table import Reading
from producers.reading.tag_lists import TagLists
from producers.reading.text import blocks
from tagreuse.evaluating.exports import NOTHING, recoded
from tagreuse.evaluating.judging import LIST_SCHEMA
from tagreuse_state.algorithms import MAX_ALGORITHMS
from tagreuse_state.errors import TagreuseError
from tagreuse_state.metrics import LONGEST_LIST
from tagreuse_state.tags import normalise

if TYPE_CHECKING:
    import pandas

type Predictions = str | os.PathLike[str] | pl.DataFrame | pandas.DataFrame

_TREC_LINE = (
    r"^\s*(?<user>[^\s:]*):(?<resource>\S*)\s+\S+\s+(?<tag>\S+)\s+\S+\s+(?<score>\S+)\s+\S+\s*$"
)


def read_predictions(source: Predictions) -> Callable[[pl.DataFrame], dict[str, pl.DataFrame]]:
    """Read them now, and return what turns the scored posts into each algorithm's lists."""
    if not isinstance(source, str | os.PathLike | pl.DataFrame):
        source = pl.DataFrame({str(name): from_pandas(cells) for name, cells in source.items()})
    label = "the predictions" if isinstance(source, pl.DataFrame) else os.fspath(source)
    try:
        rows = source if isinstance(source, pl.DataFrame) else read_table(Path(source))
        name = "predictions" if isinstance(source, pl.DataFrame) else Path(source).stem
        rows = _tidied(rows, name)
    except (pl.exceptions.PolarsError, OSError, ValueError) as error:
        raise TagreuseError(f"can't read {label}: {str(error).splitlines()[0]}") from error
    if (count := rows["algorithm"].n_unique()) > MAX_ALGORITHMS:
        raise TagreuseError(f"{label} names {count:,} algorithms; the limit is {MAX_ALGORITHMS}")
    return partial(_matched, rows, label)


def _matched(rows: pl.DataFrame, label: str, posts: pl.DataFrame) -> dict[str, pl.DataFrame]:
    keys = posts.select("post", "user", "resource")
    for name in ("user", "resource"):  # spaces around a name are padding, unless a post has them
        exact = pl.col(name).is_in(keys[name].implode())
        rows = rows.with_columns(
            pl.when(exact).then(name).otherwise(pl.col(name).str.strip_chars())
        )
    rows = rows.join(keys, on=["user", "resource"], how="left", maintain_order="left")
    if rows["post"].is_null().all():
        example = " Its first is by user {!r:.60} on {!r:.60}." * bool(len(rows))
        raise TagreuseError(
            f"{label} has none of the {len(posts):,} scored posts."
            f"{example.format(*rows['user'][:1], *rows['resource'][:1])} "
            "`tagreuse convert --protocol` writes the posts that a protocol scores."
        )
    by_algorithm = rows.partition_by("algorithm", as_dict=True)
    return {str(name): _lists(part, name, len(posts)) for (name,), part in by_algorithm.items()}


def read_table(path: Path) -> pl.DataFrame:
    file = File.at(path)
    suffix = Path(file.name).suffix
    if suffix == ".parquet":
        return pl.read_parquet(file.read())
    if suffix not in (".csv", ".tsv", ".jsonl", ".run"):
        raise ValueError("its name must end in .csv, .tsv, .parquet, .jsonl or, for TREC, .run")
    text = "".join(blocks(file, Reading(LoadOptions()))).lstrip("\r\n").encode()
    if suffix == ".jsonl":
        return pl.read_ndjson(text, infer_schema_length=None)
    if suffix == ".run":
        return _trec_run(pl.read_lines(text)["line"])
    separator = max(",;\t", key=text[: text.find(b"\n")].decode().count)
    rows = pl.read_csv(text, separator=separator, infer_schema=False)
    return rows.with_columns(unescape(pl.all()))


def _trec_run(lines: pl.Series) -> pl.DataFrame:
    rows = lines.str.extract_groups(_TREC_LINE).struct.unnest()
    if len(wrong := (rows["tag"].is_null() & (lines.str.strip_chars() != "")).arg_true()):
        raise ValueError(f"line {wrong[0] + 1} is not `USER:RESOURCE Q0 TAG RANK SCORE NAME`")
    rows = rows.drop_nulls().with_columns(pl.col("tag").replace(NOTHING, None))
    return rows.with_columns(recoded(rows[name], unquote) for name in ("user", "resource", "tag"))


def _tidied(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """A row for each offered tag."""
    rows = rows.rename(lambda column: column.strip().lower())
    if not {"user", "resource"} <= set(rows.columns) or not {"tag", "tags"} & set(rows.columns):
        raise ValueError(
            "it needs the columns user, resource, and tag or tags, "
            f"and has {', '.join(map(repr, rows.columns)):.200}"
        )
    rows = rows.filter(pl.any_horizontal(pl.all().is_not_null()))
    if "tag" not in rows.columns:
        rows = rows.with_columns(tag=_tag_lists(rows["tags"])).explode("tag")
        rows = rows.drop("rank", "score", strict=False)
    defaults = {"algorithm": name, "rank": None, "score": None}
    rows = rows.with_columns(
        pl.lit(value).alias(column) for column, value in defaults.items() if column not in rows
    )
    return rows.select(
        pl.col("algorithm").cast(pl.String).fill_null(name),
        pl.col("user", "resource").cast(pl.String),
        *(_numbers(rows[column]) for column in ("rank", "score")),
        tag=recoded(rows["tag"].cast(pl.String), normalise),
    )


def _tag_lists(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.cast(pl.List(pl.String))
    separator = None
    if not cells.str.starts_with("[").all():
        separator = max(",;|", key=lambda mark: cells.str.contains(mark, literal=True).sum())
        if cells.str.contains(rf"^[^{separator}]+\s[^{separator}]+$").sum() * 2 > cells.count():
            raise ValueError("divide its tags by commas, or name the column tag if each is one tag")
    lists = TagLists(Reading(LoadOptions()), "the tags", separator)
    lists.observe(pl.DataFrame({"user": "", "resource": "", "tags": cells}))
    return lists.split(cells)


def _numbers(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        cells = cells.str.strip_chars()
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    if len(wrong := cells.filter(numbers.is_null() & cells.is_not_null())):
        raise ValueError(f"the {cells.name} {wrong[0]!r:.40} is not a number")
    return numbers


def _lists(rows: pl.DataFrame, name: str, scored: int) -> pl.DataFrame:
    unknown = rows.filter(pl.col("post").is_null()).n_unique(["user", "resource"])
    lists = (
        rows.filter(pl.col("post").is_not_null(), pl.col("tag") != "")
        .sort("rank", "score", descending=[False, True], nulls_last=True, maintain_order=True)
        .unique(["post", "tag"], keep="first", maintain_order=True)
        .with_columns(rank=pl.int_range(1, pl.len() + 1).over("post"))
        .filter(pl.col("rank") <= LONGEST_LIST)
        .sort("post", "rank")
    )
    missing = scored - lists["post"].n_unique()
    if missing or unknown:
        logging.getLogger("tagreuse").info(
            f"{name}: scored posts without a list, which count as zero: {missing:,} of "
            f"{scored:,}. Lists ignored because their posts aren't scored: {unknown:,}."
        )
    return lists.select(LIST_SCHEMA.names()).cast(LIST_SCHEMA)

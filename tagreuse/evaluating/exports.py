"""Files for other programs: tables of rankings and scores, and TREC runs."""

import itertools
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import quote

import polars as pl
from polars.io.plugins import register_io_source

from producers.formulas import escape
from producers.provenance import Summary, statement
from tagreuse_state.errors import TagreuseError
from tagreuse_state.files import replacing

FRAME_SUFFIXES = ".parquet", ".csv"
NOTHING = "(none)"
"""Stands in for an empty list, which trec_eval would leave out. No tag is encoded like this."""


def write_frames(frames: Iterable[pl.DataFrame], path: Path, summary: Summary) -> None:
    """Write them as one table, holding one at a time."""
    if path.suffix.lower() not in FRAME_SUFFIXES:
        raise TagreuseError(f"{path} must end in {' or '.join(FRAME_SUFFIXES)}")
    remaining = iter(frames)
    first = next(remaining)
    whole = register_io_source(lambda *_: itertools.chain([first], remaining), schema=first.schema)
    with replacing(path) as file:
        if path.suffix.lower() == ".parquet":
            whole.sink_parquet(file, metadata={"provenance": statement(summary)})
        else:
            for_csv(whole, summary).sink_csv(file)


def for_csv(rows: pl.LazyFrame, summary: Summary) -> pl.LazyFrame:
    """CSV has no place for metadata, so it gets a last column, which is filled in the first row."""
    stated = pl.when(pl.col("provenance") == 0).then(pl.lit(statement(summary)))
    rows = rows.with_columns(escape(pl.col(pl.String))).with_row_index("provenance")
    return rows.select(pl.exclude("provenance"), provenance=stated)


def write_trec(
    posts: pl.DataFrame,
    runs: Iterable[tuple[str, pl.DataFrame]],
    folder: Path,
    summary: Summary,
    length: int,
) -> None:
    """Write `qrels`, and a `.run` for each algorithm. A post is a query and a tag a document."""
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / "provenance.json") as file:
        file.write(statement(summary).encode())
    user, resource = (recoded(posts[column], _encode) for column in ("user", "resource"))
    queries = posts.select("post", "tags", query=user + ":" + resource)
    answers = queries.explode("tags")
    _write_lines(answers, folder / "qrels", "query", 0, recoded(answers["tags"], _encode), 1)
    taken = set[str]()
    for algorithm, lists in runs:
        name = re.sub(r"[^\w=.-]+|^[.]", "_", algorithm)[:60]
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        lists = lists.with_columns(tag=recoded(lists["tag"], _encode))
        run = queries.drop("tags").join(lists, on="post", how="left", maintain_order="left_right")
        rank = pl.col("rank").fill_null(1)
        # trec_eval orders by score and breaks ties its own way, so the score restates the rank.
        fields = pl.col("tag").fill_null(NOTHING), rank, length + 1 - rank, pl.lit(name)
        _write_lines(run, folder / f"{name}.run", "query", pl.lit("Q0"), *fields)


def recoded(texts: pl.Series, recode: Callable[[str], str]) -> pl.Series:
    """Apply a Python function once to each distinct text."""
    distinct = texts.unique().drop_nulls()
    return texts.replace(distinct, pl.Series([recode(text) for text in distinct], dtype=pl.String))


def _encode(text: str) -> str:
    return quote(text, safe="")


def _write_lines(rows: pl.DataFrame, path: Path, *fields: str | int | pl.Expr | pl.Series) -> None:
    with replacing(path) as file:
        rows.select(**{f"field{place}": field for place, field in enumerate(fields)}).write_csv(
            file, separator=" ", include_header=False
        )

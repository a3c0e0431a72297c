"""Merges rows into posts."""

from collections.abc import Iterable

import polars as pl

from producers.dataset import POST_SCHEMA
from producers.reading.rows import FLAGS, checked_rows
from producers.reading.table import Reading, Table
from producers.reading.text import UNDECODABLE
from producers.reading.times import DayOrder
from tagreuse_state.limits import MAX_TAGS_PER_POST
from tagreuse_state.tags import normalise

MACHINE_TAG = r"^no-tag$|-import|-export|sys:|system:|imported"
"""What the paper's authors removed from Flickr, Delicious, CiteULike and BibSonomy."""


def read_posts(tables: Iterable[Table], reading: Reading, order: DayOrder) -> pl.DataFrame:
    """The tables' posts, as `Dataset.posts` describes them.

    A post's rows mostly follow one another, so each batch is first folded into such runs, with
    its tags as codes. That is all that stays in memory while the rest is read.
    """
    spellings = pl.Categories.random()
    in_use = pl.Series(dtype=pl.Categorical(spellings))  # polars forgets codes that no series has
    code = pl.col("tag").cast(pl.Categorical(spellings)).cat.physical()
    read: list[Table] = []
    runs: list[pl.DataFrame] = []
    for table in tables:
        for rows in checked_rows(table, reading, order):
            if table.has_machine_tags:
                rows = _without_machine_tags(rows, reading)
            runs.append(_fold(rows.with_columns(code, table=pl.lit(len(read), pl.UInt32))))
        read.append(table)
    if not runs:
        return POST_SCHEMA.to_frame()
    posts = pl.concat(runs, how="diagonal", rechunk=True)
    runs.clear()
    posts = posts.with_columns(pl.col(name).fill_null(False) for name in FLAGS if name in posts)
    posts = _with_clean_tags(_join_runs(posts), spellings.to_series(), reading)
    del in_use
    posts = _with_titles(_within_limit(posts, read, reading), read)
    return posts.select(*POST_SCHEMA, *(name for name in FLAGS if name in posts.columns))


def _without_machine_tags(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    machine = rows["tag"].str.strip_chars().str.contains(f"(?i){MACHINE_TAG}").fill_null(False)
    reading.skip("machine tag(s)", int(machine.sum()))
    return rows.with_columns(rows["tag"].set(machine, None))


def _key(rows: pl.DataFrame) -> list[str]:
    # A test post is never merged into a training post, which would give its tags away.
    return [name for name in ("user", "resource", "held_out") if name in rows.columns]


def _by_post(rows: pl.DataFrame, *values: pl.Expr | str) -> pl.DataFrame:
    """One row for each value of `post`, which is sorted."""
    groups = rows.lazy().set_sorted("post").group_by("post", maintain_order=True)
    return groups.agg(values).collect(engine="in-memory")


def _merge(rows: pl.DataFrame, tags: pl.Expr) -> pl.DataFrame:
    last_time = pl.col("last_row_time" if "last_row_time" in rows.columns else "time")
    optional: dict[str, pl.Expr] = {
        "title": pl.col("title").last(ignore_nulls=True),
        "private": pl.col("private").any(),
    }
    return _by_post(
        rows,
        pl.first(*_key(rows), "table", "line"),
        pl.max("time"),
        last_time.last(ignore_nulls=True).alias("last_row_time"),
        tags,
        *(merge for name, merge in optional.items() if name in rows.columns),
    )


def _fold(rows: pl.DataFrame) -> pl.DataFrame:
    key = pl.col(_key(rows))
    starts = pl.any_horizontal(key.ne_missing(key.shift()))
    return _merge(rows.with_columns(post=starts.cum_sum()), pl.col("tag")).drop("post")


def _join_runs(runs: pl.DataFrame) -> pl.DataFrame:
    """Merge the runs that belong to one post, in the place of the first."""
    runs = runs.with_row_index("post")
    alike = pl.struct(_key(runs)).hash().is_duplicated()  # narrows the search cheaply
    suspect = runs.select(alike).to_series()
    if not suspect.any():
        return runs
    scattered = runs.filter(suspect).with_columns(pl.first("post").over(_key(runs)))
    joined = _merge(scattered.sort("post", maintain_order=True), pl.col("tag").explode())
    return runs.filter(~suspect).merge_sorted(joined.select(runs.columns), "post")


def _with_clean_tags(posts: pl.DataFrame, by_code: pl.Series, reading: Reading) -> pl.DataFrame:
    """Normalise each distinct spelling once, and drop empty tags, repeats and emptied posts."""
    written = by_code.to_list()
    spellings = pl.Series([text.strip() for text in written], dtype=pl.String)
    tags = pl.Series([normalise(text) or None for text in written], dtype=pl.String)
    numbers = tags.rank("dense")

    def cleaned(part: pl.DataFrame) -> pl.DataFrame:
        uses = part.select("post", "tag").explode("tag").drop_nulls()
        number = pl.lit(numbers.gather(uses["tag"]))
        first_in_post = (pl.col("post").cast(pl.UInt64) * 2**32 + number).is_first_distinct()
        kept = uses.filter(number.is_not_null() & first_in_post)
        lists = _by_post(
            kept.with_columns(
                tags=tags.gather(kept["tag"]), spellings=spellings.gather(kept["tag"])
            ),
            "tags",
            "spellings",
        )
        if lists.height < part.height:
            reading.skip("post(s) without tags", part.height - lists.height)
            has_tags = pl.col("post").is_in(lists["post"].implode())
            part, uses = part.filter(has_tags), uses.filter(has_tags)
        reading.skip("empty or repeated tag(s)", uses.height - kept.height)
        return part.drop("tag").hstack(lists.drop("post"))

    return pl.concat(map(cleaned, posts.iter_slices(100_000)))


def _within_limit(posts: pl.DataFrame, tables: list[Table], reading: Reading) -> pl.DataFrame:
    crowded = pl.col("tags").list.len() > MAX_TAGS_PER_POST
    found = posts.filter(crowded).select("table", "line")
    for index, line in found.iter_rows():
        where = f"{tables[index].label}, {tables[index].place} {line}"
        reading.reject(where, f"the post has more tags than the limit of {MAX_TAGS_PER_POST:,}")
    return posts.remove(crowded) if found.height else posts


def _with_titles(posts: pl.DataFrame, tables: list[Table]) -> pl.DataFrame:
    if "title" not in posts.columns:
        posts = posts.with_columns(title=pl.lit(None, pl.String))
    if apart := [table.titles for table in tables if table.titles is not None]:
        titles = pl.concat(apart).filter(pl.col("title") != "").unique("resource", keep="last")
        listed = pl.col("resource").replace_strict(
            titles["resource"], titles["title"], default=None
        )
        posts = posts.with_columns(pl.col("title").fill_null(listed))
    return posts.with_columns(pl.col("title").str.replace_all(UNDECODABLE, "\ufffd", literal=True))

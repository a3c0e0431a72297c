"""Merges rows into posts.

A post's rows mostly follow one another, so each batch is folded into such runs at once, with
its tags as codes. Then the runs are finished. Many runs lie in scratch files, as do their posts,
and are finished a batch at a time.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from producers import spill
from producers.dataset import POST_SCHEMA
from producers.reading.rows import FLAGS, FURTHER_FIELDS, checked_rows
from producers.reading.table import Reading, SourceTable
from producers.reading.text import UNDECODABLE
from producers.reading.times import DayOrder
from tagreuse_state.limits import MAX_TAGS_PER_POST
from tagreuse_state.prefetch import one_behind
from tagreuse_state.tags import normalise

BATCH_POSTS = 100_000
LATEST = ("last_row_time", "title", *FURTHER_FIELDS)
"""A post has these from the last of its rows that has them."""


def read_posts(tables: Iterable[SourceTable], reading: Reading, order: DayOrder) -> pl.DataFrame:
    """The tables' posts, as `Dataset.posts` describes them."""
    # polars forgets the codes as soon as no series has their type.
    coded = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
    fold = partial(_fold, coded=coded.dtype)
    runs = spill.spilled(one_behind(fold, _rows(tables, reading, order)))
    if runs.is_empty():
        return POST_SCHEMA.to_frame()
    by_code, titles = _vocabulary(runs["tag"], coded.dtype), _titles_apart(reading.tables)
    parts = (_within_limit(_with_tags(it, by_code, reading), reading) for it in _joined(runs))
    del runs
    posts = spill.spilled(_with_titles(part, titles) for part in parts)
    if "spellings" not in posts:
        posts = posts.with_columns(spellings="tags")  # shares their memory
    return posts.select(*POST_SCHEMA, *(it for it in (*FURTHER_FIELDS, *FLAGS) if it in posts))


def _rows(
    tables: Iterable[SourceTable], reading: Reading, order: DayOrder
) -> Iterator[pl.DataFrame]:
    for table in tables:
        for rows in checked_rows(table, reading, order):
            yield rows.with_columns(table=pl.lit(len(reading.tables), pl.UInt32))
        reading.tables.append(table)


def _vocabulary(used: pl.Series, coded: pl.DataType) -> pl.DataFrame:
    """By code: its tag and a number for that, null if there is none, and any other spellings."""
    highest: Any = used.explode(empty_as_null=False, keep_nulls=False).max() or 0
    codes = pl.int_range(highest + 1, dtype=pl.UInt32, eager=True)
    written = codes.cat.to(coded, strict=False).cast(pl.String)
    odd = written.str.contains("[^a-z0-9_-]").arg_true()  # the others are normal as they are
    texts = written.gather(odd).to_list()
    tags = written.clone().scatter(odd, list(map(normalise, texts))).replace("", None)
    spellings = written.scatter(odd, list(map(str.strip, texts)))
    by_code = pl.DataFrame({"tags": tags, "number": tags.cast(coded).to_physical()})
    return by_code if (spellings == tags).all() else by_code.with_columns(spellings=spellings)


def _key(rows: pl.DataFrame) -> list[str]:
    # A test post is never merged into a training post, which would give its tags away.
    return [name for name in ("user", "resource", "held_out") if name in rows]


def _by_post(rows: pl.DataFrame, *values: pl.Expr | str) -> pl.DataFrame:
    """One row for each value of `post`, which is sorted."""
    groups = rows.lazy().set_sorted("post").group_by("post", maintain_order=True)
    return groups.agg(values).collect(engine="in-memory")


def _merge(rows: pl.DataFrame) -> pl.DataFrame:
    return _by_post(
        rows,
        pl.first(*_key(rows), "table", "line"),
        pl.max("time"),
        pl.col("tag").explode() if rows.schema["tag"] == pl.List else "tag",
        pl.col(name for name in LATEST if name in rows).last(ignore_nulls=True),
        pl.col("^private$").max(),
    )


def _fold(rows: pl.DataFrame, coded: pl.DataType) -> pl.DataFrame:
    key, listed = pl.col(_key(rows)), rows.schema["tag"] == pl.List
    starts = rows.select(pl.any_horizontal(key.ne_missing(key.shift()))).to_series()
    rows = rows.with_columns(
        rows["tag"].cast(pl.List(coded) if listed else coded).to_physical(),
        last_row_time="last_row_time" if "last_row_time" in rows else "time",
    )
    if listed and starts.all():
        return rows
    return _merge(rows.with_columns(post=starts.cum_sum())).drop("post")


def _joined(runs: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Batches of posts, each in the place of its first run."""
    runs = runs.with_columns(pl.col("^held_out$").fill_null(False))
    scattered = _scattered(runs.select(_key(runs)))
    later = scattered.filter(pl.col("run") != pl.col("post"))["run"]
    leads = pl.repeat(True, runs.height, eager=True).scatter(later, False)
    # In one batch, the posts may keep the runs' columns without a copy.
    size = BATCH_POSTS if runs.height > spill.MOST_ROWS else runs.height
    for start in range(0, runs.height, size):
        stop = start + size
        first, end = scattered["post"].search_sorted(pl.Series([start, stop], dtype=pl.UInt32))
        pieces = scattered[first:end]
        joined = _merge(runs[pieces["run"]].with_columns(pieces["post"] - start))
        yield _replaced(runs[start:stop], joined).filter(leads[start:stop])


def _replaced(posts: pl.DataFrame, changed: pl.DataFrame) -> pl.DataFrame:
    """With each `changed` row in the place that is its `post`."""
    if changed.is_empty():
        return posts
    places = pl.int_range(posts.height, dtype=pl.UInt32, eager=True)
    places.scatter(changed["post"], posts.height + np.arange(changed.height))
    return pl.DataFrame([it.append(changed[it.name]).rechunk().gather(places) for it in posts])


def _scattered(keys: pl.DataFrame) -> pl.DataFrame:
    """Each `run` that may not be a whole post, after its `post`, the first run with its key."""
    hashes = keys.hash_rows().to_numpy()  # only narrow the search
    found = []
    for runs in spill.shares(hashes):
        in_order = np.sort(own := hashes[runs])
        repeated = pl.Series(in_order[1:][in_order[1:] == in_order[:-1]]).implode()
        run = pl.Series("run", runs, pl.UInt32).filter(pl.Series(own).is_in(repeated))
        same = keys[run].with_columns(run)
        found.append(same.select("run", post=pl.first("run").over(keys.columns)))
    return pl.concat(found).sort("post", maintain_order=True)


def _looked_up(values: pl.Series) -> pl.Expr:
    """The lists of what the codes in `tag` stand for."""
    each = pl.element().map_batches(values.gather, values.dtype, is_elementwise=True)
    return pl.col("tag").list.eval(each).alias(values.name)


def _with_tags(posts: pl.DataFrame, by_code: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Spell out the codes, and drop empty tags, repeats and posts that are left without any."""
    numbers = posts.select(_looked_up(by_code["number"])).to_series()
    numbered = numbers.list.eval(pl.element().is_not_null()).list.all()
    sound = numbered & (numbers.list.n_unique() == numbers.list.len().clip(1))
    others = posts.select("tag").with_row_index("post").filter(~sound.fill_null(False))
    uses = others.explode("tag").drop_nulls()
    number = pl.lit(by_code["number"].gather(uses["tag"]))
    first_in_post = (pl.col("post").cast(pl.UInt64) * 2**32 + number).is_first_distinct()
    kept = uses.filter(number.is_not_null() & first_in_post)
    lists = _by_post(kept, "tag")
    mended = others.select("post").join(lists, "post", "left")
    posts = posts.with_columns(_replaced(posts.select("tag"), mended))
    if reading.keeps_untagged:
        posts = posts.drop_nulls(["user", "resource"])
    else:
        reading.skip("post(s) without tags", others.height - lists.height)
        uses = uses.filter(pl.col("post").is_in(lists["post"].implode()))
        posts = posts.drop_nulls("tag")
    reading.skip("empty or repeated tag(s)", uses.height - kept.height)
    return posts.with_columns(map(_looked_up, by_code.drop("number"))).drop("tag")


def _within_limit(posts: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    crowded = pl.col("tags").list.len() > MAX_TAGS_PER_POST
    found = posts.filter(crowded).select("table", "line")
    for index, line in found.iter_rows():
        where = f"{reading.tables[index].label}, {reading.tables[index].place} {line}"
        reading.reject(where, f"the post has more tags than the limit of {MAX_TAGS_PER_POST:,}")
    return (posts.remove(crowded) if found.height else posts).drop("table", "line")


def _titles_apart(tables: list[SourceTable]) -> pl.DataFrame | None:
    if not (apart := [table.titles for table in tables if table.titles is not None]):
        return None
    titles = pl.concat(apart).filter(pl.col("title") != "").unique("resource", keep="last")
    return titles.with_columns(pl.col("title").str.replace_all(UNDECODABLE, "\ufffd"))


def _with_titles(posts: pl.DataFrame, titles: pl.DataFrame | None) -> pl.DataFrame:
    title = pl.col("title") if "title" in posts else pl.lit(None, pl.String)
    if titles is not None:
        # Or every batch would put all the titles in a hash table.
        titles = titles.filter(pl.col("resource").is_in(posts["resource"].implode()))
        old, new = titles["resource"], titles["title"]
        listed = pl.col("resource").replace_strict(old, new, default=None, return_dtype=pl.String)
        title = title.fill_null(listed)
    return posts.with_columns(title=title)

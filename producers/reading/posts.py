"""Merges rows into posts.

A post's rows mostly follow one another, so each batch is folded into such runs at once, with
its tags as codes. Only those stay in memory while the rest is read. Then the runs are finished
a batch at a time, so that no step holds two copies of them.
"""

from collections.abc import Iterable, Iterator

import polars as pl

from producers.dataset import POST_SCHEMA
from producers.reading.rows import FLAGS, checked_rows
from producers.reading.table import Reading, SourceTable
from producers.reading.text import UNDECODABLE
from producers.reading.times import DayOrder
from tagreuse_state.limits import MAX_TAGS_PER_POST
from tagreuse_state.tags import normalise

BATCH_POSTS = 100_000


def read_posts(tables: Iterable[SourceTable], reading: Reading, order: DayOrder) -> pl.DataFrame:
    """The tables' posts, as `Dataset.posts` describes them."""
    vocabulary = Vocabulary()
    runs: list[pl.DataFrame] = []
    for table in tables:
        for rows in checked_rows(table, reading, order):
            number = pl.lit(len(reading.tables), pl.UInt32)
            runs.append(_fold(rows.with_columns(vocabulary.encode(rows["tag"]), table=number)))
        reading.tables.append(table)
    if not any(part.height for part in runs):
        return POST_SCHEMA.to_frame()
    spellings = vocabulary.by_code()
    parts = (_within_limit(_with_tags(it, spellings, reading), reading) for it in _joined(runs))
    posts = _with_titles(pl.concat(parts), reading.tables)
    for name in posts.columns:  # one at a time, so that there are never two copies of all
        posts = posts.with_columns(posts[name].rechunk())
    if (spellings["spellings"] == spellings["tags"]).all():
        posts = posts.with_columns(spellings="tags")  # shares their memory
    return posts.select(*POST_SCHEMA, *(name for name in FLAGS if name in posts))


class Vocabulary:
    """Numbers the spellings, so that each distinct one is normalised only once."""

    def __init__(self) -> None:
        self.categories = pl.Categories.random()
        # polars forgets the numbers as soon as no series has their type.
        self.holder = pl.Series(dtype=pl.Categorical(self.categories))

    def encode(self, written: pl.Series) -> pl.Series:
        return written.cast(self.holder.dtype).cat.physical()

    def by_code(self) -> pl.DataFrame:
        """Each code's spelling, its tag and a number for that tag, null if there is none."""
        written = self.categories.to_series()
        odd = written.str.contains("[^a-z0-9_-]").arg_true()  # the others are normal as they are
        texts = written.gather(odd).to_list()
        tags = written.clone().scatter(odd, list(map(normalise, texts))).replace("", None)
        spellings = written.scatter(odd, list(map(str.strip, texts)))
        return pl.DataFrame({"tags": tags, "spellings": spellings, "number": tags.rank("dense")})


def _key(rows: pl.DataFrame) -> list[str]:
    # A test post is never merged into a training post, which would give its tags away.
    return [name for name in ("user", "resource", "held_out") if name in rows]


def _by_post(rows: pl.DataFrame, *values: pl.Expr | str) -> pl.DataFrame:
    """One row for each value of `post`, which is sorted."""
    groups = rows.lazy().set_sorted("post").group_by("post", maintain_order=True)
    return groups.agg(values).collect(engine="in-memory")


def _merge(rows: pl.DataFrame, tags: pl.Expr) -> pl.DataFrame:
    last_time = pl.col("last_row_time" if "last_row_time" in rows else "time")
    return _by_post(
        rows,
        pl.first(*_key(rows), "table", "line"),
        pl.max("time"),
        last_time.last(ignore_nulls=True).alias("last_row_time"),
        tags,
        pl.col("^title$").last(ignore_nulls=True),
        pl.col("^private$").max(),
    )


def _fold(rows: pl.DataFrame) -> pl.DataFrame:
    key = pl.col(_key(rows))
    starts = pl.any_horizontal(key.ne_missing(key.shift()))
    return _merge(rows.with_columns(post=starts.cum_sum()), pl.col("tag")).drop("post")


def _joined(parts: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Batches of posts, each in the place of its first run. This empties `parts`."""
    runs = pl.concat(parts, how="diagonal").with_row_index("post")
    parts.clear()
    runs = runs.with_columns(pl.col("^held_out$").fill_null(False))
    hashes = runs.select(_key(runs)).hash_rows()  # only narrow the search
    in_order = hashes.sort()
    repeated = in_order.filter(in_order == in_order.shift()).unique()
    runs = runs.with_columns(scattered=hashes.is_in(repeated.implode()))
    scattered = runs.filter("scattered").with_columns(pl.first("post").over(_key(runs)))
    joined = _merge(scattered.sort("post", maintain_order=True), pl.col("tag").explode())
    del hashes, in_order, scattered
    for start in range(0, runs.height, BATCH_POSTS):
        part, runs = runs[:BATCH_POSTS], runs[BATCH_POSTS:]
        first, end = joined["post"].search_sorted(pl.Series([start, start + BATCH_POSTS]))
        whole = part.remove("scattered").select(joined.columns)
        yield whole.merge_sorted(joined[first:end], "post")


def _with_tags(posts: pl.DataFrame, by_code: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Spell out the codes, and drop empty tags, repeats and posts that are left without any."""
    uses = posts.select("post", "tag").explode("tag").drop_nulls()
    number = pl.lit(by_code["number"].gather(uses["tag"]))
    first_in_post = (pl.col("post").cast(pl.UInt64) * 2**32 + number).is_first_distinct()
    kept = uses.filter(number.is_not_null() & first_in_post)
    lists = _by_post(kept.hstack(by_code.drop("number")[kept["tag"]]), "tags", "spellings")
    if lists.height < posts.height:
        reading.skip("post(s) without tags", posts.height - lists.height)
        has_tags = pl.col("post").is_in(lists["post"].implode())
        posts, uses = posts.filter(has_tags), uses.filter(has_tags)
    reading.skip("empty or repeated tag(s)", uses.height - kept.height)
    return posts.drop("post", "tag").hstack(lists.drop("post"))


def _within_limit(posts: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    crowded = pl.col("tags").list.len() > MAX_TAGS_PER_POST
    found = posts.filter(crowded).select("table", "line")
    for index, line in found.iter_rows():
        where = f"{reading.tables[index].label}, {reading.tables[index].place} {line}"
        reading.reject(where, f"the post has more tags than the limit of {MAX_TAGS_PER_POST:,}")
    return (posts.remove(crowded) if found.height else posts).drop("table", "line")


def _with_titles(posts: pl.DataFrame, tables: list[SourceTable]) -> pl.DataFrame:
    title = pl.col("title") if "title" in posts else pl.lit(None, pl.String)
    if apart := [table.titles for table in tables if table.titles is not None]:
        titles = pl.concat(apart).filter(pl.col("title") != "").unique("resource", keep="last")
        mended = titles["title"].str.replace_all(UNDECODABLE, "\ufffd")
        listed = pl.col("resource").replace_strict(titles["resource"], mended, default=None)
        title = title.fill_null(listed)
    return posts.with_columns(title=title)

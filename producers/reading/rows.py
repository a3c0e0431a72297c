"""Checks a table's rows and gives their values the types that posts have."""

import hashlib
from collections.abc import Iterator

import polars as pl

from producers.options import LoadOptions
from producers.reading.table import Reading, Table, flag, quoted
from producers.reading.tag_lists import TagLists, hashtags
from producers.reading.text import UNDECODABLE
from producers.reading.times import ROUNDED, DayOrder, Times
from producers.reading.values import series
from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import LATEST_TIME, MAX_FIELD_LENGTH, MAX_TAG_LENGTH

TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "0", ""], False
)
TIMES = ("time", "last_row_time")
FLAGS = ("private", "held_out")
LENGTH_LIMITS = dict.fromkeys(["user", "resource", "title"], MAX_FIELD_LENGTH)


def in_sample(users: pl.Series, options: LoadOptions) -> pl.Series:
    """Who is drawn depends on their name and the seed alone, not on the rest of the file."""

    def draw(user: str) -> float:
        digest = hashlib.blake2b(f"{options.sample_seed}:{user}".encode(), digest_size=8).digest()
        return int.from_bytes(digest) / 2**64

    distinct = users.drop_nulls().unique().to_list()
    drawn = [user for user in distinct if draw(user) < options.sample_users]
    return users.is_in(pl.Series(drawn, dtype=pl.String).implode())


def checked_rows(table: Table, reading: Reading, order: DayOrder) -> Iterator[pl.DataFrame]:
    """Batches of `line`, `user`, `resource`, `tag`, the times and whatever else the table has.

    There is a row for each tag. A row without any stays, with an empty or null `tag`.
    """
    options = reading.options
    times = Times(reading, order, options.time_unit, table.time_unit)
    lists = TagLists(reading, table.label, options.tag_separator or table.tag_separator)
    for batch in table.batches:
        rows = _as_text(batch, table.label)
        if "simulated" in rows:
            reading.simulated |= TRUTH.get(str(rows["simulated"].first()).lower(), False)
            rows = rows.drop("simulated")
        if "resource" not in rows.columns:
            numbers = pl.int_range(pl.len()) + reading.rows + 1
            rows = rows.with_columns(resource=numbers.cast(pl.String))
        reading.rows += rows.height
        rows = _with_tags(rows, lists, options)
        if options.sample_users < 1:
            kept = in_sample(rows["user"], options).fill_null(True)
            if "problem" in rows:  # such a row may be anyone's
                kept |= rows["problem"].is_not_null()
            reading.skip("row(s) of users outside the sample", int((~kept).sum()))
            rows = rows.filter(kept)
        if rows.height:
            written = rows.select("line", "^(last_row_)?time$")
            rows = _check_flags(_check_times(_check_text(rows), times))
            if order.doubtful and not order.where:
                doubted = pl.all().cast(pl.String).str.contains(order.doubtful, literal=True)
                lines = written.filter(pl.any_horizontal(doubted))
                order.where = f"{table.label}, {table.place} {lines['line'].first()!s}"
            rows = reading.sound(rows.drop("tagged"), table.label, table.place)
            if rows.schema["tag"] == pl.List:
                rows = rows.explode("tag", empty_as_null=True)
            else:
                rows = rows.with_columns(pl.col("tag").fill_null(""))
            if table.held_out is not None:
                rows = rows.with_columns(held_out=table.held_out)
            yield rows.drop("held_out", strict=False) if options.ignore_split else rows


def _as_text(rows: pl.DataFrame, label: str) -> pl.DataFrame:
    def text(values: pl.Series) -> pl.Series:
        if values.dtype.is_float():  # an id column with a gap in it
            whole = values.cast(pl.Int64, strict=False)
            digits = values.fill_nan(None).cast(pl.String)
            return whole.cast(pl.String).zip_with((whole == values).fill_null(False), digits)
        return values.cast(pl.String)

    for name, dtype in rows.schema.items():
        try:
            if name in ("tag", "tags") and dtype in (pl.List, pl.Array):
                rows = rows.with_columns(_as_text_lists(rows[name]))
            elif dtype.is_nested():
                raise pl.exceptions.InvalidOperationError
            elif name in TIMES and (dtype.is_numeric() or dtype in (pl.Datetime, pl.Date)):
                continue
            elif name != "line" and dtype != pl.String:
                rows = rows.with_columns(text(rows[name]))
        except (pl.exceptions.InvalidOperationError, pl.exceptions.ComputeError):
            raise TagreuseError(f"{label}: the {name} column holds {dtype}, not text.") from None
    stripped = pl.col(name for name in LENGTH_LIMITS if name in rows.columns).str.strip_chars()
    return rows.with_columns(pl.when(stripped != "").then(stripped))


def _as_text_lists(lists: pl.Series) -> pl.Series:
    if lists.dtype == pl.List(pl.String) or not lists.explode().dtype.is_nested():
        return lists.cast(pl.List(pl.String))
    return series(lists.to_list()).alias(lists.name)


def _with_tags(rows: pl.DataFrame, lists: TagLists, options: LoadOptions) -> pl.DataFrame:
    """With `tag` as text or a list, and `tagged`, which says whether there is any."""
    if "text" in rows.columns:
        rows = rows.with_columns(tag=hashtags(pl.col("text"))).drop("text")
    elif "tags" in rows.columns or options.tag_separator:
        rows = rows.rename({"tag": "tags"}, strict=False)
        tags = lists.split(rows) if rows.schema["tags"] == pl.String else rows["tags"]
        rows = rows.with_columns(tag=tags).drop("tags")
    return rows.with_columns(tagged=_any_tag(rows, pl.element().str.len_bytes() > 0))


def _any_tag(rows: pl.DataFrame, test: pl.Expr) -> pl.Series:
    tags = rows["tag"]
    lists = tags if tags.dtype == pl.List else tags.reshape((-1, 1)).arr.to_list()
    return lists.list.eval(test).list.any().fill_null(False)


def _check_text(rows: pl.DataFrame) -> pl.DataFrame:
    """A row without tags gives nothing to a post, so nothing in it can be wrong."""
    tagged = pl.col("tagged")
    undecodable = "holds bytes that are not text in the file's encoding (see --encoding)"
    for name in ("user", "resource"):
        rows = flag(rows, tagged & pl.col(name).is_null(), f"the {name} is missing")
        broken = pl.col(name).str.contains(UNDECODABLE, literal=True)
        rows = flag(rows, tagged & broken, f"the {name} {undecodable}")
    for name, limit in LENGTH_LIMITS.items():
        if name in rows.columns and rows.select(pl.col(name).str.len_bytes().max() > limit).item():
            cause = f"the {name} is longer than the limit of {limit:,} characters"
            rows = flag(rows, tagged & (pl.col(name).str.len_chars() > limit), cause)
    tags = rows["tag"].explode() if rows.schema["tag"] == pl.List else rows["tag"]
    if (tags.str.len_bytes() > MAX_TAG_LENGTH).any():
        long = _any_tag(rows, pl.element().str.strip_chars().str.len_chars() > MAX_TAG_LENGTH)
        cause = f"a tag is longer than the limit of {MAX_TAG_LENGTH:,} characters"
        rows = flag(rows, pl.lit(long), cause)
    if tags.str.contains(UNDECODABLE, literal=True).any():
        broken_tags = _any_tag(rows, pl.element().str.contains(UNDECODABLE, literal=True))
        rows = flag(rows, pl.lit(broken_tags), f"a tag {undecodable}")
    return rows


def _check_times(rows: pl.DataFrame, times: Times) -> pl.DataFrame:
    for name in (name for name in TIMES if name in rows.columns):
        rows = rows.with_columns(seconds=times.seconds(rows[name]))
        seconds, written = pl.col("seconds"), pl.col(name).cast(pl.String).str.strip_chars()
        cause = (
            pl.when(written.fill_null("").is_in(["", "NaN"]))
            .then(pl.lit("the time is missing"))
            .when(written.str.contains(ROUNDED))
            .then(pl.format("a spreadsheet has rounded the time to {}", quoted(written)))
            .when(seconds.is_null())
            .then(pl.format("{} is not a time", quoted(written)))
            .otherwise(pl.format("the time {} is after the year 2200", quoted(written)))
        )
        wrong = seconds.is_null() | (seconds > LATEST_TIME)
        rows = flag(rows, pl.col("tagged") & wrong, cause)
        rows = rows.with_columns(pl.when(~wrong).then(seconds).alias(name)).drop("seconds")
    return rows


def _check_flags(rows: pl.DataFrame) -> pl.DataFrame:
    for name in (name for name in FLAGS if name in rows.columns):
        written = pl.col(name).str.strip_chars().str.to_lowercase().fill_null("")
        truth = written.replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)
        cause = pl.format(f"{name} is {{}}, not true or false", quoted(pl.col(name)))
        rows = flag(rows, truth.is_null(), cause).with_columns(truth)
    return rows

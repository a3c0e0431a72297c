"""Checks a table's rows and gives their values the types that posts have."""

import hashlib
from collections.abc import Iterator

import polars as pl

from producers.options import LoadOptions
from producers.reading.content import with_text, with_vectors
from producers.reading.privacy import CLOSED, TRUTH, privacy_of
from producers.reading.table import Layout, Reading, SourceTable, flag, quoted
from producers.reading.tag_lists import TagLists, as_lists
from producers.reading.text import UNDECODABLE
from producers.reading.times import ROUNDED, DayOrder, Times
from producers.reading.values import series
from producers.spill import Queue
from tagreuse_state.changes import PHRASES
from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import LATEST_TIME, MAX_FIELD_LENGTH, MAX_TAG_LENGTH, MAX_TEXT_LENGTH

TIMES = ("time", "last_row_time")
FLAGS = ("private", "held_out")
NAMES = ("user", "resource", *PHRASES)
FURTHER_FIELDS = (*(name for name in PHRASES if name != "title"), "vector")
"""A dataset has them only if its source does."""


def in_sample(users: pl.Series, options: LoadOptions) -> pl.Series:
    """Who is drawn depends on their name and the seed alone, not on the rest of the file."""

    def draw(user: str) -> float:
        digest = hashlib.blake2b(f"{options.sample_seed}:{user}".encode(), digest_size=8).digest()
        return int.from_bytes(digest) / 2**64

    distinct = users.drop_nulls().unique().to_list()
    drawn = [user for user in distinct if draw(user) < options.sample_users]
    return users.is_in(pl.Series(drawn, dtype=pl.String).implode())


def checked_rows(table: SourceTable, reading: Reading, order: DayOrder) -> Iterator[pl.DataFrame]:
    """Batches of `line`, `user`, `resource`, `tag`, the times and whatever else the table has.

    `tag` is text or a list. A row without any tag stays.
    """
    options, layout = reading.options, table.layout
    times = Times(reading, order, layout.time_unit)
    lists = TagLists(reading, table.label, options.tag_separator or layout.tag_separator)
    for rows in _once_understood(table, reading, times, lists):
        written = rows.select("line", "^(last_row_)?time$")
        rows = _check_text(_with_tags(rows, lists), layout)
        rows = with_vectors(_check_flags(_check_times(rows, times)), reading)
        if order.doubtful and not order.where:
            doubted = pl.all().cast(pl.String).str.contains(order.doubtful, literal=True)
            lines = written.filter(pl.any_horizontal(doubted))
            order.where = f"{table.label}, {table.place} {lines['line'].first()!s}"
        rows = reading.sound(rows.drop("tagged"), table.label, table.place)
        if rows.schema["tag"] == pl.String:
            rows = rows.with_columns(pl.col("tag").fill_null(""))
        rows = _with_special_tags(rows, layout, reading)
        if table.held_out is not None:
            rows = rows.with_columns(held_out=table.held_out)
        yield rows.drop("held_out", strict=False) if options.ignore_split else rows


def _once_understood(
    table: SourceTable, reading: Reading, times: Times, lists: TagLists
) -> Iterator[pl.DataFrame]:
    """The sampled rows. A batch waits as long as a later one could change how it is read."""
    options, waiting = reading.options, Queue()
    for batch in table.batches:
        rows = _trimmed(with_text(_as_text(batch, table), table.layout, reading), table.layout)
        reading.rows += rows.height
        if "simulated" in rows:
            marks = rows.drop_in_place("simulated").unique().str.to_lowercase()
            reading.simulated |= any(map(TRUTH.get, marks))
        if options.user or "user" not in rows:
            rows = rows.with_columns(user=pl.lit(str(options.user or table.owner)))
        elif not table.layout.personal:
            reading.personal = False
        if "resource" not in rows:
            place = pl.int_range(pl.len()) + reading.numbered + 1
            rows = rows.with_columns(resource=place.cast(pl.String))
        reading.numbered += rows.height
        lists.observe(rows)
        if options.sample_users < 1:
            kept = in_sample(rows["user"], options).fill_null(True)
            if "problem" in rows:  # such a row may be anyone's
                kept |= rows["problem"].is_not_null()
            reading.skip("row(s) of users outside the sample", int((~kept).sum()))
            rows = rows.filter(kept)
        numbers = {f"{name}_number": times.observe(rows[name]) for name in TIMES if name in rows}
        if rows.height:
            waiting.put(rows.with_columns(**numbers))
        while waiting and not (lists.seen or times.undecided()):
            yield waiting.get()
    while waiting:
        yield waiting.get()


def _as_text(rows: pl.DataFrame, table: SourceTable) -> pl.DataFrame:
    def text(values: pl.Series) -> pl.Series:
        if values.dtype.is_float():  # an id column with a gap in it
            whole = values.cast(pl.Int64, strict=False)
            digits = values.fill_nan(None).cast(pl.String)
            return whole.cast(pl.String).zip_with((whole == values).fill_null(False), digits)
        return values.cast(pl.String)

    for name, dtype in rows.schema.items():
        try:
            if name == "vector" and getattr(dtype, "inner", pl.Null).is_numeric():
                rows = rows.with_columns(rows[name].cast(pl.List(pl.Float32), strict=False))
                continue
            if name in ("text", "summary", "vector") and (
                dtype.is_nested() or dtype in (pl.Binary, pl.Object)
            ):
                rows = rows.drop(name)  # It only shares a usual name.
                continue
            if dtype in (pl.Struct, pl.List(pl.Struct)):
                rows = rows.with_columns(series(rows[name].to_list(), name).alias(name))
                dtype = rows.schema[name]
            if name in ("tag", "tags") and dtype in (pl.List, pl.Array):
                rows = rows.with_columns(rows[name].cast(pl.List(pl.String)))
            elif dtype.is_nested():
                raise pl.exceptions.InvalidOperationError
            elif name in TIMES and (dtype.is_numeric() or dtype in (pl.Datetime, pl.Date)):
                continue
            elif name != "line" and dtype != pl.String:
                rows = rows.with_columns(text(rows[name]))
        except pl.exceptions.InvalidOperationError, pl.exceptions.ComputeError:
            cause = f"the {name} column holds {dtype}, not text"
            raise TagreuseError(f"{table.label}: {cause}.") from None
    return rows


def _trimmed(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    names = pl.col(name for name in NAMES if name in rows)
    if not layout.verbatim:
        rows = rows.with_columns(names.str.strip_chars())
        phrases = pl.col(name for name in PHRASES if name in rows)
        rows = rows.with_columns(phrases.str.replace_all(UNDECODABLE, "\ufffd"))
    return rows.with_columns(pl.when(names != "").then(names))


def _with_tags(rows: pl.DataFrame, lists: TagLists) -> pl.DataFrame:
    """With `tag` as text or a list, and `tagged`, which says whether there is any."""
    if "tags" in rows.columns or lists.separator:
        cells = rows["tags" if "tags" in rows.columns else "tag"]
        tags = lists.split(cells) if cells.dtype == pl.String else cells
        rows = rows.drop(cells.name).with_columns(tag=tags)
    tags = rows["tag"]
    tagged = _any(tags, pl.element() != "") if tags.dtype == pl.List else tags != ""
    return rows.with_columns(tagged=tagged.fill_null(False))


def _with_special_tags(rows: pl.DataFrame, layout: Layout, reading: Reading) -> pl.DataFrame:
    """A hidden tag makes its post private, as privacy is by post. A program's marker goes."""
    tags, tag = rows["tag"], pl.element()
    if layout.hidden and (hidden := _any(tags, tag.str.contains(layout.hidden))).any():
        reading.note("a post with a hidden tag is private as a whole")
        rows = rows.with_columns(private=pl.coalesce(pl.when(hidden).then(True), "^private$"))
    if layout.markers:
        marker = tag.str.strip_chars().str.contains(layout.markers)
        kept = as_lists(tags).list.eval(pl.when(~marker).then(tag))
        reading.skip("machine tag(s)", tags.explode().count() - kept.explode().count())
        rows = rows.with_columns(kept if tags.dtype == pl.List else kept.explode())
    return rows


def _any(cells: pl.Series, test: pl.Expr) -> pl.Series:
    """Whether a cell's text passes the test, or any text in its list."""
    return as_lists(cells).list.eval(test).list.any().fill_null(False)


def _check_text(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """A row without tags gives nothing to a post, so nothing in it can be wrong."""
    tagged, text = pl.col("tagged"), pl.element()
    for cells in rows.select(name for name in (*NAMES, "tag") if name in rows):
        name, texts = cells.name, cells.explode() if cells.dtype == pl.List else cells
        which = "a tag" if name == "tag" else f"the {name}"
        limit = {"tag": MAX_TAG_LENGTH, "text": MAX_TEXT_LENGTH}.get(name, MAX_FIELD_LENGTH)
        if name in ("user", "resource") and cells.has_nulls():
            rows = flag(rows, tagged & cells.is_null(), f"{which} is missing")
        if (texts.str.len_bytes() > limit).any():
            long = tagged & _any(cells, text.str.strip_chars().str.len_chars() > limit)
            rows = flag(rows, long, f"{which} is longer than the limit of {limit:,} characters")
        if not layout.verbatim and UNDECODABLE in texts.str.join("").item():
            cause = f"{which} holds bytes that are not text in the file's encoding (see --encoding)"
            rows = flag(rows, tagged & _any(cells, text.str.contains(UNDECODABLE)), cause)
    return rows


def _check_times(rows: pl.DataFrame, times: Times) -> pl.DataFrame:
    for name in (name for name in TIMES if name in rows.columns):
        rows = rows.with_columns(seconds=times.seconds(rows[name], rows[f"{name}_number"]))
        seconds, written = pl.col("seconds"), pl.col(name).cast(pl.String).str.strip_chars()
        causes = {
            "the time is missing": written.fill_null("").is_in(["", "NaN"]),
            "a spreadsheet has rounded the time to {}": written.str.contains(ROUNDED),
            "{} is a year, not a time (see --time-column)": written.str.contains(r"^\d{4}(\.0)?$"),
            "{} is not a time": seconds.is_null(),
            "the time {} is after the year 2200": seconds.is_not_null(),
        }
        form = pl.coalesce(pl.when(holds).then(pl.lit(it)) for it, holds in causes.items())
        cause = form.str.split("{}").list.join(quoted(written))
        wrong = seconds.is_null() | (seconds > LATEST_TIME)
        rows = flag(rows, pl.col("tagged") & wrong, cause)
        rows = rows.with_columns(pl.when(~wrong).then(seconds).alias(name))
    return rows.drop("seconds", "^.*_number$")


def _check_flags(rows: pl.DataFrame) -> pl.DataFrame:
    """A post is private if any column says so, and null if none says anything."""
    said = list(filter(privacy_of, rows.columns))
    for name in (name for name in (*said, "held_out") if name in rows):
        meanings = privacy_of(name) or TRUTH
        written = pl.col(name).str.strip_chars().str.to_lowercase()
        truth = written.replace_strict(meanings, default=None, return_dtype=pl.Boolean)
        known = "true or false" if "1" in meanings else "an audience, such as public or private"
        cause = pl.lit(f"{name} is ") + quoted(pl.col(name)) + f", not {known}"
        unknown = truth.is_null() & (written != "") & (meanings is not CLOSED)
        rows = flag(rows, unknown, cause).with_columns(truth)
    return rows.select(pl.exclude(*said), private=pl.max_horizontal(*said)) if said else rows

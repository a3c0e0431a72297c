"""Write posts in a format that `load` reads back."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from producers import formulas
from producers.layouts import tagrec
from producers.layouts.detect import split_paths
from producers.options import FORMATS
from producers.provenance import Summary, state_beside, statement
from producers.reading.files import COMPRESSIONS, plain
from producers.reading.rows import FLAGS, FURTHER_FIELDS, NAMES
from producers.reading.times import YEARS
from tagreuse_state.errors import TagreuseError
from tagreuse_state.files import replacing
from tagreuse_state.limits import MAX_CLOCK_LEAD, MAX_MESSAGE_BYTES

SLICE = 100_000


def format_of(path: Path) -> str:
    suffix = plain(path).suffix.lower()
    for name, known in FORMATS.items():
        if suffix == known:
            return name
    raise TagreuseError(
        f"Can't tell a format from the name {path}. End it with {', '.join(FORMATS.values())}."
    )


def write(
    posts: pl.DataFrame,
    path: str | Path,
    file_format: str | None = None,
    *,
    simulated: bool = False,
    summary: Summary | None = None,
) -> None:
    """Write `Dataset.posts`. The file appears whole or not at all, and says if it is simulated.

    What the `summary` says of their origin goes into Parquet's metadata, and beside other formats.
    """
    posts = posts.with_columns(simulated=True) if simulated else posts
    path = Path(path)
    writer = WRITERS[file_format or format_of(path)]
    if summary and writer is _parquet:
        writer, summary = partial(_parquet, metadata={"provenance": statement(summary)}), None
    compress = COMPRESSIONS.get(path.suffix.lower())
    with replacing(path) as file, compress(file, "wb") if compress else nullcontext(file) as stream:
        writer(posts, stream)
    state_beside(path, summary or {})


def split_outputs(path: Path, file_format: str) -> list[Path]:
    """The files of a split: train, test and, as TagRec wants it too, the two end to end."""
    return [*split_paths(path), *([path] if file_format == "tagrec" else [])]


def write_split(posts: pl.DataFrame, path: Path, file_format: str, summary: Summary) -> None:
    """Write the posts that are `held_out` apart from the others."""
    posts = _with_user_numbers(posts) if file_format == "tagrec" else posts
    train, test = posts.remove("held_out"), posts.filter("held_out")
    parts = [train.drop("held_out"), test.drop("held_out"), posts]
    for part, output in zip(parts, split_outputs(path, file_format), strict=False):
        write(part, output, file_format, simulated=summary["simulated"], summary=summary)


def lost_in_tagrec(posts: pl.DataFrame) -> list[str]:
    kept_elsewhere = {
        "titles": posts["title"].count(),
        **{f"each post's {it}": it in posts and posts[it].count() for it in FURTHER_FIELDS},
        "the paper protocol's own times (pass --protocol paper)": _has_two_times(posts),
    }
    return [what for what, present in kept_elsewhere.items() if present]


def refused_by_api(posts: pl.DataFrame, now: float) -> dict[str, pl.Series]:
    """Which posts the HTTP API would not take as JSON Lines, by cause."""
    lines = _numbered_table(posts.with_columns(simulated=True)).to_struct().struct.json_encode()
    return {
        "dated before 1970": posts["time"] < 0,
        "dated over a day ahead": posts["time"] > now + MAX_CLOCK_LEAD,
        f"longer than {MAX_MESSAGE_BYTES:,} bytes": lines.str.len_bytes() > MAX_MESSAGE_BYTES,
    }


def _has_two_times(posts: pl.DataFrame) -> bool:
    return (posts["time"] != posts["last_row_time"]).any()


def _table(posts: pl.DataFrame, time: Callable[[pl.Expr], pl.Expr]) -> pl.DataFrame:
    return posts.select(
        "user",
        "resource",
        pl.col("spellings").alias("tags"),
        time(pl.col("time")),
        "title",
        *(name for name in (*FURTHER_FIELDS, *FLAGS, "simulated") if name in posts),
        *([time(pl.col("last_row_time"))] if _has_two_times(posts) else []),
    )


def _moment(seconds: pl.Expr) -> pl.Expr:
    return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us", "UTC"))


def _text_table(posts: pl.DataFrame) -> pl.DataFrame:
    years = pl.col("time", "last_row_time").is_between(*YEARS).any()
    if (posts["time"] < 1e8).all() or any(posts.select(years).row(0)):
        # Such small numbers would be read back as years, or as a spreadsheet's dates.
        return _table(posts, lambda time: _moment(time).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"))
    return _numbered_table(posts)


def _numbered_table(posts: pl.DataFrame) -> pl.DataFrame:
    whole = posts.select(pl.all_horizontal((pl.col("time", "last_row_time") % 1 == 0).all())).item()
    return _table(posts, lambda time: time.cast(pl.Int64) if whole else time)


def _parquet(posts: pl.DataFrame, file: IO[bytes], metadata: dict[str, str] | None = None) -> None:
    _table(posts, _moment).write_parquet(file, metadata=metadata)


def _separated(posts: pl.DataFrame, file: IO[bytes], separator: str) -> None:
    """A row for each tag, so that no tag needs a second kind of escape."""
    table = _text_table(posts).rename({"tags": "tag"})
    numbers = pl.col("^vector$").cast(pl.List(pl.String)).list.join(", ")
    table = table.with_columns(numbers.str.replace(".*", "[$0]"))
    for start in range(0, max(table.height, 1), SLICE):
        rows = table.slice(start, SLICE).explode("tag")
        texts = pl.col(name for name in (*NAMES, "tag") if name in rows)
        rows = rows.with_columns(formulas.escape(texts))
        file.write(rows.write_csv(separator=separator, include_header=not start).encode())


def _json_lines(posts: pl.DataFrame, file: IO[bytes]) -> None:
    for part in _numbered_table(posts).iter_slices(SLICE):
        file.write(part.write_ndjson().encode())


def _escaped(names: pl.Expr) -> pl.Expr:
    """What `tagrec.unescape` undoes."""
    anywhere = {"%u00": "%u0025u00", "%U00": "%u0025U00"} | {c: tagrec.CODES[c] for c in '",;\r\n'}
    names = names.str.replace_many(anywhere)
    return names.str.head(1).replace({c: tagrec.CODES[c] for c in "=+-@"}) + names.str.slice(1)


def _with_user_numbers(posts: pl.DataFrame) -> pl.DataFrame:
    """Add a `user_number` if TagRec needs one. The parts of a split must share theirs."""
    if "user_number" in posts or posts["user"].str.contains(r"^(0|[1-9][0-9]{0,8})$").all():
        return posts
    return posts.with_columns(user_number=pl.col("user").rank("dense"))


def _tagrec(posts: pl.DataFrame, file: IO[bytes]) -> None:
    """Each user's posts together and oldest first, as TagRec's own splitter takes them."""
    order = [pl.first("index").over("user"), pl.col("time").floor()]
    test_last = ["held_out"] if "held_out" in posts else []
    posts = posts.with_row_index().sort(*test_last, *order, maintain_order=True)
    posts = _with_user_numbers(posts)
    user, further = _escaped(pl.col("user")), {}
    names = {"rating": pl.lit(""), "name": tagrec.NAME_MARK + user}
    if "user_number" in posts:
        user, further = pl.col("user_number"), names
    if "private" in posts and posts["private"].any():
        said = pl.col("private").cast(pl.String).fill_null("")
        further = names | {"private": tagrec.PRIVATE_MARK + said}
    ending = f"{tagrec.SIMULATED_MARK}\n" if "simulated" in posts else "\n"
    for part in posts.iter_slices(SLICE):
        rows = part.select(
            user,
            _escaped(pl.col("resource")),
            pl.col("time").floor().cast(pl.Int64),
            pl.col("spellings").list.eval(_escaped(pl.element())).list.join(","),
            categories=pl.lit(""),
            **further,
        )
        lines = rows.write_csv(separator=";", include_header=False, quote_style="always")
        file.write(lines.replace("\n", ending, 1).encode())
        ending = "\n"


WRITERS: dict[str, Callable[[pl.DataFrame, IO[bytes]], None]] = {
    "parquet": _parquet,
    "csv": lambda posts, file: _separated(posts, file, ","),
    "tsv": lambda posts, file: _separated(posts, file, "\t"),
    "jsonl": _json_lines,
    "tagrec": _tagrec,
}

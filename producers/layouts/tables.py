"""Anyone's table: separated text, Parquet, a workbook or a frame."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl

from producers import formulas
from producers.layouts import columns
from producers.options import LoadOptions
from producers.reading import delimited, text
from producers.reading.delimited import SEPARATORS, Dialect
from producers.reading.files import ZIP_SIGNATURE, File, check_expansion, reporting_damage
from producers.reading.limits import MAX_COLUMNS, MAX_SHEET_CELLS
from producers.reading.table import Reading, Table
from producers.reading.values import series
from tagreuse_state.errors import TagreuseError

HEADER_SEARCH = 50
"""Rows in which a header is looked for."""
BATCH_ROWS = 250_000


def head_lines(head: str) -> list[str]:
    return head.split("\n" if "\n" in head else "\r", HEADER_SEARCH)[:HEADER_SEARCH]


def find_header(rows: Iterable[Sequence[str]], options: LoadOptions) -> tuple[int, int]:
    """How many known columns the likeliest header names, and its place among the rows."""
    known = [len(columns.recognise(row[:MAX_COLUMNS], options)) for row in rows] or [0]
    return max(known), known.index(max(known))


def separated(file: File, head: str, reading: Reading, *, insist: bool) -> Table | None:
    """A table under a header. Unless we `insist`, None if no line looks like one."""
    lines = head_lines(head)
    split = {mark: [delimited.split_line(line, mark) for line in lines] for mark in SEPARATORS}
    found = {mark: find_header(rows, reading.options) for mark, rows in split.items()}
    others = max(known for mark, (known, _) in found.items() if mark != " ")
    if found[" "][0] <= max(others, 3):  # a sentence may well have a few of the names in it
        del found[" "]
    separator = max(found, key=lambda mark: (found[mark][0], max(map(len, split[mark]))))
    (known, place), rows = found[separator], split[separator]
    if known < 2 and not insist:
        return None
    numbered = [name for name in columns.chosen_names(reading.options).values() if name.isdecimal()]
    if known < 2:
        place = next(place for place, line in enumerate(lines) if line.strip())
    header, skip = rows[place], place + 1
    if known < 2 and len(header) < 2:
        raise TagreuseError(
            f"{file.label} is the wrong kind of file: it is text, but not a table or a tag log. "
            f"It starts with '{lines[place].strip()[:60]}'."
        )
    if len(header) > MAX_COLUMNS:
        raise TagreuseError(f"{file.label} has more columns than the limit of {MAX_COLUMNS:,}.")
    time_cell = header[columns.recognise(header, reading.options).get("time", 0)]
    if re.search(r"\d\d|^\d$", time_cell) and numbered:
        header, skip = [""] * len(header), place
    elif not known and any(re.fullmatch(r"[\d\W]+", cell) for cell in header):
        raise TagreuseError(
            f"{file.label} has no header, and is in no layout that we know. Add a header, or give "
            "the columns by number, as in --user-column 1 --resource-column 2 --tag-column 3 "
            "--time-column 4."
        )
    places = columns.roles(header, file.label, reading)
    _count_titles(rows[:place], reading)
    dialect = Dialect(separator, len(header), places, skip)
    batches = _tidied(delimited.rows(text.blocks(file, reading), dialect), header, places, reading)
    own = set(header) >= columns.OWN_COLUMNS and "tag" in header
    if own:
        unescaped = formulas.unescape(pl.col("user", "resource", "tag", "title"))
        batches = (
            batch.with_columns(unescaped) if {"tag", "title"} <= set(places) else batch
            for batch in batches
        )
    return Table(file.label, f"a table divided by {SEPARATORS[separator]}", batches)


def _count_titles(rows: Iterable[Sequence[str]], reading: Reading) -> None:
    reading.skip("line(s) above the header", sum(any(row) for row in rows))


def _tidied(
    batches: Iterable[pl.DataFrame], header: Sequence[str], places: dict[str, int], reading: Reading
) -> Iterator[pl.DataFrame]:
    for batch in batches:
        if header[places["time"]] and batch.schema["time"] == batch.schema["user"] == pl.String:
            # Files joined end to end repeat their header.
            again = (pl.col(role) == header[places[role]] for role in ("time", "user"))
            batch = reading.leave_out(batch, pl.all_horizontal(again), "repeated header(s)")
        yield with_one_time(batch)


def with_one_time(batch: pl.DataFrame) -> pl.DataFrame:
    """Join a column of dates and a column of clock times."""
    if "date" not in batch.columns:
        return batch
    time = pl.col("time").cast(pl.String).str.replace(r"^1899-12-3\d ", "")  # a workbook's day 0
    date = pl.col("date").cast(pl.String).str.replace(r" 00:00:00(\.0+)?$", "")
    is_clock = time.str.contains(r"^\s*\d\d?:")
    joined = pl.when(is_clock).then(date + " " + time).otherwise(pl.coalesce(time, date))
    return batch.with_columns(time=joined).drop("date")


def _typed(rows: pl.LazyFrame, label: str, layout: str, reading: Reading) -> Table:
    header = rows.collect_schema().names()
    places = columns.roles(header, label, reading)
    named = rows.select(pl.nth(place).alias(role) for role, place in places.items())

    def batches() -> Iterator[pl.DataFrame]:
        try:
            for batch in named.with_row_index("line", 1).collect_batches(chunk_size=BATCH_ROWS):
                yield with_one_time(batch)
        except pl.exceptions.PolarsError as error:
            raise TagreuseError(f"{label} is damaged: {error}") from error

    return Table(label, layout, batches(), place="row")


def parquet(file: File, reading: Reading) -> Table:
    try:
        return _typed(pl.scan_parquet(file.read()), file.label, "Parquet", reading)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise TagreuseError(f"{file.label} is a cut-off or damaged Parquet file.") from error


def frame(source: Any, reading: Reading) -> Table:
    label = "The frame"
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return _typed(source.lazy(), label, "a polars frame", reading)
    # polars' own conversion needs pyarrow for text, and refuses a column of mixed types.
    named_levels = [name for name in source.index.names if name and name not in source.columns]
    source = source.reset_index(named_levels) if named_levels else source
    header = [str(name) for name in source.columns]
    places = columns.roles(header, label, reading)
    cells = {role: source.iloc[:, place] for role, place in places.items()}
    rows = pl.DataFrame({role: _from_pandas(column) for role, column in cells.items()})
    batches = with_one_time(rows.with_row_index("line", 1)).iter_slices(BATCH_ROWS)
    return Table(label, "a pandas frame", batches, place="row")


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    return series(column.astype(object).where(column.notna(), None).tolist())


def workbook(file: File, reading: Reading) -> Table:
    """The worksheet whose header names the most known columns."""
    import fastexcel

    content = file.read()
    if content.startswith(ZIP_SIGNATURE):
        _check_workbook(file, content)
    try:
        book = fastexcel.read_excel(content)
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        raise TagreuseError(
            f"{file.label} is the wrong kind of file: an archive or a document, but no workbook "
            "that we can open. If it is an archive, unpack it first."
        ) from error
    sheets = {name: sheet for name, sheet in sheets.items() if sheet.height}
    if not sheets:
        raise TagreuseError(f"{file.label} is empty.")
    tops = {name: sheet.head(HEADER_SEARCH).fill_null("").rows() for name, sheet in sheets.items()}
    found = {name: find_header(top, reading.options) for name, top in tops.items()}
    name = max(found, key=lambda name: found[name][0])
    place, label = found[name][1], f"{file.label}, sheet {name}"
    header = [cell.strip() for cell in tops[name][place]]
    places = columns.roles(header, label, reading)
    _count_titles(tops[name][:place], reading)
    reading.skip("other sheet(s)", len(sheets) - 1)
    rows = sheets[name].select(pl.nth(at).alias(role) for role, at in places.items())
    rows = delimited.without_blanks(rows.with_row_index("line", 1)[place + 1 :])
    batches = _tidied(rows.iter_slices(BATCH_ROWS), header, places, reading)
    return Table(label, f"a workbook's sheet {name}", batches, place="row")


def _check_workbook(file: File, content: bytes) -> None:
    """A sheet is read as a full grid, so one far-off cell could take all memory."""
    with reporting_damage(file.label), zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_expansion(
            file.label, sum(part.file_size for part in archive.infolist()), len(content)
        )
        for part in archive.namelist():
            if part.startswith("xl/worksheets/") and part.endswith(".xml"):
                sheet = pl.Series([archive.read(part).decode(errors="replace")])
                # A cell that holds nothing but a style ends with "/>".
                cells = sheet.str.extract_all(r'\sr="[A-Z]+\d+"(?:[^>]*[^/>])?>').explode()
                letters = cells.str.extract("([A-Z]+)").drop_nulls().unique()
                width = max((_column_number(name) for name in letters), default=0)
                height = cells.str.extract(r"(\d+)").cast(pl.Float64).max()
                if isinstance(height, float) and width * height > MAX_SHEET_CELLS:
                    raise TagreuseError(
                        f"{file.label} has a sheet that spans more than {MAX_SHEET_CELLS:,} "
                        "cells, which is the limit. Save the table alone, or as CSV."
                    )


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[::-1][:9]))

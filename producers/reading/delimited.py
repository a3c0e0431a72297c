"""From lines of text to cells, each row with the number of its line."""

import _csv
import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from producers.reading.limits import MAX_LINE_LENGTH
from producers.reading.table import flag
from tagreuse_state.changes import PHRASES
from tagreuse_state.prefetch import one_ahead

SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces"}
PROSE = (*PHRASES, "hashtags", "summary", "vector")
"""Cells that may span lines. In any other, that is the mark of a quote left open."""
WIDEST_REGULAR = 200
"""With more columns, the pattern of a regular row is slower than the `csv` module."""
Cutter = Callable[[pl.Series], pl.DataFrame]
"""From lines to their cells, which are null if a line is of another form."""

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))


@dataclass(frozen=True)
class Dialect:
    separator: str
    width: int
    columns: Mapping[str, int]
    """The cells to keep, by name and place."""
    skip_lines: int = 0
    quotes: bool = True
    backslashes: bool = False
    """Whether a backslash escapes the next character, as in MySQL's dumps."""
    allow_more: bool = False
    """Whether a row may have more than `width` cells."""

    def reader(self, lines: Iterator[str]) -> _csv.Reader:
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            escapechar="\\" if self.backslashes else None,
            skipinitialspace=True,
            strict=True,
        )


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line, for telling what a file is."""
    with suppress(csv.Error):
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]
    return []


@one_ahead
def matches(blocks: Iterator[str], cells_of: Cutter, form: str) -> Iterator[pl.DataFrame]:
    """A row for each line that isn't blank."""
    line = 1
    for block in blocks:
        lines = pl.read_lines(block.encode(), name="raw").with_row_index("line", line)
        line += lines.height
        lines = lines.with_columns(lines["raw"].str.strip_chars()).filter(pl.col("raw") != "")
        cells = lines.select("line").hstack(cells_of(lines["raw"]))
        yield flag(cells, pl.nth(1).is_null(), f"the row is not of the form {form}")


def groups(pattern: str) -> Cutter:
    return lambda lines: lines.str.extract_groups(pattern).struct.unnest()


@one_ahead
def rows(blocks: Iterator[str], dialect: Dialect) -> Iterator[pl.DataFrame]:
    """Rows of separated cells, without the blank ones.

    polars splits a block as far as its rows are regular. It can't name a line or get past a
    stray quote, so the `csv` module takes the rest of that block.
    """
    line, skip, block = 1, dialect.skip_lines, ""
    while block := block or next(blocks, ""):
        if skip:
            *skipped, block = block.split("\n", skip)
            line, skip = line + len(skipped), skip - len(skipped)
            continue
        if regular := _regular_start(block, dialect):
            cells, consumed = _regular(regular, dialect, line)
            block = block[len(regular) :]
        else:
            cells, consumed, block = _irregular(block, blocks, dialect, line)
        line += consumed
        yield without_blanks(cells)


def without_blanks(cells: pl.DataFrame) -> pl.DataFrame:
    names = [name for name in cells.columns if name not in ("line", "problem")]
    empty = [pl.col(name).str.strip_chars().fill_null("") == "" for name in names]
    if not cells.select(empty[0].any()).item():
        return cells
    sound = [pl.col("problem").is_null()] if "problem" in cells.columns else []
    return cells.remove(*empty, *sound)


def _regular_start(block: str, dialect: Dialect) -> str:
    """The leading rows that are blank or have the right number of well-quoted cells."""
    if dialect.width > WIDEST_REGULAR:
        return ""
    if '"' not in block:  # then its marks alone may show it, four times as fast as the pattern
        row = (dialect.separator * (dialect.width - 1) + "\n").encode()
        marks = block.encode().translate(None, bytes({*range(256)} - {*row, *b"\r\\"}))
        if marks == row * (len(marks) // len(row)):
            return block
    between = f"\\x{ord(dialect.separator):02x}"
    special = between + r"\r\n" + '"' * dialect.quotes + r"\\" * dialect.backslashes
    one_line = {place for name, place in dialect.columns.items() if name not in PROSE}

    def cell(place: int) -> str:
        breaks = r"\n" if place in one_line else r"\t"  # see `_swallowed_rows`
        return f'(?:"(?:[^"{breaks}]|"")*"|[^{special}]*)' if dialect.quotes else f"[^{special}]*"

    cells = between.join(map(cell, range(dialect.width)))
    found: str = pl.Series([block]).str.extract_all(rf"\A(?:(?:{cells})?\r?\n)*").explode()[0]
    return found


def _regular(block: str, dialect: Dialect, first_line: int) -> tuple[pl.DataFrame, int]:
    """The rows in `block`, and the number of lines they span."""
    sets_width = dialect.separator * (dialect.width - 1) + "\n"
    cells = pl.read_csv(
        (sets_width + block).encode(),
        has_header=False,
        separator=dialect.separator,
        quote_char='"' if dialect.quotes else None,
        schema={str(place): pl.String for place in range(dialect.width)},
    )[1:]
    lines = block.count("\n") if '"' in block else cells.height
    line = pl.int_range(first_line, first_line + cells.height, dtype=pl.UInt32)
    if lines > cells.height:
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        line += breaks.cum_sum() - breaks
    named = {name: str(place) for name, place in dialect.columns.items()}
    return cells.select(line=line, **named), lines


def _irregular(
    block: str, blocks: Iterator[str], dialect: Dialect, first_line: int
) -> tuple[pl.DataFrame, int, str]:
    """The rows that start in `block`, the number of lines they span, and what was read ahead."""
    lines = io.StringIO(block, newline="\n").readlines()
    end, done = len(lines), 0
    found: list[tuple[int, list[str], str | None]] = []

    def feed(place: int) -> Iterator[str]:
        yield from (lines[at] for at in range(place, len(lines)))
        for later in blocks:  # a quoted cell may run on into them
            lines.extend(more := io.StringIO(later, newline="\n").readlines())
            yield from more

    while done < end:
        start, reader = done, dialect.reader(feed(done))
        try:
            for cells in reader:
                spans_lines = start + reader.line_num > done + 1
                if spans_lines and _swallowed_rows(cells, dialect):
                    raise csv.Error
                found.append((done, cells, None))
                if (done := start + reader.line_num) >= end:
                    break
        except csv.Error as error:
            found.append((done, *_unparsed(lines[done], dialect, str(error))))
            done += 1
    return _frame(found, dialect, first_line), done, "".join(lines[done:])


def _swallowed_rows(cells: list[str], dialect: Dialect) -> bool:
    """Whether a quote was left open and another closed it. Prose has commas, but hardly tabs."""
    if dialect.separator != "\t":
        places = (at for name, at in dialect.columns.items() if name not in PROSE)
        cells = [cells[at] for at in places if at < len(cells)]
    return dialect.quotes and any(
        "\n" in cell and cell.count(dialect.separator) >= dialect.width - 1 for cell in cells
    )


def _unparsed(line: str, dialect: Dialect, error: str) -> tuple[list[str], str | None]:
    if dialect.separator == "\t":  # most programs write tab-separated text without quoting
        return line.rstrip("\r\n").split("\t"), None
    with suppress(csv.Error):  # spaces after a quote, as in a table whose columns are lined up
        return next(dialect.reader(iter([re.sub(r'" +(?=[,;|\r\n])', '"', line)]))), None
    if "limit" in error:
        return [], f"a field is longer than the limit of {MAX_LINE_LENGTH:,} characters"
    if "new-line" in error:
        return [], "the row has a carriage return in it"
    return [], "a quote is not closed, or has text after it"


def _frame(
    found: list[tuple[int, list[str], str | None]], dialect: Dialect, first_line: int
) -> pl.DataFrame:
    width = dialect.width
    needed = 1 + max(
        place for name, place in dialect.columns.items() if name not in set(PROSE) - {"hashtags"}
    )
    kept = []
    for offset, cells, problem in found:
        if (count := len(cells)) != width:
            if not problem and not "".join(cells).strip():
                continue
            if count < needed or (not dialect.allow_more and "".join(cells[width:]).strip()):
                problem = problem or f"the row has {count} field{'s' * (count > 1)}, not {width}"
            cells = cells + [""] * (width - count)
        kept.append((first_line + offset, cells, problem))
    columns = {name: [row[1][at] for row in kept] for name, at in dialect.columns.items()}
    return pl.DataFrame(
        {"line": [row[0] for row in kept], **columns, "problem": [row[2] for row in kept]},
        schema={"line": pl.UInt32, **dict.fromkeys([*columns, "problem"], pl.String)},
    )

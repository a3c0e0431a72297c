"""Tables whose columns have types: Parquet, and polars and pandas frames."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from producers.layouts import columns
from producers.layouts.columns import with_one_time
from producers.reading.files import File
from producers.reading.table import BATCH_ROWS, Reading, Table
from producers.reading.values import series
from tagreuse_state.errors import TagreuseError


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

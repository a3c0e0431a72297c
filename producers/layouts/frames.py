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


def _named(rows: pl.LazyFrame, label: str, reading: Reading) -> pl.LazyFrame:
    places = columns.roles(rows.collect_schema().names(), label, reading)
    return rows.select(pl.nth(place).alias(role) for role, place in places.items())


def parquet(file: File, reading: Reading) -> Table:
    damaged = TagreuseError(f"{file.label} is a cut-off or damaged Parquet file.")

    def batches() -> Iterator[pl.DataFrame]:
        try:
            whole = pl.scan_parquet(file.read())
            unread = whole.select(pl.len()).collect().item()
            rows = _named(whole, file.label, reading).with_row_index("line", 1)
            for batch in rows.collect_batches(chunk_size=BATCH_ROWS):
                unread -= batch.height
                yield with_one_time(batch)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise damaged from error
        if unread:  # after some kinds of damage, the batches just end
            raise damaged

    return Table(file.label, "Parquet", batches(), place="row")


def frame(source: Any, reading: Reading) -> Table:
    label = "The frame"
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        layout, rows = "a polars frame", _named(source.lazy(), label, reading).collect()
    else:
        # polars' own conversion needs pyarrow for text, and refuses a column of mixed types.
        levels = [name for name in source.index.names if name and name not in source.columns]
        source = source.reset_index(levels) if levels else source
        places = columns.roles([str(name) for name in source.columns], label, reading)
        cells = {role: from_pandas(source.iloc[:, place]) for role, place in places.items()}
        layout, rows = "a pandas frame", pl.DataFrame(cells)
    batches = with_one_time(rows.with_row_index("line", 1)).iter_slices(BATCH_ROWS)
    return Table(label, layout, batches, place="row")


def from_pandas(column: Any) -> pl.Series:
    if column.dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    return series(column.astype(object).where(column.notna(), None).tolist())

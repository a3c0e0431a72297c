"""Tables whose columns have types: Parquet, and polars and pandas frames."""

from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from typing import Any

import polars as pl

from producers.layouts import columns
from producers.reading.files import File
from producers.reading.privacy import privacy_of
from producers.reading.table import BATCH_ROWS, Reading, SourceTable
from producers.reading.values import nested_privacy, series
from tagreuse_state.errors import TagreuseError

DAMAGE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def _named(rows: pl.LazyFrame, roles: columns.Roles) -> pl.LazyFrame:
    named = {role: pl.nth(place) for role, place in roles.places.items()}
    for place, (name, dtype) in enumerate(rows.collect_schema().items()):
        named.update(_struct_privacy(pl.nth(place), name, dtype))
    return rows.select(**named).with_row_index("line", 1)


def _struct_privacy(cells: pl.Expr, name: str, dtype: object) -> Iterator[tuple[str, pl.Expr]]:
    for field in dtype.fields if isinstance(dtype, pl.Struct) else ():
        path, inner = f"{name}.{field.name}", cells.struct.field(field.name)
        if privacy_of(path):
            yield path, inner
        yield from _struct_privacy(inner, path, field.dtype)


def parquet(file: File, reading: Reading) -> SourceTable:
    damaged = TagreuseError(f"{file.label} is a cut-off or damaged Parquet file.")

    def batches(unread: int) -> Iterator[pl.DataFrame]:
        with suppress(*DAMAGE):  # after some kinds of damage, the batches just end anyway
            for batch in _named(whole, roles).collect_batches(chunk_size=BATCH_ROWS):
                unread -= batch.height
                yield batch
        if unread:
            raise damaged

    try:
        with file.open_stored() as stored:  # polars maps a plain file, and must be given any other
            plain = isinstance(stored, BufferedReader) and stored.peek().startswith(b"PAR1")
            whole = pl.scan_parquet(stored if plain else file.read())
        roles = columns.roles(whole.collect_schema().names(), file.label, reading)
        return roles.table("Parquet", batches(whole.select(pl.len()).collect().item()), "row")
    except DAMAGE as error:
        raise damaged from error


def frame(source: Any, reading: Reading) -> SourceTable:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        roles = columns.roles(source.collect_schema().names(), "The frame", reading)
        kind, rows = "a polars frame", _named(source.lazy(), roles).collect()
    else:
        # polars' own conversion needs pyarrow for text, and refuses a column of mixed types.
        levels = [name for name in source.index.names if name and name not in source.columns]
        source = source.reset_index(levels) if levels else source
        roles = columns.roles([str(name) for name in source.columns], "The frame", reading)
        cells = {role: from_pandas(source.iloc[:, at], role) for role, at in roles.places.items()}
        for name, column in source.items():
            objects = column.tolist() if column.dtype == object else []
            cells |= {it.name: it for it in nested_privacy(objects, str(name))}
        kind, rows = "a pandas frame", pl.DataFrame(cells).with_row_index("line", 1)
    return roles.table(kind, rows.iter_slices(BATCH_ROWS), "row")


def from_pandas(column: Any, role: str = "") -> pl.Series:
    if column.dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    return series(column.astype(object).where(column.notna(), None).tolist(), role)

"""The fields of tables that name rows: checking them, and renumbering them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry
from tagreuse_state.compiled.scratch import opaque, zeros
from tagreuse_state.compiled.table import Piece, Table, assembled, filled, used

Links = Mapping[str, str | tuple[str, str]]
"""By field: the table whose rows it names, or the two tables of a `pair_key`."""
Numbers = NDArray[np.int32]
"""By row: its new number, or 0 if it is dropped."""

_ROWS_AT_ONCE = 1 << 17


def require(holds: object, what: str) -> None:
    if not np.all(holds):  # type: ignore[call-overload]
        raise ValueError(f"its {what} can't be right")


def check_links(table: Table, links: Links, targets: Mapping[str, Table]) -> None:
    """For tables that come from outside. Kernels follow links without looking."""
    for start in range(0, used(table), _ROWS_AT_ONCE):
        rows = filled(table)[start : start + _ROWS_AT_ONCE]
        for field, linked in links.items():
            for target, named in _parts(rows[field], linked):
                require((named >= 0) & (named < used(targets[target])), f"links named {field}")


def check_descending(table: Table, *fields: str) -> None:
    """Each of these fields must name an earlier row, so that its chain has an end."""
    for field in fields:
        rows = filled(table)[field][1:]
        require((rows >= 0) & (rows <= np.arange(len(rows), dtype="i4")), f"chains named {field}")


def numbered(alive: NDArray[Any]) -> Numbers:
    """For the rows where this isn't zero. They keep their order."""
    numbers = zeros(len(alive), np.int32)
    numbers[:] = kept = alive != 0
    np.cumsum(numbers, out=numbers)
    numbers *= kept
    return numbers


def passing_over(numbers: Numbers, table: Table, chain: str) -> Numbers:
    """For links into a descending chain: a dropped row stands for the next that is kept."""
    onward, following = zeros(len(numbers), np.int32), zeros(len(numbers), np.int32)
    following[:] = filled(table)[chain]
    _pass_over(numbers, following, onward)
    return onward


def compacted(table: Table, own: Numbers, links: Links, numbers: Mapping[str, Numbers]) -> Table:
    """A new table of the rows that are kept, with their links renumbered."""

    def pieces() -> Iterator[Piece]:
        for start in range(0, len(own), _ROWS_AT_ONCE):
            kept = start + np.flatnonzero(own[start : start + _ROWS_AT_ONCE])
            if len(kept):
                rows = opaque(table.rows)[kept].view(table.rows.dtype)
                rows["saved"] = False
                for field, linked in links.items():
                    new = [numbers[target][named] for target, named in _parts(rows[field], linked)]
                    rows[field] = new[0] if len(new) == 1 else new[0].astype("i8") << 32 | new[1]
                yield int(own[kept[0]]), rows

    return assembled(table.rows.dtype, int(own.max()) + 1, 0, pieces())


def _parts(values: NDArray[Any], linked: str | tuple[str, str]) -> list[tuple[str, NDArray[Any]]]:
    if isinstance(linked, str):
        return [(linked, values)]
    return [(linked[0], values >> 32), (linked[1], values & 0xFFFFFFFF)]


@entry
def _pass_over(numbers: Numbers, following: Numbers, onward: Numbers) -> None:
    for row in range(len(numbers)):
        onward[row] = numbers[row] or onward[following[row]]

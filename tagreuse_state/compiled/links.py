"""Checks on tables that come from outside. Kernels follow links without looking."""

import numpy as np

from tagreuse_state.compiled.table import Table, filled, used


def require(holds: object, what: str) -> None:
    if not np.all(holds):  # type: ignore[call-overload]
        raise ValueError(f"its {what} can't be right")


def check_links(table: Table, **targets: Table) -> None:
    """Each of these fields must name a row of its target."""
    for field, target in targets.items():
        rows = filled(table)[field]
        require(rows.min() >= 0 and rows.max() < used(target), f"links named {field}")


def check_descending(table: Table, *fields: str) -> None:
    """Each of these fields must name an earlier row, so that its chain has an end."""
    for field in fields:
        rows = filled(table)[field][1:]
        require((rows >= 0) & (rows <= np.arange(len(rows))), f"chains named {field}")

"""Calls by address, so that a kernel and what it calls are compiled apart, and each only if needed.

A *visitor* is a NamedTuple of numbers, arrays and such NamedTuples, with a static kernel `visit`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from tagreuse_state.compiled.bundles import ADDRESS
from tagreuse_state.compiled.jit import entry

Bound = NDArray[np.int64]
"""A row for each visitor: the address of its `visit`, and then its fields."""

_WORDS = 2048


def bound(visitors: Sequence[object], state: Any, occasion: Any) -> Bound:
    """For `visit`s with arguments of just these types. The caller keeps the visitors alive."""
    rows = np.empty((len(visitors), _WORDS), np.int64)
    for visitor, row in zip(visitors, rows, strict=True):
        _binder(type(visitor))(visitor, state, occasion, row)
    return rows


@functools.cache
def _binder(kind: type) -> Callable[..., None]:
    return entry(_bind, reaches=kind)


def _bind(visitor: Any, state: Any, occasion: Any, row: Bound) -> None:
    _write(visitor, state, occasion, row)


@intrinsic  # type: ignore[untyped-decorator]
def _write(typer: Any, visitor: Any, state: Any, occasion: Any, row: Any) -> Any:
    visitor.named.visit.compile(arguments := (visitor, state, occasion))
    compiled = visitor.named.visit.overloads[arguments]

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        size = context.get_abi_sizeof(visitor.layout(context))
        if size >= 8 * _WORDS or visitor.points_to_others:
            raise TypeError(f"{visitor.named} is too large, or has a plain tuple of NamedTuples")
        context.add_linking_libs([compiled.library])
        function = context.declare_function(builder.module, compiled.fndesc)
        start, rest = _parts(context, builder, row, values[3])
        builder.store(builder.ptrtoint(function, start.type.pointee), start)
        cgutils.raw_memcpy(builder, rest, values[0], start.type.pointee(size), 1)

    return types.void(visitor, state, occasion, row), generate


def _visit(typer: Any, row: Any, state: Any, occasion: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        start, rest = _parts(context, builder, row, values[0])
        kinds, convention = (types.voidptr, state, occasion), context.call_conv
        called = convention.get_function_type(types.none, kinds).as_pointer()
        function = builder.inttoptr(builder.load(start), called)
        status, _ = convention.call_function(
            builder, function, types.none, kinds, (rest, *values[1:])
        )
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)

    return types.void(row, state, occasion), generate


visit: Callable[[Bound, Any, Any], None] = intrinsic(_visit)
"""Calls the visitor in one row."""


def _parts(context: Any, builder: Any, kind: Any, row: Any) -> tuple[Any, Any]:
    start = context.make_array(kind)(context, builder, row).data
    return start, builder.bitcast(builder.gep(start, [start.type.pointee(1)]), ADDRESS)

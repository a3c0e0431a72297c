"""Calls by address, so that a kernel and what it calls are compiled apart, and each only if needed.

A *visitor* is a NamedTuple of numbers, arrays and such NamedTuples. It has a static kernel
`visit(self, state, occasion)`, where `state` is such a NamedTuple too.
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from tagreuse_state.compiled.bundles import ADDRESS
from tagreuse_state.compiled.jit import entry, inlined, kernel, unexamined

Bound = NDArray[np.int64]
"""A row for each visitor, with its code's address, its next call's arguments, and its fields."""

_CODE, _STATE, _OCCASION, _FIELDS, _WORDS = 0, 1, 2, 32, 2048
_OF_ONE_TYPE: set[type] = set()


def of_one_type[Visitor: type](visitor: Visitor) -> Visitor:
    """Marks a visitor that is bound for each live post, and whose fields' types never vary."""
    _OF_ONE_TYPE.add(visitor)
    return visitor


def bound(visitors: Sequence[object], state: Any, occasion: Any) -> Bound:
    """For calls with arguments of just these types. The caller keeps the visitors alive."""
    rows = np.empty((len(visitors), _WORDS), np.int64)
    for visitor, row in zip(visitors, rows, strict=True):
        _binder(cast(Hashable, type(visitor)))(visitor, state, occasion, row)
    return rows


@inlined
def visit(row: Bound, state: Any, occasion: Any) -> None:
    call(prepared(row, state, occasion))


@functools.cache
def _binder(kind: type) -> Callable[..., None]:
    binder = entry(_bind, reaches=kind)
    return unexamined(binder) if kind in _OF_ONE_TYPE else binder


def _bind(visitor: Any, state: Any, occasion: Any, row: Bound) -> None:
    _write(visitor, state, occasion, row)


@intrinsic  # type: ignore[untyped-decorator]
def _write(_: Any, visitor: Any, state: Any, occasion: Any, row: Any) -> Any:
    own_visit = visitor.named.visit
    adapter: Any = kernel(lambda self, state, occasions: own_visit(self, state, occasions[0]))
    adapter.compile((visitor, state, types.CPointer(occasion)))
    (compiled,) = adapter.overloads.values()

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        size = context.get_abi_sizeof(visitor.layout(context))
        if size > 8 * (_WORDS - _FIELDS) or visitor.has_tuples:
            raise TypeError(f"{visitor.named} is too large, or holds a plain tuple")
        context.add_linking_libs([compiled.library])
        code = context.declare_function(builder.module, compiled.fndesc)
        start = context.make_array(row)(context, builder, values[3]).data
        builder.store(code, _word(builder, start, _CODE, code.type))
        fields = _word(builder, start, _FIELDS, ADDRESS.pointee)
        cgutils.raw_memcpy(builder, fields, values[0], cgutils.intp_t(size), 1)

    return types.void(visitor, state, occasion, row), generate


def _prepared(_: Any, row: Any, state: Any, occasion: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        if context.get_abi_sizeof(values[2].type) > 8 * (_FIELDS - _OCCASION):
            raise TypeError(f"{occasion} is too large")
        start = context.make_array(row)(context, builder, values[0]).data
        for place, value in zip((_STATE, _OCCASION), values[1:], strict=True):
            builder.store(value, _word(builder, start, place, value.type))
        return builder.ptrtoint(start, cgutils.intp_t)

    return types.int64(row, state, occasion), generate


def _call(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        start = builder.inttoptr(values[0], cgutils.intp_t.as_pointer())
        kinds, convention = [types.voidptr] * 3, context.call_conv
        code_type = convention.get_function_type(types.none, kinds).as_pointer()
        code = builder.load(_word(builder, start, _CODE, code_type))
        state = builder.load(_word(builder, start, _STATE, ADDRESS))
        fields, occasion = (
            _word(builder, start, it, ADDRESS.pointee) for it in (_FIELDS, _OCCASION)
        )
        status, _ = convention.call_function(
            builder, code, types.none, kinds, (fields, state, occasion)
        )
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)

    return types.void(types.int64), generate


def _word(builder: Any, start: Any, place: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(start, [cgutils.intp_t(place)]), kind.as_pointer())


prepared: Callable[[Bound, Any, Any], int] = intrinsic(_prepared)
"""Leave the arguments in a visitor's row, and return its address."""
call: Callable[[int], None] = intrinsic(_call)
"""Make the call that was `prepared`, in any thread."""

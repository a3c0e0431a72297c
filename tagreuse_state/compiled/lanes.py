"""Short vectors that kernels hold in SIMD registers.

`load` reads a record's array field, whose length is part of its type. `+`, `-`, `*`, `/`, `>` and
`==` work lane by lane, a number on the right stands for itself in every lane, and a comparison
gives 1 or 0. Nothing is reordered or fused, so the bits are the same on every processor, which
can't be had from loops that the compiler vectorises itself.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

type Lanes = Any
_CACHE_LINE = 64
LINE = 16
"""How many 32-bit words a cache line holds."""


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, number: Any, count: int) -> None:
        self.number, self.count = number, count
        super().__init__(f"Lanes({number}, {count})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        number = manager.lookup(lanes.number).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, lanes.count))


register_model(_LanesType)(_LanesModel)


def aligned_zeros(count: int, dtype: DTypeLike) -> Any:
    """On cache lines of their own, so that no load straddles two, and threads share none."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + 2 * _CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % _CACHE_LINE :][:size].view(dtype)


def _address(context: Any, builder: Any, field_type: Any, field: Any) -> Any:
    vector = context.get_value_type(_LanesType(field_type.dtype, field_type.nitems))
    data = context.make_array(field_type)(context, builder, field).data
    return builder.bitcast(data, vector.as_pointer())


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    """These of the vector's lanes. As many again follow its own, and hold 0."""
    places = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector.type(None), places)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: _LanesType) -> Any:
    if kind == lanes:
        return value
    number = context.cast(builder, value, kind, lanes.number)
    blank = ir.Constant(context.get_value_type(lanes), None)
    first = builder.insert_element(blank, number, ir.IntType(32)(0))
    return _pick(builder, first, [0] * lanes.count)


def _load(_: Any, field: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, field, arguments[0]), align=1)

    return _LanesType(field.dtype, field.nitems)(field), generate


def _store(_: Any, field: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        lanes = _LanesType(field.dtype, field.nitems)
        vector = _as_lanes(context, builder, arguments[1], value, lanes)
        builder.store(vector, _address(context, builder, field, arguments[0]), align=1)

    return types.void(field, value), generate


def _total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector, count = arguments[0], lanes.count
        while count > 1:
            count = (count + 1) // 2
            halves = (_pick(builder, vector, range(at, at + count)) for at in (0, count))
            vector = builder.fadd(*halves)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return lanes.number(lanes), generate


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        start = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [start.type, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch.p0", (), kind)
        size = context.get_abi_sizeof(context.get_data_type(array.dtype))
        straddles = size & size - 1 > 0
        for offset in [*range(0, size, _CACHE_LINE), *[size - 1] * straddles]:
            # Into the nearest cache, as data. To fetch for writing would take it from the helper.
            builder.call(hint, [builder.gep(start, [word(offset)]), word(0), word(3), word(1)])

    return types.void(array, types.int64), generate


def _matches(_: Any, words: Any, start: Any, heeded: Any, pattern: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        lanes = _LanesType(words.dtype, LINE)
        first = builder.gep(
            context.make_array(words)(context, builder, arguments[0]).data, arguments[1:2]
        )
        line = builder.load(
            builder.bitcast(first, context.get_value_type(lanes).as_pointer()), align=1
        )
        bits, wanted = (_as_lanes(context, builder, it, types.int64, lanes) for it in arguments[2:])
        alike = builder.icmp_unsigned("==", builder.and_(line, bits), wanted)
        either = builder.or_(alike, builder.icmp_unsigned("==", line, line.type(None)))
        return builder.zext(builder.bitcast(either, ir.IntType(LINE)), ir.IntType(64))

    return types.int64(words, types.int64, types.int64, types.int64), generate


def _zero_rows(_: Any, matrix: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        array = context.make_array(matrix)(context, builder, arguments[0])
        size = builder.mul(arguments[1], builder.extract_value(array.strides, 0))
        cgutils.memset(builder, array.data, size, 0)

    return types.void(matrix, types.int64), generate


def _trailing_zeros(_: Any, bits: Any) -> Any:
    return bits(bits), lambda _, builder, __, arguments: builder.cttz(*arguments, ir.IntType(1)(0))


trailing_zeros: Callable[[int], int] = intrinsic(_trailing_zeros)
zero_or_alike: Callable[[Any, int, int, int], int] = intrinsic(_matches)
"""A bit for each of a `LINE` of words that is 0, or whose heeded bits have a pattern."""
zero_rows: Callable[[Any, int], None] = intrinsic(_zero_rows)
"""Clear a matrix's first rows in one sweep."""
load: Callable[[Any], Lanes] = intrinsic(_load)
store: Callable[[Any, Lanes | float], None] = intrinsic(_store)
total: Callable[[Lanes], float] = intrinsic(_total)
"""The sum of the lanes."""
prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
"""Start fetching an array's item from memory."""


def _define(operation: Any, instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        fits = isinstance(left, _LanesType) and (right == left or isinstance(right, types.Number))
        return left if fits else None

    def generate(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        lanes, kind = called.args
        left, right = arguments[0], _as_lanes(context, builder, arguments[1], kind, lanes)
        if instruction.isalpha():
            return getattr(builder, instruction)(left, right)
        holds = builder.fcmp_ordered(instruction, left, right)
        return builder.select(holds, left.type(1.0), left.type(0.0))

    type_callable(operation)(lambda _: result_type)
    for right in (_LanesType, types.Number):
        lower_builtin(operation, _LanesType, right)(generate)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
_define(operator.gt, ">")
_define(operator.eq, "==")

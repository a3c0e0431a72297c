"""The one vector operation that the network's time goes into."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32


@intrinsic  # type: ignore[untyped-decorator]
def add_rows(_: Any, total: Any, weights: Any, rows: Any) -> Any:
    """`total += weights @ rows`, for float32 rows that are `LANES` long and contiguous.

    Given the plain loops, LLVM keeps the sum in memory rather than in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        total, weights, rows = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        vector = ir.VectorType(ir.FloatType(), LANES)
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        target = builder.bitcast(total.data, vector.as_pointer())
        running = cgutils.alloca_once_value(builder, builder.load(target, align=1))
        with cgutils.for_range(builder, weights.nitems) as loop:
            at = cgutils.get_item_pointer(
                context, builder, signature.args[1], weights, [loop.index]
            )
            weight = builder.insert_element(
                vector(None), builder.load(at, align=1), ir.IntType(32)(0)
            )
            weight = builder.shuffle_vector(weight, weight, everywhere)
            row = builder.gep(builder.bitcast(rows.data, vector.as_pointer()), [loop.index])
            product = builder.fmul(weight, builder.load(row, align=1), flags=["contract"])
            builder.store(builder.fadd(builder.load(running), product, flags=["contract"]), running)
        builder.store(builder.load(running), target, align=1)

    return types.void(total, weights, rows), generate

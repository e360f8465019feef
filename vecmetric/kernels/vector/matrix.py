"""Matrix products for small networks, by a register-blocked GEMM.

BLAS would wake its own threads from inside ours, which costs several times the work when the cores
are busy; and it sums in an order that depends on the batch.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from vecmetric.kernels.jit import JIT_DISABLED, Array, kernel, subroutine

LANES = 16  # Columns computed at once: one AVX-512 register of float32.
_ROWS = 6  # With 16 lanes, their sums fit in the registers of AVX2 and NEON too.


@intrinsic
def _tile(_: Any, x: Any, weight: Any, out: Any, starts: Any, places: Any, floor: Any) -> Any:
    """For each start and place, with n inputs and the bias as the last of n + 1 rows of weights,

        out[place:][:LANES] = max(x[start:][:n] @ weight[:-1, :LANES] + weight[-1, :LANES], floor)

    Written in LLVM's vector type, as numba does not keep a tile of sums in registers by itself.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)

        def array(number: int) -> Any:
            return context.make_array(signature.args[number])(context, builder, arguments[number])

        def at(number: int, *index: Any, kind: Any = vector) -> Any:
            array_type = signature.args[number]
            item = cgutils.get_item_pointer(context, builder, array_type, array(number), index)
            return builder.bitcast(item, kind.as_pointer())

        def broadcast(value: Any) -> Any:
            lane = builder.insert_element(ir.Constant(vector, None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(lane, lane, zeros)

        starts, places = (cgutils.unpack_tuple(builder, arguments[number]) for number in (3, 4))
        first, floor = cgutils.intp_t(0), broadcast(arguments[5])
        inputs = builder.sub(builder.extract_value(array(1).shape, 0), cgutils.intp_t(1))
        bias = builder.load(at(1, inputs, first), align=4)
        sums = [cgutils.alloca_once_value(builder, bias) for _ in starts]
        with cgutils.for_range(builder, inputs) as loop:
            weights = builder.load(at(1, loop.index, first), align=4)
            for start, total in zip(starts, sums, strict=True):
                value = builder.load(at(0, builder.add(start, loop.index), kind=ir.FloatType()))
                term = builder.fmul(broadcast(value), weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for place, total in zip(places, map(builder.load, sums), strict=True):
            raised = builder.select(builder.fcmp_ordered("<", total, floor), floor, total)
            builder.store(raised, at(2, place), align=4)

    return types.void(x, weight, out, starts, places, floor), generate


@subroutine
def layer(x: Array, rows: int, step: int, weight: Array, relu: bool, out: Array) -> None:
    """Row i of `out` is `x[i * step:][:inputs] @ weight[:-1] + weight[-1]`, or its `relu`.

    All are contiguous float32, `x` and `out` are flat, and `LANES` divides the width.
    """
    width, floor = weight.shape[1], np.float32(0 if relu else -np.inf)
    if JIT_DISABLED:  # An intrinsic exists only in compiled code.
        for i in range(rows):
            product = x[i * step :][: len(weight) - 1] @ weight[:-1]
            out[i * width :][:width] = np.maximum(product + weight[-1], floor)
        return
    for i in range(0, rows, _ROWS):
        a, b, c = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
        d, e = min(i + 4, rows - 1), min(i + 5, rows - 1)
        starts = i * step, a * step, b * step, c * step, d * step, e * step
        places = i * width, a * width, b * width, c * width, d * width, e * width
        for column in range(0, width, LANES):
            _tile(x, weight[:, column:], out[column:], starts, places, floor)  # type: ignore[call-arg]


@kernel
def affine(x: Array, rows: int, weight: Array, out: Array) -> None:
    """`layer`, for rows that lie end to end."""
    layer(x, rows, len(weight) - 1, weight, False, out)

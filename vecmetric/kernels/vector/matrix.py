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
def _vector_tile(
    _: Any, x: Any, weight: Any, out: Any, starts: Any, places: Any, floor: Any
) -> Any:
    """`_tile`, in LLVM's vector type: numba does not keep a tile of sums in registers by itself."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)

        def array(number: int) -> Any:
            return context.make_array(signature.args[number])(context, builder, arguments[number])

        def at(number: int, index: Any, kind: Any = vector) -> Any:
            return builder.bitcast(builder.gep(array(number).data, [index]), kind.as_pointer())

        def row(index: Any) -> Any:
            item = cgutils.get_item_pointer(
                context, builder, signature.args[1], array(1), (index, cgutils.intp_t(0))
            )
            return builder.load(builder.bitcast(item, vector.as_pointer()), align=4)

        def broadcast(value: Any) -> Any:
            lane = builder.insert_element(ir.Constant(vector, None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(lane, lane, zeros)

        starts, places = (cgutils.unpack_tuple(builder, arguments[number]) for number in (3, 4))
        floor = broadcast(arguments[5])
        inputs = builder.sub(builder.extract_value(array(1).shape, 0), cgutils.intp_t(1))
        bias = row(inputs)
        sums = [cgutils.alloca_once_value(builder, bias) for _ in starts]
        with cgutils.for_range(builder, inputs) as loop:
            weights = row(loop.index)
            for start, total in zip(starts, sums, strict=True):
                value = builder.load(at(0, builder.add(start, loop.index), kind=ir.FloatType()))
                term = builder.fmul(broadcast(value), weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for place, total in zip(places, map(builder.load, sums), strict=True):
            raised = builder.select(builder.fcmp_ordered("<", total, floor), floor, total)
            builder.store(raised, at(2, place), align=4)

    return types.void(x, weight, out, starts, places, floor), generate


@subroutine
def _tile(x: Any, starts: Any, weight: Array, floor: Any, out: Any, places: Any, rows: int) -> None:
    """For the first `rows` of `_ROWS` starts and places, with n inputs and n + 1 rows of weights,

        out[place:][:LANES] = max(x[start:][:n] @ weight[:-1, :LANES] + weight[-1, :LANES], floor)

    `x` and `out` are contiguous float32, and are read as flat. Spare starts and places must repeat
    earlier ones. Each sum has one order, so a row's result does not depend on its batch.
    """
    if JIT_DISABLED:  # An intrinsic exists only in compiled code.
        for i in range(min(rows, _ROWS)):
            inputs = x.reshape(-1, 1)[starts[i] :][: len(weight) - 1]
            sums = (inputs * weight[:-1, :LANES]).sum(axis=0) + weight[-1, :LANES]
            out.reshape(-1)[places[i] :][:LANES] = np.maximum(sums, floor)
        return
    if rows > 3:
        _vector_tile(x, weight, out, starts, places, floor)  # type: ignore[call-arg]
    else:
        _vector_tile(x, weight, out, starts[:3], places[:3], floor)  # type: ignore[call-arg]


@subroutine
def _tile_rows(first: int, count: int) -> tuple:
    """The `_ROWS` rows from `first` on. The last of `count` rows stands in for those beyond it."""
    a, b, c = min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)
    return first, a, b, c, min(first + 4, count - 1), min(first + 5, count - 1)


@subroutine
def _scaled(rows: Any, step: int, start: int) -> tuple:
    """Where these `_ROWS` rows are in a flat array."""
    a, b, c = start + step * rows[0], start + step * rows[1], start + step * rows[2]
    return a, b, c, start + step * rows[3], start + step * rows[4], start + step * rows[5]


@subroutine
def layer(x: Array, rows: int, step: int, weight: Array, relu: bool, out: Array) -> None:
    """Row i of `out` is `x[i * step:][:inputs] @ weight[:-1] + weight[-1]`, or its `relu`.

    All are contiguous float32, `x` and `out` are flat, and `LANES` divides the width.
    """
    width, floor = weight.shape[1], np.float32(0 if relu else -np.inf)
    for column in range(0, width, LANES):
        for i in range(0, rows, _ROWS):
            chosen = _tile_rows(i, rows)
            starts, places = _scaled(chosen, step, 0), _scaled(chosen, width, column)
            _tile(x, starts, weight[:, column:], floor, out, places, rows - i)


@kernel
def affine(x: Array, rows: int, weight: Array, out: Array) -> None:
    """`layer`, for rows that lie end to end."""
    layer(x, rows, len(weight) - 1, weight, False, out)

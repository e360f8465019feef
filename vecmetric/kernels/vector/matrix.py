"""Matrix products for small networks, by a register-blocked GEMM.

BLAS would wake its own threads from inside ours, which costs several times the work when the cores
are busy; and it sums in an order that depends on the batch.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from vecmetric.kernels.jit import JIT_DISABLED, Array, kernel

LANES = 16  # Columns computed at once: one AVX-512 register of float32.
_ROWS = 6  # With 16 lanes, their sums fit in the registers of AVX2 and NEON too.


@intrinsic
def _tile(_: Any, x: Any, weight: Any, bias: Any, out: Any, rows: Any, column: Any) -> Any:
    """`out[row, column:][:LANES] = x[row] @ weight[:, column:][:, :LANES] + bias` for `rows`.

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

        rows, column = cgutils.unpack_tuple(builder, arguments[4]), arguments[5]
        start = builder.load(at(2, column), align=4)
        sums = [cgutils.alloca_once_value(builder, start) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(array(0).shape, 1)) as loop:
            weights = builder.load(at(1, loop.index, column), align=4)
            for row, total in zip(rows, sums, strict=True):
                value = builder.load(at(0, row, loop.index, kind=ir.FloatType()))
                lane = builder.insert_element(ir.Constant(vector, None), value, ir.IntType(32)(0))
                broadcast = builder.shuffle_vector(lane, lane, zeros)
                term = builder.fmul(broadcast, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), at(3, row, column), align=4)

    return types.void(x, weight, bias, out, rows, column), generate


@kernel
def affine(x: Array, weight: Array, bias: Array, out: Array) -> None:
    """`out = x @ weight + bias`. All are C-contiguous float32, and `LANES` divides the width."""
    if JIT_DISABLED:  # An intrinsic exists only in compiled code.
        for i in range(len(x)):
            out[i] = x[i] @ weight[: x.shape[1]] + bias
        return
    last = len(x) - 1
    for i in range(0, len(x), _ROWS):
        a, b, c = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        rows = (i, a, b, c, min(i + 4, last), min(i + 5, last))
        for column in range(0, len(bias), LANES):
            _tile(x, weight, bias, out, rows, column)  # type: ignore[call-arg]

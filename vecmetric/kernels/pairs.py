"""Runs a kernel over pairs of texts, with scratch memory that grows to fit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vecmetric.kernels.threads import map_slices

_FIRST_ROOM = 1 << 14
_SLICE_SYMBOLS = 1 << 16


def over_pairs(
    kernel: Callable[..., int],
    fixed: tuple[Any, ...],
    left: np.ndarray,
    right: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:
    """Fills and returns `out` by `kernel(*fixed, left, right, out, room)`, a slice at a time.

    `fixed` starts with the two sides' `Tokens`. The kernel returns 0, or, before it does any work,
    the larger length that it needs `room` (uint32) to have.
    """

    def run(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
        needed = _FIRST_ROOM
        while needed:
            needed = kernel(*fixed, left, right, out, np.empty(needed, np.uint32))

    left, right = np.ascontiguousarray(left, np.int64), np.ascontiguousarray(right, np.int64)
    if len(out) == 1:
        run(left, right, out)
    else:
        length = sum(len(side.symbols) // len(side.offsets) for side in fixed[:2])
        grain = _SLICE_SYMBOLS // (length + 32) + 1
        map_slices(lambda a, b: run(left[a:b], right[a:b], out[a:b]), len(out), grain)
    return out

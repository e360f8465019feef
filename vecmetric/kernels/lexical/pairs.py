"""Runs a kernel over pairs of texts, with a scratch buffer that grows to fit."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from vecmetric.kernels.threads import NEVER_CANCELLED, map_slices, run_interruptibly

_INITIAL_SCRATCH = 1 << 14  # Enough for ordinary sentences, so that most slices take one call.
_LONG_SCRATCH = 1 << 18  # A pair that needs less, such as 2,000 words under TER, ends quickly.
_SLICE_SYMBOLS = 1 << 16  # Enough work to outweigh handing a slice to another thread.
_PAIR_OVERHEAD = 32  # The fixed cost of a pair, counted in symbols.


def over_pairs(
    kernel: Callable[..., int], fixed: tuple[Any, ...], left: Any, right: Any, out: np.ndarray
) -> np.ndarray:
    """Fills `out` by `kernel(*fixed, (left, right, out), scratch, cancelled)`, a slice at a time.

    `fixed` starts with the two sides' `Tokens`. The kernel returns 0, or, before it does any work,
    the larger length that it needs `scratch` (uint32) to have.
    """
    left, right = np.ascontiguousarray(left, np.int64), np.ascontiguousarray(right, np.int64)
    if len(out) == 1:  # One pair that fits the first buffer ends too soon to need interrupting.
        scratch = np.empty(_INITIAL_SCRATCH, np.uint32)
        if not kernel(*fixed, (left, right, out), scratch, NEVER_CANCELLED):
            return out

    def work(start: int, stop: int) -> None:
        arguments = *fixed, (left[start:stop], right[start:stop], out[start:stop])
        needed = _INITIAL_SCRATCH
        while needed:
            call = partial(kernel, *arguments, np.empty(needed, np.uint32))
            needed = run_interruptibly(call, needed > _LONG_SCRATCH)

    mean_length = sum(len(side.symbols) // len(side.offsets) for side in fixed[:2])
    map_slices(work, len(out), _SLICE_SYMBOLS // (mean_length + _PAIR_OVERHEAD) + 1)
    return out

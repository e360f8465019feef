"""chrF for the `align` head: the lexical kernels' counting and formula, in a single call."""

from typing import Any

import numpy as np

from vecmetric.kernels.jit import Array, kernel, subroutine
from vecmetric.kernels.lexical import scores
from vecmetric.kernels.lexical.ngrams import count_matches, count_scratch, finish_chrf
from vecmetric.kernels.threads import NEVER_CANCELLED

_SPACE = ord(" ")
_USUAL_SCRATCH = 1 << 14  # Enough for ordinary sentences, so that most calls run the kernel once.
_formula = subroutine(scores.chrf.__wrapped__)  # Quicker to compile than the kernel itself.


def chrf(
    hypotheses: tuple, references: tuple, left: Array, right: Array, order: int, beta: float
) -> Array:
    """chrF from 0 to 1, for the `code_points` of texts whose only white space is the space.

    The time is linear, so even the longest text ends too soon to need interrupting.
    """
    found, needed = np.empty(len(left) + 3 * order), _USUAL_SCRATCH
    while needed:
        scratch = np.empty(needed, np.uint32)
        needed = _chrf(hypotheses, references, left, right, beta, (found, scratch, NEVER_CANCELLED))
    return found[: len(left)]


@subroutine
def _unspaced(texts: Any, i: int, out: Array) -> int:
    """Copies text i to `out` without its spaces, and returns its length there."""
    (points, offsets), length = texts, 0
    for point in points[offsets[i] : offsets[i + 1]]:
        out[length] = point
        length += point != _SPACE
    return length


@kernel
def _chrf(own: Any, theirs: Any, left: Array, right: Array, beta: float, buffers: Any) -> int:
    """`found` gets the scores, and has room after them for one row of statistics.

    Returns 0 or, before it does any work, the larger length that it needs `scratch` to have.
    """
    (found, scratch, cancelled), needed = buffers, 0
    for k in range(len(left)):
        n, m = own[1][left[k] + 1] - own[1][left[k]], theirs[1][right[k] + 1] - theirs[1][right[k]]
        needed = max(needed, count_scratch(n, m))
    if needed > len(scratch):
        return needed
    row, cuts, rest = found[len(left) :], scratch[:2].view(np.int32), scratch[2:]
    for k in range(len(left)):
        n = _unspaced(own, left[k], rest)
        m = _unspaced(theirs, right[k], rest[n:])
        cuts[0], cuts[1] = 0, m
        matches = row[len(row) // 3 * 2 :]
        count_matches(rest[:n], rest[n : n + m], cuts, matches, rest[n + m :], cancelled)
        finish_chrf(row, n, m)
        _formula(row.reshape(1, -1), beta**2, False, found[k : k + 1])
        found[k] /= 100
    return 0

"""Strings as arrays that kernels can read."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np


def code_points(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """`(points, offsets)`: text i is `points[offsets[i]:offsets[i + 1]]`, as read-only uint32."""
    # Python encodes "utf-32" without a look-up, in the machine's order after a mark of four bytes.
    points = np.frombuffer("".join(texts).encode("utf-32", "surrogatepass"), np.uint32, -1, 4)
    return points, np.array([0, *accumulate(map(len, texts))], np.int64)

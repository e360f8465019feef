"""Strings as arrays that kernels can read."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np


def code_points(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """`(points, offsets)`: text i is `points[offsets[i]:offsets[i + 1]]`, as read-only uint32."""
    points = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    return points, np.fromiter(accumulate(map(len, texts), initial=0), np.int64, len(texts) + 1)

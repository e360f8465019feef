"""One vector for a text, from its tokens' vectors."""

import numpy as np

from vecmetric import kernels
from vecmetric.backends import Embedded

POOLINGS = ("max", "mean", "sum", "last")


def pool(embedded: Embedded, pooling: str) -> Embedded:
    """The same texts with one vector each: row i is text i's, and zeros if it had no tokens."""
    lengths = np.diff(embedded.offsets)
    pooled = np.zeros((len(embedded), embedded.vectors.shape[1]))
    if pooling == "last":
        pooled[lengths > 0] = embedded.vectors[embedded.ids[embedded.offsets[1:][lengths > 0] - 1]]
    else:
        maximum = pooling == "max"
        kernels.align.pool(embedded.vectors, embedded.ids, embedded.offsets, maximum, pooled)
    if pooling == "mean":
        pooled /= np.maximum(lengths, 1)[:, None]
    return Embedded(pooled.astype(np.float32), np.arange(len(pooled)), np.arange(len(pooled) + 1))

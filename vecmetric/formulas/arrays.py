"""The few operations that NumPy and torch spell differently. Indices are always NumPy's."""

import math
import sys
from typing import Any

import numpy as np

from vecmetric import kernels

Array = Any
"""A NumPy array or a torch tensor."""
Parameters = dict[str, Array]
_LINE_BYTES = 64
_NUMPY = np.ndarray, np.generic


def namespace(x: Array) -> Any:
    """`numpy` or `torch`, whichever `x` belongs to."""
    return np if isinstance(x, _NUMPY) else sys.modules["torch"]


def constant(x: Array) -> np.ndarray:
    """`x` in NumPy, outside any gradient."""
    return x if isinstance(x, np.ndarray) else x.detach().cpu().numpy()


def like(values: np.ndarray, x: Array) -> Array:
    """`values` in the library, and on the device, of `x`."""
    return values if isinstance(x, np.ndarray) else namespace(x).as_tensor(values, device=x.device)


def take(x: Array, rows: np.ndarray) -> Array:
    """`x[rows]`, by the quick route of each library."""
    if isinstance(x, np.ndarray):
        return x.take(rows, axis=0)
    return x.index_select(0, like(rows.ravel(), x)).reshape(*rows.shape, *x.shape[1:])


def segment_sums(x: Array, bounds: np.ndarray) -> Array:
    """The sums of `x[bounds[i]:bounds[i + 1]]`, none of which is empty."""
    if isinstance(x, np.ndarray):
        return np.add.reduceat(x, bounds[:-1], dtype=np.float64)
    segments = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    return x.new_zeros(len(bounds) - 1, *x.shape[1:]).index_add(0, like(segments, x), x)


def norm(x: Array) -> Array:
    """The Euclidean length along the last axis."""
    if isinstance(x, np.ndarray):
        return np.sqrt(np.einsum("...k,...k->...", x, x))
    return x.norm(dim=-1)


def unit(x: Array) -> Array:
    """`x` scaled to length 1 along its last axis. Zero stays zero."""
    return x / (norm(x)[..., None] + 1e-20)


def relu(x: Array) -> Array:
    return np.maximum(x, 0) if isinstance(x, np.ndarray) else x.relu()


def at_most(x: Array, limit: float) -> Array:
    return x.clip(max=limit)


def exp(x: Array) -> Array:
    return namespace(x).exp(x)


def log(x: Array) -> Array:
    return namespace(x).log(x)


def softplus(x: Array) -> Array:
    if isinstance(x, _NUMPY):
        return np.logaddexp(x, 0)
    return x.relu() + (-x.abs()).exp().log1p()


def sigmoid(x: Array) -> Array:
    """In NumPy the result is float64: float32 would make all confident scores tie."""
    if not isinstance(x, np.ndarray):
        return x.sigmoid()
    return np.exp(-softplus(-x.astype(np.float64)))


def affine(x: Array, weight: Array, bias: Array = 0.0) -> Array:
    """`x @ weight + bias`, for `(n, inputs)`. In NumPy the result is float32."""
    if not isinstance(x, np.ndarray):
        return x @ weight + bias
    layer = packed(weight, bias)
    out = np.empty((len(x), layer.shape[1]), np.float32)
    rows = np.ascontiguousarray(x, np.float32).ravel()
    kernels.matrix.affine(rows, len(x), layer, out.ravel())
    return np.ascontiguousarray(out[:, : weight.shape[1]])


def packed(weight: np.ndarray, bias: Any) -> np.ndarray:
    """A layer as the kernels read it: the bias is a last row, and zeros fill up whole vectors."""
    inputs, outputs = weight.shape
    layer = aligned_zeros(inputs + 1, outputs + -outputs % kernels.matrix.LANES)
    layer[:-1, :outputs], layer[-1, :outputs] = weight, bias
    return layer


def aligned_zeros(*shape: int) -> np.ndarray:
    """In float32, from the start of a cache line: a vector that spans two loads more slowly."""
    size = math.prod(shape)
    memory = np.zeros(size + _LINE_BYTES // 4, np.float32)
    return memory[-memory.ctypes.data % _LINE_BYTES // 4 :][:size].reshape(shape)


def dense(x: Array, parameters: Parameters, name: str) -> Array:
    """The affine layer `name`."""
    return affine(x, parameters[f"{name}.weight"], parameters[f"{name}.bias"])


def new_dense(
    rng: np.random.Generator, name: str, inputs: int, outputs: int, *, xavier: bool = False
) -> Parameters:
    """Starting parameters for `dense`: uniform, within Xavier's bound or else torch's default."""
    bound = np.sqrt(6 / (inputs + outputs) if xavier else 1 / inputs)
    weight = rng.uniform(-bound, bound, (inputs, outputs))
    return {f"{name}.weight": weight, f"{name}.bias": np.zeros(outputs)}

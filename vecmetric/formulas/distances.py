"""The eight distances, as `scipy.spatial.distance` defines them, and their map to a score."""

from collections.abc import Callable

import numpy as np

from vecmetric.formulas.arrays import Array, norm, softplus, unit

_TINY = 1e-12  # Keeps a divisor above zero.
_KNEE = 0.05  # The width of the bend in `closeness`: unrelated texts score about 3.


def l1(x: Array, y: Array) -> Array:
    """sum |x - y|"""
    return abs(x - y).sum(-1)


def l2(x: Array, y: Array) -> Array:
    """sqrt(sum (x - y)^2)"""
    return norm(x - y)


def cosine(x: Array, y: Array) -> Array:
    """1 - x.y / (|x| |y|), in a form that is exactly 0 for equal vectors, zero ones included."""
    return norm(unit(x) - unit(y)) ** 2 / 2


def braycurtis(x: Array, y: Array) -> Array:
    """sum |x - y| / sum |x + y|"""
    return l1(x, y) / (abs(x + y).sum(-1) + _TINY)


def canberra(x: Array, y: Array) -> Array:
    """sum(|x - y| / (|x| + |y|))"""
    return (abs(x - y) / (abs(x) + abs(y) + _TINY)).sum(-1)


def correlation(x: Array, y: Array) -> Array:
    """cosine(x - mean(x), y - mean(y))"""
    return cosine(x - x.mean(-1)[..., None], y - y.mean(-1)[..., None])


# Each takes `(..., dim)` twice and gives `(...)`. The last two are L2 after `whitening`.
DISTANCES: dict[str, Callable[[Array, Array], Array]] = {
    "l1": l1,
    "l2": l2,
    "cosine": cosine,
    "braycurtis": braycurtis,
    "canberra": canberra,
    "correlation": correlation,
    "mahalanobis": l2,
    "seuclidean": l2,
}
WHITENED = ("mahalanobis", "seuclidean")


def covariance(samples: np.ndarray) -> np.ndarray:
    """The covariance of `(n, dim)` samples, made invertible however few they are.

    It is shrunk toward its diagonal, and that toward its mean, by as much as `dim` and one more
    sample would weigh.
    """
    count, dim = samples.shape
    centred = samples - samples.mean(axis=0, dtype=np.float64)
    sample = centred.T @ centred / max(count - 1, 1)
    variances = (count * sample.diagonal() + sample.diagonal().mean()) / (count + 1) + _TINY
    return (count * sample + dim * np.diag(variances)) / (count + dim)


def whitening(covariance: np.ndarray, *, full: bool) -> np.ndarray:
    """The W that makes L2 between `x @ W` and `y @ W` Mahalanobis's if `full`, else seuclidean."""
    if not full:
        return np.diag(covariance.diagonal() ** -0.5)
    values, vectors = np.linalg.eigh(covariance)
    return vectors * values**-0.5 @ vectors.T


def closeness(relative: Array) -> Array:
    """A distance, as a share of that between unrelated texts, as a score from 0 to 100.

    100 * k * softplus((1 - relative) / k) is a line from 100 that bends to stay above 0.
    """
    return 100 * _KNEE * softplus((1 - relative) / _KNEE).clip(max=1 / _KNEE)

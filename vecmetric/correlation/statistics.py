"""How well a metric agrees with people, as functions of plain arrays. Higher is better throughout.

A statistic that is undefined, such as a correlation with a constant, is NaN. Where a function takes
`weights`, item i counts `weights[..., i]` times, and the result has the shape of the leading axes.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# The settings of the WMT metrics task.
_PERMUTATIONS, _PERMUTATION_SEED = 1000, 4


def pearson(metric: ArrayLike, human: ArrayLike, weights: ArrayLike | None = None) -> Any:
    """Pearson's r = cov(x, y) / sqrt(var(x) var(y)) along the last axis, from -1 to 1."""
    x, y, w = _columns(metric, human, weights)
    varied = _varies(x, w) & _varies(y, w)
    x, y = (values - np.expand_dims(_mean(values, w), -1) for values in (x, y))
    spread = np.sqrt(_mean(x * x, w) * _mean(y * y, w))
    return np.clip(_ratio(_mean(x * y, w), spread * varied), -1, 1)


def spearman(metric: ArrayLike, human: ArrayLike, weights: ArrayLike | None = None) -> Any:
    """Spearman's rho of two `(n,)` arrays: Pearson's r of their ranks, ties sharing the mean."""
    x, y, w = _columns(metric, human, weights)
    return pearson(_ranks(x, w), _ranks(y, w), w)


def tau_b(metric: ArrayLike, human: ArrayLike, weights: ArrayLike | None = None) -> Any:
    """Kendall's tau-b of two `(n,)` arrays of scores, over all their pairs, from -1 to 1.

    (concordant - discordant) / sqrt(pairs that the metric did not tie * pairs that people did not)
    """
    *sides, w = _columns(metric, human, weights)
    # The measure is symmetric, and the work grows with the number of distinct values of y.
    places = [np.unique(side, return_inverse=True)[1] for side in sides]
    y, x = sorted(places, key=lambda levels: levels.max(initial=0))
    both = x * len(x) + y
    untied_x, untied_y, untied_either = (_untied_pairs(values, w) for values in (x, y, both))
    order = np.argsort(both)
    discordant = _inversions(y[order], w[..., order])
    concordant = untied_x + untied_y - untied_either - discordant
    return np.clip(_ratio(concordant - discordant, np.sqrt(untied_x * untied_y)), -1, 1)


def tau(gaps: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None) -> Any:
    """(agreements - disagreements) / pairs that people did not tie, from -1 to 1.

    `gaps` is the metric's score of the first translation minus that of the second, or the result
    of `compare`; `labels` is the same for people. Only signs matter. A metric's tie is a
    disagreement, as at WMT from 2017 to 2020 and in mt-metrics-eval's `KendallLike`.
    """
    return 2 * pair_accuracy(gaps, labels, weights) - 1


def tau_wmt14(gaps: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None) -> Any:
    """`tau` as at WMT from 2014 to 2016: a metric's tie counts in the denominator alone."""
    x, y, w = _columns(gaps, labels, weights)
    return _mean(np.sign(x) * np.sign(y), w * (y != 0))


def pair_accuracy(gaps: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None) -> Any:
    """The share ordered rightly of the pairs that people did not tie. A metric's tie is a miss."""
    x, y, w = _columns(gaps, labels, weights)
    return accuracy(x, y, w * (y != 0))


def accuracy(gaps: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None) -> Any:
    """Three-class accuracy: the share of all pairs with the right one of better, worse and tied."""
    x, y, w = _columns(gaps, labels, weights)
    return _mean(np.sign(x) == np.sign(y), w)


def calibrated_accuracy(
    gaps: ArrayLike, labels: ArrayLike, segments: ArrayLike
) -> tuple[float, float]:
    """WMT's acc_eq with tie calibration (Deutsch, Foster and Freitag, 2023), and its threshold.

    Three-class accuracy is taken within each segment (`segments` numbers each pair's), then
    averaged. A gap up to the threshold is a tie; the threshold is the least that scores best.
    """
    x, y, _ = _columns(gaps, labels, None)
    _, numbers, sizes = np.unique(segments, return_inverse=True, return_counts=True)
    if not len(x):
        return np.nan, 0.0
    weights = 1 / sizes[numbers]
    thresholds, steps = np.unique(np.abs(np.append(x, 0)), return_inverse=True)
    gain_as_tie = weights * (y == 0) - weights * (np.sign(x) == np.sign(y))
    gains = np.cumsum(np.bincount(steps[:-1], gain_as_tie, len(thresholds)))
    threshold = float(thresholds[np.argmax(gains >= gains.max() - 1e-9)])
    return float(accuracy(x * (np.abs(x) > threshold), y, weights)), threshold


def soft_pairwise_accuracy(metric: ArrayLike, human: ArrayLike) -> float:
    """WMT's SPA (Thompson and others, 2024), from two `(systems, segments)` arrays of scores.

    One minus the mean gap, over pairs of systems, between the metric's and people's one-sided
    p-values in a paired permutation test. A segment that is NaN in `human` for either system of
    a pair is left out of that pair.
    """
    x, y, _ = _columns(metric, human, None)
    rng = np.random.default_rng(_PERMUTATION_SEED)
    signs = np.rint(rng.random((_PERMUTATIONS, x.shape[1]), np.float32)) * 2 - 1
    p_values = []
    for gaps in system_gaps(x, y):
        rounding = 1e-9 * np.abs(gaps).sum(axis=1)
        p_values.append((signs @ gaps.T >= gaps.sum(axis=1) - rounding).mean(axis=0))
    return float(1 - _mean(np.abs(p_values[0] - p_values[1]), np.ones(len(p_values[0]))))


def system_gaps(metric: np.ndarray, human: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`(pairs of systems, segments)` for each side: their gaps, 0 where either is unrated."""
    first, second = np.triu_indices(len(human), 1)
    rated = ~np.isnan(human[first] - human[second])
    x, y = (np.where(rated, side[first] - side[second], 0) for side in (metric, human))
    return x, y


def _columns(
    metric: ArrayLike, human: ArrayLike, weights: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x, y = np.asarray(metric, np.float64), np.asarray(human, np.float64)
    if x.shape != y.shape or not x.ndim:
        raise ValueError(
            f"the metric's values have shape {x.shape} and the human ones {y.shape}: "
            "pass one of each per item"
        )
    return x, y, np.ones(x.shape[-1]) if weights is None else np.asarray(weights, np.float64)


def _ratio(above: Any, below: Any) -> Any:
    return above / np.where(below == 0, np.nan, below)


def _mean(values: np.ndarray, weights: np.ndarray) -> Any:
    return _ratio((values * weights).sum(axis=-1), weights.sum(axis=-1))


def _varies(values: np.ndarray, weights: np.ndarray) -> Any:
    """Exact, where a variance would be rounding error."""
    highest = np.where(weights > 0, values, -np.inf).max(axis=-1, initial=-np.inf)
    return highest > np.where(weights > 0, values, np.inf).min(axis=-1, initial=np.inf)


def _ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    levels, counts = _levels(values, weights)
    return (np.cumsum(counts, axis=-1) - counts / 2)[..., levels]


def _levels(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's place among the distinct values, and the total weight of each of those."""
    _, levels, sizes = np.unique(values, return_inverse=True, return_counts=True)
    ordered = weights[..., np.argsort(levels)]
    return levels, np.add.reduceat(ordered, np.cumsum(sizes) - sizes, axis=-1)


def _untied_pairs(values: np.ndarray, weights: np.ndarray) -> Any:
    counts = _levels(values, weights)[1]
    return (counts.sum(axis=-1) ** 2 - (counts**2).sum(axis=-1)) / 2


def _inversions(levels: np.ndarray, weights: np.ndarray) -> Any:
    """The sum of w[i] * w[j] over all i < j with levels[i] > levels[j], in O(n log n) steps.

    Two levels first differ at one binary digit. So for each digit, the items that agree on the
    higher digits form a group, in which each 0 is paired with the 1s before it.
    """
    total = np.zeros(weights.shape[:-1])
    for digit in range(int(levels.max(initial=0)).bit_length()):
        groups = levels >> (digit + 1)
        order = np.argsort(groups, kind="stable")
        is_one = ((levels[order] >> digit) & 1).astype(bool)
        ones, zeros = order[is_one], order[~is_one]
        running = np.zeros((*total.shape, len(ones) + 1))
        np.cumsum(weights[..., ones], axis=-1, out=running[..., 1:])
        start, stop = np.searchsorted(groups[ones], groups[zeros]), np.cumsum(is_one)[~is_one]
        total += (weights[..., zeros] * (running[..., stop] - running[..., start])).sum(axis=-1)
    return total

"""Each statistic of one metric on one set of judgments, with its bootstrap over source segments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecmetric.core.resampling import draw_counts
from vecmetric.correlation import statistics

FEWEST_SEGMENTS = 10
"""Below this, a bootstrap would claim a certainty that the data does not give."""
FEWEST_SYSTEMS, MOST_SYSTEMS = 3, 100
"""Two systems always correlate perfectly, and the work grows with the square of their number."""

# The nine outcomes of a pair: the sign of the metric's gap, and the human label.
_SIGNS, _LABELS = np.mgrid[-1:2, -1:2].reshape(2, 9)


@dataclass(frozen=True)
class Measure:
    """A statistic's value, and its value in each resample (NaN where it has none)."""

    value: float
    resampled: np.ndarray


@dataclass(frozen=True)
class Bootstrap:
    """Draws whole segments with replacement: the same ones for every metric."""

    resamples: int
    seed: np.random.SeedSequence

    def measure(self, statistic: Callable[[np.ndarray], Any], segments: int, width: int) -> Measure:
        """`statistic` maps how often each segment counts, `(k, segments)`, to `(k,)`.

        `width` is how many numbers it holds for each of the k, and bounds k.
        """
        value = float(statistic(np.ones((1, segments)))[0])
        if segments < FEWEST_SEGMENTS or not self.resamples:
            return Measure(value, np.full(self.resamples, np.nan))
        blocks = draw_counts(self.seed, self.resamples, segments, width)
        return Measure(value, np.concatenate([statistic(counts) for counts in blocks]))


def score_measures(
    metric: np.ndarray, human: np.ndarray, segments: np.ndarray, bootstrap: Bootstrap
) -> dict[str, Measure]:
    """The correlations of `(n,)` scores, whose source segments are numbered from 0."""

    def measure(statistic: Callable[..., Any]) -> Measure:
        return bootstrap.measure(
            lambda counts: statistic(metric, human, counts[:, segments]),
            segments.max() + 1,
            len(segments),
        )

    return {
        "pearson": measure(statistics.pearson),
        "spearman": measure(statistics.spearman),
        "tau_b": measure(statistics.tau_b),
    }


def pair_measures(
    verdicts: np.ndarray,
    gaps: np.ndarray,
    labels: np.ndarray,
    segments: np.ndarray,
    bootstrap: Bootstrap,
) -> tuple[dict[str, Measure], dict[str, float]]:
    """The statistics of pairs of translations; and the tie threshold, and what all ties score.

    `verdicts` are the results of `compare`, and `gaps` the differences of the scores. The
    threshold is calibrated once, and stays fixed in the resamples.
    """
    _, segments, sizes = np.unique(segments, return_inverse=True, return_counts=True)

    def outcomes(signs: np.ndarray) -> np.ndarray:
        cells = 9 * segments + 3 * np.sign(signs).astype(np.int64) + labels + 4
        return np.bincount(cells, minlength=9 * len(sizes)).reshape(-1, 9).astype(np.float64)

    def measure(statistic: Callable[..., Any], table: np.ndarray) -> Measure:
        return bootstrap.measure(
            lambda counts: statistic(_SIGNS, _LABELS, counts @ table), len(table), len(table) + 9
        )

    _, threshold = statistics.calibrated_accuracy(gaps, labels, segments)
    table, calibrated = outcomes(verdicts), outcomes(gaps * (np.abs(gaps) > threshold))
    untied = table[table[:, _LABELS != 0].any(axis=1)]
    measures = {
        "tau": measure(statistics.tau, untied),
        "tau_wmt14": measure(statistics.tau_wmt14, untied),
        "pair_accuracy": measure(statistics.pair_accuracy, untied),
        "accuracy": measure(statistics.accuracy, table),
        "calibrated_accuracy": measure(statistics.accuracy, calibrated / sizes[:, None]),
    }
    all_ties = statistics.accuracy(np.zeros(len(labels)), labels, 1 / sizes[segments])
    return measures, {"tie_threshold": threshold, "all_ties_accuracy": float(all_ties)}


def half_tie_accuracy(
    gaps: np.ndarray, labels: np.ndarray, segments: np.ndarray, bootstrap: Bootstrap
) -> Measure:
    """(agreements + the metric's ties / 2) / pairs that people did not tie"""
    untied = labels != 0
    numbers = np.unique(segments[untied], return_inverse=True)[1]
    pairs = np.bincount(numbers)
    credit = np.bincount(numbers, (1 + np.sign(gaps * labels)[untied]) / 2)
    if not len(pairs):
        return Measure(np.nan, np.full(bootstrap.resamples, np.nan))
    return bootstrap.measure(lambda n: (n @ credit) / (n @ pairs), len(pairs), len(pairs))


def system_measures(
    scores: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    shape: tuple[int, int],
    bootstrap: Bootstrap,
) -> dict[str, Measure]:
    """Agreement on `shape` = (systems, segments).

    `scores` maps counts of segments `(k, segments)` to the metric's and the human system scores,
    each `(k, systems)`.
    """
    first, second = np.triu_indices(shape[0], 1)

    def pearson(counts: np.ndarray) -> Any:
        metric, human = scores(counts)
        present = ~np.isnan(human)  # A resample can miss a system with few rated segments.
        return statistics.pearson(np.nan_to_num(metric), np.nan_to_num(human), present)

    def accuracy(counts: np.ndarray) -> Any:
        metric, human = (side[:, first] - side[:, second] for side in scores(counts))
        return statistics.accuracy(metric, human, ~np.isnan(human))

    width = shape[1] + len(first)
    return {
        "system_pearson": bootstrap.measure(pearson, shape[1], width),
        "system_accuracy": bootstrap.measure(accuracy, shape[1], width),
    }


def soft_measure(metric: np.ndarray, human: np.ndarray, bootstrap: Bootstrap) -> Measure:
    """Soft pairwise accuracy of `(systems, segments)` scores.

    A permutation test inside each resample would take minutes, so the resamples use its normal
    approximation. They give only the spread around the value.
    """
    from scipy.special import ndtr

    sides = [(gaps.T, gaps.T**2) for gaps in statistics.system_gaps(metric, human)]

    def approximate(counts: np.ndarray) -> np.ndarray:
        p_values = []
        for gaps, squares in sides:
            spread = np.sqrt(counts @ squares)
            z = np.divide(counts @ gaps, spread, np.full_like(spread, -np.inf), where=spread > 0)
            p_values.append(ndtr(-z))
        return 1 - np.abs(p_values[0] - p_values[1]).mean(axis=1)

    segments, pairs = sides[0][0].shape
    resampled = bootstrap.measure(approximate, segments, segments + pairs).resampled
    return Measure(statistics.soft_pairwise_accuracy(metric, human), resampled)

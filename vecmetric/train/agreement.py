"""Whether training has helped: how often a model orders two translations as people did."""

import warnings

import numpy as np

COMPARISONS = 16
"""A row is compared with this many later ones. That is every pair of a usual WMT segment."""


def ordered_pairs(keys: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers `(better, worse)` of rows that share a key and differ in score.

    A key with many rows gives a fixed sample of its pairs, so their number stays linear.
    """
    order = np.lexsort((np.random.default_rng(0).random(len(keys)), keys))
    a, b = np.hstack([(order[:-shift], order[shift:]) for shift in range(1, COMPARISONS + 1)])
    kept = (keys[a] == keys[b]) & (scores[a] != scores[b])
    a, b = a[kept], b[kept]
    return np.where(scores[a] > scores[b], (a, b), (b, a))  # type: ignore[return-value]


def pair_accuracy(margins: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The share of pairs with a positive margin, where a tie counts half; 0.5 for no pairs."""
    return float(np.average((np.sign(margins) + 1) / 2, weights=weights)) if len(margins) else 0.5


def warn_unchanged(name: str) -> None:
    warnings.warn(
        f"training did not improve {name} on the judgments that it was checked against, so it is "
        "left as it was: give more judgments, or set validation=0 to keep the result regardless",
        stacklevel=3,
    )

"""Bootstrap sums of statistics rows, from the same random draws as sacreBLEU's."""

import os

import numpy as np


def seed() -> int | None:
    """`SACREBLEU_SEED`: 12345 by default, and "none" for a fresh draw each time."""
    value = os.environ.get("SACREBLEU_SEED", "12345")
    return None if value.lower() == "none" else int(value)


def bootstrap_totals(rows: np.ndarray, samples: int, seed: int | None) -> np.ndarray:
    """`(samples, width)`: sums of `rows` drawn with replacement."""
    rng, n = np.random.default_rng(seed), len(rows)
    return np.array(
        [np.bincount(rng.integers(n, size=n), minlength=n) @ rows for _ in range(samples)]
    )


def mean_and_interval(scores: np.ndarray) -> tuple[float, float]:
    """The mean of `scores`, and half the width of their central 95%."""
    ordered, tail = np.sort(scores), len(scores) // 40
    return float(ordered.mean()), float(ordered[-tail - 1] - ordered[tail]) / 2

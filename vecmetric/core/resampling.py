"""Random sums of statistics rows, from the same draws as sacreBLEU's, in bounded memory."""

from __future__ import annotations  # Naming np.random would import it.

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

_MOST_WEIGHTS = 1 << 20  # The most random weights held at once: 8 MB.


def seed() -> int | None:
    """`SACREBLEU_SEED`: 12345 by default, and "none" for a fresh draw each time."""
    value = os.environ.get("SACREBLEU_SEED", "12345").strip().lower()
    if value != "none" and not value.isdecimal():
        raise ValueError(f"SACREBLEU_SEED is {value!r}: set it to a whole number, or to none")
    return None if value == "none" else int(value)


def bootstrap_totals(
    rows: np.ndarray, samples: int, seed: int | np.random.Generator | None
) -> np.ndarray:
    """`(samples, ...)`: sums of n of the rows `(n, ...)`, drawn with replacement."""
    return _weighted_totals(rows, draw_counts(seed, samples, len(rows), len(rows)))


def coin_totals(rows: np.ndarray, samples: int, rng: np.random.Generator) -> np.ndarray:
    """`(samples, ...)`: sums of the rows `(n, ...)` for which a fair coin comes up heads."""
    return _weighted_totals(rows, _draw_coins(rng, samples, len(rows)))


def mean_and_interval(scores: np.ndarray) -> tuple[float, float]:
    """The mean of `scores`, and half the width of their central 95%."""
    ordered, tail = np.sort(scores), len(scores) // 40  # Each tail holds 2.5%.
    return float(ordered.mean()), float(ordered[-tail - 1] - ordered[tail]) / 2


def _weighted_totals(rows: np.ndarray, weights: Iterator[np.ndarray]) -> np.ndarray:
    # float64 goes through BLAS, and holds every count exactly.
    flat = np.ascontiguousarray(rows, np.float64).reshape(len(rows), -1)
    totals = np.concatenate([block.astype(np.float64, copy=False) @ flat for block in weights])
    return totals.reshape(len(totals), *rows.shape[1:])


def draw_counts(seed: Any, samples: int, n: int, width: int) -> Iterator[np.ndarray]:
    """Blocks of `(samples, n)`: how often each resample draws each segment.

    `width` is how many numbers the caller holds for each resample, and bounds a block's length.
    """
    rng, step = np.random.default_rng(seed), max(1, _MOST_WEIGHTS // width)
    for start in range(0, samples, step):
        block = np.empty((min(step, samples - start), n))
        for counts in block:
            counts[:] = np.bincount(rng.integers(n, size=n), minlength=n)
        yield block


def _draw_coins(rng: np.random.Generator, samples: int, n: int) -> Iterator[np.ndarray]:
    """Blocks of `(samples, n)` booleans."""
    # NumPy drops the unused bits of a 32-bit word after each call, so calls take whole words.
    step = 32 * max(1, _MOST_WEIGHTS // (32 * n))
    for start in range(0, samples, step):
        coins = rng.integers(2, size=(min(step, samples - start), n), dtype=bool)
        yield from np.array_split(coins, min(len(coins), max(1, coins.size // _MOST_WEIGHTS)))

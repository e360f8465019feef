"""Cuts long text into overlapping windows, and groups sequences into batches by their tokens."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any


def batch_tokens(device: Any) -> int:
    """The budget of a batch: a CPU is quickest within its cache, while a GPU needs much work."""
    return 1024 if device.type == "cpu" else 16384


def batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Positions in `lengths`, longest first, in groups that fit `budget` even when padded."""
    order = sorted(range(len(lengths)), key=lambda i: -lengths[i])
    start = 0
    while start < len(order):
        size = max(1, budget // max(1, lengths[order[start]]))
        yield order[start : start + size]
        start += size


def windows(length: int, size: int) -> list[tuple[int, int, int, int]]:
    """`(start, stop, keep_start, keep_stop)` for each window of at most `size` tokens.

    All four count from the text's start. The kept parts tile `range(length)`, and each has an
    eighth of a window of context on either side, where the text has it.
    """
    if length <= size:
        return [(0, length, 0, length)] if length else []
    margin = size // 8
    cuts = [0, *range(size - margin, length, size - 2 * margin), length]
    return [(max(0, a - margin), min(length, b + margin), a, b) for a, b in pairwise(cuts)]

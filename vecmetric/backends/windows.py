"""Cuts text that is longer than a model's window into overlapping windows."""

from itertools import pairwise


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

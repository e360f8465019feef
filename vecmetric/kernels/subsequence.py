"""The longest common subsequence, by Hyyrö's bit-parallel algorithm, in linear memory."""

from typing import Any

import numpy as np

from vecmetric.kernels.jit import borrowing_kernel, subroutine, uint64
from vecmetric.kernels.pairs import over_pairs
from vecmetric.kernels.tokens import Tokens, number_pair


def common_lengths(
    hypotheses: Tokens, references: Tokens, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """`(pairs,)`: how many tokens the texts `left[k]` and `right[k]` share in the same order."""
    return over_pairs(_common_lengths, (hypotheses, references), left, right, np.empty(len(left)))


@subroutine
def common_length(text: Any, other: Any, places: Any, carries: Any) -> int:
    """Takes `text` 64 tokens at a time.

    `places` (uint64) has a zero for each number in `text`, and a last one for all higher numbers.
    """
    length, one, absent = 0, uint64(1), uint64(len(places) - 1)
    for first in range(0, len(text), 64):
        part = text[first : first + 64]
        for bit in range(len(part)):
            places[part[bit]] |= one << uint64(bit)
        unmatched = ~uint64(0)
        for j in range(len(other)):
            matches = unmatched & places[min(other[j], absent)]
            total = unmatched + matches
            carried = total + uint64(carries[j] if first else 0)
            carries[j] = (total < unmatched) | (carried < total)
            unmatched = carried | (unmatched - matches)
        for bit in range(len(part)):
            places[part[bit]] = 0
            length += (unmatched >> uint64(bit)) & one == 0
    return length


@borrowing_kernel
def _common_lengths(hyp: Tokens, ref: Tokens, left: Any, right: Any, out: Any, room: Any) -> int:
    n = m = 0
    for k in range(len(left)):
        n = max(n, hyp.offsets[left[k] + 1] - hyp.offsets[left[k]])
        m = max(m, ref.offsets[right[k] + 1] - ref.offsets[right[k]])
    needed = 11 * n + 2 * m + 10
    if needed > len(room):
        return needed
    places, spare = room[: 2 * n + 2].view(np.uint64), room[2 * n + 2 :]
    for number in range(n + 1):
        places[number] = 0
    for k in range(len(left)):
        text, other, rest = number_pair(hyp, left[k], ref, right[k], right[k] + 1, spare)
        out[k] = common_length(text, other, places, rest)
    return 0

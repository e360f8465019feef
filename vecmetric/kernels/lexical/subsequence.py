"""ROUGE-L: the longest common subsequence, by Hyyrö's bit-parallel algorithm, in linear memory."""

from typing import Any

import numpy as np

from vecmetric.kernels.jit import Array, kernel, subroutine, uint64
from vecmetric.kernels.lexical.pairs import over_pairs
from vecmetric.kernels.lexical.scores import f_score
from vecmetric.kernels.lexical.tokens import Tokens, pair_ids


def rouge_rows(
    hypotheses: Tokens, references: Tokens, left: Array, right: Array, recall_weight: float
) -> Array:
    """Rows `[score, 1]`: the F-score of the tokens that `left[k]` and `right[k]` share in order."""
    rows = np.empty((len(left), 2))
    return over_pairs(_rouge_rows, (hypotheses, references, recall_weight), left, right, rows)


@subroutine
def _lcs_length(text: Any, other: Any, masks: Any, carries: Any, cancelled: Any) -> int:
    """`masks` is zeroed: a bit mask of 64 positions for each id in `text`, and one for others."""
    length, one, absent = 0, uint64(1), uint64(len(masks) - 1)
    for first in range(0, len(text), 64):
        if cancelled[0]:
            break
        block = text[first : first + 64]
        for bit in range(len(block)):
            masks[block[bit]] |= one << uint64(bit)
        unmatched = ~uint64(0)
        for j in range(len(other)):
            matches = unmatched & masks[min(other[j], absent)]
            total = unmatched + matches
            carried = total + uint64(carries[j] if first else 0)
            carries[j] = (total < unmatched) | (carried < total)
            unmatched = carried | (unmatched - matches)
        for bit in range(len(block)):
            masks[block[bit]] = 0
            length += (unmatched >> uint64(bit)) & one == 0
    return length


@kernel
def _rouge_rows(
    hyp: Tokens, ref: Tokens, recall_weight: float, batch: Any, scratch: Any, cancelled: Any
) -> int:
    (left, right, rows), n, m = batch, 0, 0
    for k in range(len(left)):
        n = max(n, hyp.offsets[left[k] + 1] - hyp.offsets[left[k]])
        m = max(m, ref.offsets[right[k] + 1] - ref.offsets[right[k]])
    needed = 11 * n + 2 * m + 10  # Masks 2n + 2, ids n + m, hash table 8n + 8, carries m.
    if needed > len(scratch):
        return needed
    masks, spare = scratch[: 2 * n + 2].view(np.uint64), scratch[2 * n + 2 :]
    for token_id in range(n + 1):
        masks[token_id] = 0
    for k in range(len(left)):
        text, other, rest = pair_ids(hyp, left[k], ref, right[k], right[k] + 1, spare)
        common = _lcs_length(text, other, masks, rest, cancelled)
        rows[k, 0], rows[k, 1] = 100 * f_score(common, len(text), len(other), recall_weight), 1
    return 0

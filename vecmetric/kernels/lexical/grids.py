"""N-gram statistics of every text against every other, from n-gram ids that a whole tile shares."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vecmetric.kernels.jit import Array, kernel
from vecmetric.kernels.lexical.ngrams import extend_ngrams, finish_bleu, finish_chrf
from vecmetric.kernels.lexical.tokens import Tokens, first_occurrences
from vecmetric.kernels.threads import map_slices

_TILE_ROWS = 32  # Few enough that a hundred texts already spread over several threads.
_TILE_COLUMNS = 512  # Keeps a tile's statistics to a few megabytes.
_TILE_SYMBOLS = 1 << 20  # Long texts get smaller tiles, which bounds the scratch buffer.


class Grid:
    """Texts as strings of words or of characters, for BLEU's rows or for chrF's."""

    def __init__(self, tokens: Tokens, order: int, *, words: bool, bleu: bool = False) -> None:
        self._symbols = first_occurrences(tokens) if words else tokens.symbols
        self._cuts = tokens.offsets if words else tokens.bounds[tokens.offsets].astype(np.int64)
        self._order, self._bleu = order, bleu
        self.longest = int(np.diff(self._cuts).max())

    def rows(self, left: Array, right: Array) -> Array:
        """`(len(left), len(right), width)`: sacreBLEU's statistics."""
        texts = np.concatenate([left, right])
        starts = self._cuts[texts]
        cuts = np.concatenate([[0], np.cumsum(self._cuts[texts + 1] - starts)])
        symbols = self._symbols[np.arange(cuts[-1]) + np.repeat(starts - cuts[:-1], np.diff(cuts))]
        width = 2 + 2 * self._order if self._bleu else 3 * self._order
        rows = np.empty((len(left), len(right), width))
        scratch = np.empty(12 * len(symbols) + 8, np.uint32)  # Four arrays and a hash table.
        _fill_rows(symbols, cuts, self._order, self._bleu, rows, scratch)
        return rows


def grid_scores(
    grids: list[Grid], score_rows: Callable[[Array], Array], left: Array, right: Array
) -> Array:
    """`(len(left), len(right))`: the scores of the rows of `grids` joined, a tile at a time."""
    scores = np.empty((len(left), len(right)))
    texts_per_tile = _TILE_SYMBOLS // (max(grid.longest for grid in grids) + 1) + 1
    columns = min(_TILE_COLUMNS, texts_per_tile)

    def work(start: int, stop: int) -> None:
        for first in range(0, len(right), columns):
            parts = [grid.rows(left[start:stop], right[first : first + columns]) for grid in grids]
            rows = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
            scores[start:stop, first : first + columns] = score_rows(rows)

    map_slices(work, len(left), min(_TILE_ROWS, texts_per_tile))
    return scores


@kernel
def _fill_rows(symbols: Any, cuts: Any, order: int, bleu: bool, rows: Any, scratch: Any) -> None:
    """The k-th occurrence of an n-gram in a reference matches if the hypothesis has k or more."""
    size, (height, width, _) = len(symbols), rows.shape
    prefixes, ids = scratch[:size], scratch[size : 2 * size]
    ranks, counts = scratch[2 * size : 3 * size], scratch[3 * size : 4 * size]
    for p in range(size):
        prefixes[p] = counts[p] = 0
    for skip in range(order):
        extend_ngrams(ids, prefixes, symbols[skip:], scratch[4 * size :])
        # References first, as the hypotheses read their ranks.
        for text in range(height + width - 1, -1, -1):
            own = ids[cuts[text] : max(cuts[text + 1] - skip, 0)]
            for p in range(len(own)):
                ranks[cuts[text] + p] = counts[own[p]]
                counts[own[p]] += 1
            for j in range(width if text < height else 0):
                start, matches = cuts[height + j], 0
                theirs = ids[start : max(cuts[height + j + 1] - skip, 0)]
                their_ranks = ranks[start:]
                for p in range(len(theirs)):
                    matches += counts[theirs[p]] > their_ranks[p]
                rows[text, j, (2 if bleu else 2 * order) + skip] = matches
            for p in range(len(own)):
                counts[own[p]] = 0
        prefixes, ids = ids, prefixes
    for i in range(height):
        for j in range(width):
            n, m = cuts[i + 1] - cuts[i], cuts[height + j + 1] - cuts[height + j]
            if bleu:
                finish_bleu(rows[i, j], n, m)
            else:
                finish_chrf(rows[i, j], n, m)

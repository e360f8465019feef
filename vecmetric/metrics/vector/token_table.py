"""Encodes each token of the `fast` backend once, since its vector never depends on its text."""

import math
import sys
from dataclasses import dataclass

import numpy as np

from vecmetric import kernels
from vecmetric.backends.base import Embedded, ragged_counts
from vecmetric.backends.table import TableBackend
from vecmetric.formulas.arrays import aligned_zeros
from vecmetric.formulas.model import Encoded, Scorer
from vecmetric.kernels.threads import ProcessLock

_TABLE_BYTES = 64 << 20  # Holds several languages' tokens. A full table gives way to an empty one.

# A fork may interrupt another thread's filling, whose rows do not count until it ends.
_filling = ProcessLock()


@dataclass(slots=True)
class _Rows:
    """Row i, below `count`, is of the token `ids[i]`. It never changes once it counts."""

    vectors: np.ndarray
    features: np.ndarray
    ids: np.ndarray
    places: np.ndarray
    """For each token id, its row if it has one."""
    count: int = 0


class TokenTable:
    """What a model's `encode` makes of each token that has been met. Threads can share it."""

    def __init__(self, backend: TableBackend, scorer: Scorer) -> None:
        self._pretrained, self._lowercase = backend.pretrained, backend.lowercase
        self._scorer = scorer
        self._shapes = scorer.row_shapes(len(self._pretrained.mean))
        self._row_bytes = sum(map(math.prod, self._shapes)) * np.dtype(np.float32).itemsize
        self._rows = self._empty_rows(_TABLE_BYTES // self._row_bytes)

    def encode(self, texts: list[str]) -> tuple[Encoded, np.ndarray, np.ndarray, int]:
        """The texts; the counts of their tokens and of the known ones; and the bytes they add."""
        pretrained, assign = self._pretrained, kernels.unigram.assign_rows
        tokens, offsets = segmented = pretrained.subwords.segment(texts, self._lowercase)
        ids, lengths = np.empty(len(tokens), np.int64), np.empty(len(texts), np.int64)
        with _filling.lock:
            rows = self._rows
            count, highest = assign(segmented, (rows.places, rows.ids), rows.count, ids, lengths)
            if count < 0:
                needed = len(np.unique(tokens[:, 0]))
                rows = self._rows = self._empty_rows(max(_TABLE_BYTES // self._row_bytes, needed))
                count, highest = assign(segmented, (rows.places, rows.ids), 0, ids, lengths)
            all_known = highest < pretrained.subwords.size
            if added := count - rows.count:
                new = slice(rows.count, count)
                table, places = pretrained.locate(rows.ids[new], all_known)
                out = rows.vectors[new], rows.features[new]
                self._scorer.encode_rows(table, places, pretrained.mean, out)
                rows.count = count
        known = (
            lengths
            if all_known
            else ragged_counts(tokens[:, 0] < pretrained.subwords.size, offsets)
        )
        encoded = Encoded(Embedded(rows.vectors, ids, offsets), rows.features)
        return encoded, lengths, known, added * self._row_bytes + ids.nbytes

    def _empty_rows(self, capacity: int) -> _Rows:
        """The system gives these arrays memory only as they are filled."""
        vectors, features = (aligned_zeros(capacity, *shape) for shape in self._shapes)
        places = np.zeros(self._pretrained.subwords.size + sys.maxunicode + 1, np.int32)
        return _Rows(vectors, features, np.empty(capacity, np.int64), places)

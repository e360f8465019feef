"""Cuts a corpus into blocks of bounded size, and keeps the references' prepared blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from vecmetric.core.inputs import References

Bounds = tuple[int, int]
_CACHE_BYTES = 512 << 20


@dataclass
class ReferenceCache:
    """References, and as many of their prepared blocks as fit in `_CACHE_BYTES`."""

    references: References
    blocks: dict[Bounds, Any] = field(default_factory=dict)
    nbytes: int = 0

    def __len__(self) -> int:
        return len(self.references)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.references,)

    def keep(self, bounds: Bounds, block: Any) -> None:
        self.nbytes += block.nbytes
        if self.nbytes <= _CACHE_BYTES:
            self.blocks[bounds] = block


def block_bounds(outputs: list[list[str]], references: References, size: int) -> list[Bounds]:
    """Blocks of about `size` characters of references, cut again where hypotheses are far longer.

    So cached blocks fit every ordinary system.
    """
    bounds = []
    for start, stop in _cut(_running_length(references.texts)[references.offsets[1:] - 1], size):
        longest = max((texts[start:stop] for texts in outputs), key=lambda t: sum(map(len, t)))
        if sum(map(len, longest)) <= 4 * size:
            bounds.append((start, stop))
        else:
            bounds += [(start + a, start + b) for a, b in _cut(_running_length(longest), size)]
    return bounds


def _running_length(texts: list[str]) -> np.ndarray:
    # The constant bounds how many empty texts a block holds.
    return np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 32)


def _cut(ends: np.ndarray, size: int) -> Iterator[Bounds]:
    """Runs of segments of about `size` characters, all much alike, from the segments' `ends`."""
    blocks = -(-int(ends[-1]) // size)
    cuts = np.flatnonzero(np.diff((ends - 1) * blocks // ends[-1])) + 1
    return pairwise([0, *cuts.tolist(), len(ends)])

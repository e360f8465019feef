"""Checked texts: a whole corpus, and the batches of bounded size that a metric gets from it."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from vecmetric.core.blocks import Bounds, cut
from vecmetric.core.inputs import References, is_blank
from vecmetric.kernels.threads import map_slices

T = TypeVar("T")
_CACHE_BYTES = 512 << 20  # Past this, cached references are prepared again at each call.
_TEXT_OVERHEAD = 32  # Added to each text's length, to bound how many empty texts a block holds.


class Batch(NamedTuple):
    """One system's hypotheses for some segments. What the metric does not read is `None`."""

    hypotheses: list[str]
    references: References | None
    sources: list[str] | None
    memo: dict[Any, Any] | None = None
    """Work on the references and sources that other systems reuse; `None` if there are none."""

    def once(self, key: Any, make: Callable[[], T]) -> T:
        """`make()`, kept for other systems and later calls. It must not read the hypotheses."""
        if self.memo is None:
            return make()
        if key not in self.memo:
            self.memo[key] = make()
        return self.memo[key]

    def per_reference(self) -> "Batch":
        """A batch with a segment for each reference, which repeats its hypothesis and source."""
        if self.references is None or len(self.references.texts) == len(self.hypotheses):
            return self
        segments = self.references.segments.tolist()
        hypotheses = [self.hypotheses[i] for i in segments]
        sources = self.sources and [self.sources[i] for i in segments]
        return Batch(hypotheses, References.single(self.references.texts), sources, self.memo)

    def blank_segments(self) -> np.ndarray:
        """`(n,)`: whether the hypothesis is blank, as are its references or else its source."""
        others: Any = list(map(is_blank, self.sources)) if self.sources else False
        if self.references is not None:
            blank = list(map(is_blank, self.references.texts))
            others = np.logical_and.reduceat(blank, self.references.offsets[:-1])
        return np.logical_and(list(map(is_blank, self.hypotheses)), others)


@dataclass
class Cache:
    """A metric's own references, and as many blocks' memos as fit in `_CACHE_BYTES`."""

    references: References | None
    memos: dict[Bounds, dict[Any, Any]] = field(default_factory=dict)
    nbytes: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.references,)

    def keep(self, bounds: Bounds, memo: dict[Any, Any]) -> None:
        if bounds not in self.memos:
            self.nbytes += _memory(memo)
            if self.nbytes <= _CACHE_BYTES:
                self.memos[bounds] = memo


class CheckedCorpus(NamedTuple):
    """Each system's hypotheses, what the metric reads beside them, and the cache that applies."""

    systems: list[list[str]]
    references: References | None
    sources: list[str] | None
    cache: Cache | None

    def map_blocks(
        self, work: Callable[[list[Batch]], T], size: int, threaded: bool, together: bool = False
    ) -> list[T]:
        """`work` on the systems' batches for each block of about `size` characters, in order.

        With `together`, batches get no memo unless another system or a later call could use it.
        """
        blocks = self._bounds(size)
        has_memo = not together or self.cache is not None or len(self.systems) > 1

        def run(index: int, _: int = 0) -> T:
            start, stop = bounds = blocks[index]
            references = self.references and self.references.slice(start, stop)
            sources = self.sources and self.sources[start:stop]
            memo = self.cache.memos.get(bounds, {}) if self.cache else {}
            beside = references, sources, memo if has_memo else None
            result = work([Batch(s[start:stop], *beside) for s in self.systems])
            if self.cache:
                self.cache.keep(bounds, memo)
            return result

        return map_slices(run, len(blocks), 1) if threaded else list(map(run, range(len(blocks))))

    def _bounds(self, size: int) -> list[Bounds]:
        """Blocks follow the references or sources, so that cached ones fit every ordinary system.

        A block is cut again only where one system's hypotheses are over four times that size.
        """
        if self.references is None:
            ends = _running_length(self.sources or self.systems[0])
        else:
            ends = _running_length(self.references.texts)[self.references.offsets[1:] - 1]
        bounds = []
        for start, stop in cut(ends, size):
            longest = max((s[start:stop] for s in self.systems), key=lambda t: sum(map(len, t)))
            if sum(map(len, longest)) <= 4 * size:
                bounds.append((start, stop))
            else:
                bounds += [(start + a, start + b) for a, b in cut(_running_length(longest), size)]
        return bounds


def _running_length(texts: list[str]) -> np.ndarray:
    return np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + _TEXT_OVERHEAD)


def _memory(kept: Any) -> int:
    """About how many bytes a memo holds."""
    if hasattr(kept, "nbytes"):
        return kept.nbytes
    parts = kept.values() if type(kept) is dict else kept if type(kept) in (list, tuple) else ()
    return sys.getsizeof(kept) + sum(map(_memory, parts))

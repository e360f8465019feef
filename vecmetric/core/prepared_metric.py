"""The base of metrics whose work on each text alone is worth doing only once."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from vecmetric.core.batch import Batch
from vecmetric.core.metric import Metric, grid_in_chunks

_FIRST, _SECOND = np.array([0]), np.array([1])


class Pairs(NamedTuple):
    """Prepared texts. Pair k is `hypotheses[left[k]]` against `references[right[k]]`.

    Its source is `sources[segment[k]]`. Without references, `references` and `right` are `None`.
    `sources` is `None` unless they were given and prepared as texts of their own.
    """

    hypotheses: Any
    references: Any
    left: np.ndarray
    right: Any
    sources: Any = None
    segment: Any = None

    def take(self, chosen: Any) -> "Pairs":
        """The pairs at these positions, or in this slice."""
        right = None if self.right is None else self.right[chosen]
        segment = None if self.segment is None else self.segment[chosen]
        return Pairs(
            self.hypotheses, self.references, self.left[chosen], right, self.sources, segment
        )


class PreparedMetric(Metric):
    """`batch_rows` in two steps: `prepare` for each text alone, then `pair_rows`.

    References and sources are then prepared once for all systems, and MBR's candidates once each.
    """

    prepares_with_source: bool = False
    """Whether a text is prepared together with its source, as by a translation model's decoder.
    If not, the sources that the metric reads go through `prepare` as texts of their own."""

    @abstractmethod
    def prepare(self, texts: list[str], sources: list[str] | None) -> Any:
        """The work on each text alone. The result's `nbytes` counts toward the cache's limit."""

    @abstractmethod
    def pair_rows(self, pairs: Pairs) -> np.ndarray:
        """`(pairs, width)`: the row that each pair would have as a segment with one reference."""

    def multi_reference_rows(self, pairs: Pairs, starts: np.ndarray) -> np.ndarray:
        """One row for each segment, whose pairs begin at `starts`. By default the best counts."""
        return self.best_rows(self.pair_rows(pairs), pairs.left, starts)

    def batch_rows(self, batch: Batch) -> np.ndarray:
        pairs = self.prepare_batch(batch)
        if batch.references is None or len(pairs.left) == len(batch.hypotheses):
            return self.pair_rows(pairs)
        return self.multi_reference_rows(pairs, batch.references.offsets[:-1])

    def prepare_batch(self, batch: Batch) -> Pairs:
        """Each hypothesis against each of its references."""
        hypotheses, references, sources, memo = batch
        if (
            memo is None
            and sources is None
            and references is not None
            and len(references.texts) == 1
        ):
            both = self.prepare(hypotheses + references.texts, None)  # The usual sentence call.
            return Pairs(both, both, _FIRST, _SECOND)
        count = len(hypotheses)
        beside = sources if self.prepares_with_source else None
        left = np.arange(count) if references is None else references.segments
        alone = segment = None
        if sources and not beside:
            alone, places = batch.once("sources", lambda: self._prepare_distinct(sources))
            segment = places[left]
        if references is None:
            return Pairs(self.prepare(hypotheses, beside), None, left, None, alone, segment)
        texts, repeated = references.texts, beside and [beside[i] for i in left]
        if memo is None:  # Nothing is kept, and for a sentence one call is quicker than two.
            both = self.prepare(hypotheses + texts, beside and beside + (repeated or []))
            return Pairs(both, both, left, np.arange(count, count + len(texts)), alone, segment)
        kept = batch.once("references", lambda: self.prepare(texts, repeated))
        own = self.prepare(hypotheses, beside)
        return Pairs(own, kept, left, np.arange(len(texts)), alone, segment)

    def _prepare_distinct(self, sources: list[str]) -> tuple[Any, np.ndarray]:
        """The distinct sources, prepared, and each source's place among them."""
        place = {text: i for i, text in enumerate(dict.fromkeys(sources))}
        return self.prepare(list(place), None), np.array([place[text] for text in sources])

    def grid_scores(
        self, texts: list[str], left: np.ndarray, right: np.ndarray, source: str | None
    ) -> np.ndarray:
        sources = None if source is None else [source] * len(texts)
        each = self.prepare_batch(Batch(texts, None, sources))

        def scores(i: np.ndarray, j: np.ndarray) -> np.ndarray:
            pairs = each.take(i)._replace(references=each.hypotheses, right=j)
            return self.score_rows(self.pair_rows(pairs))

        return grid_in_chunks(scores, left, right)

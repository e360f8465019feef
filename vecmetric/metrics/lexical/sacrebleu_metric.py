"""What BLEU, chrF and TER share: sacreBLEU's own numbers, from its code or from kernels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from vecmetric import kernels
from vecmetric.core.batch import Batch
from vecmetric.core.metric import Metric, Streams, Texts, grid_in_chunks
from vecmetric.core.prepared_metric import PreparedMetric
from vecmetric.metrics.lexical import route
from vecmetric.text.languages import warn_if_unsplit

# The members of sacreBLEU's classes whose work the kernels take over.
_HOOKS = frozenset({
    "_preprocess_segment", "_extract_reference_info", "_compute_segment_statistics",
    "_compute_score_from_stats", "_get_closest_ref_len", "compute_bleu", "_remove_punctuation",
    "_get_match_statistics", "_compute_f_score", "_extract_corpus_statistics",
    "_aggregate_and_compute", "_PUNCTS",
})  # fmt: skip


class Views(NamedTuple):
    """The same texts as two `Tokens`, which under most options are one object."""

    first: Any
    second: Any

    @property
    def nbytes(self) -> int:
        return self.first.nbytes + (self.second is not self.first) * self.second.nbytes


class SacrebleuMetric(PreparedMetric):
    """Comes before a sacreBLEU class among the bases, and gives that class's statistics.

    `route` says whether the kernels count, or the inherited code.
    """

    keeps_blank_references = True
    block_characters = 1 << 16
    _default_tokenizer: Any = False  # The tokenizer, if it splits at spaces and nobody chose it.
    _overrides_hooks = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        owners = (next((c for c in cls.__mro__ if hook in vars(c)), Metric) for hook in _HOOKS)
        packages = {owner.__module__.partition(".")[0] for owner in owners}
        cls._overrides_hooks = not packages <= {"sacrebleu", "vecmetric"}

    @property
    def _is_customised(self) -> bool:  # type: ignore[override]
        """Whether a user's code stands in a hook. The kernels would pass over it."""
        return self._overrides_hooks or any(map(vars(self).get, _HOOKS))

    @property
    def follows_script(self) -> bool:  # type: ignore[override]
        return vars(self).get("tokenizer") is self._default_tokenizer and not self._is_customised

    @property
    def _uses_kernels(self) -> bool:
        return route.kernels_count() and not self._is_customised

    threaded = _uses_kernels

    def before_scoring(self, systems: list[list[str]], references: list[str]) -> None:
        warn_if_unsplit(self, references)
        if not (route.kernels_count() or self._is_customised):
            route.kernels_count([(self.key, self)], *systems, references)

    def system_statistics(
        self,
        systems: Sequence[Texts],
        references: Streams | None = None,
        *,
        sources: Texts | None = None,
    ) -> np.ndarray:
        if self._is_customised:
            return np.array([self._extract_corpus_statistics(s, references) for s in systems])
        return super().system_statistics(systems, references, sources=sources)

    def _extract_corpus_statistics(self, hypotheses: Texts, references: Streams | None) -> Any:
        return super().system_statistics([hypotheses], references)[0].tolist()

    def batch_rows(self, batch: Batch) -> np.ndarray:
        if self._uses_kernels:
            return super().batch_rows(batch)
        references: Any = batch.references

        def row(segment: int, hypothesis: str) -> Any:
            texts = map(self._preprocess_segment, references[segment])
            info = batch.once(("python", segment), lambda: self._extract_reference_info([*texts]))
            return self._compute_segment_statistics(self._preprocess_segment(hypothesis), info)

        return np.array([row(*numbered) for numbered in enumerate(batch.hypotheses)])

    def grid_scores(
        self, texts: list[str], left: np.ndarray, right: np.ndarray, source: str | None
    ) -> np.ndarray:
        if self._is_customised:
            array: Any = np.array(texts, object)
            return grid_in_chunks(
                lambda i, j: self.segment_scores(array[i], [array[j]]), left, right
            )
        if grids := self._ngram_grids(texts):
            return kernels.grids.grid_scores(grids, self.score_rows, left, right)
        return super().grid_scores(texts, left, right, source)

    def _ngram_grids(self, texts: list[str]) -> list[Any]:
        """For a metric that counts n-grams: the tables that compare all `texts` at once."""
        return []

    def _run_formula(self, rows: np.ndarray, kernel: str, *options: Any) -> np.ndarray:
        """`score_rows` by a kernel of `kernels.scores`, or by the inherited formula."""
        if rows.ndim != 2:
            flat = rows.reshape(-1, rows.shape[-1])
            return self._run_formula(flat, kernel, *options).reshape(rows.shape[:-1])
        rows = rows.astype(np.float64, "C")
        if self._is_customised or not route.kernels_score(len(rows)):
            return self._inherited_scores(rows)
        scores = np.empty(len(rows))
        getattr(kernels.scores, kernel)(rows, *options, scores)
        return scores

    def _inherited_scores(self, rows: np.ndarray) -> np.ndarray:
        scores = [self.score_total(row).score for row in rows.reshape(-1, rows.shape[-1])]
        return np.reshape(scores, rows.shape[:-1])


def check_order(name: str, value: Any, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} is {value!r}: pass a whole number of at least {least}")

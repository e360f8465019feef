"""What BLEU, chrF and TER share: sacreBLEU's own numbers, from its code or from kernels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from vecmetric import kernels
from vecmetric.core import inputs
from vecmetric.core.inputs import References
from vecmetric.core.metric import Metric, Texts
from vecmetric.kernels import startup
from vecmetric.metrics.lexical.python_cost import counting_seconds
from vecmetric.text.languages import warn_if_unsplit

_SCORE_SECONDS = 8e-6
# The methods of sacreBLEU's classes whose work the kernels take over.
_HOOKS = frozenset({
    "_preprocess_segment", "_extract_reference_info", "_compute_segment_statistics",
    "_compute_score_from_stats", "_get_closest_ref_len", "compute_bleu", "_remove_punctuation",
    "_get_match_statistics", "_compute_f_score",
})  # fmt: skip


class Views(NamedTuple):
    """The same texts as two `Tokens`, which under most options are one object."""

    first: Any
    second: Any

    @property
    def nbytes(self) -> int:
        return self.first.nbytes + (self.second is not self.first) * self.second.nbytes


class ExactMetric(Metric):
    """Comes before a sacreBLEU class among the bases, and gives that class's statistics.

    Until a process has done enough work to pay for starting numba, the inherited code counts.
    """

    _keeps_blank_references = True
    _threaded = True
    _block_characters = 1 << 16
    _overrides_hooks = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        owners = (next((c for c in cls.__mro__ if hook in vars(c)), Metric) for hook in _HOOKS)
        packages = {owner.__module__.partition(".")[0] for owner in owners}
        cls._overrides_hooks = not packages <= {"sacrebleu", "vecmetric"}

    @property
    def _is_customised(self) -> bool:
        """Whether a user's code stands in a hook. The kernels would pass over it."""
        return self._overrides_hooks or any(map(vars(self).get, _HOOKS))

    def pairwise_scores(
        self, hypotheses: Texts, references: Texts, *, source: str | None = None
    ) -> np.ndarray:
        references = inputs.check_texts(references, "references", self.max_characters)
        warn_if_unsplit(self, references)
        if not self._is_customised:
            return super().pairwise_scores(hypotheses, references, source=source)
        texts = inputs.check_texts(hypotheses, "hypotheses", self.max_characters)
        self._note_call(1)
        scores = [
            [self._compute_score_from_stats(row).score for row in self._inherited_rows(texts, [r])]
            for r in references
        ]
        return np.reshape(scores, (len(references), len(texts))).T

    def _kernels_pay(self, *sides: Sequence[str]) -> bool:
        if self._is_customised:
            return False
        costs = (counting_seconds(self.key.rstrip("+"), self, texts) for texts in sides)
        return startup.is_paid() or startup.worth_starting(sum(costs))

    def _inherited_rows(self, outputs: Sequence[str], references: Sequence[str]) -> list[Any]:
        """Each of `outputs` against one segment's `references`."""
        info = self._extract_reference_info([self._preprocess_segment(r) for r in references])
        return [
            self._compute_segment_statistics(self._preprocess_segment(o), info) for o in outputs
        ]

    def _run_formula(self, rows: np.ndarray, kernel: str, *options: Any) -> np.ndarray:
        """`score_rows` by a kernel of `kernels.scores`, or by the inherited formula."""
        flat = np.require(rows.reshape(-1, rows.shape[-1]), np.float64, ["C", "W"])
        if not self._is_customised and startup.worth_starting(_SCORE_SECONDS * len(flat)):
            scores = np.empty(len(flat))
            getattr(kernels.scores, kernel)(flat, *options, scores)
        else:
            scores = self._inherited_scores(flat)
        return scores.reshape(rows.shape[:-1])

    def _inherited_scores(self, rows: np.ndarray) -> np.ndarray:
        scores = [self.score_total(row).score for row in rows.reshape(-1, rows.shape[-1])]
        return np.reshape(scores, rows.shape[:-1])

    def _sentence_row(self, texts: list[str], source: str | None) -> np.ndarray:
        warn_if_unsplit(self, texts[1:])
        if self._kernels_pay(texts):
            return super()._sentence_row(texts, source)
        return np.array(self._inherited_rows(texts[:1], texts[1:])[0])

    def _corpus_rows(
        self, outputs: list[list[str]], references: References, sources: Any, cache: Any
    ) -> np.ndarray:
        warn_if_unsplit(self, references.texts)
        if self._kernels_pay(*outputs, references.texts):
            return super()._corpus_rows(outputs, references, sources, cache)
        rows = [
            self._inherited_rows(segment, references.texts[start:stop])
            for *segment, (start, stop) in zip(*outputs, pairwise(references.offsets), strict=True)
        ]
        return np.ascontiguousarray(np.swapaxes(rows, 0, 1))


def check_order(name: str, value: Any, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} is {value!r}: pass a whole number of at least {least}")

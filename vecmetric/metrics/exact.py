"""What BLEU, chrF and TER share: sacreBLEU's own numbers, from its code or from kernels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from vecmetric import kernels
from vecmetric.inputs import References
from vecmetric.kernels import startup
from vecmetric.metric import Metric
from vecmetric.python_cost import counting_seconds

_SCORE_SECONDS = 8e-6
_COUNTING_HOOKS = ("_preprocess_segment", "_extract_reference_info", "_compute_segment_statistics")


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
    _is_customised = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Kernels would pass over what a user's subclass does in these hooks.
        cls._is_customised |= any(hook in vars(cls) for hook in _COUNTING_HOOKS)

    def _kernels_pay(self, *sides: Sequence[str]) -> bool:
        if self._is_customised:
            return False
        costs = (counting_seconds(self.key, self, texts) for texts in sides)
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
        if startup.worth_starting(_SCORE_SECONDS * len(flat)):
            scores = np.empty(len(flat))
            getattr(kernels.scores, kernel)(flat, *options, scores)
        else:
            scores = np.array([self.score_total(row).score for row in flat])
        return scores.reshape(rows.shape[:-1])

    def _sentence_row(self, texts: list[str], source: str | None) -> np.ndarray:
        if self._kernels_pay(texts):
            return super()._sentence_row(texts, source)
        return np.array(self._inherited_rows(texts[:1], texts[1:])[0])

    def _corpus_rows(
        self, outputs: list[list[str]], references: References, sources: Any, cache: Any
    ) -> np.ndarray:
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

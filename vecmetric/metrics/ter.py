"""Translation edit rate."""

import numpy as np
from sacrebleu import metrics

from vecmetric import kernels
from vecmetric.languages import base_language
from vecmetric.metric import Streams
from vecmetric.metrics.exact import ExactMetric, Views


class TER(ExactMetric, metrics.TER):
    """sacreBLEU's TER: the same options, statistics, scores and signatures. Lower is better.

    `trg_lang` is accepted, as by every metric, and changes nothing.
    """

    key = "ter"
    higher_is_better = False
    max_characters = 2_000_000
    _block_characters = 1 << 15

    def __init__(
        self,
        normalized: bool = False,
        no_punct: bool = False,
        asian_support: bool = False,
        case_sensitive: bool = False,
        references: Streams | None = None,
        *,
        trg_lang: str = "",
    ) -> None:
        super().__init__(normalized, no_punct, asian_support, case_sensitive)
        self.trg_lang = base_language(trg_lang)
        self.cache(references)

    def _prepare(self, texts: list[str], sources: list[str] | None) -> Views:
        """The tokens of each text as a hypothesis, and as a reference."""
        if self.normalized or self.no_punct:
            texts = list(map(self._preprocess_segment, texts))
        elif not self.case_sensitive:
            texts = list(map(str.lower, texts))
        once = twice = kernels.tokens.tokenize(texts, kernels.characters.SPACED)
        if self.normalized:  # sacreBLEU normalizes references twice, which can split more.
            texts = list(map(self._preprocess_segment, texts))
            twice = kernels.tokens.tokenize(texts, kernels.characters.SPACED)
        return Views(once, twice)

    def _pair_rows(
        self, hypotheses: Views, references: Views, left: np.ndarray, right: np.ndarray
    ) -> np.ndarray:
        rows = np.empty((len(left), 2))
        rows[:, 0] = kernels.edits.edit_counts(hypotheses.first, references.second, left, right)
        rows[:, 1] = references.second.lengths(right)
        return rows

    def _best_rows(self, rows: np.ndarray, left: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The fewest edits, and the references' mean length."""
        lengths = np.add.reduceat(rows[:, 1], starts) / np.bincount(left)
        return np.column_stack([np.minimum.reduceat(rows[:, 0], starts), lengths])

    def score_rows(self, rows: np.ndarray) -> np.ndarray:
        edits, length = rows[..., 0], rows[..., 1]
        return 100 * np.where(length > 0, edits / np.where(length > 0, length, 1), edits > 0)

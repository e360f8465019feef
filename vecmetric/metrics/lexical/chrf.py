"""chrF and chrF++."""

from typing import Any

import numpy as np
from sacrebleu import metrics

from vecmetric import kernels
from vecmetric.core.metric import Streams
from vecmetric.metrics.lexical.exact import ExactMetric, Views, check_order
from vecmetric.text.languages import base_language


class CHRF(ExactMetric, metrics.CHRF):
    """sacreBLEU's chrF: the same options, statistics, scores and signatures.

    `trg_lang` is accepted, as by every metric, and changes nothing.
    """

    key = "chrf"
    max_characters = 20_000_000

    def __init__(
        self,
        char_order: int = metrics.CHRF.CHAR_ORDER,
        word_order: int = metrics.CHRF.WORD_ORDER,
        beta: int = metrics.CHRF.BETA,
        lowercase: bool = False,
        whitespace: bool = False,
        eps_smoothing: bool = False,
        references: Streams | None = None,
        *,
        trg_lang: str = "",
    ) -> None:
        check_order("word_order", word_order, 0)
        check_order("char_order", char_order, 0 if word_order else 1)
        super().__init__(char_order, word_order, beta, lowercase, whitespace, eps_smoothing)
        self.trg_lang = base_language(trg_lang)
        self.cache(references)

    def _prepare(self, texts: list[str], sources: list[str] | None) -> Views:
        """The tokens whose characters are counted, and the words."""
        tokenize, alphabets = kernels.tokens.tokenize, kernels.characters
        if self.lowercase:
            texts = list(map(str.lower, texts))
        words = tokenize(texts, alphabets.CHRF_WORDS if self.word_order else alphabets.SPACED)
        return Views(tokenize(texts, alphabets.WHOLE) if self.whitespace else words, words)

    def _pair_rows(
        self, hypotheses: Any, references: Any, left: np.ndarray, right: np.ndarray
    ) -> np.ndarray:
        parts = [
            kernels.ngrams.chrf_rows(hypotheses[k], references[k], left, right, order, bool(k))
            for k, order in enumerate((self.char_order, self.word_order))
            if order
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def _grid_scores(self, prepared: Any, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        grids = [
            kernels.grids.Grid(prepared[k], order, words=bool(k))
            for k, order in enumerate((self.char_order, self.word_order))
            if order
        ]
        return kernels.grids.grid_scores(grids, self.score_rows, left, right)

    def score_rows(self, rows: np.ndarray) -> np.ndarray:
        return self._run_formula(rows, "chrf", float(self.beta**2), bool(self.eps_smoothing))


class CHRFPlusPlus(CHRF):
    """chrF++, which also counts word unigrams and bigrams. The other options are `CHRF`'s."""

    key = "chrf++"

    def __init__(self, *, word_order: int = 2, **options: Any) -> None:
        super().__init__(word_order=word_order, **options)

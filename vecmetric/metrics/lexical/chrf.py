"""chrF and chrF++."""

from typing import Any

import numpy as np
from sacrebleu import metrics

from vecmetric import kernels
from vecmetric.core.metric import Streams
from vecmetric.core.prepared_metric import Pairs
from vecmetric.metrics.lexical.sacrebleu_metric import SacrebleuMetric, Views, check_order
from vecmetric.text.languages import base_language


class CHRF(SacrebleuMetric, metrics.CHRF):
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

    def prepare(self, texts: list[str], sources: list[str] | None) -> Views:
        """The tokens whose characters are counted, and the words."""
        tokenize, alphabets = kernels.tokens.tokenize, kernels.characters
        if self.lowercase:
            texts = list(map(str.lower, texts))
        words = tokenize(texts, alphabets.CHRF_WORDS if self.word_order else alphabets.SPACED)
        return Views(tokenize(texts, alphabets.WHOLE) if self.whitespace else words, words)

    def pair_rows(self, pairs: Pairs) -> np.ndarray:
        hypotheses, references, left, right = pairs[:4]
        count, parts = kernels.ngrams.chrf_rows, []
        if self.char_order:
            parts.append(count(hypotheses[0], references[0], left, right, self.char_order, False))
        if self.word_order:
            parts.append(count(hypotheses[1], references[1], left, right, self.word_order, True))
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def _ngram_grids(self, texts: list[str]) -> list[Any]:
        prepared = self.prepare(texts, None)
        return [
            kernels.grids.Grid(prepared[k], order, words=bool(k))
            for k, order in enumerate((self.char_order, self.word_order))
            if order
        ]

    def score_rows(self, rows: np.ndarray) -> np.ndarray:
        return self._run_formula(rows, "chrf", float(self.beta**2), bool(self.eps_smoothing))


class CHRFPlusPlus(CHRF):
    """chrF++, which also counts word unigrams and bigrams. The other options are `CHRF`'s."""

    key = "chrf++"

    def __init__(self, *, word_order: int = 2, **options: Any) -> None:
        super().__init__(word_order=word_order, **options)

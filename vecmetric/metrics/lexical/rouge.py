"""ROUGE-L."""

from typing import Any

import numpy as np

from vecmetric import kernels
from vecmetric.core.mean_metric import MeanMetric, changed
from vecmetric.core.metric import Streams
from vecmetric.core.prepared_metric import Pairs, PreparedMetric
from vecmetric.metrics.lexical.words import check_number, split_words, word_options


class ROUGEL(PreparedMetric, MeanMetric):
    """The F-score of the longest common subsequence of words (Lin, 2004), from 0 to 100.

    Recall counts `beta` times as much as precision. With `punctuation`, each sign is a word.
    `trg_lang` is accepted, as by every metric, and changes nothing.
    """

    key = "rougel"
    title = "ROUGE-L"
    threaded = True
    block_characters = 1 << 17

    def __init__(
        self,
        beta: float = 1.0,
        *,
        lowercase: bool = True,
        punctuation: bool = False,
        trg_lang: str = "",
        references: Streams | None = None,
    ) -> None:
        self.beta = check_number("beta", beta, 0, 1e6)
        self.lowercase, self.punctuation = bool(lowercase), bool(punctuation)
        super().__init__(trg_lang, references)

    def signature_options(self) -> dict[str, Any]:
        return {**word_options(self.lowercase, self.punctuation), "beta": self.beta}

    def name_labels(self) -> list[str]:
        return changed(self.signature_options(), {"case": "lc", "punct": "no", "beta": 1})

    def prepare(self, texts: list[str], sources: list[str] | None) -> Any:
        return split_words(texts, self.lowercase, self.punctuation)

    def pair_rows(self, pairs: Pairs) -> np.ndarray:
        return kernels.subsequence.rouge_rows(*pairs[:4], self.beta**2 / (1 + self.beta**2))

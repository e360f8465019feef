"""METEOR."""

from typing import Any

import numpy as np
import Stemmer

from vecmetric import kernels
from vecmetric.languages import base_language
from vecmetric.mean_metric import MeanMetric, changed, mean_rows
from vecmetric.metric import Streams
from vecmetric.metrics.synonyms import Synonyms, choose_synonyms
from vecmetric.metrics.words import check_number, f_score, split_words, word_options

_DEFAULTS = {"alpha": 0.9, "beta": 3.0, "gamma": 0.5}


class METEOR(MeanMetric):
    """METEOR (Banerjee and Lavie, 2005), from 0 to 100.

    Words are aligned one to one: equal words, then equal stems, then synonyms. Each stage takes
    the alignment with the fewest crossings among its largest ones, and then the fewest chunks.
    The score is `PR / (alpha P + (1 - alpha) R)` times `1 - gamma (chunks / matches) ** beta`.

    `stem` uses Snowball for `trg_lang` (English by default), where Snowball has that language.
    `synonyms` is `"wordnet"` for an installed WordNet, the path of one, or a backend, whose word
    vectors match from a cosine of `threshold`.
    """

    key = "meteor"
    title = "METEOR"

    def __init__(
        self,
        alpha: float = _DEFAULTS["alpha"],
        beta: float = _DEFAULTS["beta"],
        gamma: float = _DEFAULTS["gamma"],
        *,
        lowercase: bool = True,
        punctuation: bool = True,
        stem: bool = True,
        synonyms: Any = None,
        threshold: float = 0.7,
        trg_lang: str = "",
        references: Streams | None = None,
    ) -> None:
        self.alpha = check_number("alpha", alpha, 0, 1)
        self.beta = check_number("beta", beta, 0, 1e6)
        self.gamma = check_number("gamma", gamma, 0, 1)
        self.threshold = check_number("threshold", threshold, 0.01, 1)
        self.lowercase, self.punctuation = bool(lowercase), bool(punctuation)
        language = base_language(trg_lang) or "en"
        self._stemmer = _snowball_language(language) if stem else None
        self._synonyms: Synonyms = choose_synonyms(synonyms, language)
        super().__init__(trg_lang, references)

    def _options(self) -> dict[str, Any]:
        return {
            **word_options(self.lowercase, self.punctuation),
            "stem": self._stemmer or "none",
            "snowball": self._stemmer and Stemmer.version(),
            **self._synonyms.signature(self.threshold),
            **{name: getattr(self, name) for name in _DEFAULTS},
        }

    def _variant(self) -> list[str]:
        defaults = {"case": "lc", "punct": "yes", "stem": "en", "syn": "none", **_DEFAULTS}
        return changed({**self._options(), "snowball": None}, defaults)

    def _prepare(self, texts: list[str], sources: list[str] | None) -> Any:
        tokens = split_words(texts, self.lowercase, self.punctuation)
        firsts = kernels.tokens.first_occurrences(tokens)
        is_first = firsts == np.arange(len(firsts))
        ids, words = (np.cumsum(is_first) - 1)[firsts], tokens.strings(np.flatnonzero(is_first))
        stems = tokens
        if self._stemmer:
            # One stemmer a call, as threads cannot share one.
            stem = Stemmer.Stemmer(self._stemmer, 0).stemWord
            distinct = [(word[0].isalpha() and stem(word)) or word for word in words]
            table = kernels.tokens.tokenize(distinct, kernels.characters.WHOLE)
            stems = kernels.tokens.take(table, ids, tokens.offsets)
        return kernels.matching.Words(tokens, stems, ids, *self._synonyms.describe(words))

    def _pair_rows(
        self, hypotheses: Any, references: Any, left: np.ndarray, right: np.ndarray
    ) -> np.ndarray:
        counts = kernels.matching.match_counts(hypotheses, references, left, right, self.threshold)
        matches, chunks = counts.T
        lengths = hypotheses.tokens.lengths(left), references.tokens.lengths(right)
        penalty = self.gamma * (chunks / np.maximum(matches, 1)) ** self.beta
        return mean_rows(100 * f_score(matches, *lengths, self.alpha) * (1 - penalty))


def _snowball_language(language: str) -> str | None:
    language = {"nb": "no", "nn": "no"}.get(language, language)
    try:
        Stemmer.Stemmer(language)
    except (KeyError, UnicodeError):
        return None
    return language

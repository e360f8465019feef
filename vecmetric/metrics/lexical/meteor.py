"""METEOR."""

from itertools import count
from typing import Any

import numpy as np
import Stemmer

from vecmetric import kernels
from vecmetric.core.mean_metric import MeanMetric, changed
from vecmetric.core.metric import Streams
from vecmetric.core.prepared_metric import Pairs, PreparedMetric
from vecmetric.metrics.lexical.synonyms import Synonyms, VectorSynonyms, choose_synonyms
from vecmetric.metrics.lexical.words import check_number, split_words, word_options
from vecmetric.text.languages import base_language

_DEFAULTS = {"alpha": 0.9, "beta": 3.0, "gamma": 0.5}


class METEOR(PreparedMetric, MeanMetric):
    """METEOR (Banerjee and Lavie, 2005), from 0 to 100.

    Words are aligned one to one: equal words, then equal stems, then synonyms. Each stage takes
    the alignment with the fewest crossings among its largest ones, and then the fewest chunks.
    The score is `PR / (alpha P + (1 - alpha) R)` times `1 - gamma (chunks / matches) ** beta`.

    `stem` uses Snowball for `trg_lang` (English by default), where Snowball has that language.
    `synonyms` is `"wordnet"` for an installed WordNet, the path of one, or a backend, whose word
    vectors match from a cosine of `threshold` (by default, one that suits the backend). `device`
    is where that backend runs.
    """

    key = "meteor"
    title = "METEOR"
    uses_device = True
    threaded = True
    block_characters = 1 << 17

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
        threshold: float | None = None,
        device: str | None = None,
        trg_lang: str = "",
        references: Streams | None = None,
    ) -> None:
        self.alpha = check_number("alpha", alpha, 0, 1)
        self.beta = check_number("beta", beta, 0, 1e6)
        self.gamma = check_number("gamma", gamma, 0, 1)
        if threshold is not None:
            threshold = check_number("threshold", threshold, 0.01, 1)
        self.lowercase, self.punctuation = bool(lowercase), bool(punctuation)
        language = base_language(trg_lang) or "en"
        self._stemmer = _snowball_language(language) if stem else None
        self._synonyms: Synonyms = choose_synonyms(synonyms, language, threshold, device)
        super().__init__(trg_lang, references)

    def signature_options(self) -> dict[str, Any]:
        return {
            **word_options(self.lowercase, self.punctuation),
            "stem": self._stemmer or "none",
            "snowball": self._stemmer and Stemmer.version(),
            **self._synonyms.signature(),
            **{name: getattr(self, name) for name in _DEFAULTS},
        }

    def name_labels(self) -> list[str]:
        defaults = {"case": "lc", "punct": "yes", "stem": "en", "syn": "none", **_DEFAULTS}
        return changed({**self.signature_options(), "snowball": None}, defaults)

    def release(self) -> None:
        """Gives back the GPU memory of a backend that finds synonyms."""
        self._synonyms.release()

    def prepare(self, texts: list[str], sources: list[str] | None) -> Any:
        # A backend knows words only as they are spelt.
        respell = not isinstance(self._synonyms, VectorSynonyms)
        return split_words(texts, self.lowercase, self.punctuation, respell)

    def _look_up(self, words: str) -> Any:
        """The `Lexicon` of distinct words joined by spaces, or `None` if no two can be related."""
        stems: list[bytes] = []
        if self._stemmer:
            # One stemmer a call, as threads cannot share one.
            encoded = words.encode("utf-8", "backslashreplace").split(b" ")
            stems = Stemmer.Stemmer(self._stemmer, 0).stemWords(encoded)
        firsts: dict[bytes, int] = {}
        numbers = list(map(firsts.setdefault, stems, count()))
        synonyms = self._synonyms
        if len(firsts) == len(stems) and type(synonyms) is Synonyms:
            return None
        described = synonyms.describe(words.split(" "))
        return kernels.links.Lexicon(np.array(numbers, np.uint32), *described, synonyms.threshold)

    def _match_counts(self, *pairs: Any) -> np.ndarray:
        english_stems_only = self._stemmer in ("en", None) and type(self._synonyms) is Synonyms
        return kernels.matching.match_counts(*pairs, self._look_up, english_stems_only)

    def pair_rows(self, pairs: Pairs) -> np.ndarray:
        counts = self._match_counts(*pairs[:4])
        rows = np.empty((len(counts), 2))
        kernels.scores.meteor(counts, self.alpha, self.beta, self.gamma, rows)
        return rows


def _snowball_language(language: str) -> str | None:
    language = {"nb": "no", "nn": "no"}.get(language, language)
    try:
        Stemmer.Stemmer(language)
    except (KeyError, UnicodeError):
        return None
    return language

"""Translation edit rate."""

from functools import cache
from typing import Any

import numpy as np
from sacrebleu import metrics
from sacrebleu.tokenizers.tokenizer_ter import TercomTokenizer

from vecmetric import kernels
from vecmetric.core.inputs import choose
from vecmetric.core.metric import Streams
from vecmetric.core.prepared_metric import Pairs
from vecmetric.metrics.lexical.sacrebleu_metric import SacrebleuMetric, Views
from vecmetric.text.languages import base_language, language_tokenizer


class CharacterTokenizer(TercomTokenizer):
    """Tercom's tokenizer, after which every character but a space is a word."""

    def __call__(self, sent: str) -> str:  # type: ignore[override]
        return " ".join(super().__call__(sent).replace(" ", ""))

    def signature(self) -> str:
        return "char"


class TER(SacrebleuMetric, metrics.TER):
    """sacreBLEU's TER: the same options, statistics, scores and signatures. Lower is better.

    `trg_lang` is accepted, as by every metric, and changes no score of this class.
    `tokenize="char"` counts edits of characters, for scripts that Tercom cannot split (as Thai).
    """

    key = "ter"
    higher_is_better = False
    max_characters = 2_000_000
    block_characters = 1 << 15

    def __init__(
        self,
        normalized: bool = False,
        no_punct: bool = False,
        asian_support: bool = False,
        case_sensitive: bool = False,
        references: Streams | None = None,
        *,
        trg_lang: str = "",
        tokenize: str | None = None,
    ) -> None:
        super().__init__(normalized, no_punct, asian_support, case_sensitive)
        self.trg_lang = base_language(trg_lang)
        if tokenize is None:
            self._default_tokenizer = self.tokenizer
        elif choose("tokenize", tokenize, ("tercom", "char")) == "char":
            self._use_tokenizer(CharacterTokenizer)
        self.cache(references)

    def _split_words_of(self, language: str) -> None:
        if language_tokenizer(language) == "zh":
            self.normalized = self.asian_support = True
            self._use_tokenizer(TercomTokenizer)
        # Tercom leaves runs of kana whole, so it serves for Japanese only if the user asked for it.
        elif not (language == "ja" and self.normalized and self.asian_support):
            self._use_tokenizer(CharacterTokenizer)

    def _use_tokenizer(self, kind: Any) -> None:
        options = self.normalized, self.no_punct, self.asian_support, self.case_sensitive
        self.tokenizer = _shared_tokenizer(kind, *options)
        self.tokenizer_signature = self.tokenizer.signature()

    def prepare(self, texts: list[str], sources: list[str] | None) -> Views:
        """The tokens of each text as a hypothesis, and as a reference."""
        is_tercom = type(self.tokenizer) is TercomTokenizer
        if self.normalized or self.no_punct or not is_tercom:
            texts = list(map(self._preprocess_segment, texts))
        elif not self.case_sensitive:
            texts = list(map(str.lower, texts))
        once = twice = kernels.tokens.tokenize(texts, kernels.characters.SPACED)
        # sacreBLEU tokenizes references twice, which can split more.
        if self.normalized or not is_tercom:
            texts = list(map(self._preprocess_segment, texts))
            twice = kernels.tokens.tokenize(texts, kernels.characters.SPACED)
        return Views(once, twice)

    def pair_rows(self, pairs: Pairs) -> np.ndarray:
        hypotheses, references, left, right = pairs[:4]
        rows = np.empty((len(left), 2))
        rows[:, 0] = kernels.edits.edit_counts(hypotheses.first, references.second, left, right)
        rows[:, 1] = references.second.lengths(right)
        return rows

    def multi_reference_rows(self, pairs: Pairs, starts: np.ndarray) -> np.ndarray:
        """The fewest edits, and the references' mean length."""
        rows = self.pair_rows(pairs)
        lengths = np.add.reduceat(rows[:, 1], starts) / np.bincount(pairs.left)
        return np.column_stack([np.minimum.reduceat(rows[:, 0], starts), lengths])

    def score_rows(self, rows: np.ndarray) -> np.ndarray:
        if self._is_customised:
            return self._inherited_scores(rows)
        edits, length = rows[..., 0], rows[..., 1]
        return 100 * np.where(length > 0, edits / np.where(length > 0, length, 1), edits > 0)


@cache
def _shared_tokenizer(kind: type[TercomTokenizer], *options: bool) -> TercomTokenizer:
    """Shared, because sacreBLEU remembers each tokenizer's results apart."""
    return kind(*options)

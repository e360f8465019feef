"""BLEU, and the mean of sentence BLEU."""

import logging
from collections.abc import Sequence
from copy import copy
from functools import cache
from itertools import repeat
from typing import Any, Self

import numpy as np
from sacrebleu import metrics

from vecmetric import kernels
from vecmetric.core.batch import Batch
from vecmetric.core.inputs import choose
from vecmetric.core.mean_metric import MeanMetric, changed, mean_rows
from vecmetric.core.metric import Streams
from vecmetric.core.prepared_metric import Pairs
from vecmetric.metrics.lexical.sacrebleu_metric import SacrebleuMetric, check_order
from vecmetric.text.languages import base_language, language_tokenizer

_logger = logging.getLogger("sacrebleu")
# In the order in which 13a undoes them.
_MARKUP = {"<skipped>": "", "-\n": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}
_COMPILED_TOKENIZERS = {
    "NoneTokenizer": "none",
    "Tokenizer13a": "13a",
    "TokenizerZh": "zh",
    "TokenizerChar": "char",
}
# Each instance of these maps a dictionary into memory for good, and cannot be pickled.
_MECAB_TOKENIZERS = ("ja-mecab", "ko-mecab")


class BLEU(SacrebleuMetric, metrics.BLEU):
    """sacreBLEU's BLEU: the same options, statistics, scores and signatures.

    `trg_lang` may name a region or script: `zh-CN` and `zho_Hans` choose the tokenizer of `zh`.
    """

    key = "bleu"
    max_characters = 20_000_000
    _shared_name = ""

    def __init__(
        self,
        lowercase: bool = False,
        force: bool = False,
        tokenize: str | None = None,
        smooth_method: str = "exp",
        smooth_value: float | None = None,
        max_ngram_order: int = 4,
        effective_order: bool = False,
        trg_lang: str = "",
        references: Streams | None = None,
    ) -> None:
        check_order("max_ngram_order", max_ngram_order, 1)
        choose("smooth_method", smooth_method, self.SMOOTH_DEFAULTS)
        language = base_language(trg_lang)
        default = self._TOKENIZER_MAP.get(language, self.TOKENIZER_DEFAULT)
        name = choose("tokenize", default if tokenize is None else tokenize, self.TOKENIZERS)
        is_mecab = name in _MECAB_TOKENIZERS
        super().__init__(
            lowercase=lowercase,
            force=force,
            tokenize="none" if is_mecab else tokenize,
            smooth_method=smooth_method,
            smooth_value=smooth_value,
            max_ngram_order=max_ngram_order,
            effective_order=effective_order,
            trg_lang="" if is_mecab else language,
        )
        self.trg_lang = language
        if is_mecab:
            self._use_tokenizer(name)
        if tokenize is None and name == "13a":
            self._default_tokenizer = self.tokenizer
        self.cache(references)

    def __getstate__(self) -> dict[str, Any]:
        """A tokenizer that the whole process shares goes by its name."""
        state = vars(self).copy()
        name = self._shared_name
        if name and self.tokenizer is _shared_tokenizer(name):
            del state["tokenizer"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "tokenizer" not in state:
            self._use_tokenizer(self._shared_name)

    def _split_words_of(self, language: str) -> None:
        self._use_tokenizer(language_tokenizer(language) or "char")

    def _use_tokenizer(self, name: str) -> None:
        self._shared_name, self.tokenizer = name, _shared_tokenizer(name)
        self.tokenizer_signature = self.tokenizer.signature()

    def sentence_score(
        self,
        hypothesis: str,
        references: Sequence[str | None] | None = None,
        *,
        source: str | None = None,
    ) -> metrics.BLEUScore:
        if not self.effective_order:
            _logger.warning(
                "It is recommended to enable `effective_order` for sentence-level BLEU."
            )
        return super().sentence_score(hypothesis, references)

    def for_segments(self) -> Self:
        """With effective order. Without it, any text of under four words scores 0, even a copy."""
        if self.effective_order:
            return self
        own = copy(self)
        own.effective_order = True
        return own

    def before_scoring(self, systems: list[list[str]], references: list[str]) -> None:
        many = len(systems[0]) >= 100 and not self._force
        if many and any(sum(map(str.endswith, texts, repeat(" ."))) >= 100 for texts in systems):
            _logger.warning(
                "At least 100 lines end in a tokenized period (' .'). BLEU expects detokenized "
                "text, and may score this lower. Pass `force` to silence this warning."
            )
        super().before_scoring(systems, references)

    def prepare(self, texts: list[str], sources: list[str] | None) -> Any:
        kind = type(self.tokenizer)
        name = _COMPILED_TOKENIZERS.get(kind.__name__)
        if name is None or not kind.__module__.startswith("sacrebleu."):
            name, texts = "none", list(map(self._preprocess_segment, texts))
        elif self.lowercase:
            texts = list(map(str.lower, texts))
        if name == "13a":
            texts = [_without_markup(t) if "&" in t or "<" in t or "\n" in t else t for t in texts]
        elif name == "zh":
            texts = list(map(str.strip, texts))
        return kernels.tokens.tokenize(texts, kernels.characters.BLEU_TOKENS[name])

    def pair_rows(self, pairs: Pairs) -> np.ndarray:
        hypotheses, references, left, right = pairs[:4]
        spans = right[:, None]
        return kernels.ngrams.bleu_rows(hypotheses, references, left, spans, self.max_ngram_order)

    def multi_reference_rows(self, pairs: Pairs, starts: np.ndarray) -> np.ndarray:
        """Each n-gram is matched against all of a segment's references together."""
        firsts = pairs.right[starts]
        spans = np.column_stack([firsts, firsts + np.bincount(pairs.left) - 1])
        return kernels.ngrams.bleu_rows(
            pairs.hypotheses, pairs.references, pairs.left[starts], spans, self.max_ngram_order
        )

    def _ngram_grids(self, texts: list[str]) -> list[Any]:
        tokens = self.prepare(texts, None)
        return [kernels.grids.Grid(tokens, self.max_ngram_order, words=True, bleu=True)]

    def score_rows(self, rows: np.ndarray) -> np.ndarray:
        method, value = self.smooth_method, self.smooth_value
        value = float(self.SMOOTH_DEFAULTS[method] or 0 if value is None else value)
        smoothing = method == "exp", value * (method == "floor"), value * (method == "add-k")
        return self._run_formula(rows, "bleu", *smoothing, bool(self.effective_order))


class SentenceBLEU(MeanMetric):
    """The mean of `sentence_bleu` over the segments, at most 100. The options are BLEU's."""

    key = "sentbleu"
    title = "sentBLEU"
    max_characters = BLEU.max_characters
    block_characters = BLEU.block_characters

    def __init__(
        self,
        lowercase: bool = False,
        force: bool = False,
        tokenize: str | None = None,
        smooth_method: str = "exp",
        smooth_value: float | None = None,
        max_ngram_order: int = 4,
        trg_lang: str = "",
        references: Streams | None = None,
    ) -> None:
        options = tokenize, smooth_method, smooth_value, max_ngram_order
        self._bleu = BLEU(lowercase, True, *options, trg_lang=trg_lang).for_segments()
        super().__init__(trg_lang, references)

    @property
    def follows_script(self) -> bool:  # type: ignore[override]
        return self._bleu.follows_script

    def _split_words_of(self, language: str) -> None:
        self._bleu = self._bleu.for_language(language)

    @property
    def threaded(self) -> bool:  # type: ignore[override]
        return self._bleu.threaded

    def signature_options(self) -> dict[str, Any]:
        info = self._bleu._SIGNATURE_TYPE({**vars(self._bleu), "num_refs": None}).info
        order = self._bleu.max_ngram_order
        options = {key: info[key] for key in ("case", "tok", "smooth")}
        return {**options, "order": None if order == 4 else order}

    def name_labels(self) -> list[str]:
        return changed(self.signature_options(), {"case": "mixed", "tok": "13a", "smooth": "exp"})

    def before_scoring(self, systems: list[list[str]], references: list[str]) -> None:
        self._bleu.before_scoring(systems, references)

    def batch_rows(self, batch: Batch) -> np.ndarray:
        return mean_rows(np.minimum(self._bleu.score_rows(self._bleu.batch_rows(batch)), 100))

    def grid_scores(
        self, texts: list[str], left: np.ndarray, right: np.ndarray, source: str | None
    ) -> np.ndarray:
        return np.minimum(self._bleu.grid_scores(texts, left, right, source), 100)


def baseline_bleu(trg_lang: str) -> SentenceBLEU:
    """Sentence BLEU for the vote and the tools' baselines: any language, nothing to install."""
    # Korean has spaces, and sacreBLEU's tokenizer for it needs another package.
    tokenize = "13a" if base_language(trg_lang) == "ko" else language_tokenizer(trg_lang)
    return SentenceBLEU(tokenize=tokenize, trg_lang=trg_lang)


@cache
def _shared_tokenizer(name: str) -> Any:
    return metrics.BLEU(tokenize=name).tokenizer


def _without_markup(text: str) -> str:
    text = text.rstrip()
    for markup, plain in _MARKUP.items():
        text = text.replace(markup, plain)
    return text

"""BLEU, and the mean of sentence BLEU."""

import logging
from collections.abc import Sequence
from copy import copy
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
from sacrebleu import metrics

from vecmetric import kernels
from vecmetric.core.inputs import References, choose
from vecmetric.core.mean_metric import MeanMetric, changed, mean_rows
from vecmetric.core.metric import Streams, Texts
from vecmetric.metrics.lexical.exact import ExactMetric, check_order
from vecmetric.text.languages import base_language, language_tokenizer, warn_if_unsplit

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


class BLEU(ExactMetric, metrics.BLEU):
    """sacreBLEU's BLEU: the same options, statistics, scores and signatures.

    `trg_lang` may name a region or script: `zh-CN` and `zho_Hans` choose the tokenizer of `zh`.
    """

    key = "bleu"
    max_characters = 20_000_000
    _shared_name = ""
    _default_tokenizer: Any = None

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
        self._default_tokenizer = self.tokenizer if tokenize is None and name == "13a" else None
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

    @property
    def _follows_script(self) -> bool:
        return self.tokenizer is self._default_tokenizer and not self._is_customised

    def _split_words_of(self, language: str) -> None:
        self._use_tokenizer(language_tokenizer(language) or "char")

    def _use_tokenizer(self, name: str) -> None:
        self._shared_name, self.tokenizer = name, _shared_tokenizer(name)
        self.tokenizer_signature = self.tokenizer.signature()

    def sentence_score(
        self, hypothesis: str, references: Sequence[str | None], *, source: str | None = None
    ) -> metrics.BLEUScore:
        if not self.effective_order:
            _logger.warning(
                "It is recommended to enable `effective_order` for sentence-level BLEU."
            )
        return super().sentence_score(hypothesis, references)

    def _corpus_rows(
        self, outputs: list[list[str]], references: References, sources: Any, cache: Any
    ) -> np.ndarray:
        if not self._force and any(sum(map(str.endswith, o, repeat(" ."))) >= 100 for o in outputs):
            _logger.warning(
                "At least 100 lines end in a tokenized period (' .'). BLEU expects detokenized "
                "text, and may score this lower. Pass `force` to silence this warning."
            )
        return super()._corpus_rows(outputs, references, sources, cache)

    def _prepare(self, texts: list[str], sources: list[str] | None) -> Any:
        name = _COMPILED_TOKENIZERS.get(type(self.tokenizer).__name__)
        if name is None:
            name, texts = "none", list(map(self._preprocess_segment, texts))
        elif self.lowercase:
            texts = list(map(str.lower, texts))
        if name == "13a":
            texts = [_plain(t) if "&" in t or "<" in t or "\n" in t else t for t in texts]
        elif name == "zh":
            texts = list(map(str.strip, texts))
        return kernels.tokens.tokenize(texts, kernels.characters.BLEU_TOKENS[name])

    def _pair_rows(
        self, hypotheses: Any, references: Any, left: np.ndarray, right: np.ndarray
    ) -> np.ndarray:
        spans = np.add.outer(right, (0, 1))
        return kernels.ngrams.bleu_rows(hypotheses, references, left, spans, self.max_ngram_order)

    def _segment_rows(self, hypotheses: Any, references: Any, offsets: np.ndarray) -> np.ndarray:
        spans = offsets[None] if len(offsets) == 2 else np.column_stack([offsets[:-1], offsets[1:]])
        left = np.arange(len(spans))
        return kernels.ngrams.bleu_rows(hypotheses, references, left, spans, self.max_ngram_order)

    def _grid_scores(self, prepared: Any, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        grid = kernels.grids.Grid(prepared, self.max_ngram_order, words=True, bleu=True)
        return kernels.grids.grid_scores([grid], self.score_rows, left, right)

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
    _threaded = True
    _block_characters = BLEU._block_characters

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
        self._bleu = BLEU(
            lowercase, force, tokenize, smooth_method, smooth_value, max_ngram_order, True, trg_lang
        )
        super().__init__(trg_lang, references)

    @property
    def _follows_script(self) -> bool:
        return self._bleu._follows_script

    def _split_words_of(self, language: str) -> None:
        self._bleu = copy(self._bleu)
        self._bleu._split_words_of(language)

    def _sentence_row(self, texts: list[str], source: str | None) -> np.ndarray:
        warn_if_unsplit(self._bleu, texts[1:])
        return super()._sentence_row(texts, source)

    def _corpus_rows(
        self, outputs: list[list[str]], references: References, sources: Any, cache: Any
    ) -> np.ndarray:
        warn_if_unsplit(self._bleu, references.texts)
        return super()._corpus_rows(outputs, references, sources, cache)

    def _options(self) -> dict[str, Any]:
        info = self._bleu._SIGNATURE_TYPE({**vars(self._bleu), "num_refs": None}).info
        order = self._bleu.max_ngram_order
        options = {key: info[key] for key in ("case", "tok", "smooth")}
        return {**options, "order": None if order == 4 else order}

    def _variant(self) -> list[str]:
        return changed(self._options(), {"case": "mixed", "tok": "13a", "smooth": "exp"})

    def _prepare(self, texts: list[str], sources: Texts | None) -> Any:
        return self._bleu._prepare(texts, None)

    def _pair_rows(
        self, hypotheses: Any, references: Any, left: np.ndarray, right: np.ndarray
    ) -> np.ndarray:
        return self._mean_rows(self._bleu._pair_rows(hypotheses, references, left, right))

    def _segment_rows(self, hypotheses: Any, references: Any, offsets: np.ndarray) -> np.ndarray:
        return self._mean_rows(self._bleu._segment_rows(hypotheses, references, offsets))

    def _grid_scores(self, prepared: Any, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.minimum(self._bleu._grid_scores(prepared, left, right), 100)

    def _mean_rows(self, rows: np.ndarray) -> np.ndarray:
        return mean_rows(np.minimum(self._bleu.score_rows(rows), 100))


@cache
def _shared_tokenizer(name: str) -> Any:
    return metrics.BLEU(tokenize=name).tokenizer


def _plain(text: str) -> str:
    text = text.rstrip()
    for markup, plain in _MARKUP.items():
        text = text.replace(markup, plain)
    return text

"""sacreBLEU's functions, with its arguments and defaults, on vecmetric's metrics."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sacrebleu.metrics import BLEUScore, CHRFScore, TERScore

from vecmetric.core.metric import Streams, Texts
from vecmetric.drop_in import sacrebleu_names
from vecmetric.metrics import metric_class

__all__ = [
    "corpus_bleu",
    "corpus_chrf",
    "corpus_ter",
    "raw_corpus_bleu",
    "sentence_bleu",
    "sentence_chrf",
    "sentence_ter",
]


@lru_cache(maxsize=16, typed=True)
def _metric(key: str, *options: Any) -> Any:
    """Kept, because building a metric takes as long as scoring a sentence."""
    return metric_class(key)(*options)


def corpus_bleu(
    hypotheses: Texts,
    references: Streams,
    smooth_method: str = "exp",
    smooth_value: float | None = None,
    force: bool = False,
    lowercase: bool = False,
    tokenize: str | None = "13a",
    use_effective_order: bool = False,
) -> BLEUScore:
    """BLEU of a corpus. References are `[stream][segment]`."""
    options = lowercase, force, tokenize, smooth_method, smooth_value, 4, use_effective_order
    return _metric("bleu", *options).corpus_score(hypotheses, references)


def raw_corpus_bleu(
    hypotheses: Texts, references: Streams, smooth_value: float | None = 0.1
) -> BLEUScore:
    """BLEU of a corpus that is tokenized already, with `floor` smoothing and effective order."""
    return corpus_bleu(hypotheses, references, "floor", smooth_value, True, False, "none", True)


def sentence_bleu(
    hypothesis: str,
    references: Sequence[str | None],
    smooth_method: str = "exp",
    smooth_value: float | None = None,
    lowercase: bool = False,
    tokenize: str | None = "13a",
    use_effective_order: bool = True,
) -> BLEUScore:
    """BLEU of one hypothesis against a flat list of references."""
    options = lowercase, False, tokenize, smooth_method, smooth_value, 4, use_effective_order
    return _metric("bleu", *options).sentence_score(hypothesis, references)


def corpus_chrf(
    hypotheses: Texts,
    references: Streams,
    char_order: int = 6,
    word_order: int = 0,
    beta: int = 2,
    remove_whitespace: bool = True,
    eps_smoothing: bool = False,
) -> CHRFScore:
    """chrF of a corpus; chrF++ with `word_order=2`. References are `[stream][segment]`."""
    options = char_order, word_order, beta, False, not remove_whitespace, eps_smoothing
    return _metric("chrf", *options).corpus_score(hypotheses, references)


def sentence_chrf(
    hypothesis: str,
    references: Sequence[str | None],
    char_order: int = 6,
    word_order: int = 0,
    beta: int = 2,
    remove_whitespace: bool = True,
    eps_smoothing: bool = False,
) -> CHRFScore:
    """chrF of one hypothesis against a flat list of references."""
    options = char_order, word_order, beta, False, not remove_whitespace, eps_smoothing
    return _metric("chrf", *options).sentence_score(hypothesis, references)


def corpus_ter(
    hypotheses: Texts,
    references: Streams,
    normalized: bool = False,
    no_punct: bool = False,
    asian_support: bool = False,
    case_sensitive: bool = False,
) -> TERScore:
    """TER of a corpus. References are `[stream][segment]`."""
    options = normalized, no_punct, asian_support, case_sensitive
    return _metric("ter", *options).corpus_score(hypotheses, references)


def sentence_ter(
    hypothesis: str,
    references: Sequence[str | None],
    normalized: bool = False,
    no_punct: bool = False,
    asian_support: bool = False,
    case_sensitive: bool = False,
) -> TERScore:
    """TER of one hypothesis against a flat list of references."""
    options = normalized, no_punct, asian_support, case_sensitive
    return _metric("ter", *options).sentence_score(hypothesis, references)


__getattr__ = sacrebleu_names(__name__)

"""Better defaults than sacreBLEU's, for validation, rewards, MBR and the report.

BLEU, sentBLEU and TER get a tokenizer for scripts without spaces between words, and BLEU gets
effective order for single segments. The classes themselves keep sacreBLEU's defaults.
"""

from collections.abc import Iterable
from copy import copy
from typing import Any

from vecmetric.core.metric import Metric
from vecmetric.text.languages import language_tokenizer, script_language


def streams_language(references: Iterable[Iterable[str | None]]) -> str:
    """`script_language` for references laid out `[stream][segment]`."""
    return script_language([text for stream in references for text in stream])


def follows_script(metric: Any) -> bool:
    """Whether the metric splits at spaces only because its user chose nothing else."""
    voters = getattr(metric, "voters", ())
    return getattr(metric, "_follows_script", False) or any(map(follows_script, voters))


def for_language(metric: Any, language: str) -> Metric:
    """The metric, or a copy of it that finds the words of `language`, from `script_language`.

    A tokenizer that the user chose is kept, and an unspaced `trg_lang` outranks `language`.
    """
    if language_tokenizer(getattr(metric, "trg_lang", "")):
        language = metric.trg_lang
    if not language or not follows_script(metric):
        return metric
    own = copy(metric)
    if hasattr(own, "voters"):
        own.voters = tuple(for_language(voter, language) for voter in own.voters)
    else:
        own._split_words_of(language)
    own._forget_prepared()
    return own


def for_segments(metric: Any) -> Metric:
    """The metric, or for BLEU a copy with effective order.

    Without that, BLEU gives 0 to any text of under four words, even a perfect one.
    """
    if getattr(metric, "effective_order", True):
        return metric
    own = copy(metric)
    own.effective_order = True
    return own

"""Sentence BLEU for those who did not ask for it: the vote, and the baselines of the tools."""

from vecmetric.languages import base_language
from vecmetric.metrics.bleu import SentenceBLEU

# For the languages in which BLEU's usual tokenizer needs another package, or finds no words.
_TOKENIZERS = {"ko": "13a"} | dict.fromkeys(["ja", "th", "lo", "km", "my", "bo"], "char")


def baseline_bleu(trg_lang: str) -> SentenceBLEU:
    """One that works in any language, with nothing more to install."""
    return SentenceBLEU(tokenize=_TOKENIZERS.get(base_language(trg_lang)), trg_lang=trg_lang)

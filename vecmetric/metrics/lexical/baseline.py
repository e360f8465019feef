"""Sentence BLEU for those who did not ask for it: the vote, and the baselines of the tools."""

from vecmetric.metrics.lexical.bleu import SentenceBLEU
from vecmetric.text.languages import base_language, language_tokenizer


def baseline_bleu(trg_lang: str) -> SentenceBLEU:
    """One that works in any language, with nothing more to install."""
    # Korean has spaces, and sacreBLEU's tokenizer for it needs another package.
    tokenize = "13a" if base_language(trg_lang) == "ko" else language_tokenizer(trg_lang)
    return SentenceBLEU(tokenize=tokenize, trg_lang=trg_lang)

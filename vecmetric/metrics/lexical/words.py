"""What METEOR and ROUGE-L share: Unicode-aware words."""

from functools import partial
from typing import Any
from unicodedata import normalize

import numpy as np

from vecmetric import kernels
from vecmetric.core.inputs import is_blank
from vecmetric.text.casing import lowered

_composed = partial(normalize, "NFC")
_PRIVATE_USE = 0x100000
"""From here on, each character is a token that is always kept, and can stand in for a sign."""


def split_words(texts: list[str], lowercase: bool, punctuation: bool, respell: bool = True) -> Any:
    """`Tokens`: runs of letters and digits; single signs; single characters of unspaced scripts.

    Texts are first brought into NFC, and combining marks stay with the character that bears them.
    Without `punctuation`, only a text that has nothing else keeps its punctuation.
    With `respell`, folding case also writes `ß` as `ss`, which is what its capitals read as.
    """
    alphabet, texts = kernels.characters.words(lowercase, punctuation), list(map(_composed, texts))
    if lowercase:  # The alphabet folds each character alone, and to one character.
        fold = str.casefold if respell else str
        texts = [text if text.isascii() else fold(lowered(text)) for text in texts]
    tokens = kernels.tokens.tokenize(texts, alphabet)
    wordless = (tokens.offsets[1:] == tokens.offsets[:-1]).nonzero()[0]
    if signs := [i for i in wordless.tolist() if not is_blank(texts[i])]:
        for i in signs:
            texts[i] = "".join(
                chr(_PRIVATE_USE + ord(c) % 0xFFFE) for c in "".join(texts[i].split())
            )
        tokens = kernels.tokens.tokenize(texts, alphabet)
    return tokens


def word_options(lowercase: bool, punctuation: bool) -> dict[str, str]:
    """How signatures show the options of `split_words`."""
    return {"case": "lc" if lowercase else "mixed", "punct": "yes" if punctuation else "no"}


def check_number(name: str, value: Any, least: float, most: float) -> float:
    if isinstance(value, str) or value is None or not least <= value <= most:
        raise ValueError(f"{name} is {value!r}: pass a number from {least:g} to {most:g}")
    return float(value)


def f_score(matches: Any, length: Any, reference_length: Any, recall_weight: float) -> np.ndarray:
    """F = PR / (w P + (1 - w) R) = matches / ((1 - w) length + w reference_length), from 0 to 1.

    w is `recall_weight`. The least divisor only makes 0 / 0 into 0: with a match it is 1 or more.
    """
    return matches / np.maximum(length + recall_weight * (reference_length - length), 0.5)

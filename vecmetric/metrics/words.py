"""What METEOR and ROUGE-L share: Unicode-aware words."""

from functools import partial
from typing import Any
from unicodedata import normalize

import numpy as np

from vecmetric import kernels

_composed = partial(normalize, "NFC")


def split_words(texts: list[str], lowercase: bool) -> Any:
    """`Tokens`: runs of letters and digits; single signs; single characters of unspaced scripts.

    Texts are first brought into NFC, and combining marks stay with the character that bears them.
    """
    return kernels.tokens.tokenize(list(map(_composed, texts)), kernels.characters.WORDS[lowercase])


def check_number(name: str, value: Any, least: float, most: float) -> float:
    if isinstance(value, str) or value is None or not least <= value <= most:
        raise ValueError(f"{name} is {value!r}: pass a number from {least:g} to {most:g}")
    return float(value)


def f_score(matches: Any, length: Any, reference_length: Any, recall_weight: float) -> np.ndarray:
    """The weighted harmonic mean of precision and recall: 1 for a copy, 0 with no match."""
    return matches / np.maximum(length + recall_weight * (reference_length - length), 0.5)

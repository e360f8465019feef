"""What METEOR and ROUGE-L share: Unicode-aware words."""

import re
from typing import Any
from unicodedata import normalize

from vecmetric import kernels
from vecmetric.core.inputs import is_blank
from vecmetric.text.casing import lowered

# Common characters that NFC leaves alone, and that fold to one character in any context.
_SIMPLE = re.compile(
    "[\0-\xde\xe0-\u011d\u0120-\u012f\u0132-\u0148\u014a-\u015d\u0160-\u017f"  # Not ß, ŉ or Turkish
    "\u0400-\u0482\u2002-\u206f€№"  # Cyrillic, and punctuation
    "\u3000-\u3029\u3041-\u3096\u30a0-\u30ff\u4e00-\u9fff\uac00-\ud7a3\uff01-\uff65]*"  # CJK
)
_PRIVATE_USE = 0x100000
"""From here on, each character is a token that is always kept, and can stand in for a sign."""


def split_words(texts: list[str], lowercase: bool, punctuation: bool, respell: bool = True) -> Any:
    """`Tokens`: runs of letters and digits; single signs; single characters of unspaced scripts.

    Texts are first brought into NFC, and combining marks stay with the character that bears them.
    Without `punctuation`, only a text that has nothing else keeps its punctuation.
    With `respell`, folding case also writes `ß` as `ss`, which is what its capitals read as.
    """
    alphabet, is_simple = kernels.characters.words(lowercase, punctuation), _SIMPLE.fullmatch
    if lowercase:  # The alphabet folds each character alone, and to one character.
        fold = str.casefold if respell else str
        texts = [
            text if text.isascii() or is_simple(text) else fold(lowered(normalize("NFC", text)))
            for text in texts
        ]
    else:
        texts = [normalize("NFC", text) for text in texts]
    tokens = kernels.tokens.tokenize(texts, alphabet)
    wordless = tokens.empty_texts()
    if signs := wordless and [i for i in wordless if not is_blank(texts[i])]:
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

"""Lower case for any language, where `str.lower` would tell two spellings of one word apart."""

import re

_TURKISH_LETTER = re.compile("[ıİğĞşŞ]")
_WORD_WITH_I = re.compile(r"\b[^\WI]*+I\w*")
_FINAL_SIGMA = re.compile(r"σ(?<=[^\W\d]σ)\b")


def lowered(text: str) -> str:
    """`text` as it would be written in small letters: `İyi` is `iyi`, and `Işık` is `ışık`.

    `I` is the capital of the dotless `ı` only in a word whose other letters show it to be Turkish.
    """
    if text.isascii():
        return text.lower()
    if "I" in text and _TURKISH_LETTER.search(text):
        text = _WORD_WITH_I.sub(_dotless, text)
    text = text.lower().replace("i\N{COMBINING DOT ABOVE}", "i")
    return _FINAL_SIGMA.sub("ς", text) if "σ" in text else text


def _dotless(word: re.Match[str]) -> str:
    return word[0].replace("I", "ı") if _TURKISH_LETTER.search(word[0]) else word[0]

"""Character classes for the tokenizer in `tokens.py`: one table for each tokenization."""

import string
import sys
import unicodedata
from collections.abc import Callable
from functools import cache, partial

import numpy as np

# The tokenizer relies on the order of the first three kinds.
SPACE = 1  # Ends a token and is dropped.
LETTER = 2  # Joins the letters around it.
ALONE = 3  # Is a token of its own.
MARK = 4  # A combining mark: stays with the character before it.
IGNORED = 5  # Is dropped, and ends no token.
STOP = 6  # 13a's full stop and comma: a token of its own, except in numbers.
DASH = 7  # 13a's hyphen: a token of its own after a digit.
EDGE = 8  # chrF's punctuation: a token of its own at the end of a word, or else at its start.
KIND_BITS = 4  # A table entry has the kind in these low bits, and the folded character above.

# Scripts that put no space between words.
_UNSPACED = (
    "CJK ", "IDEOGRAPHIC ", "HIRAGANA ", "KATAKANA", "HALFWIDTH KATAKANA", "HENTAIGANA ",
    "BOPOMOFO ", "YI ", "THAI ", "LAO ", "KHMER ", "MYANMAR ", "TIBETAN ", "TAI ", "NEW TAI ",
    "JAVANESE ", "BALINESE ", "BUGINESE ", "NUSHU ",
)  # fmt: skip


class Alphabet:
    """A table from code point to kind and folded form, filled in as characters are first seen."""

    def __init__(
        self, kind: Callable[[str], int], fold: Callable[[str], str] = str, *, padded: bool = True
    ) -> None:
        self._kind, self._fold = kind, fold
        self.table = np.zeros(sys.maxunicode + 1, np.uint32)
        self.padded = padded  # Whether a text's ends count as spaces, or else as digits.

    def learn(self, points: np.ndarray) -> None:
        for point in set(points[self.table[points] == 0].tolist()):
            self.table[point] = ord(self._fold(chr(point))) << KIND_BITS | self._kind(chr(point))


def _spaced(character: str) -> int:
    return SPACE if character.isspace() else LETTER


def _13a(character: str) -> int:
    if character in string.punctuation:
        return {".": STOP, ",": STOP, "-": DASH, "'": LETTER}.get(character, ALONE)
    return _spaced(character)


def _zh(character: str) -> int:
    from sacrebleu.tokenizers.tokenizer_zh import TokenizerZh

    kind = _13a(character)
    return ALONE if kind == LETTER and TokenizerZh._is_chinese_char(character) else kind


def _word(punctuation: bool, character: str) -> int:
    category = unicodedata.category(character)
    if character.isspace() or character == "\N{ZERO WIDTH SPACE}" or category == "Cc":
        return SPACE
    name = unicodedata.name(character, "")
    if category == "Cf" or "VARIATION SELECTOR" in name:
        return IGNORED
    if category[0] == "M":
        return MARK
    if not punctuation and category.startswith(("P", "Sc", "Sk", "Sm")):
        return SPACE
    return LETTER if category[0] in "LN" and not name.startswith(_UNSPACED) else ALONE


def _lower(character: str) -> str:
    folded = character.casefold()
    return folded if len(folded) == 1 else character.lower()[0]


WHOLE = Alphabet(lambda _: LETTER)  # Each text is one token.
SPACED = Alphabet(_spaced)  # As `str.split`.
CHRF_WORDS = Alphabet(lambda c: EDGE if c in string.punctuation else _spaced(c))
BLEU_TOKENS = {
    "none": SPACED,
    "13a": Alphabet(_13a),
    "zh": Alphabet(_zh, padded=False),
    "char": Alphabet(lambda c: SPACE if c.isspace() else ALONE),
}


@cache
def words(lowercase: bool, punctuation: bool) -> Alphabet:
    """Runs of letters and digits, single signs, and single characters of unspaced scripts."""
    return Alphabet(partial(_word, punctuation), _lower if lowercase else str)

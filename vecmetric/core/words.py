"""The words of an explanation: tokens gathered into words, and which words the other text lacks."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cache

from vecmetric.text.origins import Spans
from vecmetric.text.typography import plain_characters

_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


@dataclass(frozen=True)
class Word:
    """Characters `start` to `stop` of a text, and the points that they cost."""

    text: str
    start: int
    stop: int
    cost: float
    partner: int | None
    """The index of the word on the other side that this one pairs with, if any."""


def gather(text: str, tokens: Spans) -> tuple[Spans, list[int]]:
    """The words' spans, and each token's word. Unspaced scripts keep their tokens apart."""
    words: Spans = []
    word_of = []
    for start, stop in tokens:
        start = stop - len(text[start:stop].lstrip())
        if words and _continues(text, words[-1], start, stop):
            words[-1] = (words[-1][0], max(stop, words[-1][1]))
        else:
            words.append((start, stop))
        word_of.append(len(words) - 1)
    return words, word_of


def lacking(words: list[Word], others: list[Word]) -> list[int]:
    """The places of the words that have no partner, and that `others` do not have elsewhere.

    A word that one text has twice and the other once is lacking once. In a script without spaces
    the characters are searched, since the two texts may be cut into words differently.
    """
    own, theirs = ([folded(word.text) for word in side] for side in (words, others))
    surplus = Counter(own)
    surplus.subtract(theirs)
    own_text, their_text = "".join(own), "".join(theirs)
    unpaired = [i for i, word in enumerate(words) if word.partner is None and own[i]]
    for text in {own[i] for i in unpaired}:
        if any(map(_is_unspaced, text)):
            surplus[text] = own_text.count(text) - their_text.count(text)
    found = []
    for i in sorted(unpaired, key=lambda i: -words[i].cost):
        if surplus[own[i]] > 0:
            surplus[own[i]] -= 1
            found.append(i)
    return sorted(found)


def folded(word: str) -> str:
    """`word` without the differences of case and typography."""
    return (word if word.isascii() else plain_characters(word)).casefold()


def _continues(text: str, word: tuple[int, int], start: int, stop: int) -> bool:
    if start != word[1] or start == stop:
        return start < word[1]
    if word[0] == word[1] or unicodedata.category(text[start])[0] == "M":
        return True
    return _joins(text[start - 1]) and _joins(text[start])


@cache
def _joins(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN" and not _is_unspaced(character)


@cache
def _is_unspaced(character: str) -> bool:
    return unicodedata.name(character, "").startswith(_UNSPACED)

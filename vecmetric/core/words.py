"""The words of an explanation: tokens gathered into words, and which words the other text lacks."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cache, lru_cache

from vecmetric.text.origins import Spans
from vecmetric.text.typography import plain_characters

_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


@dataclass(frozen=True, init=False)
class Word:
    """Characters `start` to `stop` of a text, and the points that they cost."""

    text: str
    start: int
    stop: int
    cost: float
    partner: int | None
    """The index of the word on the other side that this one pairs with, if any."""

    def __init__(self, text: str, start: int, stop: int, cost: float, partner: int | None) -> None:
        # A corpus has many words, and the method that `dataclass` writes takes three times as long.
        fields = self.__dict__
        fields["text"], fields["start"], fields["stop"] = text, start, stop
        fields["cost"], fields["partner"] = cost, partner


def gather(text: str, tokens: Spans) -> tuple[Spans, list[int]]:
    """The words' spans, and each token's word. Unspaced scripts keep their tokens apart."""
    words: Spans = []
    word_of: list[int] = []
    word, reached = -1, -1
    for start, stop in tokens:
        if text[start : start + 1].isspace():
            start = stop - len(text[start:stop].lstrip())
        if start <= reached and _continues(text, words[word], start, stop):
            reached = max(stop, reached)
            words[word] = (words[word][0], reached)
        else:
            words.append((start, stop))
            word, reached = word + 1, stop
        word_of.append(word)
    return words, word_of


def lacking(words: list[Word], others: list[Word]) -> list[int]:
    """The places of the words that have no partner, and that `others` do not have elsewhere.

    A word that one text has twice and the other once is lacking once. In a script without spaces
    the characters are searched, since the two texts may be cut into words differently.
    """
    own, theirs = ([folded(word.text) for word in side] for side in (words, others))
    unpaired = [i for i, word in enumerate(words) if word.partner is None and own[i]]
    surplus, their_counts = Counter(own), Counter(theirs)
    own_text, their_text = "".join(own), "".join(theirs)
    for text in {own[i] for i in unpaired}:
        if not text.isascii() and any(map(_is_unspaced, text)):
            surplus[text] = own_text.count(text) - their_text.count(text)
        else:
            surplus[text] -= their_counts.get(text, 0)
    found = []
    for i in sorted(unpaired, key=lambda i: -words[i].cost):
        if surplus[own[i]] > 0:
            surplus[own[i]] -= 1
            found.append(i)
    return sorted(found)


@lru_cache(maxsize=1 << 14)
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

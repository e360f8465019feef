"""A negation that was simply dropped or put in, with the words around it left as they were."""

import re
from collections.abc import Iterator
from itertools import islice

from vecmetric.metrics.vector.checks.failure import HYPOTHESIS, MAJOR, OTHER, Failure

# `no` and `non` are left out: they mean `in the` in Portuguese, and are often a mere prefix.
WORDS = ("not", "never", "nicht", "niemals", "nie", "niet", "nooit", "não", "nunca", "не")
CHARACTERS = "不没沒未"
# Each choice starts with a fixed character, which lets the search skip the others quickly.
# A negator that is said twice counts once, or that would hide the loss of another.
_CHOICES = [rf"{word}\b(?<!\w{word})(?: {word}\b)*" for word in WORDS]
_NEGATOR = re.compile("|".join([*_CHOICES, r"n't\b", *(f"{c}{c}*" for c in CHARACTERS)]))
_OTHER_NEGATOR = re.compile(
    r"\b(?:no|no(?:ne|r|thing|body)|neither|cannot|without|hardly|kein\w*|nichts|niemand|weder|ohne"
    r"|geen|nem|sem|ни\w*|нет|без|не\w+|un\w{4,})\b|[无無非别勿]"
)
_CLAUSE = 30  # Characters to each side, within which another negator may stand in.
_MOST_TRIED = 100  # Keeps the time linear in a very long text.
_NEIGHBOUR = 12  # The characters searched for the word before a negator, and for the one after.
_HAN = "[\u4e00-\u9fff]"
_BEFORE, _AFTER = re.compile(rf"(?:{_HAN}{{2}}|\w+ ?)\Z"), re.compile(rf"{_HAN}{{2}}| \w+|[.,!?]")
_COST = 1.5 * MAJOR  # It turns the meaning round, while it changes the vectors least.


class Negators:
    """The negators of one text."""

    __slots__ = ("_gaps", "count", "text")

    def __init__(self, text: str, count: int) -> None:
        self.text, self.count = text, count
        self._gaps: list[tuple[int, int, str]] | None = None

    @property
    def gaps(self) -> list[tuple[int, int, str]]:
        """Each negator's start and stop, and the words around it as they would read without it."""
        if self._gaps is None:
            self._gaps = list(_gaps(self.text))
        return self._gaps


def count(text: str) -> int:
    return len(_NEGATOR.findall(text))


def compare(own: Negators, theirs: Negators) -> list[Failure]:
    """One failure at most, for texts of which one has more negators."""
    side, negated, plain = (
        (HYPOTHESIS, own, theirs.text) if own.count > theirs.count else (OTHER, theirs, own.text)
    )
    for start, stop, closed in negated.gaps:
        if closed in plain and closed not in negated.text and not _has_negator_near(plain, closed):
            return [Failure(side, start, stop, _COST)]
    return []


def _gaps(text: str) -> Iterator[tuple[int, int, str]]:
    for negator in islice(_NEGATOR.finditer(text), _MOST_TRIED):
        start, stop = negator.span()
        before = _BEFORE.search(text[max(start - _NEIGHBOUR, 0) : start])
        after = _AFTER.match(text[stop : stop + _NEIGHBOUR])
        if before and after:
            yield start, stop, before[0].rstrip() + after[0]


def _has_negator_near(text: str, phrase: str) -> bool:
    """Whether the negation has only moved, or is now one such as `no`, `kein` or `without`."""
    start = text.find(phrase)
    around = text[max(start - _CLAUSE, 0) : start + len(phrase) + _CLAUSE].lower()
    return bool(_NEGATOR.search(around) or _OTHER_NEGATOR.search(around))

"""Sentences and long runs of words that a hypothesis says again, where the other text does not."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import regex

from vecmetric.metrics.vector.checks.failure import HYPOTHESIS, MAJOR, Failure

_CJK, _ALPHABETS = (
    r"\p{Han}\p{Hiragana}\p{Katakana}",
    r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}",
)
UNIT = regex.compile(rf"([{_CJK}])|([{_ALPHABETS}])|[^\W{_CJK}{_ALPHABETS}]+")
# Thai is the first unspaced script in Unicode. Before it, a far quicker pattern finds the units.
_FROM_THAI_ON, _WORD = re.compile("[^\0-\u0dff]"), regex.compile(r"\w+")
_WORDS_IN_UNIT = {None: 1.0, 1: 0.5, 2: 0.25}  # A word, or a character of an unspaced script.
_LONGEST_MEAN_WORD = 12  # Text with fewer spaces than this allows is in an unspaced script.
# In words. Good translations repeat long names and terms, but seldom twice in a row.
LEAST_IN_A_ROW, LEAST_APART, _LEAST_WHOLE = 4, 12, 2
_LENIENCE = 2  # A run is excused if the other text repeats one of at least half its length.


class Run(NamedTuple):
    """Characters that repeat earlier ones."""

    start: int
    stop: int
    words: float
    share: float
    """Of the whole text."""


def suspicious(text: str) -> list[Run]:
    """The runs that are errors, unless the other text has their like."""
    if not _may_repeat(text):
        return []
    units = _units(text)
    # A unit is one word at most, so most copies are too short to need a closer look.
    copies = [(i, stop, least) for i, stop, least in _copies(units) if stop - i >= least]
    matches = list(UNIT.finditer(text)) if copies else []
    return [
        Run(matches[i].start(), matches[stop - 1].end(), words, (stop - i) / len(units))
        for i, stop, least in copies
        if (words := _words(matches[i:stop])) >= least
    ]


def longest(text: str) -> float:
    """The words of the longest run, be it an error or not."""
    matches = list(UNIT.finditer(text))
    return max((_words(matches[i:stop]) for i, stop, _ in _copies(_units(text))), default=0)


def compare(runs: list[Run], longest_in_other: float) -> list[Failure]:
    """A run costs more as it fills more of the text: a doubled text counts as two major errors."""
    excused = _LENIENCE * longest_in_other
    return [
        Failure(HYPOTHESIS, run.start, run.stop, MAJOR * (1 + 2 * run.share))
        for run in runs
        if run.words > excused
    ]


def _may_repeat(text: str) -> bool:
    """A quick test that most texts fail."""
    words = text.lower().split()
    if len(text) > _LONGEST_MEAN_WORD * len(words) or len(words) <= 2 * LEAST_IN_A_ROW:
        return len(text) - 2 - len(set(zip(text, text[1:], text[2:], strict=False))) >= 2
    return len(words) - 1 - len(set(pairwise(words))) >= LEAST_IN_A_ROW - 2


def _units(text: str) -> list[str]:
    if _FROM_THAI_ON.search(text):
        return [match[0].casefold() for match in UNIT.finditer(text)]
    return list(map(str.casefold, _WORD.findall(text)))


def _words(matches: list[Any]) -> float:
    return sum(_WORDS_IN_UNIT[match.lastindex] for match in matches)


def _copies(units: list[str]) -> Iterator[tuple[int, int, int]]:
    """From left to right, the longest copies of what followed the same two units before.

    Each is its start and stop among the units, and the count of words that makes it suspicious.
    """
    last_seen: dict[tuple[str, str], int] = {}
    reached = 0
    for i, pair in enumerate(pairwise(units)):
        earlier, last_seen[pair] = last_seen.get(pair), i
        if earlier is None or i < reached:
            continue
        reached = i + 2
        while reached < len(units) and units[reached] == units[reached - i + earlier]:
            reached += 1
        least = LEAST_APART
        if reached - i >= i - earlier:
            least = _LEAST_WHOLE if (earlier, reached) == (0, len(units)) else LEAST_IN_A_ROW
        yield i, reached, least

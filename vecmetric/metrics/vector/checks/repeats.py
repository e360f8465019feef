"""Sentences and long runs of words that a hypothesis says again, where the other text does not."""

from itertools import pairwise
from typing import NamedTuple

import regex

from vecmetric.metrics.vector.checks.failure import HYPOTHESIS, MAJOR, Failure

_CJK, _ALPHABETS = (
    r"\p{Han}\p{Hiragana}\p{Katakana}",
    r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}",
)
_UNIT = regex.compile(rf"([{_CJK}])|([{_ALPHABETS}])|[^\W{_CJK}{_ALPHABETS}]+")
_WORDS_IN_UNIT = {None: 1.0, 1: 0.5, 2: 0.25}  # A word, or a character of an unspaced script.
_LONGEST_MEAN_WORD = 12  # Text with fewer spaces than this allows is in an unspaced script.
# In words. Good translations repeat long names and terms, but seldom twice in a row.
_LEAST_IN_A_ROW, _LEAST_APART, _LEAST_WHOLE = 4, 12, 2
_LENIENCE = 2  # A run is excused if the other text repeats one of at least half its length.


class Run(NamedTuple):
    """Characters that repeat earlier ones."""

    start: int
    stop: int
    words: float
    share: float
    """Of the whole text."""
    is_suspicious: bool


def suspicious(text: str) -> list[Run]:
    """The runs that are errors, unless the other text has their like."""
    return [run for run in _runs(text) if run.is_suspicious] if _may_repeat(text) else []


def compare(runs: list[Run], other: str) -> list[Failure]:
    """A run costs more as it fills more of the text: a doubled text counts as two major errors."""
    excused = _LENIENCE * max((run.words for run in _runs(other)), default=0)
    return [
        Failure(HYPOTHESIS, run.start, run.stop, MAJOR * (1 + 2 * run.share))
        for run in runs
        if run.words > excused
    ]


def _may_repeat(text: str) -> bool:
    """A quick test that most texts fail."""
    words = text.lower().split()
    if len(text) > _LONGEST_MEAN_WORD * len(words) or len(words) <= 2 * _LEAST_IN_A_ROW:
        return len(text) - 2 - len(set(zip(text, text[1:], text[2:], strict=False))) >= 2
    return len(words) - 1 - len(set(pairwise(words))) >= _LEAST_IN_A_ROW - 2


def _runs(text: str) -> list[Run]:
    """From left to right, the longest copies of what followed the same two units before."""
    matches = list(_UNIT.finditer(text))
    units = [match[0].casefold() for match in matches]
    last_seen: dict[tuple[str, str], int] = {}
    runs, reached = [], 0
    for i, pair in enumerate(pairwise(units)):
        earlier, last_seen[pair] = last_seen.get(pair), i
        if earlier is None or i < reached:
            continue
        reached = i + 2
        while reached < len(units) and units[reached] == units[reached - i + earlier]:
            reached += 1
        length = reached - i
        words = sum(_WORDS_IN_UNIT[match.lastindex] for match in matches[i:reached])
        least = _LEAST_APART
        if length >= i - earlier:
            least = _LEAST_WHOLE if (earlier, reached) == (0, len(units)) else _LEAST_IN_A_ROW
        start, stop = matches[i].start(), matches[reached - 1].end()
        runs.append(Run(start, stop, words, length / len(units), words >= least))
    return runs

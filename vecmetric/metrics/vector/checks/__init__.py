"""Exact checks of what a translation must keep: numbers, signs, units, markup and negation.

Vectors hardly tell `2,5 g` from `2,5 mg`, or a text from its double, so these are compared by rule.
A check fails only where it is sure. Its cost adds to the distance, and never depends on the model.
"""

import re

from vecmetric.metrics.vector.checks import markup, negation, numbers, numerals, repeats
from vecmetric.metrics.vector.checks.failure import Failure

VERSION = "1"
"""Shown in signatures. Any change to what `failures` returns needs a new one."""

_DIGIT = re.compile(r"\d")


class Facts:
    """A normalised text, and what the checks compare in it.

    Whatever depends on one text alone is found once, since MBR compares it with hundreds of others.
    """

    __slots__ = ("_longest_run", "_repeats", "markup", "negators", "numbers", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self.markup = markup.find(text)
        found = numerals.find(markup.masked(text, self.markup)) if _DIGIT.search(text) else []
        self.numbers = numbers.Numbers(text, found)
        self.negators = negation.Negators(text)
        self._repeats: list[repeats.Run] | None = None
        self._longest_run: float | None = None

    @property
    def repeats(self) -> list[repeats.Run]:
        if self._repeats is None:
            self._repeats = repeats.suspicious(self.text)
        return self._repeats

    @property
    def longest_run(self) -> float:
        if self._longest_run is None:
            self._longest_run = repeats.longest(self.text)
        return self._longest_run


def failures(hypothesis: Facts, other: Facts) -> list[Failure]:
    """The failed checks of a hypothesis against its reference or source."""
    found: list[Failure] = []
    if hypothesis.text == other.text:
        return found
    if hypothesis.markup or other.markup:
        found += markup.compare(hypothesis.markup, other.markup)
    if hypothesis.numbers.meanings != other.numbers.meanings:
        found += numbers.compare(hypothesis.numbers, other.numbers)
    if hypothesis.negators.count != other.negators.count:
        found += negation.compare(hypothesis.negators, other.negators)
    if hypothesis.repeats:
        found += repeats.compare(hypothesis.repeats, other.longest_run)
    return found

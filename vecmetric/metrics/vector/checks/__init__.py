"""Exact checks of what a translation must keep: numbers, signs, units, markup and negation.

Vectors hardly tell `2,5 g` from `2,5 mg`, or a text from its double, so these are compared by rule.
A check fails only where it is sure. Its cost adds to the distance, and never depends on the model.
"""

import re

from vecmetric.metrics.vector.checks import markup, negation, numbers, numerals, repeats
from vecmetric.metrics.vector.checks.failure import Failure

VERSION = "1"
"""Shown in signatures. Any change to what `failures` returns needs a new one."""

_WORTH_READING = re.compile(r"[\d{<%]")


class Facts:
    """A normalised text, and what the checks compare in it. Each part is found when first needed.

    Most texts have no digit or markup and repeat nothing, and cost only a few microseconds.
    """

    __slots__ = ("_markup", "_numbers", "_repeats", "is_plain", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self.is_plain = _WORTH_READING.search(text) is None
        self._markup: list[markup.Mark] | None = None
        self._numbers: list[numerals.Number] | None = None
        self._repeats: list[repeats.Run] | None = None

    @property
    def markup(self) -> list[markup.Mark]:
        if self._markup is None:
            self._markup = markup.find(self.text)
        return self._markup

    @property
    def numbers(self) -> list[numerals.Number]:
        if self._numbers is None:
            self._numbers = numerals.find(markup.masked(self.text, self.markup))
        return self._numbers

    @property
    def repeats(self) -> list[repeats.Run]:
        if self._repeats is None:
            self._repeats = repeats.suspicious(self.text)
        return self._repeats


def failures(hypothesis: Facts, other: Facts) -> list[Failure]:
    """The failed checks of a hypothesis against its reference or source."""
    found: list[Failure] = []
    if hypothesis.text == other.text:
        return found
    if not (hypothesis.is_plain and other.is_plain):
        if hypothesis.markup or other.markup:
            found += markup.compare(hypothesis.markup, other.markup)
        found += numbers.compare(hypothesis.numbers, other.numbers, hypothesis.text, other.text)
    found += negation.compare(hypothesis.text, other.text)
    if hypothesis.repeats:
        found += repeats.compare(hypothesis.repeats, other.text)
    return found

"""Exact checks of what a translation must keep: numbers, signs, units, markup and negation.

Vectors hardly tell `2,5 g` from `2,5 mg`, or a text from its double, so these are compared by rule.
A check fails only where it is sure. Its cost adds to the distance, and never depends on the model.
"""

from typing import Any

from vecmetric.metrics.vector.checks import markup, negation, numbers, numerals, repeats, screen
from vecmetric.metrics.vector.checks.failure import Failure

VERSION = "2"
"""Shown in signatures. Any change to what `failures` returns needs a new one."""

_OF_BOTH = screen.EVERYTHING - screen.REPEATS  # Only a hypothesis must not repeat.


class Facts:
    """A normalised text, and what the checks compare in it.

    Whatever depends on one text alone is found once, since MBR compares it with hundreds of others.
    `flags` are the screen's, and spare the search for what the text cannot have.
    """

    __slots__ = ("_longest_run", "_repeats", "markup", "negators", "numbers", "text")

    def __init__(self, text: str, flags: int = screen.EVERYTHING) -> None:
        self.text = text
        self.markup = markup.find(text) if flags & screen.MARKUP else []
        found = numerals.find(markup.masked(text, self.markup)) if flags & screen.NUMBERS else []
        self.numbers = numbers.Numbers(text, found)
        self.negators = negation.Negators(
            text, negation.count(text) if flags & screen.NEGATION else 0
        )
        self._repeats: list[repeats.Run] | None = None if flags & screen.REPEATS else []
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


class FactList:
    """The `Facts` of some normalised texts. Each is found only when it is first asked for."""

    __slots__ = ("_facts", "_flags", "_texts")

    def __init__(self, texts: list[str], points: tuple[Any, Any]) -> None:
        """`points` are the `code_points` of the texts."""
        self._texts, self._flags = texts, screen.flags(*points)
        self._facts: list[Facts | None] = [None] * len(texts)

    def __getitem__(self, i: int) -> Facts:
        facts = self._facts[i]
        if facts is None:
            facts = self._facts[i] = Facts(self._texts[i], self._flags[i])
        return facts

    def suspects(self, left: list[int], others: "FactList", right: list[int]) -> list[int]:
        """Each k at which `failures(self[left[k]], others[right[k]])` could find any."""
        own, theirs = self._flags, others._flags
        return [k for k, i in enumerate(left) if own[i] or theirs[right[k]] & _OF_BOTH]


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

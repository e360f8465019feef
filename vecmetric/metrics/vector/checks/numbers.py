"""Whether two texts agree on their numbers, signs and units, whatever the notation."""

import math
import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from itertools import product, starmap

from vecmetric.metrics.vector.checks.failure import HYPOTHESIS, OTHER, Failure
from vecmetric.metrics.vector.checks.numerals import Number, in_words, parts, readings, rounded
from vecmetric.metrics.vector.checks.vocabulary import AMBIGUOUS_UNITS, CLOCK, MINUS, UNITS

_CONVERSION_ERROR = 0.1  # Converted measures are rounded: 10 miles are 15 km.
_MOST_COMPARED = 100  # Notations are tried pair by pair, for at most this many unmatched numbers.
_LEAST_DIGITS = 3  # A number with this many significant digits is hardly ever spelled out.
_NEIGHBOUR = 12  # The characters searched for the word before a number, and for the one after.
_SCALE_FACTORS = (1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e12)  # Those that languages have words for.
_VALUE, _MEANING = 2, 5  # A `Number`'s first fields: its value, and then also its sign and unit.
_LAST_WORD, _FIRST_WORD = re.compile(r"\w+\W*\Z"), re.compile(r"\W*\w+|\W+\Z")

_Numbers = list[Number]
_NONE: frozenset[float] = frozenset()


class Numbers:
    """The numbers of one text. What only some comparisons need is found once, when first asked."""

    __slots__ = (
        "_all_gaps",
        "_gaps",
        "_says_minus",
        "_tells_time",
        "_words",
        "found",
        "meanings",
        "text",
        "values",
    )

    def __init__(self, text: str, found: _Numbers) -> None:
        self.text, self.found = text, found
        self.meanings = [number[:_MEANING] for number in found]
        """Two texts in which these are equal need no comparison."""
        self.values = _NONE.union(*[number.values for number in found]) if found else _NONE
        self._gaps: dict[Number, str] = {}
        self._all_gaps: list[str] | None = None
        self._says_minus: bool | None = None
        self._tells_time: bool | None = None
        self._words: Counter[float] | None = None

    @property
    def says_minus(self) -> bool:
        if self._says_minus is None:
            self._says_minus = bool(MINUS.search(self.text))
        return self._says_minus

    @property
    def tells_time(self) -> bool:
        if self._tells_time is None:
            self._tells_time = bool(CLOCK.search(self.text))
        return self._tells_time

    @property
    def words(self) -> Counter[float]:
        if self._words is None:
            self._words = in_words(self.text)
        return self._words

    def leaves_gap(self, number: Number, other: str) -> bool:
        """Whether the words on both sides of this number stand side by side in `other` alone."""
        closed = self._gap(number)
        return bool(closed) and closed in other

    def _gap(self, number: Number) -> str:
        closed = self._gaps.get(number)
        if closed is None:
            closed = _words_around(number, self.text)
            closed = self._gaps[number] = "" if closed in self.text else closed
        return closed

    def may_be_missed(self, other: str) -> bool:
        """Whether any of these numbers could fail against a text that has none."""
        if self._all_gaps is None:
            # A long number can fail against any text, so it gets the gap that every text has.
            gaps = ("" if _is_long(number) else self._gap(number) or None for number in self.found)
            self._all_gaps = [gap for gap in gaps if gap is not None]
        for gap in self._all_gaps:  # noqa: SIM110 (a loop is the faster, for each pair)
            if gap in other:
                return True
        return False


def compare(own: Numbers, theirs: Numbers) -> list[Failure]:
    """The hypothesis's own numbers that are wrong, and those of the other text that are lost.

    A figure that only one side has may be a word on the other, in a language that we cannot read.
    So it fails only if another figure stands against it, if it is too long to be spelled out, or if
    nothing at all stands in its place.
    """
    if not theirs.found:
        return _compare_with_none(HYPOTHESIS, own, theirs)
    if not own.found:
        return _compare_with_none(OTHER, theirs, own)
    found, added, lost = _compare_alike(own, theirs)
    if not (added or lost):
        return found
    added = _unexcused(added, own, theirs) if added else []
    lost = _unexcused(lost, theirs, own) if lost else []
    for a, b in _match(added, lost, lambda a, b: a.is_name == b.is_name) if added and lost else ():
        found += [Failure(HYPOTHESIS, a.start, a.stop)] * (1 + _is_other_unit(a, b))
    if added:
        found += _missed(HYPOTHESIS, added, own, theirs)
    if lost:
        found += _missed(OTHER, lost, theirs, own)
    return found


def _compare_with_none(side: int, own: Numbers, theirs: Numbers) -> list[Failure]:
    """`compare`, where only `own` has figures."""
    if not own.may_be_missed(theirs.text):
        return []
    return _missed(side, _unexcused(own.found, own, theirs), own, theirs)


def _compare_alike(own: Numbers, theirs: Numbers) -> tuple[list[Failure], _Numbers, _Numbers]:
    """The wrong signs and units of the numbers that both texts have, and each text's other ones."""
    pairs, added, lost = _match_equal(own.found, theirs.found)
    if added and lost and len(added) + len(lost) <= _MOST_COMPARED:
        pairs += _match(added, lost, _is_same_value)
        _match(added, lost, _is_converted)
        is_time = bool(added and lost) and (own.tells_time or theirs.tells_time)
        apart = _taken_apart(added, lost), _taken_apart(lost, added)
        # Values have been compared already, unless some are now the parts of a date or a time.
        is_new = apart != (added, lost)
        added, lost = apart
        _match(
            added,
            lost,
            lambda a, b: _is_same_date(a, b, is_time) or (is_new and _is_same_value(a, b)),
        )
    found = []
    for a, b in pairs:
        wrong_sign = {a.is_negative, b.is_negative} == {True, False}
        wrong_sign = wrong_sign and not (own if b.is_negative else theirs).says_minus
        found += [Failure(HYPOTHESIS, a.start, a.stop)] * (wrong_sign + _is_other_unit(a, b))
    return found, added, lost


def _missed(side: int, alone: _Numbers, own: Numbers, theirs: Numbers) -> list[Failure]:
    """Of the numbers that nothing stands against, those that cannot be words in the other text."""
    found, is_short = [], len(alone) <= _MOST_COMPARED
    for number in alone:
        if (_is_long(number) and theirs.values.isdisjoint(number.values)) or (
            is_short and own.leaves_gap(number, theirs.text)
        ):
            found.append(Failure(side, number.start, number.stop))
    return found


def _match_equal(own: _Numbers, theirs: _Numbers) -> tuple[list, _Numbers, _Numbers]:
    """The pairs that are written alike, first those with one sign and unit, and the rest."""
    if {number.figures for number in own}.isdisjoint([number.figures for number in theirs]):
        return [], list(own), list(theirs)
    pairs = []
    for fields in (_MEANING, _VALUE):
        waiting: dict[tuple, _Numbers] = {}
        for number in reversed(theirs):
            waiting.setdefault(number[:fields], []).append(number)
        rest = []
        for number in own:
            if alike := waiting.get(number[:fields]):
                pairs.append((number, alike.pop()))
            else:
                rest.append(number)
        own, theirs = rest, [number for alike in waiting.values() for number in alike]
    return pairs, own, sorted(theirs, key=lambda number: number.start)


def _match(
    own: _Numbers, theirs: _Numbers, agree: Callable[[Number, Number], bool]
) -> list[tuple[Number, Number]]:
    """Takes the pairs that `agree` out of both lists, those with one unit first."""
    if not any(starmap(agree, product(own, theirs[:_MOST_COMPARED]))):
        return []
    pairs = []
    for needs_unit in (True, False):
        rest = []
        for a in own:
            for i, b in enumerate(theirs[:_MOST_COMPARED]):
                if (not needs_unit or UNITS.get(a.unit) == UNITS.get(b.unit)) and agree(a, b):
                    pairs.append((a, theirs.pop(i)))
                    break
            else:
                rest.append(a)
        own[:] = rest
    return pairs


def _is_same_value(a: Number, b: Number) -> bool:
    """Also where a word that we do not know may mean `thousand` or more."""
    if not a.values.isdisjoint(b.values):
        return True
    if not (a.values and b.values) or a.word == b.word:
        return False
    for small, large in ((a, b), (b, a)):
        if max(large.values) < _SCALE_FACTORS[0] / 2 * min(small.values):
            continue
        is_known = small.word in UNITS and small.word != "m"
        if small.word and not (small.is_scaled or is_known):
            for x, y in product(small.values, large.values):
                if 0 < x < y and rounded(y / x) in _SCALE_FACTORS:
                    return True
    return False


def _is_converted(a: Number, b: Number) -> bool:
    """Whether they are one measure in two units."""
    if not (a.unit and b.unit):
        return False
    first, second = UNITS[a.unit], UNITS[b.unit]
    if {first.kind, second.kind} == {"celsius", "fahrenheit"}:
        return True
    if first.kind != second.kind or first.size == second.size:
        return False
    return any(
        math.isclose(x * first.size, y * second.size, rel_tol=_CONVERSION_ERROR)
        for x, y in product(a.values, b.values)
    )


def _taken_apart(numbers: _Numbers, others: _Numbers) -> _Numbers:
    """`numbers`, with dates and times in their parts: `15.30` is one if the other has `3:30`."""
    if all(number.values and number.figures.isdigit() for number in numbers):
        return numbers
    whole = {v % 12 for other in others if other.figures.isdigit() for v in other.values}
    found = []
    for number in numbers:
        groups = [group for group in parts(number.figures) if not _is_zero(group)]
        pieces = [number._replace(figures=group, values=readings(group)) for group in groups]
        is_clock = CLOCK.search(f"0 {number.word}") or number.figures[-3:-2] == "."
        fits = all(value % 12 in whole for piece in pieces for value in piece.values)
        is_several = fits and (len(groups) > 1 or is_clock) and not number.figures.isdigit()
        found += pieces if is_several or not number.values else [number]
    return found


def _is_zero(group: str) -> bool:
    return 0 in readings(group)


def _is_same_date(a: Number, b: Number, is_time: bool) -> bool:
    """Whether they can be one hour on two clocks, or one year with and without its century."""
    if not (a.values or b.values):
        return a.figures == b.figures
    for first, second in product(a.values, b.values):
        x, y = (first, second) if first < second else (second, first)
        if is_time and y <= 24 and y - x == 12:
            return True
        if 1000 <= y < 2100 and x >= 10 and x in (y % 100, y // 100 + 1):
            return True
    return False


def _is_other_unit(a: Number, b: Number) -> bool:
    if not (a.unit and b.unit) or UNITS[a.unit] == UNITS[b.unit]:
        return False
    return UNITS[a.unit].kind == UNITS[b.unit].kind or AMBIGUOUS_UNITS.isdisjoint((a.unit, b.unit))


def _unexcused(numbers: _Numbers, own: Numbers, theirs: Numbers) -> _Numbers:
    """Those that the other text does not spell out, and that are not the minutes of `15:00`."""
    found, words = [], None
    for number in numbers:
        spelled = []
        if not number.values.isdisjoint(theirs.words):
            words = theirs.words - own.words if words is None else words
            spelled = [value for value in number.values if words[value]]
        if words and spelled:
            words[spelled[0]] -= 1
        elif number.figures != "00":
            found.append(number)
    return found


def _is_long(number: Number) -> bool:
    return not number.is_name and _significant_digits(number.figures) >= _LEAST_DIGITS


@lru_cache(maxsize=4096)
def _significant_digits(figures: str) -> int:
    return len("".join(parts(figures)).strip("0"))


def _words_around(number: Number, text: str) -> str:
    """Its neighbours, as they would read without it. Empty where their meeting proves nothing."""
    before = _LAST_WORD.search(text[max(number.start - _NEIGHBOUR, 0) : number.start])
    stop = text.find(number.figures, number.start) + len(number.figures)
    after = _FIRST_WORD.match(text[stop : stop + _NEIGHBOUR])
    if not (before and after) or number.is_name or 1 in number.values:
        return ""
    return before[0].rstrip() + after[0]

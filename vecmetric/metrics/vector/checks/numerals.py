"""Finds the numbers of a text, with every value that their notation allows."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from vecmetric.metrics.vector.checks.vocabulary import NUMBER_WORDS, SCALES, UNITS

DIGIT = re.compile(r"\d")
"""Every number starts with one."""
_HAN_DIGITS = dict(
    zip("零〇一二两兩三四五六七八九", (0, 0, 1, 2, 2, 2, *range(3, 10)), strict=True)
)
_HAN_POWERS = {
    "十": 1e1,
    "百": 1e2,
    "千": 1e3,
    "万": 1e4,
    "萬": 1e4,
    "亿": 1e8,
    "億": 1e8,
    "兆": 1e12,
}
_HAN_POWERS |= {"백": 1e2, "천": 1e3, "만": 1e4, "억": 1e8, "조": 1e12}
_POWER = rf"(?!千[克米瓦卡]|百分)[{''.join(_HAN_POWERS)}]"
_UNSPACED_UNITS = sorted((u for u in UNITS if u >= "\u2100" and u != "€"), key=len, reverse=True)
# The patterns start with a digit, which lets the search skip other characters quickly.
_FIGURES = r"\d(?:\d{0,2}(?:[ ']\d{3}(?!\d))+|\d*)(?:[.,٫٬]\d+)*"
_NUMBER = re.compile(
    rf"({_FIGURES})((?:[多余]?(?:{_POWER})+(?:\d+(?![\d.,]*[年月]))?)*)"
    rf"(?=[ -]?({'|'.join(_UNSPACED_UNITS)}|[%‰$€£¥]|°?[^\W\d_]+)?(?:\.? ([^\W\d_]+|[$€£¥]))?)"
)
_HAN_NUMBER = re.compile(f"[{''.join(_HAN_DIGITS)}十百千万萬亿億]+")
_HAN_PIECE = re.compile(r"[\d.]+|.")
_SEPARATOR = re.compile(r"\D")
_WORD = re.compile(r"半|[^\W\d_]+")
_MOST_DIGITS = 15  # A float holds no more, so longer figures are compared as text.
_BEFORE_SIGN = " ([=:~\"'为是至到约はがで"  # After anything else, `-` may well be a hyphen.


class Number(NamedTuple):
    """Characters `start` to `stop`, which include a sign, and a unit if there is one."""

    figures: str
    values: frozenset[float]
    """What it can mean, without its sign, and with any such word as `million`."""
    is_scaled: bool
    is_negative: bool | None
    """`None` after a dash that need not be a sign."""
    unit: str
    word: str
    """The word that follows the figures."""
    is_name: bool
    """Whether it is part of one, such as `A380` or `Covid-19`."""
    start: int
    stop: int


def find(text: str) -> list[Number]:
    """The numbers that are written in digits, of any script."""
    found = []
    for match in _NUMBER.finditer(text):
        figures, powers, word, second = match.groups("")
        (start, stop), word = match.span(), word.lower()
        values, unit = readings(figures), word
        if powers:
            values = frozenset(_han_value(f"{value:f}{powers}") for value in values)
        elif word in SCALES:
            values = frozenset(rounded(v * factor) for v in values for factor in SCALES[word])
            unit, stop = second.lower(), match.end(3)
        elif word in UNITS:
            stop = match.end(3)
        before = text[max(start - 4, 0) : start].rjust(4)
        if before[-1] in "$€£¥":
            unit, start, before = before[-1], start - 1, " " + before[:-1]
        is_negative: bool | None = False
        if before[-1] == "-" and before[-2] in _BEFORE_SIGN and not before[-3].isdigit():
            is_negative, start = True, start - 1
        elif "-" in before[-2:]:
            is_negative = None
        letter = before.removesuffix("-")[-1]
        is_scaled, is_name = bool(powers) or word in SCALES, letter.lower() != letter.upper()
        unit = unit if unit in UNITS else ""
        found.append(
            Number(figures, values, is_scaled, is_negative, unit, word, is_name, start, stop)
        )
    return found


@lru_cache(maxsize=4096)
def readings(figures: str) -> frozenset[float]:
    """`1,000` is a thousand or one, `2,5` only two and a half, and `3.5.2019` no single number."""
    groups, marks = _SEPARATOR.split(figures), _SEPARATOR.findall(figures)
    if sum(map(len, groups)) > _MOST_DIGITS:
        return frozenset()
    values = set()
    if _are_thousands(groups, marks):
        values.add(float("".join(groups)))
    is_decimal = marks and marks[-1] in ".,٫" and marks[-1] not in marks[:-1]
    if is_decimal and _are_thousands(groups[:-1], marks[:-1]):
        values.add(rounded(float(f"{''.join(groups[:-1])}.{groups[-1]}")))
    return frozenset(values)


def parts(figures: str) -> list[str]:
    """The groups of digits, as of a date or a time."""
    return _SEPARATOR.split(figures)


def in_words(text: str) -> Counter[float]:
    """The values of the words and Han numerals that may be numbers."""
    words = _WORD.findall(text.lower())
    found = Counter(filter(None, map(NUMBER_WORDS.get, words)))
    found.update(_han_value(numeral[:_MOST_DIGITS]) for numeral in _HAN_NUMBER.findall(text))
    return found


def rounded(value: float) -> float:
    """Without the error of a product, so that 1.1 million equals 1,100,000."""
    return float(f"{value:.{_MOST_DIGITS}g}")


def _are_thousands(groups: list[str], marks: list[str]) -> bool:
    """Whether the marks only group digits: in threes, or in twos before that, as in India."""
    if not marks:
        return True
    grouped = len(groups[-1]) == 3 and all(len(group) in (2, 3) for group in groups[1:])
    return grouped and len(set(marks)) == 1 and int(groups[0]) > 0


def _han_value(numeral: str) -> float:
    """The value of `三百五十`, `二〇一九` or `1億2000万`."""
    total = section = digits = 0.0
    for piece in _HAN_PIECE.findall(numeral):
        power = _HAN_POWERS.get(piece)
        if piece in _HAN_DIGITS:
            digits = 10 * digits + _HAN_DIGITS[piece]
        elif power is None:
            digits = digits if piece in "多余" else float(piece)
        elif power < 1e4:
            section, digits = section + (digits or 1) * power, 0
        else:
            below = total % power + section + digits
            total, section, digits = total - total % power + (below or 1) * power, 0, 0
    return rounded(total + section + digits)

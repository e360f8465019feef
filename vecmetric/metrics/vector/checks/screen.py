"""Tells for many texts at once which checks could find anything in them. For most, none could.

A flag may be raised for nothing, but is never missing. What a character or word means is asked of
the checks' own patterns, so the screen follows them.
"""

import re
import sys
from functools import cache

import numpy as np

from vecmetric import kernels
from vecmetric.kernels.text import code_points
from vecmetric.metrics.vector.checks import markup, negation, numerals, repeats

MARKUP, NUMBERS, NEGATION, REPEATS = 1, 2, 4, 8
EVERYTHING = MARKUP | NUMBERS | NEGATION | REPEATS

_WORD_CHARACTER = re.compile(r"\w")


def flags(points: np.ndarray, offsets: np.ndarray) -> list[int]:
    """For the `code_points` of each text, the sum of the flags above that apply to it."""
    return _screen().run(points, offsets)[0]


class _Screen:
    """The kernel, and its tables of characters, which are filled in as those are first seen."""

    def __init__(self) -> None:
        self._kinds = np.zeros(sys.maxunicode + 1, np.uint8)
        self._folded = np.zeros(sys.maxunicode + 1, np.int64)
        negators = np.zeros(len(negation.WORDS) + 1, np.uint64)
        settings = NEGATION, REPEATS, repeats.LEAST_IN_A_ROW, repeats.LEAST_APART
        self._rules = (self._kinds, self._folded, negators), settings
        # The kernel splits `n't` at its apostrophe.
        negators[:] = self.run(*code_points([" ".join([*negation.WORDS, "t"])]))[1][: len(negators)]

    def run(self, points: np.ndarray, offsets: np.ndarray) -> tuple[list[int], np.ndarray]:
        """The flags, and an array that starts with the hashes of the last text's words."""
        scratch = np.empty(3 * len(points) + 8, np.uint64)  # Only what one text needs is touched.
        found = np.empty(len(offsets) - 1, np.uint8)
        while not kernels.screen.screen(points, offsets, self._rules, scratch, found):
            for point in set(points[self._kinds[points] == 0].tolist()):
                self._learn(point)
        return found.tolist(), scratch

    def _learn(self, point: int) -> None:
        character, screen = chr(point), kernels.screen
        kind = screen.KNOWN
        if unit := repeats.UNIT.match(character):
            kind |= screen.ALONE if unit.lastindex else screen.IN_WORD
        # A combining mark stays in the kernel's word, but ends a word for `negation`.
        hides_word = kind & screen.IN_WORD and not _WORD_CHARACTER.match(character)
        kind |= NEGATION * bool(hides_word or character in negation.CHARACTERS)
        kind |= MARKUP * (character in markup.OPENERS)
        kind |= NUMBERS * bool(numerals.DIGIT.match(character))
        pieces = enumerate(map(ord, character.casefold()))
        self._folded[point] = sum(piece << i * screen.POINT_BITS for i, piece in pieces)
        self._kinds[point] = kind  # Last, since other threads take it as the sign of an entry.


_screen = cache(_Screen)

"""Splits texts into tokens, and tells which tokens are equal."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from vecmetric.kernels.characters import (
    ALONE,
    DASH,
    EDGE,
    IGNORED,
    KIND_BITS,
    LETTER,
    MARK,
    SPACE,
    STOP,
    Alphabet,
)
from vecmetric.kernels.jit import borrowing_kernel, int64, subroutine, uint64
from vecmetric.kernels.text import code_points

ABSENT = 0xFFFFFFFF
"""The number of a token that the other text lacks, and the content of an empty slot."""
_KIND = (1 << KIND_BITS) - 1
_GOLDEN = uint64(0x9E3779B97F4A7C15)


class Tokens(NamedTuple):
    """Text i has tokens `offsets[i]` to `offsets[i + 1]`.

    Token t is the code points `symbols[bounds[t]:bounds[t + 1]]`. Its hash only speeds up the
    search for its equals: the symbols decide.
    """

    symbols: np.ndarray
    bounds: np.ndarray
    hashes: np.ndarray
    offsets: np.ndarray

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def lengths(self, texts: np.ndarray) -> np.ndarray:
        return self.offsets[1:][texts] - self.offsets[texts]

    def widths(self, texts: np.ndarray) -> np.ndarray:
        """How many symbols these texts have."""
        return self.bounds[self.offsets[1:][texts]] - self.bounds[self.offsets[texts]]

    def lists(self) -> list[list[str]]:
        """The tokens of each text."""
        text = self.symbols[: self.bounds[-1]].tobytes().decode("utf-32-le", "surrogatepass")
        strings = [text[start:stop] for start, stop in pairwise(self.bounds)]
        return [strings[start:stop] for start, stop in pairwise(self.offsets)]


def tokenize(texts: Sequence[str], alphabet: Alphabet) -> Tokens:
    points, ends = code_points(texts)
    room = len(points) + 1
    if room >= ABSENT:
        raise ValueError(f"{room:,} characters are too many for one batch: pass fewer texts")
    symbols, bounds = np.empty(room, np.uint32), np.empty(room, np.uint32)
    hashes, offsets = np.empty(room, np.uint32), np.empty(len(ends), np.int64)
    arguments = points, ends, alphabet.table, alphabet.padded, symbols, bounds, hashes, offsets
    while (count := _scan(*arguments)) < 0:
        alphabet.learn(points)
    bounds.resize(count + 1, refcheck=False)
    hashes.resize(count + 1, refcheck=False)
    return Tokens(symbols, bounds, hashes, offsets)


@borrowing_kernel
def _scan(
    points: Any,
    ends: Any,
    table: Any,
    padded: bool,
    symbols: Any,
    bounds: Any,
    hashes: Any,
    offsets: Any,
) -> int:
    """Fills in `Tokens`. Returns their count, or -1 at a character that `table` lacks."""
    count = size = offsets[0] = 0
    for i in range(len(ends) - 1):
        text = points[ends[i] : ends[i + 1]]
        previous, code = SPACE, 0
        for p in range(len(text)):
            entry = table[text[p]]
            kind, symbol = int64(entry & _KIND), entry >> KIND_BITS
            starts = (kind != SPACE) & ((kind == ALONE) | (previous != LETTER))
            if not SPACE <= kind <= ALONE:
                if kind == 0:
                    return -1
                if kind == IGNORED:
                    continue
                if kind == MARK:
                    kind, starts = max(previous, LETTER), previous == SPACE
                elif _stands_alone(text, p, kind, table, padded):
                    kind, starts = ALONE, True
                else:
                    kind = LETTER
            # Word ends defeat branch prediction, so every character writes, and only some advance.
            bounds[uint64(count)] = size
            symbols[uint64(size)] = symbol
            count += starts
            size += kind != SPACE
            code = (code * 1000003 & starts - 1) + symbol
            hashes[uint64(count - (kind != SPACE))] = code
            previous = kind
        offsets[i + 1] = count
    bounds[count] = size
    return count


@subroutine
def _stands_alone(text: Any, p: int, kind: int, table: Any, padded: bool) -> bool:
    """Whether the `DASH`, `STOP` or `EDGE` at `text[p]` is a token of its own."""
    if kind == DASH:
        return p > 0 and ord("0") <= text[p - 1] <= ord("9")
    if kind == STOP:
        if not (48 <= text[p + 1] <= 57 if p + 1 < len(text) else not padded):
            return True
        # 13a's rule "unless after a digit" takes two characters a match, so it skips every other
        # stop in a run.
        first = p
        while first > 0 and table[text[first - 1]] & _KIND == STOP:
            first -= 1
        after_digit = 48 <= text[first - 1] <= 57 if first > 0 else not padded
        return after_digit == ((p - first) % 2 == 1)
    last = p
    while last + 1 < len(text) and table[text[last + 1]] & _KIND != SPACE:
        if p > 0 and table[text[p - 1]] & _KIND != SPACE:
            return False
        last += 1
    return last == p or table[text[last]] & _KIND != EDGE


@subroutine
def clear_slots(room: Any, count: int) -> int:
    """Makes the start of `room` a hash table for `count` keys. Returns its size: 4 to 8 each."""
    size = 8
    while size < 4 * count:
        size *= 2
    for slot in range(size):
        room[slot] = ABSENT
    return size


@subroutine
def first_slot(slots: Any, key: int) -> Any:
    return (uint64(key) * _GOLDEN >> uint64(32)) & uint64(len(slots) - 1)


@subroutine
def next_slot(slots: Any, slot: Any) -> Any:
    return (slot + uint64(1)) & uint64(len(slots) - 1)


@subroutine
def number(
    known: Tokens, base: int, slots: Any, tokens: Tokens, first: int, numbers: Any, enter: bool
) -> None:
    """Sets `numbers[k]` to where token `first + k` first occurs in `known`, counted from `base`.

    `slots` holds the known tokens. With `enter` they are these very tokens, and fill it.
    """
    for k in range(len(numbers)):
        t = uint64(first + k)
        code, word = (
            tokens.hashes[t],
            tokens.symbols[tokens.bounds[t] : tokens.bounds[first + k + 1]],
        )
        slot = first_slot(slots, code)
        while slots[slot] != ABSENT:
            u = base + slots[slot]
            if known.hashes[u] == code and known.bounds[u + 1] - known.bounds[u] == len(word):
                start, p = known.bounds[u], 0
                while p < len(word) and word[p] == known.symbols[start + p]:
                    p += 1
                if p == len(word):
                    break
            slot = next_slot(slots, slot)
        if enter and slots[slot] == ABSENT:
            slots[slot] = k
        numbers[k] = slots[slot]


@subroutine
def number_pair(
    known: Tokens, i: int, others: Tokens, first: int, last: int, room: Any
) -> tuple[Any, Any, Any]:
    """Text i and the texts `first` to `last` as numbers that are equal where the tokens are.

    A number is a position in text i, or `ABSENT`. Returns both arrays, and the rest of `room`.
    """
    base, start = known.offsets[i], others.offsets[first]
    n, m = known.offsets[i + 1] - base, others.offsets[last] - start
    own, theirs, rest = room[:n], room[n : n + m], room[n + m :]
    slots = rest[: clear_slots(rest, n)]
    number(known, base, slots, known, base, own, True)
    number(known, base, slots, others, start, theirs, False)
    return own, theirs, rest


@subroutine
def copy_token(tokens: Tokens, t: int, target: Tokens, place: int) -> None:
    """Appends token t to the first `place` tokens of `target`."""
    word = tokens.symbols[tokens.bounds[t] : tokens.bounds[t + 1]]
    copy = target.symbols[target.bounds[place] :]
    for p in range(len(word)):
        copy[p] = word[p]
    target.bounds[place + 1] = target.bounds[place] + len(word)
    target.hashes[place] = tokens.hashes[t]


def vocabulary(tokens: Tokens) -> tuple[list[str], np.ndarray]:
    """The distinct tokens, which must hold no space, and each token's index among them."""
    ids = first_occurrences(tokens)
    text = np.empty(tokens.bounds[len(ids)] + len(ids), np.uint32)
    size = _spell_distinct(tokens, ids, text)
    return text[:size].tobytes().decode("utf-32-le", "surrogatepass").split(" ")[:-1], ids


@borrowing_kernel
def _spell_distinct(tokens: Tokens, ids: Any, text: Any) -> int:
    """Writes each first occurrence and a space into `text`, and counts them off in `ids`."""
    size = count = 0
    for t in range(len(ids)):
        if ids[t] != t:
            ids[t] = ids[ids[t]]
            continue
        for p in range(tokens.bounds[t], tokens.bounds[t + 1]):
            text[size] = tokens.symbols[p]
            size += 1
        text[size], ids[t] = ord(" "), count
        size, count = size + 1, count + 1
    return size


def first_occurrences(tokens: Tokens) -> np.ndarray:
    """For each token, the index of the first token equal to it, whichever text that is in."""
    count = int(tokens.offsets[-1])
    numbers = np.empty(count, np.uint32)
    _number_all(tokens, np.full(2 << count.bit_length(), ABSENT, np.uint32), numbers)
    return numbers


@borrowing_kernel
def _number_all(tokens: Tokens, slots: Any, numbers: Any) -> None:
    number(tokens, 0, slots, tokens, 0, numbers, True)

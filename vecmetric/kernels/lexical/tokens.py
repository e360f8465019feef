"""Splits texts into tokens, and gives equal tokens equal ids through a hash table."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from vecmetric.kernels.jit import GOLDEN, Array, int64, kernel, subroutine, uint64
from vecmetric.kernels.lexical import characters as kinds
from vecmetric.kernels.text import code_points

ABSENT = 0xFFFFFFFF  # The id of a token that the other text lacks; also an empty hash table slot.
HASH_PRIME = 1000003  # The base of the polynomial hash: a prime above nearly all code points.
_SHORT = 1 << 12  # With fewer characters, the unused ends of arrays are not worth freeing.
_KIND = (1 << kinds.KIND_BITS) - 1


class Tokens(NamedTuple):
    """Text i has tokens `offsets[i]` to `offsets[i + 1]`.

    Token t is the code points `symbols[bounds[t]:bounds[t + 1]]`. Hashes only speed up the
    search for equal tokens: the code points are compared too. All but `offsets` may end in unused
    entries.
    """

    symbols: Array
    bounds: Array
    hashes: Array
    offsets: Array

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def lengths(self, texts: Array) -> Array:
        return self.offsets[1:][texts] - self.offsets[texts]

    def widths(self, texts: Array) -> Array:
        """How many symbols these texts have."""
        return self.bounds[self.offsets[1:][texts]] - self.bounds[self.offsets[texts]]

    def empty_texts(self) -> list[int]:
        """The texts that have no token."""
        if not _has_repeat(self.offsets):
            return []
        return np.flatnonzero(np.diff(self.offsets) == 0).tolist()

    def lists(self) -> list[list[str]]:
        """The tokens of each text."""
        bounds = self.bounds[: self.offsets[-1] + 1]
        text = self.symbols[: bounds[-1]].tobytes().decode("utf-32-le", "surrogatepass")
        strings = [text[start:stop] for start, stop in pairwise(bounds)]
        return [strings[start:stop] for start, stop in pairwise(self.offsets)]


def tokenize(texts: Sequence[str], alphabet: kinds.Alphabet) -> Tokens:
    points, ends = code_points(texts)
    size = len(points) + 1
    if size >= ABSENT:
        raise ValueError(f"{size:,} characters are too many for one batch: pass fewer texts")
    bounds, hashes = np.empty(size, np.uint32), np.empty(size, np.uint32)
    # numba reads a plain tuple in a third of the time that a named one takes.
    arrays = np.empty(size, np.uint32), bounds, hashes, np.empty(len(ends), np.int64)
    while (count := _scan(points, ends, alphabet.table, alphabet.padded, arrays)) < 0:
        alphabet.learn(points)
    if size > _SHORT:
        bounds.resize(count + 1, refcheck=False)
        hashes.resize(count + 1, refcheck=False)
    return Tokens(*arrays)


@kernel
def _has_repeat(offsets: Any) -> bool:
    found = False
    for i in range(len(offsets) - 1):
        found |= offsets[i] == offsets[i + 1]
    return found


@kernel
def _scan(points: Any, ends: Any, table: Any, padded: bool, tokens: Any) -> int:
    """Fills `tokens` in one pass. Returns their count, or -1 at a character that `table` lacks."""
    symbols, bounds, hashes, offsets = tokens
    count = size = offsets[0] = 0
    for i in range(len(ends) - 1):
        text = points[ends[i] : ends[i + 1]]
        previous, code = kinds.SPACE, 0
        for p in range(len(text)):
            entry = int64(table[text[p]])
            kind, symbol = entry & _KIND, entry >> kinds.KIND_BITS
            if not kinds.SPACE <= kind <= kinds.ALONE:
                if kind == 0:
                    return -1
                if kind == kinds.IGNORED:
                    continue
                if kind == kinds.MARK and previous != kinds.SPACE:  # It extends the last token.
                    symbols[uint64(size)] = symbol
                    size, code = size + 1, code * HASH_PRIME + symbol
                    hashes[uint64(count - 1)] = code & 0xFFFFFFFF
                    continue
                alone = kind != kinds.MARK and _stands_alone(text, p, kind, table, padded)
                kind = kinds.ALONE if alone else kinds.LETTER
            # `SPACE` never starts a token, `ALONE` always does, and `LETTER` unless it follows one.
            starts = kind > kinds.SPACE + (previous == kinds.LETTER)
            # Word ends defeat branch prediction, so every character writes, and only some advance.
            bounds[uint64(count)] = size
            symbols[uint64(size)] = symbol
            count += starts
            size += kind != kinds.SPACE
            code = (0 if starts else code * HASH_PRIME) + symbol
            hashes[uint64(count - (kind != kinds.SPACE))] = code & 0xFFFFFFFF
            previous = kind
        offsets[i + 1] = count
    bounds[count] = size
    return count


@subroutine
def _stands_alone(text: Any, p: int, kind: int, table: Any, padded: bool) -> bool:
    """Whether the `DASH`, `STOP` or `EDGE` at `text[p]` is a token of its own."""
    if kind == kinds.DASH:
        return p > 0 and ord("0") <= text[p - 1] <= ord("9")
    if kind == kinds.STOP:
        if not (ord("0") <= text[p + 1] <= ord("9") if p + 1 < len(text) else not padded):
            return True
        # 13a's rule "unless after a digit" takes two characters a match, so it skips every other
        # stop in a run.
        first = p
        while first > 0 and table[text[first - 1]] & _KIND == kinds.STOP:
            first -= 1
        after_digit = ord("0") <= text[first - 1] <= ord("9") if first > 0 else not padded
        return after_digit == ((p - first) % 2 == 1)
    last = p
    while last + 1 < len(text) and table[text[last + 1]] & _KIND != kinds.SPACE:
        if p > 0 and table[text[p - 1]] & _KIND != kinds.SPACE:
            return False
        last += 1
    return last == p or table[text[last]] & _KIND != kinds.EDGE


@subroutine
def clear_slots(scratch: Any, count: int) -> int:
    """Makes the start of `scratch` a hash table, at most a quarter full, and returns its size."""
    size = 8
    while size < 4 * count:
        size *= 2
    for slot in range(size):
        scratch[slot] = ABSENT
    return size


@subroutine
def first_slot(slots: Any, key: int) -> Any:
    return (uint64(key) * GOLDEN >> uint64(32)) & uint64(len(slots) - 1)


@subroutine
def next_slot(slots: Any, slot: Any) -> Any:
    return (slot + uint64(1)) & uint64(len(slots) - 1)


@subroutine
def _assign_ids(
    known: Tokens, base: int, slots: Any, tokens: Tokens, first: int, ids: Any, insert: bool
) -> None:
    """Sets `ids[k]` to where token `first + k` first occurs in `known`, counted from `base`.

    `slots` is a hash table of `known`, with linear probing. `insert` builds it from `tokens`.
    """
    for k in range(len(ids)):
        t = uint64(first + k)
        code, start = tokens.hashes[t], tokens.bounds[t]
        length = tokens.bounds[t + uint64(1)] - start
        slot = first_slot(slots, code)
        while slots[slot] != ABSENT:
            u = uint64(base + slots[slot])
            other, p = known.bounds[u], uint64(0)
            if known.hashes[u] == code and known.bounds[u + uint64(1)] - other == length:
                while p < length and tokens.symbols[start + p] == known.symbols[other + p]:
                    p += uint64(1)
                if p == length:
                    break
            slot = next_slot(slots, slot)
        if insert:
            slots[slot] = min(slots[slot], k)
        ids[k] = slots[slot]


@subroutine
def pair_ids(
    known: Tokens, i: int, others: Tokens, first: int, last: int, scratch: Any
) -> tuple[Any, Any, Any]:
    """Text i and the texts `first` to `last` as ids that are equal where the tokens are.

    An id is a position in text i, or `ABSENT`. Returns both arrays, and the rest of `scratch`.
    """
    base, start = known.offsets[i], others.offsets[first]
    n, m = known.offsets[i + 1] - base, others.offsets[last] - start
    own, theirs, rest = scratch[:n], scratch[n : n + m], scratch[n + m :]
    slots = rest[: clear_slots(rest, n)]
    _assign_ids(known, base, slots, known, base, own, True)
    _assign_ids(known, base, slots, others, start, theirs, False)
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


@subroutine
def join_distinct(tokens: Tokens, ids: Any, text: Any, scratch: Any) -> int:
    """Writes each distinct token and a space into `text`, and returns the length of that.

    It reads the first `len(ids)` tokens, and sets `ids` to each one's index among the distinct.
    """
    _assign_ids(tokens, 0, scratch[: clear_slots(scratch, len(ids))], tokens, 0, ids, True)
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


def first_occurrences(tokens: Tokens) -> Array:
    """For each token, the index of the first token equal to it, whichever text that is in."""
    count = int(tokens.offsets[-1])
    ids = np.empty(count, np.uint32)
    _assign_all_ids(tokens, np.full(2 << count.bit_length(), ABSENT, np.uint32), ids)
    return ids


@kernel
def _assign_all_ids(tokens: Tokens, slots: Any, ids: Any) -> None:
    _assign_ids(tokens, 0, slots, tokens, 0, ids, True)

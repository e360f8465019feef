"""Splits texts into tokens, and gives equal tokens equal ids through a hash table."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from vecmetric.kernels.jit import Array, int64, kernel, subroutine, uint64
from vecmetric.kernels.lexical import characters as kinds
from vecmetric.kernels.text import code_points

ABSENT = 0xFFFFFFFF  # The id of a token that the other text lacks; also an empty hash table slot.
HASH_PRIME = 1000003  # The base of the polynomial hash: a prime above nearly all code points.
_KIND = (1 << kinds.KIND_BITS) - 1
_GOLDEN = uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, for Fibonacci hashing.


class Tokens(NamedTuple):
    """Text i has tokens `offsets[i]` to `offsets[i + 1]`.

    Token t is the code points `symbols[bounds[t]:bounds[t + 1]]`. Hashes only speed up the
    search for equal tokens: the code points are compared too.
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

    def lists(self) -> list[list[str]]:
        """The tokens of each text."""
        text = self.symbols[: self.bounds[-1]].tobytes().decode("utf-32-le", "surrogatepass")
        strings = [text[start:stop] for start, stop in pairwise(self.bounds)]
        return [strings[start:stop] for start, stop in pairwise(self.offsets)]


def tokenize(texts: Sequence[str], alphabet: kinds.Alphabet) -> Tokens:
    points, ends = code_points(texts)
    size = len(points) + 1
    if size >= ABSENT:
        raise ValueError(f"{size:,} characters are too many for one batch: pass fewer texts")
    symbols, bounds, hashes = (np.empty(size, np.uint32) for _ in range(3))
    tokens = Tokens(symbols, bounds, hashes, np.empty(len(ends), np.int64))
    while (count := _scan(points, ends, alphabet.table, alphabet.padded, tokens)) < 0:
        alphabet.learn(points)
    bounds.resize(count + 1, refcheck=False)
    hashes.resize(count + 1, refcheck=False)
    return tokens


@kernel
def _scan(points: Any, ends: Any, table: Any, padded: bool, tokens: Tokens) -> int:
    """Fills `tokens` in one pass. Returns their count, or -1 at a character that `table` lacks."""
    symbols, bounds, hashes, offsets = tokens
    count = size = offsets[0] = 0
    for i in range(len(ends) - 1):
        text = points[ends[i] : ends[i + 1]]
        previous, code = kinds.SPACE, 0
        for p in range(len(text)):
            entry = int64(table[text[p]])
            kind, symbol = entry & _KIND, entry >> kinds.KIND_BITS
            starts = (kind != kinds.SPACE) & ((kind == kinds.ALONE) | (previous != kinds.LETTER))
            if not kinds.SPACE <= kind <= kinds.ALONE:
                if kind == 0:
                    return -1
                if kind == kinds.IGNORED:
                    continue
                if kind == kinds.MARK:
                    kind, starts = max(previous, kinds.LETTER), previous == kinds.SPACE
                elif _stands_alone(text, p, kind, table, padded):
                    kind, starts = kinds.ALONE, True
                else:
                    kind = kinds.LETTER
            # Word ends defeat branch prediction, so every character writes, and only some advance.
            bounds[uint64(count)] = size
            symbols[uint64(size)] = symbol
            count += starts
            size += kind != kinds.SPACE
            code = (code * HASH_PRIME & starts - 1) + symbol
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
    return (uint64(key) * _GOLDEN >> uint64(32)) & uint64(len(slots) - 1)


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
        code = tokens.hashes[t]
        word = tokens.symbols[tokens.bounds[t] : tokens.bounds[first + k + 1]]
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
        if insert and slots[slot] == ABSENT:
            slots[slot] = k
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


def vocabulary(tokens: Tokens) -> tuple[list[str], Array]:
    """The distinct tokens, which must hold no space, and each token's index among them."""
    ids = first_occurrences(tokens)
    text = np.empty(tokens.bounds[len(ids)] + len(ids), np.uint32)
    size = _join_distinct(tokens, ids, text)
    return text[:size].tobytes().decode("utf-32-le", "surrogatepass").split(" ")[:-1], ids


@kernel
def _join_distinct(tokens: Tokens, ids: Any, text: Any) -> int:
    """Writes each first occurrence and a space into `text`, and makes `ids` consecutive."""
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

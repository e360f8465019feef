"""METEOR's alignment: equal words, then equal stems, then synonyms, each among the words left."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from vecmetric.kernels.crossings import (
    NONE,
    Search,
)
from vecmetric.kernels.jit import borrowing_kernel, subroutine
from vecmetric.kernels.links import Lexicon, link_equals, link_synonyms
from vecmetric.kernels.threads import map_slices
from vecmetric.kernels.tokens import ABSENT, Tokens, copy_token, number_pair, vocabulary

_OPENINGS = 1 << 11
_SENSE_MARKS = 1 << 13
_SLICE_TOKENS = 1 << 15


class _Pairs(NamedTuple):
    """Pairs between two stages. Pair k has `partners[starts[k]:starts[k + 1]]`: both sides'."""

    starts: np.ndarray
    lengths: np.ndarray
    """The hypothesis's share of those."""
    partners: np.ndarray
    unmatched: Tokens
    """Texts 2k and 2k + 1: the words of pair k that a later stage could match."""
    places: np.ndarray
    """Where each of those stands in its text."""
    counts: np.ndarray


def match_counts(
    hypotheses: Tokens,
    references: Tokens,
    left: np.ndarray,
    right: np.ndarray,
    look_up: Callable[[list[str]], Lexicon],
    english_stems_only: bool,
) -> np.ndarray:
    """`(pairs, 2)`: matches and chunks. Only words that match no equal word are looked up.

    With `english_stems_only`, a word is not looked up either if none on the other side opens alike.
    """
    left, right = np.ascontiguousarray(left, np.int64), np.ascontiguousarray(right, np.int64)
    counts = np.empty((len(left), 2), np.int64)
    sides = hypotheses, references
    lengths = hypotheses.lengths(left)
    both = lengths + references.lengths(right)
    widths = hypotheses.widths(left) + references.widths(right)

    def work(start: int, stop: int) -> None:
        part, starts = slice(start, stop), np.zeros(stop - start + 1, np.int64)
        np.cumsum(both[part], out=starts[1:])
        longest, size = int(both[part].max(initial=0)), int(starts[-1])
        bounds, hashes, places = np.empty((3, size + 1), np.uint32)
        offsets = np.zeros(2 * (stop - start) + 1, np.int64)
        openings = np.zeros((2, _OPENINGS if english_stems_only else 1), np.int32)
        unmatched = Tokens(np.empty(widths[part].sum(), np.uint32), bounds, hashes, offsets)
        pairs = _Pairs(
            starts, lengths[part], np.empty(size, np.int32), unmatched, places, counts[part]
        )
        scratch = Search.for_length(longest), np.empty(10 * longest + 16, np.uint32)
        _match_equals(*sides, left[part], right[part], pairs, openings, *scratch)
        if unmatched.offsets[-1]:
            words, ids = vocabulary(unmatched)
            numbers = np.full(len(words), ABSENT, np.uint32)
            marks = np.zeros(_SENSE_MARKS, np.int32)
            _match_related(pairs, ids, look_up(words), numbers, marks, *scratch)

    map_slices(work, len(left), _SLICE_TOKENS * len(left) // (int(both.sum()) + 1) + 1)
    return counts


@subroutine
def _count(partners: Any, counts: Any) -> None:
    matches = chunks = 0
    for i in range(len(partners) - 1):
        matches += partners[i] != NONE
        chunks += (partners[i] != NONE) & (partners[i + 1] != partners[i] + 1)
    counts[0], counts[1] = matches, chunks


@subroutine
def _opening(tokens: Tokens, t: int, kinds: int) -> int:
    """A number below `kinds`, a power of two, that words with the same English stem share.

    Stemming keeps the first letter, and the second unless that is e, i or y, as in "dying".
    """
    start = tokens.bounds[t]
    is_short = tokens.bounds[t + 1] == start + 1
    first, second = tokens.symbols[start] | 32, tokens.symbols[start + 1 - is_short] | 32
    may_change = is_short | (second == ord("e")) | (second == ord("i")) | (second == ord("y"))
    return (first * 37 + (0 if may_change else second)) & (kinds - 1)


@borrowing_kernel
def _match_equals(
    hyp: Tokens,
    ref: Tokens,
    left: Any,
    right: Any,
    pairs: _Pairs,
    openings: Any,
    search: Search,
    room: Any,
) -> None:
    """`openings` is `(2, kinds)` zeros, for noting which pair last had each kind of opening."""
    partners, unmatched, size = search.partners, pairs.unmatched, 0
    unmatched.bounds[0] = 0
    for k in range(len(left)):
        text, other, rest = number_pair(hyp, left[k], ref, right[k], right[k] + 1, room)
        n, m = len(text), len(other)
        for p in range(max(n, m) + 1):
            partners[0, p] = partners[1, p] = NONE
        link_equals(search, (text, other), rest)
        _count(partners[0, : n + 1], pairs.counts[k])
        bases, left_over = (hyp.offsets[left[k]], ref.offsets[right[k]]), (rest[:n], rest[n:])
        for side in range(2):
            tokens, count = ref if side else hyp, 0
            saved = pairs.partners[pairs.starts[k] + side * n :]
            for p in range(m if side else n):
                saved[p], left_over[side][count] = partners[side, p], p
                count += partners[side, p] == NONE
            for p in left_over[side][:count]:
                openings[side, _opening(tokens, bases[side] + p, len(openings[0]))] = k + 1
        for side in range(2):
            tokens, count = ref if side else hyp, (m if side else n) - pairs.counts[k, 0]
            for p in left_over[side][:count]:
                if openings[1 - side, _opening(tokens, bases[side] + p, len(openings[0]))] == k + 1:
                    copy_token(tokens, bases[side] + p, unmatched, size)
                    pairs.places[size] = p
                    size += 1
            unmatched.offsets[2 * k + side + 1] = size


@borrowing_kernel
def _match_related(
    pairs: _Pairs,
    ids: Any,
    lexicon: Lexicon,
    stem_numbers: Any,
    marks: Any,
    search: Search,
    room: Any,
) -> None:
    """`ids` has the word of each unmatched token; `stem_numbers` is all `ABSENT`."""
    partners, offsets, stems = search.partners, pairs.unmatched.offsets, lexicon.stems
    has_synonyms = len(lexicon.senses) > 0 or len(lexicon.vectors) > 0
    for k in range(len(pairs.lengths)):
        first, middle, end = offsets[2 * k], offsets[2 * k + 1], offsets[2 * k + 2]
        shared = False
        if len(stems):
            for t in range(first, middle):
                stem_numbers[stems[ids[t]]] = t - first
            for t in range(middle, end):
                shared |= stem_numbers[stems[ids[t]]] != ABSENT
        if shared or (has_synonyms and first < end):
            saved, n = pairs.partners[pairs.starts[k] : pairs.starts[k + 1]], pairs.lengths[k]
            size = len(saved)
            words, numbers, rest = room[:size], room[size : 2 * size], room[2 * size :]
            for p in range(size):
                partners[int(p >= n), p - n * (p >= n)], numbers[p] = saved[p], ABSENT
            partners[0, n] = partners[1, size - n] = NONE
            for t in range(first, end):
                p = pairs.places[t] + n * (t >= middle)
                words[p], numbers[p] = ids[t], stem_numbers[stems[ids[t]]] if shared else ABSENT
            if shared:
                link_equals(search, (numbers[:n], numbers[n:]), rest)
            if has_synonyms:
                link_synonyms(search, lexicon, (words[:n], words[n:]), marks, rest)
            _count(partners[0, : n + 1], pairs.counts[k])
        for t in range(first, middle if len(stems) else first):
            stem_numbers[stems[ids[t]]] = ABSENT

"""METEOR's alignment: equal words, then equal stems, then synonyms, each among the words left."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from vecmetric.kernels.crossings import (
    MOST_OPTIONS,
    NO_LINK,
    NONE,
    Search,
    add_option,
    count_links,
    decide,
)
from vecmetric.kernels.jit import borrowing_kernel, int64, subroutine, uint64
from vecmetric.kernels.threads import map_slices
from vecmetric.kernels.tokens import ABSENT, Tokens, copy_token, number_pair, vocabulary

SYNONYM_REACH = 256
"""A word is compared with this many of the unmatched reference words, the nearest ones."""
_OPENINGS = 1 << 11
_SLICE_TOKENS = 1 << 15


class Lexicon(NamedTuple):
    """What the later stages know of some distinct words. A stage not in use has empty arrays.

    Word w has the stem number `stems[w]`, below the number of words; the sorted senses
    `senses[sense_offsets[w]:sense_offsets[w + 1]]`; and `vectors[w]`, of length 1 or 0.
    """

    stems: np.ndarray
    senses: np.ndarray
    sense_offsets: np.ndarray
    vectors: np.ndarray
    threshold: float
    """The least cosine between synonyms."""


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
            _match_related(pairs, ids, look_up(words), numbers, *scratch)

    map_slices(work, len(left), _SLICE_TOKENS * len(left) // (int(both.sum()) + 1) + 1)
    return counts


@subroutine
def _is_earlier(search: Search, i: int, j: int, n: int, m: int) -> bool:
    """Whether hypothesis word i comes before reference word j, going by the links that stand."""
    lead = search.linked_before[0, i] - search.linked_before[1, j]
    return (lead < 0) | ((lead == 0) & ((2 * i + 1) * m <= (2 * j + 1) * n))


@subroutine
def _link_equals(search: Search, numbers: Any, room: Any) -> None:
    """Links tokens of equal number. A number is below the hypothesis's length, or `ABSENT`.

    Equal words never cross each other in a best alignment. So words that both sides have equally
    often are linked in order, and the others are left to `_list_equals`.
    """
    n, m, partners = len(numbers[0]), len(numbers[1]), search.partners
    # Each side's occurrences of a number, as a linked list; `n` stands for no number.
    counts, heads, tails = search.counts, search.heads, search.tails
    for w in range(n + 1):
        counts[0, w] = counts[1, w] = 0
    for side in range(2):
        for p in range(len(numbers[side]) - 1, -1, -1):
            w = uint64(min(numbers[side][uint64(p)], n))
            tails[side, uint64(p)], heads[side, w] = heads[side, w], p
            counts[side, w] += 1
    counts[0, n], counts[1, n] = 0, 0
    ambiguous, found = (room[:n], room[n : n + m]), 0
    for i in range(n):
        w = uint64(min(numbers[0][i], n))
        here, there = counts[0, w], counts[1, w]
        ambiguous[0][found] = i
        found += (here != there) & (there != 0)
        if (here == there) & (there != 0):
            j = heads[1, w]
            partners[0, i], partners[1, uint64(j)], heads[1, w] = j, i, tails[1, uint64(j)]
    if found:
        theirs = 0
        for j in range(m):
            w = uint64(min(numbers[1][j], n))
            ambiguous[1][theirs] = j
            theirs += (counts[0, w] != counts[1, w]) & (counts[0, w] != 0)
        places = ambiguous[0][:found], ambiguous[1][:theirs]
        count, alignments = _list_equals(search, numbers, places, room[n + m :])
        decide(search, count, alignments)


@subroutine
def _list_equals(search: Search, numbers: Any, places: Any, room: Any) -> tuple[int, float]:
    """Lists a decision for each occurrence of a word on the side that has fewer of it.

    It takes a partner after the last occurrence's, among those nearest to it in the text.
    """
    n, m = len(numbers[0]), len(numbers[1])
    seen, skipped, latest = (room[:n], room[n : 2 * n]), room[2 * n : 3 * n], room[3 * n :]
    for i in places[0]:
        w = numbers[0][i]
        seen[0][w] = seen[1][w] = skipped[w] = 0
    count_links(search, n, m)
    count = end = a = b = 0
    alignments = 1.0
    while a < len(places[0]) or b < len(places[1]):
        side = int(a == len(places[0]))
        if not side and b < len(places[1]):
            side = 1 - _is_earlier(search, int64(places[0][a]), int64(places[1][b]), n, m)
        p = int64(places[side][b if side else a])
        a, b, other, w = a + 1 - side, b + side, 1 - side, numbers[side][p]
        k, slack = int64(seen[side][w]), search.counts[other, w] - search.counts[side, w]
        seen[side][w] += 1
        if slack < 0:
            continue
        alignments *= (slack + k + 1) / (k + 1)
        heads, tails = search.heads[other], search.tails[other]
        while skipped[w] < min(seen[other][w] - k - MOST_OPTIONS // 2, slack + 1 - MOST_OPTIONS):
            skipped[w], heads[w] = skipped[w] + 1, tails[heads[w]]
        q, heads[w] = int64(heads[w]), tails[heads[w]]
        decision = search.decisions[count]
        decision.first, decision.previous, decision.following = end, -1, -1
        for t in range(min(slack + 1, MOST_OPTIONS)):
            add_option(search, end, side, p, q, t == 0)
            end, q = end + 1, int64(tails[q])
        decision.end = end
        if k:
            decision.previous, search.decisions[latest[w]].following = latest[w], count
        latest[w] = count
        count += 1
    return count, alignments - 0.5  # Less a margin for rounding.


@subroutine
def _share_a_sense(lexicon: Lexicon, a: int, b: int) -> bool:
    offsets = lexicon.sense_offsets
    p, q = offsets[a], offsets[b]
    while p < offsets[a + 1] and q < offsets[b + 1]:
        x, y = lexicon.senses[p], lexicon.senses[q]
        if x == y:
            return True
        p, q = p + (x < y), q + (y < x)
    return False


@partial(subroutine, fastmath={"reassoc"})
def _dot(a: Any, b: Any) -> float:
    total: Any = np.float32(0)
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@subroutine
def _link_synonyms(search: Search, lexicon: Lexicon, ids: Any, free: Any) -> None:
    """Makes a decision for each unmatched word with synonyms: one of them, or no link."""
    n, m, vectors = len(ids[0]), len(ids[1]), lexicon.vectors
    count_links(search, n, m)
    size = count = end = near = 0
    for j in range(m):
        free[size] = j
        size += search.partners[1, j] == NONE
    alignments = 1.0
    for i in range(n):
        if search.partners[0, i] != NONE:
            continue
        while near < size and not _is_earlier(search, i, int64(free[near]), n, m):
            near += 1
        first, before, after = end, near - 1, near
        for step in range(min(size, SYNONYM_REACH)):
            if before < 0 or (after < size and step % 2 == 0):
                j, after = int64(free[after]), after + 1
            else:
                j, before = int64(free[before]), before - 1
            a, b = ids[0][i], ids[1][j]
            if len(vectors):
                related = _dot(vectors[a], vectors[b]) >= lexicon.threshold
            else:
                related = _share_a_sense(lexicon, a, b)
            if related and end - first < MOST_OPTIONS:
                add_option(search, end, 0, i, j, end == first)
                end += 1
        if end > first:
            no_link, decision = search.options[end], search.decisions[count]
            no_link.i, no_link.j, no_link.cost = NONE, NONE, NO_LINK
            end += 1
            decision.first, decision.end, decision.previous, decision.following = first, end, -1, -1
            count, alignments = count + 1, alignments * (end - first)
    decide(search, count, alignments)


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
        _link_equals(search, (text, other), rest)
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
    pairs: _Pairs, ids: Any, lexicon: Lexicon, stem_numbers: Any, search: Search, room: Any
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
                _link_equals(search, (numbers[:n], numbers[n:]), rest)
            if has_synonyms:
                _link_synonyms(search, lexicon, (words[:n], words[n:]), rest)
            _count(partners[0, : n + 1], pairs.counts[k])
        for t in range(first, middle if len(stems) else first):
            stem_numbers[stems[ids[t]]] = ABSENT

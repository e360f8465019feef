"""One stage of METEOR's alignment: links unambiguous words, and lists the others' options."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from vecmetric.kernels.jit import Array, int64, subroutine, uint64
from vecmetric.kernels.lexical import crossings
from vecmetric.kernels.lexical.crossings import MAX_OPTIONS, NO_LINK, NONE, Search

SYNONYM_REACH = 256  # A word is compared with this many nearby words, which keeps time linear.
_JUMP = MAX_OPTIONS // 2  # The step of the window of options: each move of it can break a chunk.


class Lexicon(NamedTuple):
    """What the later stages know of some distinct words. A stage not in use has empty arrays.

    Word w has the stem number `stems[w]`, below the number of words; the senses
    `senses[sense_offsets[w]:sense_offsets[w + 1]]`; and `vectors[w]`, of length 1 or 0.
    """

    stems: Array
    senses: Array
    sense_offsets: Array
    vectors: Array
    threshold: float  # The least cosine between synonyms.


@subroutine
def _is_earlier(search: Search, i: int, j: int, n: int, m: int) -> bool:
    """Whether hypothesis word i comes before reference word j, relative to the fixed links."""
    lead = search.linked_before[0, i] - search.linked_before[1, j]
    return (lead < 0) | ((lead == 0) & ((2 * i + 1) * m <= (2 * j + 1) * n))


@subroutine
def link_equals(search: Search, ids: Any, scratch: Any) -> None:
    """Links tokens of equal id. An id is below the hypothesis's length, or `ABSENT`.

    Equal words never cross each other in a best alignment. So words that both sides have equally
    often are linked in order, and the others are left to `_list_equals`.
    """
    n, m, partners = len(ids[0]), len(ids[1]), search.partners
    # Each side's occurrences of an id, as a linked list; `n` stands for `ABSENT`.
    counts, heads, tails = search.counts, search.heads, search.tails
    for w in range(n + 1):
        counts[0, w] = counts[1, w] = 0
    for side in range(2):
        for p in range(len(ids[side]) - 1, -1, -1):
            w = uint64(min(ids[side][uint64(p)], n))
            tails[side, uint64(p)], heads[side, w] = heads[side, w], p
            counts[side, w] += 1
    counts[0, n], counts[1, n] = 0, 0
    ambiguous, found = (scratch[:n], scratch[n : n + m]), 0
    for i in range(n):
        w = uint64(min(ids[0][i], n))
        here, there = counts[0, w], counts[1, w]
        ambiguous[0][found] = i
        found += (here != there) & (there != 0)
        if (here == there) & (there != 0):
            j = heads[1, w]
            partners[0, i], partners[1, uint64(j)], heads[1, w] = j, i, tails[1, uint64(j)]
    if found:
        theirs = 0
        for j in range(m):
            w = uint64(min(ids[1][j], n))
            ambiguous[1][theirs] = j
            theirs += (counts[0, w] != counts[1, w]) & (counts[0, w] != 0)
        positions = ambiguous[0][:found], ambiguous[1][:theirs]
        count, alignments = _list_equals(search, ids, positions, scratch[n + m :])
        crossings.beam_search(search, count, alignments)


@subroutine
def _list_equals(search: Search, ids: Any, positions: Any, scratch: Any) -> tuple[int, float]:
    """Lists a decision for each occurrence of a word on the side that has fewer of it.

    It takes a partner after the last occurrence's, among those nearest to it in the text.
    """
    n, m = len(ids[0]), len(ids[1])
    seen = scratch[:n], scratch[n : 2 * n]
    skipped, latest = scratch[2 * n : 3 * n], scratch[3 * n :]
    for i in positions[0]:
        w = ids[0][i]
        seen[0][w] = seen[1][w] = skipped[w] = 0
    crossings.count_links(search, n, m)
    count = end = a = b = 0
    alignments = 1.0
    while (a < len(positions[0]) or b < len(positions[1])) and not search.cancelled[0]:
        side = int(a == len(positions[0]))
        if not side and b < len(positions[1]):
            side = 1 - _is_earlier(search, int64(positions[0][a]), int64(positions[1][b]), n, m)
        p = int64(positions[side][b if side else a])
        a, b, other, w = a + 1 - side, b + side, 1 - side, ids[side][p]
        k, surplus = int64(seen[side][w]), search.counts[other, w] - search.counts[side, w]
        seen[side][w] += 1
        if surplus < 0:
            continue
        alignments *= (surplus + k + 1) / (k + 1)
        heads, tails = search.heads[other], search.tails[other]
        # Move the window of options towards the nearest occurrence on the other side.
        behind = (seen[other][w] - k - _JUMP // 2) // _JUMP * _JUMP
        while skipped[w] < min(behind, surplus + 1 - MAX_OPTIONS):
            skipped[w], heads[w] = skipped[w] + 1, tails[heads[w]]
        q, heads[w] = int64(heads[w]), tails[heads[w]]
        decision = search.decisions[count]
        decision.first, decision.previous, decision.following = end, -1, -1
        for t in range(min(surplus + 1, MAX_OPTIONS)):
            crossings.add_option(search, end, side, p, q, t == 0)
            end, q = end + 1, int64(tails[q])
        decision.end = end
        if k:
            decision.previous, search.decisions[latest[w]].following = latest[w], count
        latest[w] = count
        count += 1
    return count, alignments - 0.5  # Less a margin for rounding.


@subroutine
def _share_a_sense(lexicon: Lexicon, a: int, b: int) -> bool:
    offsets, shared = lexicon.sense_offsets, False
    for sense in lexicon.senses[offsets[a] : offsets[a + 1]]:
        for other in lexicon.senses[offsets[b] : offsets[b + 1]]:
            shared |= sense == other
    return shared


@subroutine
def _mark_senses(lexicon: Lexicon, w: int, marks: Any, change: int) -> int:
    """Adds `change` to the marks of word w's senses, and returns their sum. A counting filter."""
    total = 0
    for sense in lexicon.senses[lexicon.sense_offsets[w] : lexicon.sense_offsets[w + 1]]:
        place = uint64(sense & len(marks) - 1)
        marks[place] += change
        total += marks[place]
    return total


@partial(subroutine, fastmath={"reassoc"})
def _dot(a: Any, b: Any) -> float:
    total: Any = np.float32(0)
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@subroutine
def link_synonyms(search: Search, lexicon: Lexicon, ids: Any, marks: Any, free: Any) -> None:
    """Makes a decision for each unmatched word with synonyms: one of them, or no link.

    `marks` is all zero, before and after, and its length is a power of two.
    """
    n, m, vectors = len(ids[0]), len(ids[1]), lexicon.vectors
    crossings.count_links(search, n, m)
    size = count = end = near = 0
    for j in range(m):
        free[size] = j
        size += search.partners[1, j] == NONE
    marked = free[: 0 if len(vectors) else size]
    for j in marked:
        _mark_senses(lexicon, ids[1][j], marks, 1)
    alignments = 1.0
    for i in range(n):
        if search.partners[0, i] != NONE or search.cancelled[0]:
            continue
        if not len(vectors) and not _mark_senses(lexicon, ids[0][i], marks, 0):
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
            if related and end - first < MAX_OPTIONS:
                crossings.add_option(search, end, 0, i, j, end == first)
                end += 1
        if end > first:
            no_link, decision = search.options[end], search.decisions[count]
            no_link.i, no_link.j, no_link.cost = NONE, NONE, NO_LINK
            end += 1
            decision.first, decision.end, decision.previous, decision.following = first, end, -1, -1
            count, alignments = count + 1, alignments * (end - first)
    for j in marked:
        _mark_senses(lexicon, ids[1][j], marks, -1)
    crossings.beam_search(search, count, alignments)

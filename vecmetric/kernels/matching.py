"""METEOR's alignment: equal words, then equal stems, then synonyms, each among the words left."""

from typing import Any, NamedTuple

import numpy as np

from vecmetric.kernels.crossings import MOST_OPTIONS, NONE, Search, count_links, decide
from vecmetric.kernels.jit import kernel, subroutine
from vecmetric.kernels.threads import map_slices
from vecmetric.kernels.tokens import ABSENT, Tokens, number_pair

SYNONYM_REACH = 256
"""A word is compared with this many of the unmatched reference words, the nearest ones."""
_SLICE_TOKENS = 1 << 13


class Words(NamedTuple):
    """Texts as METEOR sees them. Token t is the distinct word `w = ids[t]`.

    Its senses, sorted, are `senses[sense_offsets[w]:sense_offsets[w + 1]]`. `vectors[w]` has unit
    length, or is zero. A stage that is not in use has no senses, or vectors with no columns.
    """

    tokens: Tokens
    stems: Tokens
    ids: np.ndarray
    senses: np.ndarray
    sense_offsets: np.ndarray
    vectors: np.ndarray

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)


def match_counts(
    hypotheses: Words, references: Words, left: np.ndarray, right: np.ndarray, threshold: float
) -> np.ndarray:
    """`(pairs, 2)`: matches and chunks. Vectors with a cosine of `threshold` or more match."""
    left, right = np.ascontiguousarray(left, np.int64), np.ascontiguousarray(right, np.int64)
    lengths = np.maximum(hypotheses.tokens.lengths(left), references.tokens.lengths(right))
    counts = np.empty((len(left), 2), np.int64)

    def work(start: int, stop: int) -> None:
        part = slice(start, stop)
        longest = int(lengths[part].max(initial=0))
        scratch = Search.for_length(longest), np.empty(12 * longest + 16, np.uint32)
        _match_counts(
            hypotheses, references, left[part], right[part], threshold, counts[part], *scratch
        )

    map_slices(work, len(left), _SLICE_TOKENS * len(left) // (int(lengths.sum()) + 1) + 1)
    return counts


@subroutine
def _is_earlier(search: Search, i: int, j: int, n: int, m: int) -> bool:
    """Whether hypothesis word i comes before reference word j, going by the links that stand."""
    lead = search.linked_before[0, i] - search.linked_before[1, j]
    return lead < 0 or (lead == 0 and (2 * i + 1) * m <= (2 * j + 1) * n)


@subroutine
def _group(numbers: Any, partners: Any, starts: Any, places: Any) -> None:
    """Counting sort: the unmatched tokens of number w are `places[starts[w]:starts[w + 1]]`."""
    for w in range(len(starts)):
        starts[w] = 0
    for p in range(len(numbers)):
        if partners[p] == NONE and numbers[p] != ABSENT:
            starts[numbers[p]] += 1
    for w in range(1, len(starts)):
        starts[w] += starts[w - 1]
    for p in range(len(numbers) - 1, -1, -1):
        if partners[p] == NONE and numbers[p] != ABSENT:
            starts[numbers[p]] -= 1
            places[starts[numbers[p]]] = p


@subroutine
def _list_equals(search: Search, numbers: Any, room: Any) -> tuple[int, float]:
    """Links the words that both sides have equally often, and lists decisions for the others.

    Equal words never cross each other in a best alignment. So each occurrence on the side that has
    fewer chooses a partner, later than the last one's. Returns what `decide` needs.
    """
    n, m, partners = len(numbers[0]), len(numbers[1]), search.partners
    starts, room = (room[: n + 1], room[n + 1 : 2 * n + 2]), room[2 * n + 2 :]
    places, room = (room[:n], room[n : n + m]), room[n + m :]
    seen, latest, skipped = search.counters, room[:n], room[n : 2 * n]
    for side in range(2):
        _group(numbers[side], partners[side], starts[side], places[side])
    ambiguous = False
    for w in range(n):
        here, there = starts[0][w + 1] - starts[0][w], starts[1][w + 1] - starts[1][w]
        seen[0, w] = seen[1, w] = skipped[w] = 0
        ambiguous |= here != there and here > 0 and there > 0
        for k in range(here if here == there else 0):
            i, j = places[0][starts[0][w] + np.uint32(k)], places[1][starts[1][w] + np.uint32(k)]
            partners[0, i], partners[1, j] = j, i
    if not ambiguous:
        return 0, 1.0

    count_links(search, n, m)
    count = end = next_i = next_j = 0
    alignments = 1.0
    while next_i < n or next_j < m:
        side = int(next_i == n or (next_j < m and not _is_earlier(search, next_i, next_j, n, m)))
        p = next_j if side else next_i
        next_i, next_j = next_i + 1 - side, next_j + side
        w = np.int64(numbers[side][p])
        if partners[side, p] != NONE or w == ABSENT:
            continue
        k = seen[side, w]
        seen[side, w] += 1
        others = places[1 - side][starts[1 - side][w] : starts[1 - side][w + 1]]
        slack = len(others) - np.int64(starts[side][w + 1] - starts[side][w])
        if slack < 0:
            continue
        alignments *= (slack + k + 1) / (k + 1)
        nearest = min(seen[1 - side, w] - k - MOST_OPTIONS // 2, slack + 1 - MOST_OPTIONS)
        skipped[w] = skip = max(np.int64(skipped[w]), nearest)
        decision = search.decisions[count]
        decision.first, decision.previous, decision.following = end, -1, -1
        for q in others[k + skip : k + skip + min(slack + 1, MOST_OPTIONS)]:
            option = search.options[end]
            option.i, option.j = (np.int64(q), p) if side else (p, np.int64(q))
            end += 1
        decision.end = end
        if k:
            decision.previous, search.decisions[latest[w]].following = latest[w], count
        latest[w] = count
        count += 1
    return count, alignments - 0.5


@subroutine
def _share_a_sense(hyp: Words, a: int, ref: Words, b: int) -> bool:
    p, q = hyp.sense_offsets[a], ref.sense_offsets[b]
    while p < hyp.sense_offsets[a + 1] and q < ref.sense_offsets[b + 1]:
        x, y = hyp.senses[p], ref.senses[q]
        if x == y:
            return True
        p, q = p + (x < y), q + (y < x)
    return False


@kernel(_nrt=False, no_cpython_wrapper=True, fastmath={"reassoc"})
def _dot(a: Any, b: Any) -> float:
    total = np.float32(0)
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@subroutine
def _list_synonyms(
    search: Search, hyp: Words, ref: Words, ids: Any, threshold: float, free: Any
) -> tuple[int, float]:
    """Lists a decision for each word with synonyms: one of them, or no link."""
    n, m = len(ids[0]), len(ids[1])
    count_links(search, n, m)
    size = count = end = near = 0
    for j in range(m):
        free[size] = j
        size += search.partners[1, j] == NONE
    alignments = 1.0
    for i in range(n):
        if search.partners[0, i] != NONE:
            continue
        while near < size and not _is_earlier(search, i, np.int64(free[near]), n, m):
            near += 1
        first, before, after = end, near - 1, near
        for step in range(min(size, SYNONYM_REACH)):
            if before < 0 or (after < size and step % 2 == 0):
                j, after = free[after], after + 1
            else:
                j, before = free[before], before - 1
            a, b = ids[0][i], ids[1][j]
            if _share_a_sense(hyp, a, ref, b) or _dot(hyp.vectors[a], ref.vectors[b]) >= threshold:
                search.options[end].i, search.options[end].j = i, j
                end += 1
                if end - first == MOST_OPTIONS:
                    break
        if end > first:
            search.options[end].i = search.options[end].j = NONE
            end += 1
            decision = search.decisions[count]
            decision.first, decision.end, decision.previous, decision.following = first, end, -1, -1
            count, alignments = count + 1, alignments * (end - first)
    return count, alignments


@kernel(_nrt=False)
def _match_counts(
    hyp: Words,
    ref: Words,
    left: Any,
    right: Any,
    threshold: float,
    counts: Any,
    search: Search,
    room: Any,
) -> None:
    partners = search.partners
    for k in range(len(left)):
        h, r = left[k], right[k]
        own = hyp.ids[hyp.tokens.offsets[h] : hyp.tokens.offsets[h + 1]]
        theirs = ref.ids[ref.tokens.offsets[r] : ref.tokens.offsets[r + 1]]
        n, m = len(own), len(theirs)
        for p in range(max(n, m) + 1):
            partners[0, p] = partners[1, p] = NONE
        for stage in range(3 if len(hyp.senses) or hyp.vectors.shape[1] else 2):
            if stage == 2:
                count, alignments = _list_synonyms(search, hyp, ref, (own, theirs), threshold, room)
            else:
                a, b = (hyp.stems, ref.stems) if stage else (hyp.tokens, ref.tokens)
                text, other, rest = number_pair(a, h, b, r, r + 1, room)
                count, alignments = _list_equals(search, (text, other), rest)
            decide(search, count, alignments, n, m)
        matches = chunks = 0
        for i in range(n):
            matches += partners[0, i] != NONE
            chunks += partners[0, i] != NONE and partners[0, i + 1] != partners[0, i] + 1
        counts[k, 0], counts[k, 1] = matches, chunks

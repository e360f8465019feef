"""Clipped n-gram matches, for BLEU and chrF.

An n-gram's id is the position where it first occurs. It follows from the id of its first n - 1
symbols and from its last symbol, so ids never collide, and each order takes linear time.
"""

from typing import Any

import numpy as np

from vecmetric.kernels.jit import Array, int64, kernel, subroutine, uint64
from vecmetric.kernels.lexical import tokens as hashing
from vecmetric.kernels.lexical.pairs import over_pairs
from vecmetric.kernels.lexical.tokens import ABSENT, Tokens, pair_ids


def bleu_rows(
    hypotheses: Tokens, references: Tokens, left: Array, right: Array, order: int
) -> Array:
    """sacreBLEU's statistics: text `left[k]` against the texts `right[k, 0]` to `right[k, -1]`.

    Both ends are included, so `right` needs only one column for single references.
    """
    rows = np.empty((len(left), 2 + 2 * order), np.int64)
    return over_pairs(_bleu_rows, (hypotheses, references), left, right, rows)


def chrf_rows(
    hypotheses: Tokens, references: Tokens, left: Array, right: Array, order: int, words: bool
) -> Array:
    """`(pairs, 3 * order)`: sacreBLEU's statistics over words, or over their characters."""
    rows = np.empty((len(left), 3 * order), np.int64)
    return over_pairs(_chrf_rows, (hypotheses, references, words), left, right, rows)


@subroutine
def _find_slot(slots: Any, prefixes: Any, lasts: Any, prefix: int, last: int) -> Any:
    """The slot for the n-gram of id `prefix` followed by the symbol `last`."""
    slot = hashing.first_slot(slots, int64(prefix) * hashing.HASH_PRIME + last)
    while slots[slot] != ABSENT:
        if (prefixes[slots[slot]] == prefix) & (lasts[slots[slot]] == last):
            break
        slot = hashing.next_slot(slots, slot)
    return slot


@subroutine
def extend_ngrams(ids: Any, prefixes: Any, lasts: Any, scratch: Any) -> int:
    """Gives each n-gram an id from its prefix and last symbol. Returns the hash table's size.

    An n-gram that first occurs where its prefix does keeps the prefix's id, and needs no slot.
    """
    new_ngrams = 0
    for p in range(len(lasts)):
        new_ngrams += lasts[prefixes[p]] != lasts[p]
    slots = scratch[: hashing.clear_slots(scratch, new_ngrams)]
    for p in range(len(lasts)):
        ids[p] = prefixes[p]
        if lasts[prefixes[p]] != lasts[p]:
            slot = _find_slot(slots, prefixes, lasts, prefixes[p], lasts[p])
            ids[p] = slots[slot] = min(slots[slot], p)
    return len(slots)


@subroutine
def count_scratch(n: int, m: int) -> int:
    """Room for `count_matches` on texts of n and m symbols, and for a copy of both."""
    return 14 * n + 4 * m + 12


@subroutine
def count_matches(
    text: Any, others: Any, cuts: Any, matches: Any, scratch: Any, cancelled: Any
) -> None:
    """`matches[n]`: the (n + 1)-grams of `text`, each at most as often as one other text has it.

    `others` holds the other texts end to end; `cuts` has their bounds, plus any constant.
    """
    n, m = len(text), len(others)
    prefixes, ids, unmatched = scratch[:n], scratch[n : 2 * n], scratch[2 * n : 3 * n]
    matched, scratch = scratch[3 * n : 4 * n], scratch[4 * n :]
    positions, found, scratch = scratch[:m], scratch[m : 2 * m], scratch[2 * m :]
    live_ends, scratch = scratch[: len(cuts)], scratch[len(cuts) :]
    for p in range(n):
        prefixes[p] = 0
    for p in range(m):
        positions[p], found[p] = p, 0
    for r in range(len(cuts) - 1):
        live_ends[r] = cuts[r + 1] - cuts[0]

    for order in range(len(matches)):
        if cancelled[0]:
            return
        lasts = text[order:]
        slots = scratch[: extend_ngrams(ids, prefixes, lasts, scratch)]
        for p in range(len(lasts)):
            unmatched[p] = 0
            unmatched[ids[p]] += 1
        total = 0
        for r in range(len(cuts) - 1):
            start, stop = cuts[r] - cuts[0], cuts[r + 1] - cuts[0]
            kept = start
            # Only an n-gram that matched can grow into one that matches.
            for k in range(start, live_ends[r]):
                position, ngram = positions[uint64(k)], found[uint64(k)]
                if position + order >= stop:
                    break
                last = others[uint64(position + order)]
                if ngram >= len(lasts):
                    continue
                if lasts[ngram] != last:
                    ngram = slots[_find_slot(slots, prefixes, lasts, ngram, last)]
                positions[uint64(kept)], found[uint64(kept)] = position, ngram
                kept += ngram != ABSENT
            live_ends[r] = kept
            total += _clip(found[start:kept], unmatched, matched, r > 0)
            if r + 2 < len(cuts):
                _count_matched(ids[: len(lasts)], unmatched, matched)
        matches[order] = total
        prefixes, ids = ids, prefixes


@subroutine
def _clip(found: Any, unmatched: Any, matched: Any, again: bool) -> int:
    """Counts `found` n-grams, clipped by `unmatched`. If `again`, skips those already `matched`."""
    total = 0
    for ngram in found:
        if again and matched[ngram]:
            matched[ngram] -= 1
        else:
            hit = unmatched[ngram] > 0
            unmatched[ngram] -= hit
            total += hit
    return total


@subroutine
def _count_matched(ids: Any, unmatched: Any, matched: Any) -> None:
    """Sets `matched` to each n-gram's count less `unmatched`, in wrapping uint32 arithmetic."""
    for p in range(len(ids)):
        matched[p] = -int64(unmatched[p]) & 0xFFFFFFFF
        matched[ids[p]] += 1


@subroutine
def finish_bleu(row: Any, length: int, reference_length: int) -> None:
    """Puts the lengths before a row's matches, and the n-gram totals after them."""
    order = len(row) // 2 - 1
    row[0], row[1] = length, reference_length
    for n in range(order):
        row[2 + order + n] = max(length - n, 0)


@subroutine
def finish_chrf(row: Any, length: int, reference_length: int) -> None:
    """Turns matches at the end of a row into `hypothesis, reference, matches` for each order."""
    order = len(row) // 3
    for n in range(order):
        matches, in_reference = row[2 * order + n], max(reference_length - n, 0)
        row[3 * n] = max(length - n, 0) if in_reference else 0
        row[3 * n + 1], row[3 * n + 2] = in_reference, matches


@kernel
def _bleu_rows(hyp: Tokens, ref: Tokens, batch: Any, scratch: Any, cancelled: Any) -> int:
    (left, right, rows), needed = batch, 0
    for k in range(len(left)):
        i, first, last = left[k], right[k, 0], right[k, -1] + 1
        n, m = hyp.offsets[i + 1] - hyp.offsets[i], ref.offsets[last] - ref.offsets[first]
        needed = max(needed, 13 * n + 3 * m + last - first + 9)  # Ids, counts and hash table.
    if needed > len(scratch):
        return needed
    order = rows.shape[1] // 2 - 1
    for k in range(len(left)):
        first, last = right[k, 0], right[k, -1] + 1
        row, cuts = rows[k], ref.offsets[first : last + 1]
        text, others, rest = pair_ids(hyp, left[k], ref, first, last, scratch)
        count_matches(text, others, cuts, row[2 : 2 + order], rest, cancelled)
        n, closest = len(text), cuts[1] - cuts[0]
        for r in range(1, len(cuts) - 1):
            m = cuts[r + 1] - cuts[r]
            if abs(m - n) < abs(closest - n) + (m < closest):
                closest = m
        finish_bleu(row, n, closest)
    return 0


@subroutine
def _start(tokens: Tokens, i: int) -> int:
    """Where text i starts among the symbols."""
    return int64(tokens.bounds[tokens.offsets[i]])


@kernel
def _chrf_rows(
    hyp: Tokens, ref: Tokens, words: bool, batch: Any, scratch: Any, cancelled: Any
) -> int:
    (left, right, rows), needed = batch, 0
    for k in range(len(left)):
        i, j = left[k], right[k]
        n, m = _start(hyp, i + 1) - _start(hyp, i), _start(ref, j + 1) - _start(ref, j)
        needed = max(needed, count_scratch(n, m))
    if needed > len(scratch):
        return needed
    order = rows.shape[1] // 3
    for k in range(len(left)):
        row, i, j = rows[k], left[k], right[k]
        if words:
            text, other, rest = pair_ids(hyp, i, ref, j, j + 1, scratch)
        else:
            text = hyp.symbols[_start(hyp, i) : _start(hyp, i + 1)]
            other, rest = ref.symbols[_start(ref, j) : _start(ref, j + 1)], scratch
        # The row's own cells hold the reference's bounds and then the matches.
        row[0], row[1] = 0, len(other)
        count_matches(text, other, row[:2], row[2 * order :], rest, cancelled)
        finish_chrf(row, len(text), len(other))
    return 0

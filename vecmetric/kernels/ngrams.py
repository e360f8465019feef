"""Clipped n-gram matches, for BLEU and chrF.

An n-gram's number is the position where it first occurs. It follows from the number of its first
n - 1 symbols and its last symbol, so numbers are exact, and each order takes linear time.
"""

from typing import Any

import numpy as np

from vecmetric.kernels.jit import borrowing_kernel, int64, subroutine, uint64
from vecmetric.kernels.pairs import over_pairs
from vecmetric.kernels.tokens import (
    ABSENT,
    Tokens,
    clear_slots,
    first_slot,
    next_slot,
    number_pair,
)


def bleu_rows(
    hypotheses: Tokens, references: Tokens, left: np.ndarray, right: np.ndarray, order: int
) -> np.ndarray:
    """sacreBLEU's statistics: text `left[k]` against the texts `right[k, 0]` to `right[k, 1]`."""
    rows = np.empty((len(left), 2 + 2 * order), np.int64)
    return over_pairs(_bleu_rows, (hypotheses, references), left, right, rows)


def chrf_rows(
    hypotheses: Tokens,
    references: Tokens,
    left: np.ndarray,
    right: np.ndarray,
    order: int,
    words: bool,
) -> np.ndarray:
    """`(pairs, 3 * order)`: sacreBLEU's statistics over words, or over their characters."""
    rows = np.empty((len(left), 3 * order), np.int64)
    return over_pairs(_chrf_rows, (hypotheses, references, words), left, right, rows)


@subroutine
def find(slots: Any, prefixes: Any, lasts: Any, prefix: int, last: int) -> Any:
    """The slot for the n-gram of number `prefix` followed by the symbol `last`."""
    slot = first_slot(slots, int64(prefix) * 1000003 + last)
    while slots[slot] != ABSENT:
        if (prefixes[slots[slot]] == prefix) & (lasts[slots[slot]] == last):
            break
        slot = next_slot(slots, slot)
    return slot


@subroutine
def extend(numbers: Any, prefixes: Any, lasts: Any, room: Any) -> int:
    """Numbers each n-gram from its `prefixes` and `lasts`. Returns how much of `room` is slots.

    Those that go on as their prefix first did keep its number, and need no slot.
    """
    turning = 0
    for p in range(len(lasts)):
        turning += lasts[prefixes[p]] != lasts[p]
    slots = room[: clear_slots(room, turning)]
    for p in range(len(lasts)):
        numbers[p] = prefixes[p]
        if lasts[prefixes[p]] != lasts[p]:
            slot = find(slots, prefixes, lasts, prefixes[p], lasts[p])
            numbers[p] = slots[slot] = min(slots[slot], p)
    return len(slots)


@subroutine
def _count_matches(text: Any, others: Any, cuts: Any, matches: Any, room: Any) -> None:
    """`matches[n]`: the (n + 1)-grams of `text`, each at most as often as one other text has it.

    `others` holds the other texts end to end; `cuts` has their bounds, plus any constant.
    """
    n, m = len(text), len(others)
    prefixes, numbers, unmatched = room[:n], room[n : 2 * n], room[2 * n : 3 * n]
    spare, room = room[3 * n : 4 * n], room[4 * n :]
    places, found, room = room[:m], room[m : 2 * m], room[2 * m :]
    alive, room = room[: len(cuts)], room[len(cuts) :]
    for p in range(n):
        prefixes[p] = 0
    for p in range(m):
        places[p], found[p] = p, 0
    for r in range(len(cuts) - 1):
        alive[r] = cuts[r + 1] - cuts[0]

    for order in range(len(matches)):
        lasts = text[order:]
        slots = room[: extend(numbers, prefixes, lasts, room)]
        for p in range(len(lasts)):
            unmatched[p] = 0
            unmatched[numbers[p]] += 1
        total = 0
        for r in range(len(cuts) - 1):
            start, stop = cuts[r] - cuts[0], cuts[r + 1] - cuts[0]
            kept = start
            # Only an n-gram that matched can grow into one that matches.
            for k in range(start, alive[r]):
                place, number = places[uint64(k)], found[uint64(k)]
                if place + order >= stop:
                    break
                last = others[uint64(place + order)]
                if number >= len(lasts):
                    continue
                if lasts[number] != last:
                    number = slots[find(slots, prefixes, lasts, number, last)]
                places[uint64(kept)], found[uint64(kept)] = place, number
                kept += number != ABSENT
            alive[r] = kept
            total += _clip(found[start:kept], unmatched, spare, r > 0)
            if r + 2 < len(cuts):
                _note_matched(numbers[: len(lasts)], unmatched, spare)
        matches[order] = total
        prefixes, numbers = numbers, prefixes


@subroutine
def _clip(found: Any, unmatched: Any, matched: Any, again: bool) -> int:
    """Takes `found` n-grams from `unmatched`, but `again` only those beyond the `matched` ones."""
    total = 0
    for number in found:
        if again and matched[number]:
            matched[number] -= 1
        else:
            hit = unmatched[number] > 0
            unmatched[number] -= hit
            total += hit
    return total


@subroutine
def _note_matched(numbers: Any, unmatched: Any, matched: Any) -> None:
    for p in range(len(numbers)):
        matched[p] = -int64(unmatched[p])
        matched[numbers[p]] += 1


@subroutine
def finish_bleu(row: Any, length: int, reference_length: int) -> None:
    """Puts the lengths before a row's matches, and the n-gram totals after them."""
    order = len(row) // 2 - 1
    row[0], row[1] = length, reference_length
    for shorter in range(order):
        row[2 + order + shorter] = max(length - shorter, 0)


@subroutine
def finish_chrf(row: Any, length: int, reference_length: int) -> None:
    """Turns matches at the end of a row into `hypothesis, reference, matches` for each order."""
    order = len(row) // 3
    for shorter in range(order):
        matches, in_reference = row[2 * order + shorter], max(reference_length - shorter, 0)
        row[3 * shorter] = max(length - shorter, 0) if in_reference else 0
        row[3 * shorter + 1], row[3 * shorter + 2] = in_reference, matches


@borrowing_kernel
def _bleu_rows(hyp: Tokens, ref: Tokens, left: Any, right: Any, rows: Any, room: Any) -> int:
    needed = 0
    for k in range(len(left)):
        i, first, last = left[k], right[k, 0], right[k, 1]
        n, m = hyp.offsets[i + 1] - hyp.offsets[i], ref.offsets[last] - ref.offsets[first]
        needed = max(needed, 13 * n + 3 * m + last - first + 9)
    if needed > len(room):
        return needed
    order = rows.shape[1] // 2 - 1
    for k in range(len(left)):
        row, cuts = rows[k], ref.offsets[right[k, 0] : right[k, 1] + 1]
        text, others, rest = number_pair(hyp, left[k], ref, right[k, 0], right[k, 1], room)
        _count_matches(text, others, cuts, row[2 : 2 + order], rest)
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


@borrowing_kernel
def _chrf_rows(
    hyp: Tokens, ref: Tokens, words: bool, left: Any, right: Any, rows: Any, room: Any
) -> int:
    needed = 0
    for k in range(len(left)):
        i, j = left[k], right[k]
        n, m = _start(hyp, i + 1) - _start(hyp, i), _start(ref, j + 1) - _start(ref, j)
        needed = max(needed, 13 * n + 3 * m + 10)
    if needed > len(room):
        return needed
    order = rows.shape[1] // 3
    for k in range(len(left)):
        row, i, j = rows[k], left[k], right[k]
        if words:
            text, other, rest = number_pair(hyp, i, ref, j, j + 1, room)
        else:
            text = hyp.symbols[_start(hyp, i) : _start(hyp, i + 1)]
            other, rest = ref.symbols[_start(ref, j) : _start(ref, j + 1)], room
        # The row lends its own cells to the bounds and the matches.
        row[0], row[1] = 0, len(other)
        _count_matches(text, other, row[:2], row[2 * order :], rest)
        finish_chrf(row, len(text), len(other))
    return 0

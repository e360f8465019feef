"""TER's edit count: Tercom's greedy shifts over a banded Levenshtein distance.

Limits, band and tie-breaks are sacreBLEU's. The distance is kept from both ends, so that trying a
shift recomputes only the rows of the words that it moves.
"""

import math
from typing import Any

import numpy as np

from vecmetric.kernels.jit import Array, int64, kernel, subroutine, uint64
from vecmetric.kernels.lexical.pairs import over_pairs
from vecmetric.kernels.lexical.tokens import Tokens, pair_ids

_MAX_SHIFT_SIZE = 10  # Words that one shift may move.
_MAX_SHIFT_DISTANCE = 50  # Positions between a shifted phrase and its match in the reference.
_BEAM = 25  # Half the width of the band around the diagonal.
_MAX_SHIFTS = 1000  # Shifts tried for one pair of texts.
_INFINITY = 1 << 30  # The distance outside the band: above any real one, yet safe to add to.


def edit_counts(hypotheses: Tokens, references: Tokens, left: Array, right: Array) -> Array:
    """`(pairs,)`: the edits and shifts that turn text `left[k]` into text `right[k]`."""
    return over_pairs(_edit_counts, (hypotheses, references), left, right, np.empty(len(left)))


@subroutine
def _band(n: int, m: int) -> tuple[float, int, int]:
    """The band's slope and half width, and the cells stored for a row: it and its neighbours'."""
    slope = m / max(n, 1)
    beam = math.ceil(slope / 2 + _BEAM) if slope / 2 > _BEAM else _BEAM
    return slope, beam, min(2 * (beam + math.ceil(slope)) + 4, m + 3)


@subroutine
def _columns(i: int, m: int, band: Any) -> tuple[int, int, int]:
    """Row i's first and end column in the band, and the column of its first stored cell."""
    slope, beam, _ = band
    middle = int(i * slope)
    origin = max(int((i - 1) * slope) - beam, 0) - 1
    return max(middle - beam, 0), min(middle + beam, m + 1), origin


@subroutine
def _forward_row(above: Any, row: Any, i: int, word: int, reference: Any, band: Any) -> None:
    """Row i of the distances from the start, where hypothesis word i - 1 is `word`."""
    first, end, origin = _columns(i, len(reference), band)
    above = above[first - 1 - _columns(i - 1, len(reference), band)[2] :]
    for cell in range(band[2]):
        row[cell] = _INFINITY
    row, cost = row[first - origin :], _INFINITY
    for c in range(end - first):
        differs = word != reference[uint64(max(first + c - 1, 0))]
        cost = min(cost + 1, min(int64(above[c]) + differs, int64(above[c + 1]) + 1))
        row[c] = cost


@subroutine
def _forward(words: Any, reference: Any, band: Any, cells: Any, changed: int) -> int:
    """Updates the rows after the first `changed` words. Returns the distance."""
    n, m, width = len(words), len(reference), band[2]
    for i in range(changed + 1, n + 1):
        _forward_row(cells[(i - 1) * width :], cells[i * width :], i, words[i - 1], reference, band)
    return int64(cells[n * width + m - _columns(n, m, band)[2]])


@subroutine
def _backward(words: Any, reference: Any, band: Any, cells: Any) -> None:
    """The distance from each cell of rows 1 and later to the last cell."""
    n, m, width = len(words), len(reference), band[2]
    for cell in range((n + 1) * width):
        cells[cell] = _INFINITY
    first, end, origin = _columns(n, m, band)
    for j in range(first, end):
        cells[n * width + j - origin] = m - j
    for i in range(n - 1, 0, -1):
        below, cost = (i + 1) * width - origin, _INFINITY
        first, end, origin = _columns(i, m, band)
        for j in range(end - 1, first - 1, -1):
            differs = words[i] != reference[uint64(min(j, m - 1))]
            down, across = cells[uint64(below + j)], cells[uint64(below + j + 1)]
            cost = min(cost + 1, min(int64(across) + differs, int64(down) + 1))
            cells[uint64(i * width + j - origin)] = cost


@subroutine
def _backtrace(words: Any, reference: Any, band: Any, cells: Any, marks: Any) -> None:
    """Backtrace: marks both sides' errors, and how many words precede each reference word."""
    wrong, missed, after = marks
    i, j, width = len(words), len(reference), band[2]
    while i > 0 or j > 0:
        here = i * width + j - _columns(i, len(reference), band)[2]
        above = (i - 1) * width + j - _columns(i - 1, len(reference), band)[2]
        differs = i == 0 or j == 0 or words[i - 1] != reference[j - 1]
        if i > 0 and j > 0 and cells[here] == cells[above - 1] + differs:
            wrong[i - 1], missed[j - 1], after[j - 1] = differs, differs, i
            i, j = i - 1, j - 1
        elif i > 0 and cells[here] == cells[above] + 1:
            wrong[i - 1] = 1
            i -= 1
        else:
            missed[j - 1], after[j - 1] = 1, i
            j -= 1


@subroutine
def _list_shifts(words: Any, reference: Any, marks: Any, shifts: Any, limit: int) -> int:
    """Lists shifts as `start, length, target`. Returns their count, and gives up at `limit`."""
    wrong, missed, after = marks
    n, m, count = len(words), len(reference), 0
    for i in range(n):
        for j in range(max(i - _MAX_SHIFT_DISTANCE, 0), min(i + _MAX_SHIFT_DISTANCE + 1, m)):
            if words[i] != reference[uint64(j)]:
                continue
            any_wrong = any_missed = False
            for length in range(1, min(_MAX_SHIFT_SIZE, n - i, m - j) + 1):
                if words[i + length - 1] != reference[j + length - 1]:
                    break
                any_wrong |= wrong[i + length - 1] != 0
                any_missed |= missed[j + length - 1] != 0
                if not (any_wrong and any_missed) or i < after[j] <= i + length:
                    continue
                previous = -1
                for place in range(j - 1, j + length):
                    target = int64(after[place]) if place >= 0 else 0
                    if target != previous:
                        shifts[3 * count], shifts[3 * count + 1] = i, length
                        shifts[3 * count + 2] = previous = target
                        count += 1
                        if count == limit:
                            return count
    return count


@subroutine
def _rotation(start: int, length: int, target: int, n: int) -> tuple[int, int, int]:
    """A shift as `(a, b, c)`: the words from a to b change places with those from b to c."""
    if target < start:
        return target, start, start + length
    return start, start + length, target if target > start + length else min(target + length, n)


@subroutine
def _distance_after(rotation: Any, words: Any, reference: Any, band: Any, tables: Any) -> int:
    """The edit distance after a shift: new forward rows joined with the old backward row."""
    (a, b, c), (forward, backward, spare), width = rotation, tables, band[2]
    above = forward[a * width :]
    for i in range(a, c):
        row, moved = spare[i % 2 * width :], i + b - a
        word = words[moved if moved < c else moved - c + a]
        _forward_row(above, row, i + 1, word, reference, band)
        above = row
    least, rest = _INFINITY, backward[c * width :]
    for cell in range(width):
        least = min(least, int64(above[cell]) + int64(rest[cell]))
    return least


@subroutine
def _edit_count(words: Any, reference: Any, scratch: Any, cancelled: Any) -> int:
    """Applies the best shift until none lowers the distance. Returns shifts plus distance."""
    n, m = len(words), len(reference)
    if n == 0 or m == 0:
        return n + m
    band = _band(n, m)
    size = (n + 1) * band[2]
    marks = scratch[:n], scratch[n : n + m], scratch[n + m : n + 2 * m]
    rest = scratch[n + 2 * m :]
    shifts, rest = rest[: 3 * _MAX_SHIFTS], rest[3 * _MAX_SHIFTS :]
    forward, backward, spare = tables = rest[:size], rest[size : 2 * size], rest[2 * size :]
    for cell in range(band[2]):
        forward[cell] = cell - 1 if cell else _INFINITY
    shifted, changed, budget = 0, 0, _MAX_SHIFTS
    while True:
        distance = _forward(words, reference, band, forward, changed)
        _backtrace(words, reference, band, forward, marks)
        count = _list_shifts(words, reference, marks, shifts, budget)
        budget -= count
        if count == 0 or budget == 0 or cancelled[0]:
            return shifted + distance
        _backward(words, reference, band, backward)
        best = (distance, -n - 1, 0, 0)
        for k in range(0, 3 * count, 3):
            if cancelled[0]:
                return 0
            start, length, target = int64(shifts[k]), int64(shifts[k + 1]), int64(shifts[k + 2])
            rotation = _rotation(start, length, target, n)
            new = _distance_after(rotation, words, reference, band, tables)
            if (new, -length, start, target) < best:  # Ties go to longer, then earlier shifts.
                best = new, -length, start, target
        if best[0] == distance:
            return shifted + distance
        changed, middle, end = _rotation(best[2], -best[1], best[3], n)
        for i in range(changed, end):
            spare[i] = words[i]
        for i in range(changed, end):
            moved = i + middle - changed
            words[i] = spare[moved if moved < end else moved - end + changed]
        shifted += 1


@kernel
def _edit_counts(hyp: Tokens, ref: Tokens, batch: Any, scratch: Any, cancelled: Any) -> int:
    (left, right, counts), needed = batch, 0
    for k in range(len(left)):
        i, j = left[k], right[k]
        n, m = hyp.offsets[i + 1] - hyp.offsets[i], ref.offsets[j + 1] - ref.offsets[j]
        needed = max(needed, (2 * n + 4) * _band(n, m)[2] + 9 * n + 3 * m + 3 * _MAX_SHIFTS)
    if needed > len(scratch):
        return needed
    for k in range(len(left)):
        words, reference, rest = pair_ids(hyp, left[k], ref, right[k], right[k] + 1, scratch)
        counts[k] = _edit_count(words, reference, rest, cancelled)
    return 0

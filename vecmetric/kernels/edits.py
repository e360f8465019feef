"""TER's edit count: Tercom's greedy shifts over a banded Levenshtein distance.

Limits, band and tie-breaks are sacreBLEU's. The distance is kept from both ends, so that trying a
shift recomputes only the rows of the words that it moves.
"""

import math
from typing import Any

import numpy as np

from vecmetric.kernels.jit import borrowing_kernel, int64, subroutine, uint64
from vecmetric.kernels.pairs import over_pairs
from vecmetric.kernels.tokens import Tokens, number_pair

_LONGEST_SHIFT = 10
_FARTHEST_SHIFT = 50
_BEAM = 25
_MOST_CANDIDATES = 1000
_FAR = 1 << 30


def edit_counts(
    hypotheses: Tokens, references: Tokens, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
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
def _step(above: Any, row: Any, i: int, word: int, reference: Any, band: Any) -> None:
    """Row i of the distances from the start, where hypothesis word i - 1 is `word`."""
    first, end, origin = _columns(i, len(reference), band)
    above = above[first - 1 - _columns(i - 1, len(reference), band)[2] :]
    for cell in range(band[2]):
        row[cell] = _FAR
    row, cost = row[first - origin :], _FAR
    for c in range(end - first):
        differs = word != reference[uint64(max(first + c - 1, 0))]
        cost = min(cost + 1, min(int64(above[c]) + differs, int64(above[c + 1]) + 1))
        row[c] = cost


@subroutine
def _from_start(words: Any, reference: Any, band: Any, cells: Any, changed: int) -> int:
    """Updates the rows after the first `changed` words. Returns the distance."""
    n, m, width = len(words), len(reference), band[2]
    for i in range(changed + 1, n + 1):
        _step(cells[(i - 1) * width :], cells[i * width :], i, words[i - 1], reference, band)
    return int64(cells[n * width + m - _columns(n, m, band)[2]])


@subroutine
def _from_end(words: Any, reference: Any, band: Any, cells: Any) -> None:
    """The distance from each cell of rows 1 and later to the last cell."""
    n, m, width = len(words), len(reference), band[2]
    for cell in range((n + 1) * width):
        cells[cell] = _FAR
    first, end, origin = _columns(n, m, band)
    for j in range(first, end):
        cells[n * width + j - origin] = m - j
    for i in range(n - 1, 0, -1):
        below, cost = (i + 1) * width - origin, _FAR
        first, end, origin = _columns(i, m, band)
        for j in range(end - 1, first - 1, -1):
            differs = words[i] != reference[uint64(min(j, m - 1))]
            down, across = cells[uint64(below + j)], cells[uint64(below + j + 1)]
            cost = min(cost + 1, min(int64(across) + differs, int64(down) + 1))
            cells[uint64(i * width + j - origin)] = cost


@subroutine
def _trace(words: Any, reference: Any, band: Any, cells: Any, marks: Any) -> None:
    """Marks the wrong words of both sides, and after how many words each reference word stands."""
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
def _list_shifts(words: Any, reference: Any, marks: Any, shifts: Any, most: int) -> int:
    """Lists shifts as `start, length, target`. Returns their count, and gives up at `most`."""
    wrong, missed, after = marks
    n, m, count = len(words), len(reference), 0
    for i in range(n):
        for j in range(max(i - _FARTHEST_SHIFT, 0), min(i + _FARTHEST_SHIFT + 1, m)):
            if words[i] != reference[uint64(j)]:
                continue
            any_wrong = any_missed = False
            for length in range(1, min(_LONGEST_SHIFT, n - i, m - j) + 1):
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
                        if count == most:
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
    (a, b, c), (forward, backward, spare), width = rotation, tables, band[2]
    above = forward[a * width :]
    for i in range(a, c):
        row, moved = spare[i % 2 * width :], i + b - a
        _step(above, row, i + 1, words[moved if moved < c else moved - c + a], reference, band)
        above = row
    least, rest = _FAR, backward[c * width :]
    for cell in range(width):
        least = min(least, int64(above[cell]) + int64(rest[cell]))
    return least


@subroutine
def _edit_count(words: Any, reference: Any, room: Any) -> int:
    n, m = len(words), len(reference)
    if n == 0 or m == 0:
        return n + m
    band = _band(n, m)
    size = (n + 1) * band[2]
    marks, room = (room[:n], room[n : n + m], room[n + m : n + 2 * m]), room[n + 2 * m :]
    shifts, room = room[: 3 * _MOST_CANDIDATES], room[3 * _MOST_CANDIDATES :]
    forward, backward, spare = tables = room[:size], room[size : 2 * size], room[2 * size :]
    for cell in range(band[2]):
        forward[cell] = cell - 1 if cell else _FAR
    shifted, changed, budget = 0, 0, _MOST_CANDIDATES
    while True:
        distance = _from_start(words, reference, band, forward, changed)
        _trace(words, reference, band, forward, marks)
        count = _list_shifts(words, reference, marks, shifts, budget)
        budget -= count
        if count == 0 or budget == 0:
            return shifted + distance
        _from_end(words, reference, band, backward)
        best = (distance, -n - 1, 0, 0)
        for k in range(0, 3 * count, 3):
            start, length = int64(shifts[k]), int64(shifts[k + 1])
            target = int64(shifts[k + 2])
            rotation = _rotation(start, length, target, n)
            new = _distance_after(rotation, words, reference, band, tables)
            if (new, -length, start, target) < best:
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


@borrowing_kernel
def _edit_counts(hyp: Tokens, ref: Tokens, left: Any, right: Any, counts: Any, room: Any) -> int:
    needed = 0
    for k in range(len(left)):
        i, j = left[k], right[k]
        n, m = hyp.offsets[i + 1] - hyp.offsets[i], ref.offsets[j + 1] - ref.offsets[j]
        needed = max(needed, (2 * n + 4) * _band(n, m)[2] + 9 * n + 3 * m + 3 * _MOST_CANDIDATES)
    if needed > len(room):
        return needed
    for k in range(len(left)):
        words, reference, rest = number_pair(hyp, left[k], ref, right[k], right[k] + 1, room)
        counts[k] = _edit_count(words, reference, rest)
    return 0

"""Token-against-token alignment, and the other loops over ragged token vectors."""

from functools import partial
from typing import Any

import numpy as np

from vecmetric.kernels.jit import Array, int32, kernel, subroutine, uint64
from vecmetric.kernels.threads import NEVER_CANCELLED, run_interruptibly
from vecmetric.kernels.vector.unigram import number_distinct

_VECTORISE = {"reassoc", "contract"}  # Lets sums vectorise, and keeps infinities meaningful.
STRIP = 62  # Rows of similarities held at once. With a neighbour on each side they fill 16 tiles.
TEXT_FEATURES, ORDER_FEATURES = 11, 14  # Filled by `text_order_features` and `order_features`.
_CELLS, _LOWEST = 8, -(1 << 31)  # The int32 values in an AVX2 register, and the lowest of them.
_LONG_CELLS = 1 << 22  # Fewer similarities than this take well under a second.
_DIAGONAL_PENALTY = 0.02  # The most that distance from the diagonal costs: it decides near ties.
_DIAGONAL_SCALE = 10  # The distance, in tokens, that costs half of that.
_SHARED_COLUMNS = 96  # Of a table of similarities, filled at once: their vectors stay in the cache.
_MAX_LENGTH = 70  # The length feature is capped at this, so that paragraphs are not penalised.


@partial(subroutine, fastmath=_VECTORISE)
def _similarities(a: Array, rows: Array, b: Array, columns: Array, out: Array, skip: int) -> None:
    """`out[i, skip + j + 1] = a[rows[i]] . b[columns[j]]`, in tiles of four by three.

    Tiles at the edges repeat the last vector, so equal vectors give bit-equal results everywhere.
    """
    last_row, last_column = len(rows) - 1, len(columns) - 1
    for i in range(0, len(rows), 4):
        i0, i1 = rows[i], rows[min(i + 1, last_row)]
        i2, i3 = rows[min(i + 2, last_row)], rows[min(i + 3, last_row)]
        for j in range(0, len(columns), 3):
            j0, j1 = columns[j], columns[min(j + 1, last_column)]
            j2 = columns[min(j + 2, last_column)]
            s00 = s01 = s02 = s10 = s11 = s12 = np.float32(0)
            s20 = s21 = s22 = s30 = s31 = s32 = np.float32(0)
            for k in range(a.shape[1]):
                x0, x1, x2, x3 = a[i0, k], a[i1, k], a[i2, k], a[i3, k]
                y0, y1, y2 = b[j0, k], b[j1, k], b[j2, k]
                s00, s01, s02 = s00 + x0 * y0, s01 + x0 * y1, s02 + x0 * y2
                s10, s11, s12 = s10 + x1 * y0, s11 + x1 * y1, s12 + x1 * y2
                s20, s21, s22 = s20 + x2 * y0, s21 + x2 * y1, s22 + x2 * y2
                s30, s31, s32 = s30 + x3 * y0, s31 + x3 * y1, s32 + x3 * y2
            at = skip + j + 1
            out[i, at], out[i, at + 1], out[i, at + 2] = s00, s01, s02
            out[i + 1, at], out[i + 1, at + 1], out[i + 1, at + 2] = s10, s11, s12
            out[i + 2, at], out[i + 2, at + 1], out[i + 2, at + 2] = s20, s21, s22
            out[i + 3, at], out[i + 3, at + 1], out[i + 3, at + 2] = s30, s31, s32


@kernel
def start_rows(counts: tuple, left: Array, right: Array, rows: Array) -> int:
    """Rows `[0, 1, 0, known tokens, tokens, 1 if both texts have tokens]`. Returns how many do."""
    (tokens, known, other_tokens, other_known), filled = counts, 0
    for k in range(len(rows)):
        i, j, row = left[k], right[k], rows[k]
        row[0], row[1], row[2] = 0, 1, 0
        row[3], row[4] = known[i] + other_known[j], tokens[i] + other_tokens[j]
        row[5] = both = tokens[i] > 0 and other_tokens[j] > 0
        filled += both
    return filled


@kernel
def lay_out(first: tuple, second: tuple, bounds: Array, rows: Array) -> tuple[int, int, int]:
    """Lays the `chosen` texts of two sides `(ids, offsets, chosen)` end to end in `rows`.

    `bounds` gets where each starts. Returns the tokens of all, which are left out if they are too
    many for `rows`; those of the longest text; and the cells of all pairs.
    """
    pairs = (len(bounds) - 1) // 2
    longest = cells = bounds[0] = 0
    for side in range(2):
        ids, offsets, chosen = second if side else first
        for pair in range(pairs):
            text = side * pairs + pair
            source = ids[offsets[chosen[pair]] : offsets[chosen[pair] + 1]]
            bounds[text + 1], longest = bounds[text] + len(source), max(longest, len(source))
            cells += side * len(source) * (bounds[pair + 1] - bounds[pair])
            target = rows[bounds[text] : bounds[text + 1]]
            for token in range(len(target)):
                target[token] = source[token]
    return bounds[-1], longest, cells


@kernel
def fill_table(a: Array, rows: Array, b: Array, columns: Array, table: Array) -> None:
    """`table[i, j + 1] = a[rows[i]] . b[columns[j]]`. It needs three spare rows and columns."""
    for first in range(0, len(columns), _SHARED_COLUMNS):
        _similarities(a, rows, b, columns[first : first + _SHARED_COLUMNS], table, first)


@kernel
def fill_pair_tables(
    a: Array, b: Array, bounds: Array, scratch: Any, places: Array, table: Array
) -> None:
    """`fill_table` for the distinct tokens of each pair, one table below the other.

    `places` has each token's row of `a` or `b`, and gets its row or column of `table`.
    """
    (slots, distinct), pairs, top = scratch, (len(bounds) - 1) // 2, 0
    for pair in range(pairs):
        own = places[bounds[pair] : bounds[pair + 1]]
        theirs = places[bounds[pairs + pair] : bounds[pairs + pair + 1]]
        rows = distinct[0, : _renumber(own, slots, distinct[0])]
        columns = distinct[1, : _renumber(theirs, slots, distinct[1])]
        _similarities(a, rows, b, columns, table[top:], 0)
        for token in range(len(own)):
            own[token] += top
        top += len(rows)


@subroutine
def _renumber(ids: Array, slots: Array, distinct: Array) -> int:
    for slot in range(len(slots)):
        slots[slot] = 0
    return number_distinct(ids, slots, distinct)


def find_partners(
    vectors: tuple[Array, Array, Array],
    rows: Array,
    bounds: Array,
    sizes: tuple[int, int],
    context: float,
) -> tuple[Array, Array]:
    """Greedy matching: each token's partner is the most similar token on the other side.

    `bounds` cuts `rows` into the hypotheses and then the references. They index the first two of
    `vectors` or, unless it is empty, the third: a table from `fill_table`. `sizes` are the longest
    text's tokens and all pairs' cells. With dot products s and the distance d from the diagonal, a
    cell scores

        (1 - 2 context) s[i, j] + context (s[i-1, j-1] + s[i+1, j+1]) - penalty d / (d + scale)

    Returns the partners, and those three dot products at each token's link.
    """
    longest, cells = sizes
    strip = np.zeros((min(longest, STRIP) + 6, longest + 2 * _CELLS), np.float32)
    found = np.empty(len(rows), np.int64), np.empty((len(rows), 3), np.float32)
    arguments = vectors, rows, bounds, context, (strip, *found)
    if cells <= _LONG_CELLS:
        _find_partners(*arguments, NEVER_CANCELLED)
    else:
        run_interruptibly(partial(_find_partners, *arguments), True)
    return found


@subroutine
def _ordered(value: float) -> int:
    """An int32 that sorts as the float32 `value` does. Only integers' maxima are vectorised."""
    bits = np.float32(value).view(np.int32)
    return int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@kernel
def _find_partners(
    vectors: tuple, rows: Array, bounds: Array, context: float, buffers: tuple, cancelled: Array
) -> None:
    (a, b, table), (strip, partner, at_links) = vectors, buffers
    pairs = (len(bounds) - 1) // 2
    side, centre = np.float32(context), np.float32(1 - 2 * context)
    penalty, scale = np.float32(_DIAGONAL_PENALTY), np.float32(_DIAGONAL_SCALE)
    cells, column_best = strip[-1].view(np.int32), strip[-2].view(np.int32)
    column_partner = strip[-3].view(np.int32)
    for pair in range(pairs):
        h0, r0 = bounds[pair], bounds[pairs + pair]
        height, width = bounds[pair + 1] - h0, bounds[pairs + pair + 1] - r0
        columns, padded = rows[r0 : r0 + width], (width + _CELLS - 1) // _CELLS * _CELLS
        for j in range(padded):
            column_best[j], column_partner[j] = _LOWEST, 0
        for first in range(0, height, STRIP):
            if cancelled[0]:
                return
            low, high = max(first - 1, 0), min(first + STRIP + 1, height)
            if not len(table):
                _similarities(a, rows[h0 + low : h0 + high], b, columns, strip, 0)
            for i in range(high - low):
                row = strip[i]
                if len(table):
                    known = table[rows[h0 + low + i]]
                    for j in range(width):
                        row[j + 1] = known[uint64(columns[j] + 1)]
                row[0], row[width + 1] = row[1], row[width]
            for i in range(first, min(first + STRIP, height)):
                up, down = strip[max(i - 1, 0) - low], strip[min(i + 1, height - 1) - low]
                here, diagonal = strip[i - low], np.float32((i + 0.5) * width / height - 0.5)
                # Whole vectors of integers: loops in which the processor takes eight cells at once.
                top, at = int32(_LOWEST), int32(width)
                for j in range(padded):
                    away = abs(np.float32(int32(j)) - diagonal)
                    cell = centre * here[j + 1] + side * (up[j] + down[j + 2])
                    key = _ordered(cell - penalty * away / (away + scale))
                    cells[j] = key if int32(j) < int32(width) else int32(_LOWEST)
                for j in range(padded):
                    key, best, linked = cells[j], column_best[j], column_partner[j]
                    column_partner[j] = int32(i) if key > best else linked
                    column_best[j], top = max(key, best), max(key, top)
                for j in range(padded):
                    at = min(at, int32(j) if cells[j] == top else int32(width))
                partner[h0 + i], own = r0 + at, at_links[h0 + i]
                own[0], own[1], own[2] = up[at], here[at + 1], down[at + 2]
            for j in range(width):
                i, own = column_partner[j], at_links[r0 + j]
                partner[r0 + j] = h0 + i
                if i >= first:
                    own[0], own[1] = strip[max(i - 1, 0) - low, j], strip[i - low, j + 1]
                    own[2] = strip[min(i + 1, height - 1) - low, j + 2]


@kernel
def link_cells(rows: Array, bounds: Array, partner: Array, near: Array, cells: Array) -> None:
    """Fill `near[t]` with the positions before, at and after token t, within its text; and
    `cells[:, t]` with the hypothesis and reference rows before, at and after its link."""
    for text in range(len(bounds) - 1):
        for token in range(bounds[text], bounds[text + 1]):
            near[token, 0] = max(token - 1, bounds[text])
            near[token, 1] = token
            near[token, 2] = min(token + 1, bounds[text + 1] - 1)
    for token in range(len(rows)):
        for step in range(3):
            cells[0, token, step] = rows[near[min(token, partner[token]), step]]
            cells[1, token, step] = rows[near[max(token, partner[token]), step]]


@partial(kernel, fastmath=_VECTORISE)
def cell_products(a: Array, b: Array, cells: Array, out: Array) -> None:
    """`out[t, step, view] = a[cells[0, t, step], view] . b[cells[1, t, step], view]`."""
    for token in range(cells.shape[1]):
        for step in range(3):
            i, j = cells[0, token, step], cells[1, token, step]
            # Along a run of links, each cell was already the previous token's next one.
            shared = token > 0 and step < 2
            if shared and i == cells[0, token - 1, step + 1] and j == cells[1, token - 1, step + 1]:
                for view in range(a.shape[1]):
                    out[token, step, view] = out[token - 1, step + 1, view]
                continue
            for view in range(a.shape[1]):
                total = np.float32(0)
                for k in range(a.shape[2]):
                    total += a[i, view, k] * b[j, view, k]
                out[token, step, view] = total


@subroutine
def _squash(value: float, half: float) -> float:
    """Softsign: maps any value to between -1 and 1, and `half`, a typical size, to 0.5."""
    return np.float32(value) / np.float32(abs(value) + half)  # type: ignore[return-value]


@subroutine
def count_links(partner: Array, fertility: Array) -> None:
    """Adds to zeroed `fertility` how many tokens link to each one."""
    for token in range(len(partner)):
        fertility[partner[token]] += 1


@subroutine
def text_order_features(
    bounds: Array, text: int, partner: Array, fertility: Array, out: Array, step: int
) -> None:
    """The word order features of a text's token i, from -1 to 1, go to `out[i * step:]`."""
    pairs = (len(bounds) - 1) // 2
    other = (text + pairs) % (2 * pairs)
    first, last = bounds[text], bounds[text + 1] - 1
    length, other_length = last + 1 - first, bounds[other + 1] - bounds[other]
    for token in range(first, last + 1):
        row, link = out[(token - first) * step :], partner[token]
        jump_in = link - partner[token - 1] - 1 if token > first else link - bounds[other]
        jump_out = partner[token + 1] - link - 1 if token < last else bounds[other + 1] - link - 1
        drift = link - bounds[other] + 0.5 - (token - first + 0.5) * other_length / length
        row[0] = partner[link] != token  # Not a mutual best match.
        row[1] = _squash(fertility[token], 2.0)  # How many tokens link to this one.
        row[2] = _squash(fertility[link], 2.0)
        row[3] = jump_in != 0  # A run of consecutive links starts here.
        row[4] = jump_out != 0
        row[5] = _squash(jump_in, 3.0)
        row[6] = _squash(jump_out, 3.0)
        row[7] = _squash(abs(drift), 8.0)  # The distance from the diagonal.
        row[8] = _squash(abs(partner[link] - token), 3.0)
        row[9] = token == first
        row[10] = token == last


@kernel
def order_features(
    bounds: Array, partner: Array, nearness: Array, fertility: Array, out: Array
) -> None:
    """Fill flat, zeroed `out` with each token's `text_order_features`. `fertility` is zeroed too.

    Unless `nearness` is empty, three more describe the pair: its lengths and its `nearness`.
    """
    pairs = (len(bounds) - 1) // 2
    count_links(partner, fertility)
    for text in range(2 * pairs):
        own, other = out[bounds[text] * ORDER_FEATURES :], (text + pairs) % (2 * pairs)
        text_order_features(bounds, text, partner, fertility, own, ORDER_FEATURES)
        length, other_length = bounds[text + 1] - bounds[text], bounds[other + 1] - bounds[other]
        for token in range(length if len(nearness) else 0):
            row = own[token * ORDER_FEATURES :]
            row[11] = (length - other_length) / (length + other_length)
            row[12] = _squash(min(length + other_length, _MAX_LENGTH), 30.0)
            row[13] = nearness[text % pairs]


@kernel
def pool(vectors: Array, ids: Array, offsets: Array, maximum: bool, out: Array) -> None:
    """Each text's maximum or sum over its tokens, into zeroed `out`."""
    for text in range(len(offsets) - 1):
        for token in range(offsets[text], offsets[text + 1]):
            row = ids[token]
            if maximum and token > offsets[text]:
                for k in range(vectors.shape[1]):
                    out[text, k] = max(out[text, k], vectors[row, k])
            else:
                for k in range(vectors.shape[1]):
                    out[text, k] += vectors[row, k]

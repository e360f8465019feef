"""Token-against-token alignment, and the other loops over ragged token vectors."""

from functools import partial

import numpy as np

from vecmetric.kernels.jit import Array, kernel, subroutine
from vecmetric.kernels.threads import run_interruptibly

_VECTORISE = {"reassoc", "contract"}  # Lets sums vectorise, and keeps infinities meaningful.
STRIP = 62  # Rows of similarities held at once. With a neighbour on each side they fill 16 tiles.
ORDER_FEATURES = 14  # The columns that `order_features` fills.
_LONG_CELLS = 1 << 22  # Fewer similarities than this take well under a second.
_DIAGONAL_PENALTY = 0.02  # The most that distance from the diagonal costs: it decides near ties.
_DIAGONAL_SCALE = 10  # The distance, in tokens, that costs half of that.
_MAX_LENGTH = 70  # The length feature is capped at this, so that paragraphs are not penalised.


@partial(subroutine, fastmath=_VECTORISE)
def _similarities(a: Array, rows: Array, b: Array, columns: Array, out: Array) -> None:
    """`out[i, j + 1] = a[rows[i]] . b[columns[j]]`, in tiles of four by three.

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
            out[i, j + 1], out[i, j + 2], out[i, j + 3] = s00, s01, s02
            out[i + 1, j + 1], out[i + 1, j + 2], out[i + 1, j + 3] = s10, s11, s12
            out[i + 2, j + 1], out[i + 2, j + 2], out[i + 2, j + 3] = s20, s21, s22
            out[i + 3, j + 1], out[i + 3, j + 2], out[i + 3, j + 3] = s30, s31, s32


def find_partners(
    a: Array,
    b: Array,
    rows: Array,
    bounds: Array,
    context: float,
    strip: Array,
    best: Array,
    partner: Array,
) -> None:
    """Greedy matching: each token's `partner` is the most similar token on the other side.

    `bounds` cuts `rows` into the hypotheses, which index `a`, and then the references, which index
    `b`. With dot products s and the distance d from the diagonal, a cell scores
    (1 - 2 context) s[i, j] + context (s[i-1, j-1] + s[i+1, j+1]) - penalty d / (d + scale).
    `strip` and `best` (all -inf) are scratch buffers.
    """
    call = partial(_find_partners, (a, b), rows, bounds, context, (strip, best, partner))
    run_interruptibly(call, len(rows) * strip.shape[1] > _LONG_CELLS)


@kernel
def _find_partners(
    vectors: tuple, rows: Array, bounds: Array, context: float, buffers: tuple, cancelled: Array
) -> None:
    (a, b), (strip, best, partner) = vectors, buffers
    pairs = (len(bounds) - 1) // 2
    side, centre = np.float32(context), np.float32(1 - 2 * context)
    penalty, scale, cells = np.float32(_DIAGONAL_PENALTY), np.float32(_DIAGONAL_SCALE), strip[-1]
    for pair in range(pairs):
        h0, r0 = bounds[pair], bounds[pairs + pair]
        height, width = bounds[pair + 1] - h0, bounds[pairs + pair + 1] - r0
        column_best, column_partner = best[r0 : r0 + width], partner[r0 : r0 + width]
        for first in range(0, height, STRIP):
            if cancelled[0]:
                return
            low, high = max(first - 1, 0), min(first + STRIP + 1, height)
            _similarities(a, rows[h0 + low : h0 + high], b, rows[r0 : r0 + width], strip)
            for i in range(high - low):
                strip[i, 0], strip[i, width + 1] = strip[i, 1], strip[i, width]
            for i in range(first, min(first + STRIP, height)):
                up, here, down = max(i - 1, 0) - low, i - low, min(i + 1, height - 1) - low
                diagonal = np.float32((i + 0.5) * width / height - 0.5)
                for j in range(width):
                    away = abs(np.float32(j) - diagonal)
                    cell = centre * strip[here, j + 1] + side * (strip[up, j] + strip[down, j + 2])
                    cells[j] = cell - penalty * away / (away + scale)
                top, top_at = cells[0], 0
                for j in range(width):
                    better = cells[j] > column_best[j]
                    column_best[j] = cells[j] if better else column_best[j]
                    column_partner[j] = h0 + i if better else column_partner[j]
                    top_at = j if cells[j] > top else top_at
                    top = max(top, cells[j])
                partner[h0 + i] = r0 + top_at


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
    return value / (abs(value) + half)


@kernel
def order_features(
    bounds: Array, partner: Array, near: Array, nearness: Array, fertility: Array, out: Array
) -> None:
    """Each token's word order features, from -1 to 1. `fertility` is a zeroed scratch buffer."""
    pairs = (len(bounds) - 1) // 2
    for token in range(len(partner)):
        fertility[partner[token]] += 1
    for text in range(2 * pairs):
        other = (text + pairs) % (2 * pairs)
        length, other_length = bounds[text + 1] - bounds[text], bounds[other + 1] - bounds[other]
        for token in range(bounds[text], bounds[text + 1]):
            link, before, after = partner[token], near[token, 0], near[token, 2]
            jump_in = link - partner[before] - 1 if before < token else link - bounds[other]
            jump_out = partner[after] - link - 1 if after > token else bounds[other + 1] - link - 1
            diagonal = (token - bounds[text] + 0.5) * other_length / length
            drift = link - bounds[other] + 0.5 - diagonal
            out[token, 0] = partner[link] != token  # Not a mutual best match.
            out[token, 1] = _squash(fertility[token], 2.0)  # How many tokens link to this one.
            out[token, 2] = _squash(fertility[link], 2.0)
            out[token, 3] = jump_in != 0  # A run of consecutive links starts here.
            out[token, 4] = jump_out != 0
            out[token, 5] = _squash(jump_in, 3.0)
            out[token, 6] = _squash(jump_out, 3.0)
            out[token, 7] = _squash(abs(drift), 8.0)  # The distance from the diagonal.
            out[token, 8] = _squash(abs(partner[link] - token), 3.0)
            out[token, 9] = before == token  # The text's first token.
            out[token, 10] = after == token
            out[token, 11] = (length - other_length) / (length + other_length)
            out[token, 12] = _squash(min(length + other_length, _MAX_LENGTH), 30.0)
            out[token, 13] = nearness[text % pairs]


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

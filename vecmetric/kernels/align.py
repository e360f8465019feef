"""Token-against-token alignment, and the other loops over ragged token vectors."""

import numpy as np

from vecmetric.kernels.jit import kernel

_SUMS = {"reassoc", "contract"}  # Lets sums vectorise, and keeps infinities meaningful.
STRIP = 62
"""Hypothesis tokens whose similarities are held at once, so that memory is linear in length."""


@kernel(fastmath=_SUMS)
def _similarities(
    a: np.ndarray, rows: np.ndarray, b: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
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


@kernel()
def find_partners(
    a: np.ndarray,
    b: np.ndarray,
    rows: np.ndarray,
    bounds: np.ndarray,
    context: float,
    strip: np.ndarray,
    best: np.ndarray,
    partner: np.ndarray,
) -> None:
    """Give each token the position of its most similar token on the other side of its pair.

    `bounds` cuts `rows` into the hypotheses, which index `a`, and then the references, which index
    `b`. A cell's similarity is mixed with its two diagonal neighbours', `context` of each. Ties
    go to the cell nearest the main diagonal. `strip` and `best` (all -inf) are work space.
    """
    pairs = (len(bounds) - 1) // 2
    side, centre = np.float32(context), np.float32(1 - 2 * context)
    cells = strip[-1]
    for pair in range(pairs):
        h0, r0 = bounds[pair], bounds[pairs + pair]
        height, width = bounds[pair + 1] - h0, bounds[pairs + pair + 1] - r0
        column_best, column_partner = best[r0 : r0 + width], partner[r0 : r0 + width]
        for first in range(0, height, STRIP):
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
                    cells[j] = cell - np.float32(0.02) * away / (away + np.float32(10))
                top, top_at = cells[0], 0
                for j in range(width):
                    better = cells[j] > column_best[j]
                    column_best[j] = cells[j] if better else column_best[j]
                    column_partner[j] = h0 + i if better else column_partner[j]
                    top_at = j if cells[j] > top else top_at
                    top = max(top, cells[j])
                partner[h0 + i] = r0 + top_at


@kernel()
def link_cells(
    rows: np.ndarray, bounds: np.ndarray, partner: np.ndarray, near: np.ndarray, cells: np.ndarray
) -> None:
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


@kernel(fastmath=_SUMS)
def cell_products(a: np.ndarray, b: np.ndarray, cells: np.ndarray, out: np.ndarray) -> None:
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


@kernel()
def _squash(value: float, half: float) -> float:
    return value / (abs(value) + half)


ORDER_FEATURES = 14


@kernel()
def order_features(
    bounds: np.ndarray,
    partner: np.ndarray,
    near: np.ndarray,
    nearness: np.ndarray,
    claims: np.ndarray,
    out: np.ndarray,
) -> None:
    """What the links' shape says of each token, from -1 to 1, and last its pair's `nearness`.

    `claims` is zeroed work space.
    """
    pairs = (len(bounds) - 1) // 2
    for token in range(len(partner)):
        claims[partner[token]] += 1
    for text in range(2 * pairs):
        other = (text + pairs) % (2 * pairs)
        length, facing = bounds[text + 1] - bounds[text], bounds[other + 1] - bounds[other]
        for token in range(bounds[text], bounds[text + 1]):
            link, before, after = partner[token], near[token, 0], near[token, 2]
            jump_in = link - partner[before] - 1 if before < token else link - bounds[other]
            jump_out = partner[after] - link - 1 if after > token else bounds[other + 1] - link - 1
            drift = link - bounds[other] + 0.5 - (token - bounds[text] + 0.5) * facing / length
            out[token, 0] = partner[link] != token
            out[token, 1] = _squash(claims[token], 2.0)
            out[token, 2] = _squash(claims[link], 2.0)
            out[token, 3] = jump_in != 0
            out[token, 4] = jump_out != 0
            out[token, 5] = _squash(jump_in, 3.0)
            out[token, 6] = _squash(jump_out, 3.0)
            out[token, 7] = _squash(abs(drift), 8.0)
            out[token, 8] = _squash(abs(partner[link] - token), 3.0)
            out[token, 9] = before == token
            out[token, 10] = after == token
            out[token, 11] = (length - facing) / (length + facing)
            out[token, 12] = _squash(min(length + facing, 70), 30.0)  # A paragraph is no worse.
            out[token, 13] = nearness[text % pairs]


@kernel()
def pool(
    vectors: np.ndarray, ids: np.ndarray, offsets: np.ndarray, maximum: bool, out: np.ndarray
) -> None:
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

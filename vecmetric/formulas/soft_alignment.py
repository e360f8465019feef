"""Aligns each token softly with the tokens of the other text, and describes its link.

Shapes name `pairs`, `views`, the `n` tokens of one text and the `m` of the other.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vecmetric.backends import Embedded
from vecmetric.backends.batching import batch_tokens, batches
from vecmetric.backends.device import upload
from vecmetric.formulas.arrays import Array, constant
from vecmetric.formulas.model import Encoded

LINK_FEATURES = 8
"""How many of a token's features are not cosines."""
_BATCH_FACTOR = 6  # A token takes about this many times less memory here than in the encoder.
_CELLS_PER_TOKEN = 100  # So many pairs of tokens take as much memory as one token's states.
_MOST_CELLS = 1 << 20  # Longer pairs of texts are cut into pieces, to keep memory linear.
_CUT_WINDOW = 32  # Tokens on either side of a cut by which its place in the other text is found.
_CUT_DRIFT = 0.05  # The cosine that such a place loses by being a whole text away.
_FARTHEST_JUMP = 20  # A longer jump says no more, and would penalise paragraphs.
_MASKED = -1e4  # A logit that gets no weight, while a row of padding stays finite.


class Side(NamedTuple):
    """What alignment finds for each token of one side, text after text."""

    own: Tensor
    """`(tokens, width)`: the token's projection."""
    aligned: Tensor
    """`(tokens, width)`: the mean projection of the tokens that it aligns with."""
    features: Tensor
    """`(tokens, 2 * views + LINK_FEATURES)`, each roughly from -2 to 2."""
    soft_cosine: Tensor
    """In the top layer, with the tokens that it aligns with."""
    link_cosine: Tensor
    """In the top layer, with its best match."""
    out_of_order: Tensor
    """1 if its best match prefers another token, plus 1 if it does not follow the one before."""
    follows: Tensor
    """1 if the token before it is of the same text, and of the same piece of a long one; or 0."""
    partner: Tensor
    """The position of its best match among the other side's tokens."""


class _Links(NamedTuple):
    """The fields of `Side` that come from a batch, for each token of the padded texts."""

    aligned: Tensor
    features: Tensor
    soft_cosine: Tensor
    link_cosine: Tensor
    out_of_order: Tensor
    link: Tensor
    """The position of its best match in the other text."""


def align(first: Encoded, second: Encoded, mixture: Tensor, order: Tensor) -> tuple[Side, Side]:
    """Align text i of one side with text i of the other. No text may be empty.

    The views are the layers, and then the projection. With `(distance, diagonal) = order`:

        s[i, j]     = sum over views v of mixture[v] * cosine[v, i, j]
        logit[i, j] = s[i, j] + diagonal * (s[i - 1, j - 1] + s[i + 1, j + 1])
                      - distance * |(i + 0.5) / n - (j + 0.5) / m|

    All these weights are positive, so each token of a copy has its own twin as its best match.
    """
    first, second = _in_pieces(first, second)
    # Where both sides are of the same texts, as in MBR, (a, b) and (b, a) are aligned only once.
    mirrors = first.features is second.features
    kept, numbers, swapped = distinct_pairs(first.texts, second.texts, mirrors)
    ids = np.concatenate([first.texts.ids, second.texts.ids])
    offsets = np.stack([first.texts.offsets, second.texts.offsets + len(first.texts.ids)])
    sides = np.stack([swapped, ~swapped]).astype(np.int64)
    starts, lengths = (values[sides[:, kept], kept] for values in (offsets, np.diff(offsets)))

    longer = lengths.max(axis=0)
    sizes = 2 * longer + longer**2 // _CELLS_PER_TOKEN
    found: list[_Links] = []
    places, count = np.empty_like(starts), 0  # Where each text's tokens start in all of `found`.
    for batch in batches(sizes.tolist(), _BATCH_FACTOR * batch_tokens(mixture.device)):
        padded = [_padded(ids, starts[side, batch], lengths[side, batch]) for side in (0, 1)]
        found += _align_batch(first, second, padded, lengths[:, batch], mixture, order)
        for side, rows in enumerate(padded):
            places[side, batch] = count + np.arange(0, rows.size, rows.shape[1])
            count += rows.size
    links = _Links(*map(torch.cat, zip(*found, strict=True)))
    return (
        _side(first, second, links, places[sides[0], numbers]),
        _side(second, first, links, places[sides[1], numbers]),
    )


def distinct_pairs(
    first: Embedded, second: Embedded, mirrors: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`(kept, numbers, swapped)`: pair i has the same tokens as pair `kept[numbers[i]]`.

    If `mirrors` count as equal, that holds once the `swapped` pairs have their shorter text first.
    """
    pairs = list(zip(_keys(first), _keys(second), strict=True))
    swapped = [mirrors and a > b for a, b in pairs]
    seen: dict[tuple, int] = {}
    earliest = [
        seen.setdefault(pair[::-1] if swap else pair, i)
        for i, (pair, swap) in enumerate(zip(pairs, swapped, strict=True))
    ]
    return *np.unique(earliest, return_inverse=True), np.array(swapped)


def gather(x: Tensor, rows: np.ndarray) -> Tensor:
    """`x[rows]`, without waiting for a GPU."""
    return x.index_select(0, upload(rows.ravel(), x.device)).unflatten(0, rows.shape)


def _keys(texts: Embedded) -> list[tuple[int, bytes]]:
    """For each text, a key that sorts by its length and then by its tokens."""
    data = texts.ids.astype(">i8").tobytes()
    return [(b - a, data[a:b]) for a, b in pairwise((8 * texts.offsets).tolist())]


def _in_pieces(first: Encoded, second: Encoded) -> tuple[Encoded, Encoded]:
    """The same tokens, with each pair that is too long cut into several."""
    p, q = first.texts.offsets, second.texts.offsets
    cuts = [
        (p[k] + i, q[k] + j)
        for k in np.flatnonzero(np.diff(p) * np.diff(q) > _MOST_CELLS)
        for i, j in _cuts(
            first, second, first.texts.ids[p[k] : p[k + 1]], second.texts.ids[q[k] : q[k + 1]]
        )
    ]
    if not cuts:
        return first, second
    one, other = (
        replace(side, texts=replace(side.texts, offsets=np.union1d(side.texts.offsets, more)))
        for side, more in zip((first, second), np.transpose(cuts), strict=True)
    )
    return one, other


def _cuts(first: Encoded, second: Encoded, a: np.ndarray, b: np.ndarray) -> list[tuple[int, int]]:
    """Halve the longer text, and cut the other where it matches, until the pieces are small."""
    if len(a) * len(b) <= _MOST_CELLS:
        return []
    if len(a) < len(b):
        return [(i, j) for j, i in _cuts(second, first, b, a)]
    middle = len(a) // 2
    around = gather(first.features, a[middle - _CUT_WINDOW : middle + _CUT_WINDOW])
    cosines = constant(_unit(gather(second.features, b)) @ _unit(around).T)
    # For each place in b: how well the tokens before it match those before the cut, and after.
    before, after = (
        np.convolve(half.max(axis=1), np.full(_CUT_WINDOW, 0.5 / _CUT_WINDOW))
        for half in np.split(cosines, 2, axis=1)
    )
    means = before[: len(b) - 1] + after[_CUT_WINDOW:]
    drift = np.abs(np.arange(1, len(b)) / len(b) - middle / len(a))
    cut = 1 + int(np.argmax(means - _CUT_DRIFT * drift))
    later = [(middle + i, cut + j) for i, j in _cuts(first, second, a[middle:], b[cut:])]
    return [*_cuts(first, second, a[:middle], b[:cut]), (middle, cut), *later]


def _padded(ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`(texts, longest)`. Padding repeats a text's last token, which changes no best cosine."""
    return ids[starts[:, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)]


def _side(own: Encoded, other: Encoded, links: _Links, places: np.ndarray) -> Side:
    """The tokens of `own`, whose texts start at `places` in `links`."""
    offsets, device = own.texts.offsets, links.link.device
    lengths = np.diff(offsets)
    positions = np.arange(offsets[-1]) - offsets[:-1].repeat(lengths)
    rows = upload(places.repeat(lengths) + positions, device)
    aligned, features, soft, best, out_of_order, link = (x.index_select(0, rows) for x in links)
    follows = upload((positions > 0).astype(np.float32), device)
    partner = link + upload(other.texts.offsets[:-1].repeat(lengths), device)
    projections = gather(own.features, own.texts.ids)
    return Side(projections, aligned, features, soft, best, out_of_order, follows, partner)


def _align_batch(
    first: Encoded,
    second: Encoded,
    rows: list[np.ndarray],
    lengths: np.ndarray,
    mixture: Tensor,
    order: Tensor,
) -> tuple[_Links, _Links]:
    p, q = gather(first.features, rows[0]), gather(second.features, rows[1])
    # Each token's relative place in its text, which is over 1 in padding.
    p_places, q_places = (
        upload(((np.arange(own.max()) + 0.5) / own[:, None]).astype(np.float32), p.device)
        for own in lengths
    )
    layers = _layer_cosines(first.texts.vectors, second.texts.vectors, rows, len(mixture) - 1)
    cosines = torch.cat([layers, (_unit(p) @ _unit(q).mT)[None]])  # (views, pairs, n, m)
    real = (p_places < 1).float()[:, :, None] * (q_places < 1).float()[:, None]
    s = torch.tensordot(mixture, cosines, dims=1) * real
    distance, diagonal = order
    neighbours = functional.pad(s, (1, -1, 1, -1)) + functional.pad(s, (-1, 1, -1, 1))
    apart = (p_places[:, :, None] - q_places[:, None]).abs()
    logits = s + diagonal * neighbours - distance * apart + _MASKED * (1 - real)
    forward, backward = logits.softmax(dim=2) * real, logits.softmax(dim=1) * real
    p_links, q_links = logits.max(dim=2).indices, logits.max(dim=1).indices
    return (
        _describe(cosines, forward, backward, p_links, q_links, q),
        _describe(cosines.mT, backward.mT, forward.mT, q_links, p_links, p),
    )


def _layer_cosines(a: Array, b: Array, tokens: list[np.ndarray], layers: int) -> Tensor:
    """`(layers, pairs, n, m)`, for the states `a[tokens[0]]` and `b[tokens[1]]`, of variance 1."""
    rows, columns = tokens
    a, b = a.unflatten(1, (layers, -1)), b.unflatten(1, (layers, -1))
    (left, i), (right, j) = (np.unique(x, return_inverse=True) for x in (rows, columns))
    if len(left) * len(right) > 2 * rows.size * columns.shape[1]:
        x, y = gather(a, rows), gather(b, columns)
        products = torch.stack([x[:, :, k] @ y[:, :, k].mT for k in range(layers)])
        return products / a.shape[2]
    # The pairs share many tokens, so one product of all the distinct ones is quicker.
    products = gather(a, left).transpose(0, 1) @ gather(b, right).permute(1, 2, 0) / a.shape[2]
    cells = upload(i * len(right), a.device)[:, :, None] + upload(j, a.device)[:, None]
    return (
        products.flatten(1).gather(1, cells.view(1, -1).expand(layers, -1)).view(-1, *cells.shape)
    )


def _describe(
    cosines: Tensor, given: Tensor, received: Tensor, link: Tensor, back: Tensor, other: Tensor
) -> _Links:
    """`given[i, j]` is the share of token i's alignment that goes to j; `received`, the reverse.

    `link` is each token's best match, and `back` that of each token of the other text.
    """
    places = torch.arange(link.shape[1], device=link.device)
    mutual_best = (back.gather(1, link) == places).float()
    jump = (link - functional.pad(link, (1, -1), value=-1) - 1).abs().float()
    soft, best = (cosines * given).sum(dim=3), cosines.amax(dim=3).relu()
    link_features = [
        functional.relu(8 * best[0] - 7),  # Near 1 only if the other text has this very token.
        2 * (given * received).sum(dim=2) - 1,  # How mutual the alignment is.
        (received.sum(dim=2) + 0.1).log(),  # How many of the other text's tokens it accounts for.
        2 * given.amax(dim=2) - 1,  # How sharp the alignment is.
        2 * (given * functional.pad(given, (1, -1, 1, -1))).sum(dim=2) - 1,  # How well in order.
        mutual_best,
        (jump == 0).float(),
        jump.clamp(max=_FARTHEST_JUMP).log1p(),
    ]
    features = torch.cat([4 * soft - 2, 4 * best - 2, torch.stack(link_features)])
    padded = (
        given @ other,
        features.permute(1, 2, 0),
        soft[-2],
        cosines[-2].gather(2, link[..., None])[..., 0],
        1 - mutual_best + (jump > 0),
        link,
    )
    return _Links(*(values.flatten(0, 1) for values in padded))


def _unit(x: Tensor) -> Tensor:
    return functional.normalize(x, dim=-1)

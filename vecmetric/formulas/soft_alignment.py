"""Aligns each token softly with the tokens of the other text, and describes its link.

Shapes name `pairs`, `views`, the `n` tokens of one text and the `m` of the other.
"""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from vecmetric.formulas.arrays import Array, constant, like, take
from vecmetric.formulas.model import Encoded

LINK_FEATURES = 8
"""How many of a token's features are not cosines."""
_BATCH_CELLS = 60_000  # Pairs of tokens aligned at once, padding included: they fit the cache.
_MOST_CELLS = 1 << 20  # Longer pairs of texts are cut into pieces, to keep memory linear.
_CUT_WINDOW = 32  # Tokens on either side of a cut by which its place in the other text is found.
_CUT_DRIFT = 0.05  # The cosine that such a place loses by being a whole text away.
_FARTHEST_JUMP = 20  # A longer jump says no more, and would penalise paragraphs.
_MASKED = -1e4  # A logit that gets no weight, while a row of padding stays finite.

Piece = tuple[np.ndarray, np.ndarray]
"""The rows, among each side's vectors, of two runs of tokens that are aligned with each other."""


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
    starts: Tensor
    """Whether it is the first token of its piece."""
    partner: Tensor
    """The position of its best match among the other side's tokens."""


def align(first: Encoded, second: Encoded, mixture: Tensor, order: Tensor) -> tuple[Side, Side]:
    """Align text i of one side with text i of the other. No text may be empty.

    The views are the layers, and then the projection. With `(distance, diagonal) = order`:

        s[i, j]     = sum over views v of mixture[v] * cosine[v, i, j]
        logit[i, j] = s[i, j] + diagonal * (s[i - 1, j - 1] + s[i + 1, j + 1])
                      - distance * |(i + 0.5) / n - (j + 0.5) / m|

    All these weights are positive, so each token of a copy has its own twin as its best match.
    """
    texts = (
        [side.texts.ids[a:b] for a, b in pairwise(side.texts.offsets.tolist())]
        for side in (first, second)
    )
    pieces = [piece for pair in zip(*texts, strict=True) for piece in _pieces(first, second, *pair)]
    found: tuple[list[Side], list[Side]] = [], []
    before = [0, 0]
    for batch in _batches(pieces):
        one, other = _align_batch(first, second, batch, mixture, order)
        found[0].append(one._replace(partner=one.partner + before[1]))
        found[1].append(other._replace(partner=other.partner + before[0]))
        before = [before[0] + len(one.own), before[1] + len(other.own)]
    one, other = (Side(*map(torch.cat, zip(*parts, strict=True))) for parts in found)
    return one, other


def _pieces(first: Encoded, second: Encoded, a: np.ndarray, b: np.ndarray) -> list[Piece]:
    """Halve the longer text, and cut the other where it matches, until the pieces are small."""
    if len(a) * len(b) <= _MOST_CELLS:
        return [(a, b)]
    if len(a) < len(b):
        return [(left, right) for right, left in _pieces(second, first, b, a)]
    middle = len(a) // 2
    around = take(first.features, a[middle - _CUT_WINDOW : middle + _CUT_WINDOW])
    cosines = constant(_unit(take(second.features, b)) @ _unit(around).T)
    # For each place in b: how well the tokens before it match those before the cut, and after.
    before, after = (
        np.convolve(half.max(axis=1), np.full(_CUT_WINDOW, 0.5 / _CUT_WINDOW))
        for half in np.split(cosines, 2, axis=1)
    )
    means = before[: len(b) - 1] + after[_CUT_WINDOW:]
    drift = np.abs(np.arange(1, len(b)) / len(b) - middle / len(a))
    cut = 1 + int(np.argmax(means - _CUT_DRIFT * drift))
    return _pieces(first, second, a[:middle], b[:cut]) + _pieces(first, second, a[middle:], b[cut:])


def _batches(pieces: list[Piece]) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    n = m = 0
    for a, b in pieces:
        if batch and (len(batch) + 1) * max(n, len(a)) * max(m, len(b)) > _BATCH_CELLS:
            yield batch
            batch, n, m = [], 0, 0
        batch.append((a, b))
        n, m = max(n, len(a)), max(m, len(b))
    yield batch


def _align_batch(
    first: Encoded, second: Encoded, batch: list[Piece], mixture: Tensor, order: Tensor
) -> tuple[Side, Side]:
    (p, n, p_places), (q, m, q_places) = (
        _padded(side.features, [piece[k] for piece in batch])
        for k, side in enumerate((first, second))
    )
    layers = _layer_cosines(first.texts.vectors, second.texts.vectors, batch, len(mixture) - 1)
    cosines = torch.cat([layers, (_unit(p) @ _unit(q).mT)[:, None]], dim=1)
    s = (cosines * mixture[:, None, None]).sum(dim=1)
    distance, diagonal = order
    neighbours = functional.pad(s, (1, -1, 1, -1)) + functional.pad(s, (-1, 1, -1, 1))
    apart = (p_places[:, :, None] - q_places[:, None]).abs()
    real = (p_places < 1)[:, :, None] & (q_places < 1)[:, None]
    logits = (s + diagonal * neighbours - distance * apart).masked_fill(~real, _MASKED)
    forward, backward = logits.softmax(dim=2) * real, logits.softmax(dim=1) * real
    return (
        _describe(cosines, logits, forward, backward, p, q, p_places < 1, m),
        _describe(cosines.mT, logits.mT, backward.mT, forward.mT, q, p, q_places < 1, n),
    )


def _padded(projections: Tensor, texts: list[np.ndarray]) -> tuple[Tensor, Tensor, Tensor]:
    """The texts' padded projections, their lengths, and relative places (over 1 in padding)."""
    lengths = np.array(list(map(len, texts)))
    padded = pad_sequence(
        list(take(projections, np.concatenate(texts)).split(lengths.tolist())), batch_first=True
    )
    places = ((np.arange(lengths.max()) + 0.5) / lengths[:, None]).astype(np.float32)
    return padded, like(lengths, padded), like(places, padded)


def _layer_cosines(a: Array, b: Array, batch: list[Piece], layers: int) -> Tensor:
    """`(pairs, layers, n, m)`. Consecutive pairs with one second text share a matrix product."""
    runs = [list(run) for _, run in groupby(batch, key=lambda piece: piece[1].tobytes())]
    lefts = [np.concatenate([piece[0] for piece in run]) for run in runs]
    rights = [run[0][1] for run in runs]
    sides = (
        take(vectors, np.concatenate(rows)).unflatten(1, (layers, -1)).split(list(map(len, rows)))
        for vectors, rows in ((a, lefts), (b, rights))
    )
    widest, rows = max(map(len, rights)), []
    for run, x, y in zip(runs, *sides, strict=True):
        products = x.transpose(0, 1) @ y.permute(1, 2, 0) / x.shape[2]  # Values have variance 1.
        padded = functional.pad(products.transpose(0, 1), (0, widest - len(y)))
        rows += padded.split([len(piece[0]) for piece in run])
    return pad_sequence(rows, batch_first=True).transpose(1, 2)


def _describe(
    cosines: Tensor,
    logits: Tensor,
    given: Tensor,
    received: Tensor,
    own: Tensor,
    other: Tensor,
    real: Tensor,
    other_lengths: Tensor,
) -> Side:
    """`given[i, j]` is the share of token i's alignment that goes to j; `received`, the reverse."""
    link = logits.argmax(dim=2)
    places = torch.arange(link.shape[1], device=link.device).expand_as(link)
    mutual_best = (logits.argmax(dim=1).gather(1, link) == places).float()
    jump = (link - functional.pad(link, (1, -1), value=-1) - 1).abs().float()
    soft, best = (cosines * given[:, None]).sum(dim=3), cosines.amax(dim=3).relu()
    link_features = [
        functional.relu(8 * best[:, 0] - 7),  # Near 1 only if the other text has this very token.
        2 * (given * received).sum(dim=2) - 1,  # How mutual the alignment is.
        (received.sum(dim=2) + 0.1).log(),  # How many of the other text's tokens it accounts for.
        2 * given.amax(dim=2) - 1,  # How sharp the alignment is.
        2 * (given * functional.pad(given, (1, -1, 1, -1))).sum(dim=2) - 1,  # How well in order.
        mutual_best,
        (jump == 0).float(),
        jump.clamp(max=_FARTHEST_JUMP).log1p(),
    ]
    features = torch.cat([4 * soft - 2, 4 * best - 2, torch.stack(link_features, dim=1)], dim=1)
    padded = Side(
        own,
        given @ other,
        features.mT,
        soft[:, -2],
        cosines[:, -2].gather(2, link[..., None])[..., 0],
        1 - mutual_best + (jump > 0),
        places == 0,
        link + (other_lengths.cumsum(0) - other_lengths)[:, None],
    )
    return Side(*(values[real] for values in padded))


def _unit(x: Tensor) -> Tensor:
    return functional.normalize(x, dim=-1)

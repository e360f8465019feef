"""Runs `AlignHead` in two kernels, one for vectors and one for pairs.

Its array form takes some hundred NumPy calls, which outweigh the arithmetic of a sentence. The
kernels only lay out the layers' inputs: the equations are those that training uses.
"""

from functools import partial
from typing import Any

import numpy as np

from vecmetric.formulas import alignment, equations
from vecmetric.formulas.arrays import Parameters, aligned_zeros, packed
from vecmetric.formulas.model import Encoded, Model, PairScores, Scorer
from vecmetric.formulas.scalar_equations import for_numbers
from vecmetric.kernels.jit import Array, kernel, uint64
from vecmetric.kernels.vector.align import (
    ORDER_FEATURES,
    TEXT_FEATURES,
    count_links,
    text_order_features,
)
from vecmetric.kernels.vector.matrix import layer

_COSINE_FEATURES = 5  # Before, at and after the link; at the partner's link; and magnified.
_OWN_FEATURES = _COSINE_FEATURES + TEXT_FEATURES  # Where the token's own features start.
_ENCODED_ROWS = 48  # Vectors encoded at once: few enough for the processor's cache.

_centred = for_numbers(equations.centred)
_magnified = for_numbers(equations.magnified)
_with_context = for_numbers(equations.with_context)
_token_weight = for_numbers(equations.token_weight)
_token_cost = for_numbers(equations.token_cost)
_head_distance = for_numbers(equations.head_distance)
_head_score = for_numbers(equations.head_score)


class CompiledHead(Scorer):
    """For a head with one view, and no network over the whole pair.

    `vector_layers` names the projection, and then the layers that give a token's features.
    """

    def __init__(
        self, model: Model, parameters: Parameters, context: float, vector_layers: list[str]
    ) -> None:
        super().__init__(model, parameters)
        self._context = float(context)
        weights, biases = (
            [parameters[f"{name}.{part}"] for name in vector_layers] for part in ("weight", "bias")
        )
        self._row_shapes = (1, len(biases[0])), (sum(map(len, biases[1:])),)
        standard = (np.array(parameters[name], np.float32) for name in ("scale", "centre"))
        self._encoder = *standard, packed(np.hstack(weights), np.hstack(biases))
        layers = zip(*(_network(parameters, s) for s in ("hypothesis", "reference")), strict=True)
        self._networks = tuple(np.stack(x, out=aligned_zeros(2, *x[0].shape)) for x in layers)
        names = "curve", "lexical", "tail"
        self._shape = tuple(float(np.sum(parameters.get(name, 0))) for name in names)
        token, window, cost = self._networks
        self._token_floats = token.shape[1] + token.shape[2] + window.shape[2] + cost.shape[2]

    def row_shapes(self, dim: int) -> tuple[tuple[int, ...], ...]:
        return self._row_shapes  # Encoding a sample would compile a kernel for that alone.

    def encode_rows(
        self, table: np.ndarray, rows: np.ndarray, mean: np.ndarray, out: tuple[Array, Array]
    ) -> None:
        scratch = np.empty(_ENCODED_ROWS * sum(self._encoder[-1].shape), np.float32)
        _encode(table, rows, mean, self._encoder, scratch, out)

    def score(
        self,
        hypotheses: Encoded,
        references: Encoded,
        left: np.ndarray,
        right: np.ndarray,
        overlap: np.ndarray,
        *sources: Encoded,
    ) -> PairScores:
        links = alignment.align(hypotheses.texts, references.texts, self._context, left, right)
        results, costs = np.empty((2, len(left))), np.empty(len(links.rows), np.float32)
        scratch = np.empty((links.longest + 2) * self._token_floats, np.float32)
        _score(
            (hypotheses.features, references.features, overlap),
            (links.rows, links.bounds, links.partner, links.similarities),
            (self._networks, self._context, self._shape),
            (np.zeros(len(costs), np.int64), scratch, costs, results),
        )
        return PairScores(results[0], results[1], links.partner, costs)


def _network(parameters: Parameters, side: str) -> tuple[Array, Array, Array]:
    """One side's layers. Padding widens a layer's output, so the next gets rows of zeros."""

    def padded(name: str, neighbours: int, inputs: int) -> Array:
        weight = parameters[f"{side}.{name}.weight"]
        blocks = weight.reshape(neighbours, -1, weight.shape[1])
        blocks = np.pad(blocks, [(0, 0), (0, inputs - blocks.shape[1]), (0, 0)])
        return packed(np.concatenate(blocks), parameters[f"{side}.{name}.bias"])

    unused = slice(_OWN_FEATURES, _COSINE_FEATURES + ORDER_FEATURES)  # Zero outside format 1.
    weight = np.delete(parameters[f"{side}.token.weight"], unused, axis=0)
    token = packed(weight, parameters[f"{side}.token.bias"])
    window = padded("window", 3, token.shape[1])
    return token, window, padded("cost", 1, window.shape[1])


@partial(kernel, fastmath={"reassoc", "contract"})
def _encode(x: Array, rows: Array, mean: Array, encoder: Any, scratch: Array, out: Any) -> None:
    (scale, centre, layers), (vectors, features) = encoder, out
    dim, width, projected = x.shape[1], layers.shape[1], vectors.shape[2]
    outputs = scratch[_ENCODED_ROWS * dim :]
    for first in range(0, len(rows), _ENCODED_ROWS):
        count = min(_ENCODED_ROWS, len(rows) - first)
        for i in range(count):
            row, standard, squares = x[rows[first + i]], scratch[i * dim :], np.float32(0)
            for k in range(dim):
                scaled = (row[k] - mean[k]) * scale[k]
                standard[k], squares = scaled - centre[k], squares + scaled * scaled
            features[first + i, 0] = np.sqrt(squares / dim)
        layer(scratch, count, dim, layers, False, outputs)
        for i in range(count):
            output, squares = outputs[i * width :], np.float32(0)
            vector, own = vectors[first + i, 0], features[first + i]
            for k in range(projected):
                squares += output[k] * output[k]
            length = np.sqrt(squares) + np.float32(1e-20)
            for k in range(projected):
                vector[k] = output[k] / length
            own[0], own[1] = _token_weight(own[0], output[projected]), output[projected + 1]
            for k in range(2, len(own)):
                own[k] = np.tanh(output[projected + k])


@kernel
def _score(inputs: Any, links: Any, head: Any, buffers: Any) -> None:
    """Fills `costs`, and `results` with the scores and distances. `fertility` is zeroed."""
    (a, b, overlap), (rows, bounds, partner, cosines) = inputs, links
    (token_layers, window_layers, cost_layers), context, shape = head
    fertility, scratch, costs, results = buffers
    pairs, known, width = len(overlap), a.shape[1], token_layers.shape[1] - 1
    hidden, window, last = token_layers.shape[2], window_layers.shape[2], cost_layers.shape[2]
    count_links(partner, fertility)
    for pair in range(pairs):
        total = weights = 0.0
        count = 0
        for side in range(2):
            text, own, other = pair + side * pairs, b if side else a, a if side else b
            first, count = bounds[text], bounds[text + 1] - bounds[text]
            features, tokens = scratch, scratch[count * width :]
            windows = tokens[(count + 2) * hidden :]
            outputs = windows[count * window :]

            order = features[_COSINE_FEATURES:]
            text_order_features(bounds, text, partner, fertility, order, width)
            for i in range(count):
                at, row = cosines[uint64(first + i)], features[i * width :]
                link = uint64(partner[uint64(first + i)])
                row[0], row[1], row[2] = _centred(at[0]), _centred(at[1]), _centred(at[2])
                row[3], row[4] = _centred(cosines[link, 1]), _magnified(at[1])
                mine, theirs = own[uint64(rows[uint64(first + i)])], other[uint64(rows[link])]
                for k in range(known):
                    row[_OWN_FEATURES + k] = mine[k]
                    row[uint64(_OWN_FEATURES + known + k)] = theirs[k]

            # With the first and last token repeated, a window is three consecutive rows.
            layer(features, count, width, token_layers[side], True, tokens[hidden:])
            for k in range(hidden):
                tokens[k] = tokens[hidden + k]
                tokens[(count + 1) * hidden + k] = tokens[count * hidden + k]
            layer(tokens, count, hidden, window_layers[side], True, windows)
            layer(windows, count, window, cost_layers[side], False, outputs)

            weights = 0.0
            for i in range(count):
                token, own_at, output = uint64(first + i), i * width + _OWN_FEATURES, i * last
                weight, disfluency = features[uint64(own_at)], features[uint64(own_at + 1)]
                rate, fixed = outputs[uint64(output)], outputs[uint64(output + 1)]
                at, not_mutual = cosines[token], order[uint64(i * width)]
                cosine = _with_context(at[0], at[1], at[2], context)
                cost = _token_cost(weight, cosine, not_mutual, rate, fixed + disfluency)
                costs[token], total, weights = cost, total + cost, weights + weight
        # `weights` and `count` are now the reference's.
        distance = _head_distance(total, 2 * weights, count, overlap[pair], 0.0, shape)
        results[0, pair], results[1, pair] = _head_score(distance), distance

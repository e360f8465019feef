"""Runs `AlignedDistance` with the cosine in two kernels, one for vectors and one for pairs."""

from functools import partial
from typing import Any

import numpy as np

from vecmetric.formulas import equations
from vecmetric.formulas.scalar_equations import for_numbers
from vecmetric.kernels.jit import Array, kernel

_with_context = for_numbers(equations.with_context)
_square = for_numbers(equations.squared_cosine_distance)
_link_weight = for_numbers(equations.link_weight)
_link_cost = for_numbers(equations.link_cost)
_aligned_distance = for_numbers(equations.aligned_distance)


@partial(kernel, fastmath={"reassoc", "contract"})
def unit_rows(table: Array, rows: Array, mean: Array, out: Any) -> None:
    """Fills `out` with `table[rows] - mean` at length 1, and with their lengths."""
    vectors, lengths = out
    for i in range(len(rows)):
        row, vector, squares = table[rows[i]], vectors[i], np.float32(0)
        for k in range(len(mean)):
            vector[k] = row[k] - mean[k]
            squares += vector[k] * vector[k]
        length = lengths[i, 0] = np.sqrt(squares) + np.float32(1e-12)
        for k in range(len(mean)):
            vector[k] /= length


@kernel
def cosine_distances(
    a: Array, b: Array, links: Any, settings: Any, costs: Array, distances: Array
) -> None:
    """Fills `costs` and `distances`. `a` and `b` have the lengths of each side's vectors."""
    (rows, bounds, partner, cosines), (context, unreturned, unrelated) = links, settings
    pairs = len(distances)
    for pair in range(pairs):
        total = weights = tokens = 0.0
        for side in range(2):
            text, lengths = pair + side * pairs, b if side else a
            for token in range(bounds[text], bounds[text + 1]):
                at, not_mutual = cosines[token], partner[partner[token]] != token
                square = _with_context(_square(at[0]), _square(at[1]), _square(at[2]), context)
                weight = _link_weight(float(lengths[rows[token], 0]), side)
                cost = weight * _link_cost(square, not_mutual, unrelated, unreturned)
                costs[token], total = cost, total + cost
                weights, tokens = weights + weight, tokens + 1
        distances[pair] = _aligned_distance(total / weights, tokens, unrelated)
        for text in range(pair, 2 * pairs, pairs):
            for token in range(bounds[text], bounds[text + 1]):
                costs[token] *= tokens / weights

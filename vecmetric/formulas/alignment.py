"""Links each token of a pair of texts to its most similar token on the other side."""

from dataclasses import dataclass

import numpy as np

from vecmetric import kernels
from vecmetric.backends import Embedded
from vecmetric.formulas.arrays import Array, constant, namespace, segment_sums, take


@dataclass(frozen=True)
class Links:
    """The tokens of some pairs in one sequence: all the hypotheses', then all the references'."""

    rows: np.ndarray
    """`(tokens,)`: each token's row among its own side's vectors."""
    bounds: np.ndarray
    """`(2 * pairs + 1,)`: where each text starts."""
    partner: np.ndarray
    """`(tokens,)`: the position of the linked token."""
    near: np.ndarray
    """`(tokens, 3)`: the positions before, at and after each token; a text's ends repeat."""
    cells: np.ndarray
    """`(2, tokens, 3)`: the hypothesis and reference rows before, at and after each link."""

    @property
    def pairs(self) -> int:
        return len(self.bounds) // 2

    @property
    def split(self) -> int:
        """Where the references' tokens start."""
        return int(self.bounds[self.pairs])

    @property
    def sizes(self) -> np.ndarray:
        """`(pairs,)`: the tokens of both texts of each pair."""
        counts = self.bounds[1:] - self.bounds[:-1]
        return counts[: self.pairs] + counts[self.pairs :]

    def distinct_cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The two rows of each distinct cell, and `(tokens, 3)` places among those cells."""
        keys, place = np.unique(self.cells[0] << 32 | self.cells[1], return_inverse=True)
        return keys >> 32, keys & 0xFFFFFFFF, place.reshape(-1, 3)

    def gather(self, hypotheses: Array, references: Array) -> Array:
        """Each token's row of its own side's array."""
        sides = take(hypotheses, self.rows[: self.split]), take(references, self.rows[self.split :])
        return namespace(hypotheses).concatenate(sides)

    def pair_sums(self, values: Array) -> Array:
        """`(pairs,)`: the sum of one value per token over both texts of each pair."""
        sums = segment_sums(values, self.bounds)
        return sums[: self.pairs] + sums[self.pairs :]


def align(hypotheses: Embedded, references: Embedded, context: float) -> Links:
    """Link text i of one side with text i of the other, by dot product. No text may be empty.

    Each of a link's two diagonal neighbours weighs `context`, so that word order counts.
    """
    rows = np.concatenate([hypotheses.ids, references.ids])
    bounds = np.concatenate([hypotheses.offsets[:-1], references.offsets + len(hypotheses.ids)])
    widest = int((references.offsets[1:] - references.offsets[:-1]).max())
    strip = np.empty((kernels.align.STRIP + 3, widest + 4), np.float32)
    best = np.full(len(rows), -np.inf, np.float32)
    partner = np.zeros(len(rows), np.int64)
    a, b = (
        constant(side.vectors).reshape(len(side.vectors), -1) for side in (hypotheses, references)
    )
    kernels.align.find_partners(a, b, rows, bounds, context, strip, best, partner)
    near, cells = np.empty((len(rows), 3), np.int64), np.empty((2, len(rows), 3), np.int64)
    kernels.align.link_cells(rows, bounds, partner, near, cells)
    return Links(rows, bounds, partner, near, cells)


def link_products(a: Array, b: Array, links: Links) -> Array:
    """`(tokens, 3, views)`: dot products at `links.cells`, for vectors `(rows, views, dim)`."""
    if not isinstance(a, np.ndarray):
        rows, columns, place = links.distinct_cells()
        return take((take(a, rows) * take(b, columns)).sum(-1), place)
    products = np.empty((len(links.rows), 3, a.shape[1]), np.float32)
    kernels.align.cell_products(a, b, links.cells, products)
    return products


def with_context(values: Array, context: float) -> Array:
    """(1 - 2 * context) * at + context * (before + after), for `(tokens, 3)` values at links."""
    return (1 - 2 * context) * values[:, 1] + context * (values[:, 0] + values[:, 2])

"""Links each token of a pair of texts to its most similar token on the other side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vecmetric import kernels
from vecmetric.backends.base import Embedded, renumber, table_size
from vecmetric.formulas.arrays import Array, constant, namespace, segment_sums, take

_NO_TABLE = np.empty((0, 0), np.float32)
_USUAL_TOKENS = 128  # Room for most pairs of sentences, which are then laid out in one call.
_LEAST_SHARING = 16  # With fewer pairs, the search for the tokens that they share does not pay.
_LONG_PAIR = 70 * 70  # Texts with this many cells repeat enough tokens to gain from a table.
_MOST_SHARED = 1 << 22  # Similarities in one table: 16 MB.


@dataclass
class Links:
    """The tokens of some pairs in one sequence: all the hypotheses', then all the references'."""

    rows: np.ndarray
    """`(tokens,)`: each token's row among its own side's vectors."""
    bounds: np.ndarray
    """`(2 * pairs + 1,)`: where each text starts."""
    partner: np.ndarray
    """`(tokens,)`: the position of the linked token."""
    similarities: np.ndarray
    """`(tokens, 3)`: the dot products before, at and after each link, outside any gradient."""
    longest: int
    """The tokens of the longest text."""

    @property
    def near(self) -> np.ndarray:
        """`(tokens, 3)`: the positions before, at and after each token; a text's ends repeat."""
        return self._neighbours[0]

    @property
    def cells(self) -> np.ndarray:
        """`(2, tokens, 3)`: the hypothesis and reference rows before, at and after each link."""
        return self._neighbours[1]

    @cached_property
    def _neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        tokens = len(self.rows)
        near, cells = np.empty((tokens, 3), np.int64), np.empty((2, tokens, 3), np.int64)
        kernels.align.link_cells(self.rows, self.bounds, self.partner, near, cells)
        return near, cells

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


def align(
    hypotheses: Embedded,
    references: Embedded,
    context: float,
    left: np.ndarray | None = None,
    right: np.ndarray | None = None,
) -> Links:
    """Link text `left[k]` with text `right[k]`, by dot product. No text may be empty.

    By default both are k. Each of a link's two diagonal neighbours weighs `context`, so that word
    order counts.
    """
    if left is None or right is None:
        left = right = np.arange(len(hypotheses))
    first = hypotheses.ids, hypotheses.offsets, np.ascontiguousarray(left, np.int64)
    second = references.ids, references.offsets, np.ascontiguousarray(right, np.int64)
    bounds, rows = np.empty(2 * len(left) + 1, np.int64), np.empty(_USUAL_TOKENS, np.int64)
    tokens, longest, cells = kernels.align.lay_out(first, second, bounds, rows)
    if tokens > _USUAL_TOKENS:
        kernels.align.lay_out(first, second, bounds, rows := np.empty(tokens, np.int64))
    rows = rows[:tokens]
    a, b = constant(hypotheses.vectors), constant(references.vectors)
    a, b = a.reshape(len(a), -1), b.reshape(len(b), -1)
    shared = None
    if len(left) >= _LEAST_SHARING:
        shared = _table_of_all(a, b, rows, bounds[len(left)], cells)
    if shared is None and cells > _LONG_PAIR * len(left):
        shared = _tables_of_pairs(a, b, rows, bounds, longest)
    table, places = shared or (_NO_TABLE, rows)
    vectors, sizes = (a, b, table), (longest, cells)
    partner, similarities = kernels.align.find_partners(vectors, places, bounds, sizes, context)
    return Links(rows, bounds, partner, similarities, longest)


def _table_of_all(
    a: np.ndarray, b: np.ndarray, rows: np.ndarray, split: int, cells: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The similarities of the two sides' distinct vectors, and each token's place among those.

    `None` unless that is far fewer than the pairs' `cells`, as it is among MBR's candidates.
    """
    places = rows.copy()
    first, second = renumber(places[:split]), renumber(places[split:])
    if len(first) * len(second) > min(cells // 2, _MOST_SHARED):
        return None
    table = np.empty((len(first) + 3, len(second) + 3), np.float32)
    kernels.align.fill_table(a, first, b, second, table)
    return table, places


def _tables_of_pairs(
    a: np.ndarray, b: np.ndarray, rows: np.ndarray, bounds: np.ndarray, longest: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The same for each pair alone, as a paragraph repeats a third of its tokens."""
    height, width = bounds[len(bounds) // 2] + 3, longest + 3
    if height * width > _MOST_SHARED:
        return None
    table, places = np.empty((height, width), np.float32), rows.copy()
    scratch = np.empty(table_size(longest), np.int32), np.empty((2, longest), np.int64)
    kernels.align.fill_pair_tables(a, b, bounds, scratch, places, table)
    return table, places


def link_products(a: Array, b: Array, links: Links) -> Array:
    """`(tokens, 3, views)`: dot products at `links.cells`, for vectors `(rows, views, dim)`."""
    if not isinstance(a, np.ndarray):
        rows, columns, place = links.distinct_cells()
        return take((take(a, rows) * take(b, columns)).sum(-1), place)
    if a.shape[1] == 1:
        return links.similarities[..., None]
    products = np.empty((len(links.rows), 3, a.shape[1]), np.float32)
    kernels.align.cell_products(a, b, links.cells, products)
    return products

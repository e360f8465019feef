"""Distances between pooled vectors or aligned tokens, direct or after a learned linear map.

Parameters: `unrelated`, the distance that scores about 0; and `whitening` and `map`, where used.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecmetric.backends import Embedded
from vecmetric.formulas import alignment, equations
from vecmetric.formulas.arrays import Array, Parameters, affine, like, norm, take
from vecmetric.formulas.distances import DISTANCES, WHITENED, closeness, covariance, whitening
from vecmetric.formulas.model import Encoded, Model, PairScores, Scorer
from vecmetric.formulas.pooling import pool

_ROUNDING = 2e-5  # Relative distances below this are float32's noise between equal texts.
_MOST_SAMPLES = 50_000  # Ample for a covariance of several hundred dimensions.
_UNRELATED_QUANTILE = 0.25  # Three in four pairs of unrelated texts then score about 0.


@dataclass(frozen=True)
class _Distance(Model):
    distance: str

    fixed = ("whitening", "unrelated")

    def start(self, reduced: Embedded, rng: np.random.Generator, options: Any) -> Parameters:
        return {**self.measure(reduced), "map": np.eye(reduced.vectors.shape[1])}

    def measure(self, reduced: Embedded) -> Parameters:
        """The parameters of the direct distance, from texts that are mostly unrelated."""
        if not self._whitened:
            return self.calibrate({}, reduced)
        # Texts look closer than they are under a covariance that was taken from them.
        even, odd = (reduced.take(np.arange(start, len(reduced), 2)) for start in (0, 1))
        return {**self.calibrate(self._whitening(even), odd), **self._whitening(reduced)}

    def calibrate(self, parameters: Parameters, reduced: Embedded) -> Parameters:
        """`parameters` with the scale at which most pairs of these texts score about 0."""
        chosen = np.flatnonzero(np.diff(reduced.offsets))
        if len(chosen) < 2:
            raise ValueError("a scale needs at least four different texts: give more judgments")
        chosen = chosen[:: 1 + len(chosen) // 256]
        encoded = self.encode(parameters, reduced.take(chosen).compact())
        left = np.arange(len(chosen))
        right = np.concatenate([np.roll(left, shift) for shift in (1, 3, 7)])
        sides = encoded.take(np.tile(left, 3)), encoded.take(right)
        distances = self._raw_distances(parameters, *sides)
        distances = distances[distances > _ROUNDING * distances.max()]
        unrelated = np.quantile(distances, _UNRELATED_QUANTILE) if len(distances) else 1.0
        return {**parameters, "unrelated": np.array(unrelated, np.float32)}

    @property
    def _whitened(self) -> bool:
        return self.distance in WHITENED

    def _whitening(self, reduced: Embedded) -> Parameters:
        samples = reduced.vectors[reduced.ids[:: 1 + len(reduced.ids) // _MOST_SAMPLES]]
        matrix = whitening(covariance(samples), full=self.distance == "mahalanobis")
        return {"whitening": matrix.astype(np.float32)}

    def _raw_distances(
        self, parameters: Parameters, hypotheses: Encoded, references: Encoded
    ) -> Array:
        return self.score_pairs({"unrelated": 1.0}, hypotheses, references, None).distances

    def _transform(self, parameters: Parameters, vectors: Array) -> Array:
        for name in ("whitening", "map"):
            if name in parameters:
                vectors = affine(vectors, parameters[name])
        return vectors


@dataclass(frozen=True)
class PooledDistance(_Distance):
    """dis(X, Y), or dis(WX, WY), between one vector for each text."""

    pooling: str

    def reduce(self, embedded: Embedded) -> Embedded:
        return pool(embedded, self.pooling)

    def encode(self, parameters: Parameters, reduced: Embedded) -> Encoded:
        return Encoded(replace(reduced, vectors=self._transform(parameters, reduced.vectors)))

    def score_pairs(
        self, parameters: Parameters, hypotheses: Encoded, references: Encoded, overlap: Any
    ) -> PairScores:
        x, y = (take(side.texts.vectors, side.texts.ids) for side in (hypotheses, references))
        return PairScores(*_scored(DISTANCES[self.distance](x, y), parameters["unrelated"]))


@dataclass(frozen=True)
class AlignedDistance(_Distance):
    """The mean squared distance from each token to its partner, which is chosen by cosine.

    Squares keep one wrong word from being lost in the mean. With n = max(tokens of both, 16),

        r        = (distance to the partner / unrelated) ** 2, averaged with neighbours by `context`
        cost     = r + unreturned * max(1 - r, 0) if the link is not a mutual best match, else r
        mean     = the mean cost, weighted by squared vector length, times 1.5 in the reference
        distance = unrelated * (mean * (n + 8 * min(mean, 1) ** 4) / (n + 8)) ** 0.6

    The fourth power withdraws the smoothing from unrelated texts.
    """

    context: float
    unreturned: float
    standardize: bool
    """Whether each dimension is first divided by its spread, as a few dominate in encoders."""

    @property
    def _whitened(self) -> bool:
        return self.standardize or super()._whitened

    def scorer(self, parameters: Parameters) -> Scorer:
        return (_CosineScorer if self.distance == "cosine" else Scorer)(self, parameters)

    def encode(self, parameters: Parameters, reduced: Embedded) -> Encoded:
        vectors = self._transform(parameters, reduced.vectors)
        lengths = norm(vectors)[:, None] + 1e-12
        if (lengths < 2e-12).any():  # A zero vector needs some direction, to match its own copy.
            vectors = vectors + 1e-12 / vectors.shape[1] ** 0.5
        return Encoded(replace(reduced, vectors=vectors / lengths), lengths)

    def score_pairs(
        self, parameters: Parameters, hypotheses: Encoded, references: Encoded, overlap: Any
    ) -> PairScores:
        links, squares, weights = self._link(hypotheses, references)
        unrelated = parameters["unrelated"]
        not_mutual = like(links.partner[links.partner] != np.arange(len(links.rows)), squares)
        costs = weights * equations.link_cost(squares, not_mutual, unrelated, self.unreturned)
        mean = links.pair_sums(costs) / links.pair_sums(weights)
        distances = equations.aligned_distance(mean, like(links.sizes, mean), unrelated)
        # Vectors have any scale, so the tokens' costs are given in units of the mean weight.
        pair_of = np.repeat(np.tile(np.arange(links.pairs), 2), np.diff(links.bounds))
        usual = take(links.pair_sums(weights) / like(links.sizes, mean), pair_of)
        return PairScores(*_scored(distances, unrelated), links.partner, costs / usual)

    def _raw_distances(
        self, parameters: Parameters, hypotheses: Encoded, references: Encoded
    ) -> Array:
        links, squares, weights = self._link(hypotheses, references)
        return (links.pair_sums(weights * squares) / links.pair_sums(weights)) ** 0.5

    def _link(self, hypotheses: Encoded, references: Encoded) -> tuple[Any, Array, Array]:
        """The links, and each token's squared distance and weight."""
        links = alignment.align(hypotheses.texts, references.texts, self.context)
        a, b = hypotheses.texts.vectors, references.texts.vectors
        lengths = links.gather(hypotheses.features, references.features)[:, 0]
        in_reference = like((links.partner < links.split).astype(np.float32), lengths)
        if self.distance == "cosine":
            cosines = alignment.link_products(a[:, None], b[:, None], links)[..., 0]
            squares = equations.squared_cosine_distance(cosines)
        else:
            rows, columns, place = links.distinct_cells()
            x = take(a, rows) * take(hypotheses.features, rows)
            y = take(b, columns) * take(references.features, columns)
            squares = take(DISTANCES[self.distance](x, y), place) ** 2
        before, at, after = squares.T
        squares = equations.with_context(before, at, after, self.context)
        return links, squares, equations.link_weight(lengths, in_reference)


class _CosineScorer(Scorer):
    """Scores in one kernel, since the alignment has found each link's cosines already."""

    def __init__(self, model: AlignedDistance, parameters: Parameters) -> None:
        from vecmetric.formulas import compiled_distance

        super().__init__(model, parameters)
        self._kernels = compiled_distance
        settings = model.context, model.unreturned, np.sum(parameters["unrelated"])
        self._settings = tuple(map(float, settings))

    def encode_rows(
        self, table: np.ndarray, rows: np.ndarray, mean: np.ndarray, out: tuple[Array, Array]
    ) -> None:
        if "whitening" in self.parameters or "map" in self.parameters:
            super().encode_rows(table, rows, mean, out)
        else:
            self._kernels.unit_rows(table, rows, mean, out)

    def score(
        self,
        hypotheses: Encoded,
        references: Encoded,
        left: np.ndarray,
        right: np.ndarray,
        overlap: np.ndarray,
        *sources: Encoded,
    ) -> PairScores:
        context, _, unrelated = self._settings
        links = alignment.align(hypotheses.texts, references.texts, context, left, right)
        costs, distances = np.empty(len(links.rows)), np.empty(len(left))
        found = links.rows, links.bounds, links.partner, links.similarities
        self._kernels.cosine_distances(
            hypotheses.features, references.features, found, self._settings, costs, distances
        )
        return PairScores(*_scored(distances, unrelated), links.partner, costs)


def _scored(distances: Array, unrelated: Array) -> tuple[Array, Array]:
    if isinstance(distances, np.ndarray):
        distances = distances.astype(np.float64, copy=False)
    distances = distances * (distances > _ROUNDING * unrelated)
    return closeness(distances / unrelated), distances

"""The shape of every way to get from two texts' token vectors to a score."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from vecmetric.backends.base import Embedded
from vecmetric.formulas.arrays import Array, Parameters


@dataclass(slots=True)
class Encoded:
    """Texts as a model compares them: their vectors, and any further features of each vector."""

    texts: Embedded
    features: Array = None

    @property
    def nbytes(self) -> int:
        return self.texts.nbytes + (0 if self.features is None else self.features.nbytes)

    def take(self, texts: np.ndarray) -> "Encoded":
        return Encoded(self.texts.take(texts), self.features)


class PairScores(NamedTuple):
    """A model's result for some pairs of texts."""

    scores: Array
    distances: Array
    """What each score was mapped from; lower is better."""
    partner: Array = None
    """Where tokens are aligned: the position of each one's partner. All the hypotheses' tokens
    come first, and then all the references'."""
    costs: Array = None
    """In that order: each token's part in its pair's distance, before any division by length."""


class Model(ABC):
    """A formula without state: its parameters are passed in, as NumPy arrays or torch tensors."""

    fixed: ClassVar[tuple[str, ...]] = ()
    """Parameters, by the start of their names, that training leaves as they are."""
    anchored: ClassVar[bool] = True
    """Whether a copy scores 100 by construction, so that judgments need not set the scale."""
    learns_floor: ClassVar[bool] = False
    """Whether training must teach it that unrelated text scores about 0."""
    ranks_by_ratio: ClassVar[bool] = False
    """Whether training ranks by the ratio of distances, so that a small error can lose clearly
    without costing many points."""
    reads_overlap: ClassVar[bool] = False
    reads_source: ClassVar[bool] = False
    """Whether `score_pairs` takes the sources too, after `overlap`. Any of them may be empty."""
    continuing_rate: ClassVar[float] = 1.0
    """The share of the learning rate with which training goes on from trained parameters."""
    threaded: ClassVar[bool] = True
    """Whether scoring should run on our threads, as it need not where torch brings its own."""

    def reduce(self, embedded: Embedded) -> Embedded:
        """The step that has no parameters, which training takes only once for each text."""
        return embedded

    def scorer(self, parameters: Parameters) -> "Scorer":
        """This model with trained parameters, in the form that scores most quickly."""
        return Scorer(self, parameters)

    @abstractmethod
    def start(self, reduced: Embedded, rng: np.random.Generator, options: Any) -> Parameters:
        """Parameters from which to train, given the training texts and `train.Options`."""

    @abstractmethod
    def encode(self, parameters: Parameters, reduced: Embedded) -> Encoded:
        """The rest of the work on each text alone."""

    @abstractmethod
    def score_pairs(
        self, parameters: Parameters, hypotheses: Encoded, references: Encoded, overlap: Any
    ) -> PairScores:
        """Text i of one side against text i of the other. None may be empty.

        `overlap` is each pair's chrF from 0 to 1, if the model `reads_overlap`.
        """


class Scorer:
    """A model with fixed parameters. A subclass runs that model's steps in kernels."""

    def __init__(self, model: Model, parameters: Parameters) -> None:
        self.model, self.parameters = model, parameters

    def row_shapes(self, dim: int) -> tuple[tuple[int, ...], ...]:
        """The shapes of the vector and the features that `encode` makes of a vector of `dim`."""
        one = Embedded(np.ones((1, dim), np.float32), np.arange(1), np.arange(2))
        encoded = self.model.encode(self.parameters, one)
        return encoded.texts.vectors.shape[1:], encoded.features.shape[1:]

    def encode_rows(
        self, table: np.ndarray, rows: np.ndarray, mean: np.ndarray, out: tuple[Array, Array]
    ) -> None:
        """Fills `out` with the vectors and features that `encode` makes of `table[rows] - mean`."""
        alone = Embedded(table[rows] - mean, np.arange(len(rows)), np.array([0, len(rows)]))
        encoded = self.model.encode(self.parameters, alone)
        out[0][:], out[1][:] = encoded.texts.vectors, encoded.features

    def score(
        self,
        hypotheses: Encoded,
        references: Encoded,
        left: np.ndarray,
        right: np.ndarray,
        overlap: np.ndarray,
        *sources: Encoded,
    ) -> PairScores:
        """`score_pairs`, for text `left[k]` against text `right[k]`, with source k."""
        sides = hypotheses.take(left), references.take(right)
        return self.model.score_pairs(self.parameters, *sides, overlap, *sources)

"""Networks with one hidden layer over pooled vectors: X of a hypothesis, Y of the reference."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecmetric.backends import Embedded
from vecmetric.formulas.arrays import (
    Array,
    Parameters,
    dense,
    namespace,
    new_dense,
    norm,
    relu,
    sigmoid,
    take,
)
from vecmetric.formulas.distances import covariance, whitening
from vecmetric.formulas.model import Encoded, Model, PairScores
from vecmetric.formulas.pooling import pool

# How many vectors wide each head's input is.
HEADS = {"concat": 2, "multiply": 1, "add": 1, "difference": 1, "pair": 3}


def _selu(x: Array) -> Array:
    """The scaled exponential linear unit, with the constants of Klambauer et al. (2017)."""
    return 1.0507009873554805 * (relu(x) + 1.6732632423543772 * namespace(x).expm1(-relu(-x)))


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": relu,
    "tanh": lambda x: namespace(x).tanh(x),
    "selu": _selu,
}


@dataclass(frozen=True)
class PooledHead(Model):
    """One of `HEADS`. The score is 100 * sigmoid(output), where for a network f the output is

    f([X, Y]) for concat, f(X * Y) for multiply, f(X + Y) for add, f(X) - f(Y) for difference, and
    for pair the preference of f([X1, X2, Y]) for X over the average text.
    """

    head: str
    pooling: str
    classes: int = 1
    activation: str = "relu"

    fixed = ("normalize", "code")
    anchored = False

    def reduce(self, embedded: Embedded) -> Embedded:
        return pool(embedded, self.pooling)

    def start(self, reduced: Embedded, rng: np.random.Generator, options: Any) -> Parameters:
        samples = reduced.vectors.astype(np.float64)
        spread = covariance(samples)
        if options.normalize == "scale":
            matrix = np.eye(len(spread)) / np.sqrt(spread.diagonal().mean())
        else:
            matrix = whitening(spread, full=options.normalize == "whiten")
        width = len(spread) if options.features == "pooled" else options.code_size
        xavier, hidden = options.initialization == "xavier", options.hidden or 500
        network = {
            **new_dense(rng, "hidden", HEADS[self.head] * width, hidden, xavier=xavier),
            **new_dense(rng, "output", hidden, self.classes, xavier=xavier),
        }
        if self.head != "difference":  # It never sees the two vectors together.
            self._make_similarity(network, width, rng)
        centring = -samples.mean(axis=0) @ matrix
        return {"normalize.weight": matrix, "normalize.bias": centring, **network}

    def _make_similarity(self, network: Parameters, width: int, rng: np.random.Generator) -> None:
        """Sign and scale random weights so that the network starts as a rough similarity.

        A few hundred judgments cannot teach it that equal vectors are good; they can refine that.
        """
        hidden, output = network["hidden.weight"], network["output.weight"]
        output[:] = abs(output) * [1, 0, -1][: self.classes]
        if self.head == "multiply":
            hidden[:] = abs(hidden) / 4
        elif self.head != "add":  # The hidden units read X - Y, and count against the score.
            hidden[width:], hidden[-width:] = 0, -hidden[:width]
            output *= -1
        rows = np.arange(64), np.arange(65)
        x, y = (Encoded(Embedded(_unit(v), *rows)) for v in rng.standard_normal((2, 64, width)))
        equal, unrelated = (-self.score_pairs(network, v, y, None).distances.mean() for v in (y, x))
        # A narrow or odd (tanh) layer may hardly tell them apart: its weights then stay moderate.
        gain = 4 / max(equal - unrelated, 0.5)  # Logits of 2 and -2 are scores of 88 and 12.
        output *= gain
        network["output.bias"] -= gain * (equal + unrelated) / 2 * (self.head != "pair")

    def encode(self, parameters: Parameters, reduced: Embedded) -> Encoded:
        vectors = _unit(dense(reduced.vectors, parameters, "normalize"))
        if "code.weight" in parameters:
            vectors = _unit(code(vectors, parameters))
        return Encoded(replace(reduced, vectors=vectors))

    def score_pairs(
        self, parameters: Parameters, hypotheses: Encoded, references: Encoded, overlap: Any
    ) -> PairScores:
        x, y = vectors_of(hypotheses), vectors_of(references)
        match self.head:
            case "concat":
                output = self._network(parameters, x, y)
            case "multiply":
                output = self._network(parameters, x * y)
            case "add":
                output = self._network(parameters, x + y)
            case "difference":
                output = self._network(parameters, x) - self._network(parameters, y)
            case _:
                # Against the average training text, which `encode` takes to about zero.
                logits = self.preference(parameters, x, 0 * x, y)
                output = logits[:, :1] - logits[:, 2:]
        return PairScores(100 * sigmoid(output[:, 0]), -output[:, 0])

    def preference(self, parameters: Parameters, first: Array, second: Array, y: Array) -> Array:
        """The `pair` head's `(n, 3)` logits of first better, tie, second better.

        The network sees both orders, so swapping the hypotheses mirrors the answer exactly.
        With one output, a tie has the logit 0.
        """
        forward = self._network(parameters, first, second, y)
        backward = self._network(parameters, second, first, y)
        if self.classes == 3:
            return (forward + backward[:, [2, 1, 0]]) / 2
        lead = (forward - backward) / 2
        return namespace(lead).concatenate([lead, 0 * lead, -lead], axis=1)

    def _network(self, parameters: Parameters, *inputs: Array) -> Array:
        x = namespace(inputs[0]).concatenate(inputs, axis=1)
        hidden = ACTIVATIONS[self.activation](dense(x, parameters, "hidden"))
        return dense(hidden, parameters, "output")


def _unit(vectors: Array) -> Array:
    """Rows scaled to a mean square of 1, so that their products are cosines."""
    return vectors * (vectors.shape[1] ** 0.5 / (norm(vectors)[:, None] + 1e-9))


def vectors_of(pooled: Encoded) -> Array:
    """`(texts, dim)`."""
    return take(pooled.texts.vectors, pooled.texts.ids)


def code(vectors: Array, parameters: Parameters) -> Array:
    """An autoencoder's code, or a variational one's mean."""
    hidden = namespace(vectors).tanh(dense(vectors, parameters, "code.hidden"))
    return dense(hidden, parameters, "code")

"""The `align` head: a small network that gives a cost to every token of an alignment."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecmetric import kernels
from vecmetric.backends import Embedded
from vecmetric.formulas import alignment, equations
from vecmetric.formulas.alignment import Links
from vecmetric.formulas.arrays import (
    Array,
    Parameters,
    dense,
    like,
    namespace,
    new_dense,
    norm,
    relu,
    segment_sums,
    take,
    unit,
)
from vecmetric.formulas.model import Encoded, Model, PairScores, Scorer

_SIDES = ("hypothesis", "reference")
# The names under which saved models hold the layers for a token's weight and its learned features.
TOKEN_WEIGHT, TOKEN_FEATURES = "worth", "traits"

_VIEW_WIDTH = 128  # Each view is projected to this many dimensions, at first its principal axes.
_LONGEST, _USUAL_LENGTH = 40, 25  # The length feature is capped, so paragraphs are not penalised.


@dataclass(frozen=True)
class AlignHead(Model):
    """Scores a pair by the mean cost of its aligned tokens, and by chrF (from 0 to 1).

    A token's vector is `views` vectors side by side, such as several layers' states. Each view is
    projected, and tokens are aligned by the views' mean cosine. For each token of both texts,

        mismatch = 1 - cosine at its link, averaged with the two neighbours' by `context`
        evidence = mismatch + (1 if the link is not a mutual best match)
        cost     = weight * mismatch * softplus(rate + 0.5)
                   + evidence / (evidence + 0.05) * softplus(fixed + disfluency - 3)

    `weight` and `disfluency` are linear in the token's vector. A network gives `rate` and `fixed`
    from the cosines, word order and learned features of the token, its partner and its neighbours.
    With n tokens in the reference,

        mean     = n / (n + 4) * sum(cost) / (2 * sum of the reference's weights)
        d        = 1.2 * mean ** (1 + |curve|) + lexical * (1 - chrF) ** 2
        distance = d + tail * max(d - 1, 0) ** 2
        score    = 100 * exp(-distance)

    Costs only add: no token's cost, and no divisor, depends on the hypothesis as a whole, so an
    error cannot make the others cheaper. chrF is what charges for case, which a table may ignore.

    A model saved in format 1 has no `tail`, but has a network over the whole pair. Its tokens also
    read the pair's lengths and chrF, its divisor is the sum of both texts' weights, and its 1.2 is
    multiplied by exp(0.6 * that network's output).
    """

    views: int
    context: float

    fixed = ("scale", "centre", "lexical")
    learns_floor = True
    ranks_by_ratio = True
    reads_overlap = True

    def start(self, reduced: Embedded, rng: np.random.Generator, options: Any) -> Parameters:
        rows = reduced.vectors[:: 1 + len(reduced.vectors) // 30_000].astype(np.float64)
        # Dimensions are standardised. A hundredth of the mean variance keeps flat ones in bounds.
        variances = rows.var(axis=0).reshape(self.views, -1)
        scale = (variances + 0.01 * variances.mean(axis=1, keepdims=True) + 1e-24).ravel() ** -0.5
        rows *= scale
        parameters = {"scale": scale, "centre": rows.mean(axis=0)}
        for view, samples in enumerate(np.split(rows - parameters["centre"], self.views, axis=1)):
            axes = np.linalg.eigh(samples.T @ samples)[1][:, -_VIEW_WIDTH:]
            parameters |= {f"view{view}.weight": axes, f"view{view}.bias": np.zeros(axes.shape[1])}
        hidden, width = options.hidden or 32, rows.shape[1]
        learned = max(hidden // 4, 1) * min(self.views, 2)
        parameters |= new_dense(rng, TOKEN_FEATURES, width, learned)
        parameters[f"{TOKEN_FEATURES}.weight"] *= 0.3  # Starts in the linear range of tanh.
        parameters[f"{TOKEN_WEIGHT}.weight"] = np.zeros((width, 2))
        parameters[f"{TOKEN_WEIGHT}.bias"] = np.zeros(2)
        features = 5 * self.views + kernels.align.ORDER_FEATURES + 2 * (learned + 2)
        window = max(hidden // 2, 1)
        for side in _SIDES:
            parameters |= new_dense(rng, f"{side}.token", features, hidden, xavier=True)
            parameters |= new_dense(rng, f"{side}.window", 3 * hidden, window, xavier=True)
            parameters |= new_dense(rng, f"{side}.cost", window, 2)
        return parameters | {"curve": np.array([0.2]), "lexical": np.array([0.3])}

    def scorer(self, parameters: Parameters) -> Scorer:
        if self.views > 1 or _reads_pair(parameters):
            return Scorer(self, parameters)
        from vecmetric.formulas.compiled_head import CompiledHead

        return CompiledHead(self, parameters, self.context, ["view0", TOKEN_WEIGHT, TOKEN_FEATURES])

    def encode(self, parameters: Parameters, reduced: Embedded) -> Encoded:
        """A token's features are its weight, its disfluency, and then the learned ones."""
        x = reduced.vectors * parameters["scale"]
        xp, width = namespace(x), x.shape[1] // self.views
        size = norm(x[:, :width]) / width**0.5
        x = x - parameters["centre"]
        views = x.reshape(len(x), self.views, width)
        projected = [dense(views[:, v], parameters, f"view{v}") for v in range(self.views)]
        vectors = unit(xp.stack(projected, 1)) / self.views**0.5
        outputs = dense(x, parameters, TOKEN_WEIGHT)
        weights = equations.token_weight(size, outputs[:, 0])
        learned = xp.tanh(dense(x, parameters, TOKEN_FEATURES))
        features = xp.concatenate([weights[:, None], outputs[:, 1:], learned], axis=1)
        return Encoded(replace(reduced, vectors=vectors), features)

    def score_pairs(
        self, parameters: Parameters, hypotheses: Encoded, references: Encoded, overlap: Any
    ) -> PairScores:
        a, b = hypotheses.texts, references.texts
        links = alignment.align(a, b, self.context)
        products = alignment.link_products(a.vectors, b.vectors, links)
        xp, cosines = namespace(products), products * self.views
        # Here and below, a network's inputs are mapped from their usual range to about -1 to 1.
        reads_pair = _reads_pair(parameters)
        nearness = 2 - 3 * np.sqrt(abs(1 - overlap)) if reads_pair else np.empty(0)
        order = like(_order_features(links, nearness), products)
        own = links.gather(hypotheses.features, references.features)
        weights, disfluency, at_link = own[:, 0], own[:, 1], cosines[:, 1]
        features = [
            equations.centred(cosines.reshape(len(cosines), -1)),
            equations.centred(take(at_link, links.partner)),
            equations.magnified(at_link),
            order,
            own,
            take(own, links.partner),
        ]
        rate, fixed = _token_network(parameters, xp.concatenate(features, axis=1), links).T
        before, at, after = products.sum(-1).T
        cosine = equations.with_context(before, at, after, self.context)
        costs = equations.token_cost(weights, cosine, order[:, 0], rate, fixed + disfluency)

        lengths = np.diff(links.bounds).reshape(2, -1).astype(np.float32)
        chrf = like(overlap.astype(np.float32), costs)
        totals = segment_sums(weights, links.bounds).reshape(2, -1)
        divisor, scale = 2 * totals[1], 0
        if reads_pair:
            pooled = _pair_features(links, weights, at_link, disfluency, chrf, lengths)
            hidden = xp.concatenate([pooled, relu(dense(pooled, parameters, "pair.hidden"))], 1)
            divisor, scale = totals.sum(0), dense(hidden, parameters, "pair.scale")[:, 0]
        shape = parameters["curve"], parameters["lexical"], parameters.get("tail", 0)
        distances = equations.head_distance(
            links.pair_sums(costs), divisor, like(lengths[1], costs), chrf, scale, shape
        )
        return PairScores(equations.head_score(distances), distances, links.partner, costs)


def _reads_pair(parameters: Parameters) -> bool:
    """Whether the model has format 1's network over the whole pair."""
    return "pair.scale.weight" in parameters


def _order_features(links: Links, nearness: np.ndarray) -> np.ndarray:
    """Column 0 is 1 for a token whose link is not a mutual best match."""
    tokens = len(links.rows)
    features = np.zeros((tokens, kernels.align.ORDER_FEATURES), np.float32)
    fertility = np.zeros(tokens, np.int64)
    kernels.align.order_features(links.bounds, links.partner, nearness, fertility, features.ravel())
    return features


def _token_network(parameters: Parameters, features: Array, links: Links) -> Array:
    """`(tokens, 2)`: `rate` and `fixed`, from a token's and its neighbours' features."""
    outputs = []
    for side, part in zip(_SIDES, (slice(0, links.split), slice(links.split, None)), strict=True):
        tokens = relu(dense(features[part], parameters, f"{side}.token"))
        near = take(tokens, links.near[part] - part.start).reshape(len(tokens), -1)
        windows = relu(dense(near, parameters, f"{side}.window"))
        outputs.append(dense(windows, parameters, f"{side}.cost"))
    return namespace(features).concatenate(outputs)


def _pair_features(
    links: Links,
    weights: Array,
    cosines: Array,
    disfluency: Array,
    chrf: Array,
    lengths: np.ndarray,
) -> Array:
    """For each pair, in format 1: both texts' mean cosines and disfluency, chrF and lengths."""
    xp = namespace(weights)
    columns = [weights[:, None], weights[:, None] * cosines, disfluency[:, None]]
    sums = segment_sums(xp.concatenate(columns, axis=1), links.bounds)
    similar = 4 * sums[:, 1:-1] / sums[:, :1] - 2.5
    texts = xp.concatenate([similar, sums[:, -1:] / like(lengths.reshape(-1, 1), sums)], axis=1)
    ratio = 4 * (lengths[0] - lengths[1]) / lengths.sum(axis=0)
    shape = like(
        np.stack([ratio, np.log(lengths[1].clip(max=_LONGEST) / _USUAL_LENGTH)], axis=1), sums
    )
    sides = texts[: links.pairs], texts[links.pairs :]
    return xp.concatenate([*sides, 4 * chrf[:, None] - 2, shape], axis=1)

"""The `align` head: a small network that prices every token of an alignment."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecmetric import kernels
from vecmetric.backends import Embedded
from vecmetric.formulas import alignment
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
    softplus,
    take,
    unit,
)
from vecmetric.formulas.model import Encoded, Model, Verdict

_SIDES = ("hypothesis", "reference")
_VIEW_WIDTH = 128
_SPARE_TOKENS = 4  # Keeps one error from costing a short sentence everything.
_LONG = 40  # Tokens of a text past which its length says no more: a paragraph is no worse.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class AlignHead(Model):
    """Score = 100 exp(-distance), for a distance made of the tokens' mean cost and of chrF.

    A token's vector is `views` vectors side by side, such as several layers' states. Each view is
    projected, and tokens are aligned by the views' mean cosine. A token's cost comes from the
    cosines at and around its link, the order of the links, learned traits of both tokens, and the
    same for its two neighbours. A token that matches exactly, with its neighbours, costs nothing.
    A second network scales the mean cost by what it finds of the pair as a whole.
    """

    views: int
    context: float

    fixed = ("scale", "centre", "lexical")
    learns_floor = True
    ranks_by_ratio = True
    reads_overlap = True

    def start(self, reduced: Embedded, rng: np.random.Generator, options: Any) -> Parameters:
        rows = reduced.vectors[:: 1 + len(reduced.vectors) // 30_000].astype(np.float64)
        variances = rows.var(axis=0).reshape(self.views, -1)
        scale = (variances + 0.01 * variances.mean(axis=1, keepdims=True) + 1e-24).ravel() ** -0.5
        rows *= scale
        parameters = {"scale": scale, "centre": rows.mean(axis=0)}
        for view, samples in enumerate(np.split(rows - parameters["centre"], self.views, axis=1)):
            axes = np.linalg.eigh(samples.T @ samples)[1][:, -_VIEW_WIDTH:]
            parameters |= {f"view{view}.weight": axes, f"view{view}.bias": np.zeros(axes.shape[1])}
        hidden = options.hidden or 32
        traits = max(hidden // 4, 1) * min(self.views, 2)
        parameters |= new_dense(rng, "traits", rows.shape[1], traits)
        parameters["traits.weight"] *= 0.3
        parameters |= {"worth.weight": np.zeros((rows.shape[1], 2)), "worth.bias": np.zeros(2)}
        features = 5 * self.views + kernels.align.ORDER_FEATURES + 2 * (traits + 2)
        window = max(hidden // 2, 1)
        for side in _SIDES:
            parameters |= new_dense(rng, f"{side}.token", features, hidden, xavier=True)
            parameters |= new_dense(rng, f"{side}.window", 3 * hidden, window, xavier=True)
            parameters |= new_dense(rng, f"{side}.cost", window, 2)
        pooled = 2 * (self.views + 1) + 3
        parameters |= new_dense(rng, "pair.hidden", pooled, hidden)
        parameters |= new_dense(rng, "pair.scale", pooled + hidden, 1)
        parameters["pair.scale.weight"] *= 0.1
        return parameters | {"curve": np.array([0.2]), "lexical": np.array([0.3])}

    def encode(self, parameters: Parameters, reduced: Embedded) -> Encoded:
        """A token's traits start with its weight, and with a price for its lack of fluency."""
        x = reduced.vectors * parameters["scale"]
        xp, width = namespace(x), x.shape[1] // self.views
        size = norm(x[:, :width]) / width**0.5  # In a table, rarer tokens have longer vectors.
        x = x - parameters["centre"]
        views = x.reshape(len(x), self.views, width)
        projected = [dense(views[:, v], parameters, f"view{v}") for v in range(self.views)]
        vectors = unit(xp.stack(projected, 1)) / self.views**0.5
        worth = dense(x, parameters, "worth")
        weights = size * softplus(worth[:, 0] + 0.5) + 0.01
        others = xp.tanh(dense(x, parameters, "traits"))
        traits = xp.concatenate([weights[:, None], worth[:, 1:], others], axis=1)
        return Encoded(replace(reduced, vectors=vectors), traits)

    def judge(
        self, parameters: Parameters, hypotheses: Encoded, references: Encoded, overlap: Any
    ) -> Verdict:
        links = alignment.align(hypotheses.texts, references.texts, self.context)
        products = alignment.link_products(
            hypotheses.texts.vectors, references.texts.vectors, links
        )
        xp, cosines = namespace(products), products * self.views
        order = like(_order_features(links, 2 - 3 * np.sqrt(abs(1 - overlap))), products)
        traits = links.gather(hypotheses.traits, references.traits)
        weights, fluency, at_link = traits[:, 0], traits[:, 1], cosines[:, 1]
        features = [
            2 * cosines.reshape(len(cosines), -1) - 1,
            2 * take(at_link, links.partner) - 1,
            relu(8 * at_link - 7),
            order,
            traits,
            take(traits, links.partner),
        ]
        prices = _prices(parameters, xp.concatenate(features, axis=1), links)
        mismatch = relu(1 - _ROUNDING - alignment.with_context(products.sum(-1), self.context))
        amiss = mismatch + order[:, 0]
        costs = weights * mismatch * softplus(prices[:, 0] + 0.5)
        costs = costs + amiss / (amiss + 0.05) * softplus(prices[:, 1] + fluency - 3)

        lengths = np.diff(links.bounds).reshape(2, -1).astype(np.float32)
        overlap = like(overlap.astype(np.float32), costs)
        shortness = like(lengths[1] / (lengths[1] + _SPARE_TOKENS), costs)
        mean = shortness * links.pair_sums(costs) / links.pair_sums(weights)
        pooled = _pooled(links, weights, at_link, fluency, overlap, lengths)
        hidden = xp.concatenate([pooled, relu(dense(pooled, parameters, "pair.hidden"))], axis=1)
        scale = 0.6 * dense(hidden, parameters, "pair.scale")[:, 0]
        distances = 1.2 * mean * xp.exp(scale + abs(parameters["curve"]) * xp.log(mean + 1e-6))
        # Squared, so that near a copy the tokens' costs decide, and not their spelling.
        distances = distances + parameters["lexical"] * relu(1 - _ROUNDING - overlap) ** 2
        return Verdict(100 * xp.exp(-distances), distances, links, costs)


def _order_features(links: Links, nearness: np.ndarray) -> np.ndarray:
    """Column 0 is 1 for a token whose partner prefers another."""
    tokens = len(links.rows)
    features = np.empty((tokens, kernels.align.ORDER_FEATURES), np.float32)
    claims = np.zeros(tokens, np.int64)
    kernels.align.order_features(
        links.bounds, links.partner, links.near, nearness, claims, features
    )
    return features


def _prices(parameters: Parameters, features: Array, links: Links) -> Array:
    """Two numbers for each token, from its features and its neighbours', by its side's network."""
    prices = []
    for side, part in zip(_SIDES, (slice(0, links.split), slice(links.split, None)), strict=True):
        tokens = relu(dense(features[part], parameters, f"{side}.token"))
        near = take(tokens, links.near[part] - part.start).reshape(len(tokens), -1)
        windows = relu(dense(near, parameters, f"{side}.window"))
        prices.append(dense(windows, parameters, f"{side}.cost"))
    return namespace(features).concatenate(prices)


def _pooled(
    links: Links,
    weights: Array,
    cosines: Array,
    fluency: Array,
    overlap: Array,
    lengths: np.ndarray,
) -> Array:
    """For each pair: both texts' mean cosines and fluency, chrF, and the lengths."""
    xp = namespace(weights)
    columns = [weights[:, None], weights[:, None] * cosines, fluency[:, None]]
    sums = segment_sums(xp.concatenate(columns, axis=1), links.bounds)
    similar = 4 * sums[:, 1:-1] / sums[:, :1] - 2.5
    texts = xp.concatenate([similar, sums[:, -1:] / like(lengths.reshape(-1, 1), sums)], axis=1)
    ratio = 4 * (lengths[0] - lengths[1]) / lengths.sum(axis=0)
    shape = like(np.stack([ratio, np.log(lengths[1].clip(max=_LONG) / 25)], axis=1), sums)
    sides = texts[: links.pairs], texts[links.pairs :]
    return xp.concatenate([*sides, 4 * overlap[:, None] - 2, shape], axis=1)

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
    constant,
    dense,
    like,
    namespace,
    new_dense,
    relu,
    softplus,
    take,
    unit,
)
from vecmetric.formulas.model import Encoded, Model, Verdict

_SIDES = ("hypothesis", "reference")
_VIEW_WIDTH = 128
_SPARE_TOKENS = 6  # Keeps one error from costing a short sentence everything.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class AlignHead(Model):
    """Score = 100 exp(-(sum of all tokens' costs) / reference length).

    A token's vector is `views` vectors side by side, such as several layers' states. Each view is
    projected, and tokens are aligned by the views' mean cosine. A token's cost comes from the
    cosines at and around its link, the order of the links, learned traits of both tokens, and the
    same for its two neighbours. A token that matches exactly, with its neighbours, costs nothing.
    """

    views: int
    context: float

    fixed = ("scale",)
    learns_floor = True
    reads_overlap = True

    def start(self, reduced: Embedded, rng: np.random.Generator, options: Any) -> Parameters:
        rows = reduced.vectors[:: 1 + len(reduced.vectors) // 30_000].astype(np.float64)
        spreads = rows.reshape(len(rows), self.views, -1).std(axis=0).mean(axis=1) + 1e-12
        scale = np.repeat(1 / spreads, rows.shape[1] // self.views)
        parameters = {"scale": scale}
        for view, samples in enumerate(np.split(rows * scale, self.views, axis=1)):
            mean = samples.mean(axis=0)
            axes = np.linalg.eigh((samples - mean).T @ (samples - mean))[1][:, -_VIEW_WIDTH:]
            parameters |= {f"view{view}.weight": axes, f"view{view}.bias": -mean @ axes}
        hidden = options.hidden or 32 * min(self.views, 2)
        traits = max(hidden // 4, 1) * min(self.views, 2)
        parameters |= new_dense(rng, "traits", rows.shape[1], traits)
        parameters["traits.weight"] *= 0.3
        features = 5 * self.views + kernels.align.ORDER_FEATURES + 2 * traits + 1
        window = max(hidden // 2, 1)
        for side in _SIDES:
            parameters |= new_dense(rng, f"{side}.token", features, hidden, xavier=True)
            parameters |= new_dense(rng, f"{side}.window", 3 * hidden, window, xavier=True)
            parameters |= new_dense(rng, f"{side}.cost", window, 1)
        return parameters

    def encode(self, parameters: Parameters, reduced: Embedded) -> Encoded:
        x = reduced.vectors * parameters["scale"]
        xp, views = namespace(x), x.reshape(len(x), self.views, x.shape[1] // self.views)
        projected = [dense(views[:, v], parameters, f"view{v}") for v in range(self.views)]
        vectors = unit(xp.stack(projected, 1)) / self.views**0.5
        return Encoded(replace(reduced, vectors=vectors), xp.tanh(dense(x, parameters, "traits")))

    def judge(
        self, parameters: Parameters, hypotheses: Encoded, references: Encoded, overlap: Any
    ) -> Verdict:
        links = alignment.align(hypotheses.texts, references.texts, self.context)
        products = alignment.link_products(
            hypotheses.texts.vectors, references.texts.vectors, links
        )
        xp, cosines = namespace(products), products * self.views
        order = like(_order_features(links, overlap), products)
        traits = links.gather(hypotheses.traits, references.traits)
        at_link = cosines[:, 1]
        mismatch = relu(1 - _ROUNDING - alignment.with_context(products.sum(-1), self.context))
        remoteness = (links.pair_sums(constant(mismatch)) / links.sizes).astype(np.float32)
        pair_of = np.repeat(np.arange(2 * links.pairs) % links.pairs, np.diff(links.bounds))
        features = xp.concatenate(
            [
                2 * cosines.reshape(len(cosines), -1) - 1,
                2 * take(at_link, links.partner) - 1,
                relu(8 * at_link - 7),
                order,
                traits,
                take(traits, links.partner),
                like(4 * np.sqrt(remoteness)[pair_of, None] - 2, mismatch),
            ],
            axis=1,
        )
        split = links.split
        prices = xp.concatenate(
            [
                _price(parameters, _SIDES[0], features[:split], links.near[:split]),
                _price(parameters, _SIDES[1], features[split:], links.near[split:] - split),
            ]
        )
        amiss = mismatch + order[:, 0]
        costs = prices * amiss / (amiss + 0.05)
        lengths = np.diff(references.texts.offsets)
        distances = links.pair_sums(costs) / like(lengths + lengths.clip(max=_SPARE_TOKENS), costs)
        return Verdict(100 * xp.exp(-distances), distances, links, costs)


def _order_features(links: Links, overlap: np.ndarray) -> np.ndarray:
    """Column 0 is 1 for a token whose partner prefers another."""
    tokens = len(links.rows)
    features = np.empty((tokens, kernels.align.ORDER_FEATURES), np.float32)
    claims = np.zeros(tokens, np.int64)
    kernels.align.order_features(links.bounds, links.partner, links.near, overlap, claims, features)
    return features


def _price(parameters: Parameters, side: str, features: Array, near: np.ndarray) -> Array:
    """A positive number for each token, from its features and its neighbours'."""
    tokens = relu(dense(features, parameters, f"{side}.token"))
    windows = relu(dense(take(tokens, near).reshape(len(near), -1), parameters, f"{side}.window"))
    return softplus(dense(windows, parameters, f"{side}.cost")[:, 0]) ** 2

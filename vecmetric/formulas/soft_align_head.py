"""The head of `accurate`: an error cost for every token, from a soft alignment.

It is written in torch, which its encoder needs anyway, and runs in float32 on the device that holds
the states. Training passes its parameters as tensors. Scoring passes NumPy arrays, and gets NumPy's
scores back.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vecmetric.backends import Embedded
from vecmetric.backends.base import ragged_take
from vecmetric.backends.device import CPU, undisturbed, upload
from vecmetric.backends.gpu_memory import there_or_on_cpu
from vecmetric.backends.lasting_threads import on_lasting_thread
from vecmetric.formulas.arrays import Parameters, dense, like, segment_sums
from vecmetric.formulas.model import Encoded, Model, PairScores
from vecmetric.formulas.soft_alignment import LINK_FEATURES, Side, align, distinct_pairs, gather

T = TypeVar("T")

MODES = ("reference", "both", "source")
"""What a hypothesis is compared with."""
_PROJECTION, _HIDDEN = 128, 128  # Twice these widths did no better on the development data.
_LARGEST_COST = 12.0  # A token can cost about as much as a sentence's worth of doubtful ones.
_SPARE_TOKENS = 4  # Keeps one error from costing a short sentence everything.
_ROUNDING = 1e-4  # The cosine of equal vectors is this close to 1 in float32.
_OUT_OF_ORDER = 0.1  # What a misplaced token counts for, as a loss of cosine.
_GATE_WIDTH = 0.03  # A token that has lost this much cosine pays most of its cost.
# A fluent omission leaves no mark on the hypothesis, and the networks charge less for it than for
# two synonyms. This is the least cost of a shortfall with which most such omissions lose.
_SHORTFALL = 1.6
_OVERLAP = 0.4  # With chrF the scores agree better with the teacher's on the development data.
# The logit of a cost starts as offset - 2 * cosine, so that an untrained head is like BERTScore.
# Cosines across languages are lower, so the offset is too.
_PRIOR_SLOPE, _PRIOR_OFFSET = 2.0, {"reference": -3.3, "source": -3.7}
# The learned weights of `align` are positive, and these bring their starting values near 1.
_MIXTURE_UNIT, _ORDER_UNITS = 4.0, np.array([2.0, 1.0], np.float32)


class Costs(NamedTuple):
    """The costs of some pairs, under one of the `MODES`."""

    hypothesis: Tensor
    """One for each token of the hypotheses."""
    omission: Tensor
    """One for each token of the references or, with none, of the sources."""
    rate: Tensor
    """`(pairs,)`: the sum of both, for each token of the latter."""


class _Tokens(NamedTuple):
    hidden: Tensor
    logit: Tensor
    gate: Tensor | float
    partner: Tensor


@dataclass(frozen=True)
class SoftAlignHead(Model):
    """Errors cost points, and their costs only add.

        cost[i]  = 12 * sigmoid(network(token i, its neighbours, what they align with)) * gate[i]
        rate     = (sum of the hypothesis's costs + sum of the omission costs) / (m + 4)
        distance = (rate * exp(-0.4 * chrF) / unit) ** power
        score    = 100 * exp(-distance)

    The other text, of m tokens, is the reference or the source, as `against` says. Each of its
    tokens has an omission cost, from a network of the same shape. Against a reference

        gate[i] = 1 - exp(-(1 - cosine with its best match + 0.1 * out of order) / 0.03)

    so a copy costs nothing. If the hypothesis is d tokens shorter than the reference, the omission
    costs are scaled up to add `1.6 * (sqrt(1 + d) - 1)`. Against a source the gate is 1, and d and
    chrF are 0. Where there are both, what the source's network finds of each token of the
    hypothesis is added to the logit of its cost.
    `unit` and `power` are the mode's row of the parameter `calibration`.
    """

    views: int
    against: Literal["reference", "source"] = "reference"

    fixed = ("scale", "centre", "calibration")
    learns_floor = True
    ranks_by_ratio = True
    continuing_rate = 0.1  # One step at the full default rate undoes the shipped model.
    threaded = False

    @property
    def reads_source(self) -> bool:  # type: ignore[override]
        return self.against == "reference"

    @property
    def reads_overlap(self) -> bool:  # type: ignore[override]
        return self.against == "reference"

    def start(self, reduced: Embedded, rng: np.random.Generator, options: Any) -> Parameters:
        parameters = {
            "centre": reduced.vectors.mean(axis=0),
            "scale": 1 / (reduced.vectors.std(axis=0) + 1e-6),
            "calibration": np.ones((len(MODES), 2)),
        }

        def add(name: str, inputs: int, outputs: int, gain: float = 1.0) -> None:
            parameters[f"{name}.weight"] = rng.normal(0, gain / inputs**0.5, (inputs, outputs))
            parameters[f"{name}.bias"] = np.zeros(outputs)

        hidden = options.hidden or _HIDDEN
        window = max(hidden // 2, 1)
        add("projection", reduced.vectors.shape[1], _PROJECTION)
        for other in ("reference", "source"):
            # Higher layers weigh more, and the projection, which is random so far, little.
            parameters[f"{other}.mixture"] = np.append(np.linspace(0.5, 1.7, self.views), 0)
            parameters[f"{other}.order"] = np.array([1.0, -1.5])
            for name in (f"{other}.hypothesis", f"{other}.omission"):
                add(f"{name}.vectors", 4 * _PROJECTION, hidden, gain=0.3)
                add(f"{name}.features", 2 * (self.views + 1) + LINK_FEATURES, hidden)
                add(f"{name}.window", 3 * hidden, window)
                add(f"{name}.cost", window, 1, gain=0.1)
        add("both.window", 2 * window, window)
        add("both.cost", window, 1, gain=0.1)
        return parameters

    @on_lasting_thread
    def encode(self, parameters: Parameters, reduced: Embedded) -> Encoded:
        """Each layer's standardised state at variance 1, and one projection of them all."""
        if isinstance(parameters["centre"], np.ndarray):
            return _in_torch(lambda own, e: self.encode(own, e.texts), parameters, Encoded(reduced))
        x = (reduced.vectors - parameters["centre"]).mul_(parameters["scale"])
        layers = x.unflatten(1, (self.views, -1))
        vectors: Any = functional.layer_norm(layers, layers.shape[2:]).flatten(1)
        return Encoded(replace(reduced, vectors=vectors), dense(x, parameters, "projection"))

    @on_lasting_thread
    def score_pairs(
        self,
        parameters: Parameters,
        hypotheses: Encoded,
        references: Encoded,
        overlap: Any,
        sources: Encoded | None = None,
    ) -> PairScores:
        if isinstance(parameters["centre"], np.ndarray):
            sides = hypotheses, references, *([sources] if sources else [])
            found = _in_torch(
                lambda own, a, b, *c: self.score_pairs(own, a, b, overlap, *c), parameters, *sides
            )
            return PairScores(*(values.cpu().numpy() for values in found))
        tokens, omitted = _compare(parameters, self.against, hypotheses, references)
        modes = np.full(len(hypotheses.texts), MODES.index(self.against))
        if sources and len(given := np.flatnonzero(np.diff(sources.texts.offsets))):
            modes[given] = MODES.index("both")
            beside = _source_hidden(parameters, hypotheses.take(given), sources.take(given))
            places, _ = ragged_take(hypotheses.texts.offsets, given)
            tokens = _with_source(parameters, tokens, beside, places)
        costs = _costs(tokens, omitted, hypotheses, references)
        rate = costs.rate
        if self.against == "reference":
            costs = _with_shortfall(costs, hypotheses, references)
            rate = costs.rate * like(np.exp(-_OVERLAP * overlap).astype(np.float32), rate)
        unit, power = gather(parameters["calibration"], modes).T
        # A power below 1 would have no gradient at a copy.
        distances = (rate / unit + 1e-12) ** power * (rate > 0)
        return PairScores(
            100 * (-distances.double()).exp(),
            distances.double(),
            torch.cat([tokens.partner + len(tokens.partner), omitted.partner]),
            torch.cat([costs.hypothesis, costs.omission]),
        )


def costs_of_all_modes(
    parameters: Parameters, hypotheses: Encoded, references: Encoded, sources: Encoded
) -> list[Costs]:
    """For each of the `MODES`, so that the recipe can teach them all in one pass.

    The shortfall and chrF are left out, or the networks would learn to undo them.
    """
    tokens, omitted = _compare(parameters, "reference", hypotheses, references)
    beside, untranslated = _compare(parameters, "source", hypotheses, sources)
    both = _with_source(parameters, tokens, beside.hidden, np.arange(len(tokens.logit)))
    return [
        _costs(tokens, omitted, hypotheses, references),
        _costs(both, omitted, hypotheses, references),
        _costs(beside, untranslated, hypotheses, sources),
    ]


def _align(
    parameters: Parameters, hypotheses: Encoded, others: Encoded, other: str = "source"
) -> tuple[Side, Side]:
    mixture = _MIXTURE_UNIT * functional.softplus(parameters[f"{other}.mixture"])
    order = upload(_ORDER_UNITS, mixture.device) * functional.softplus(parameters[f"{other}.order"])
    return align(hypotheses, others, mixture, order)


def _compare(
    parameters: Parameters, other: str, hypotheses: Encoded, others: Encoded
) -> tuple[_Tokens, _Tokens]:
    first, second = _align(parameters, hypotheses, others, other)
    return (
        _token_network(parameters, f"{other}.hypothesis", hypotheses, first),
        _token_network(parameters, f"{other}.omission", others, second),
    )


def _source_hidden(parameters: Parameters, hypotheses: Encoded, sources: Encoded) -> Tensor:
    """What the source's network finds of each token. A repeated pair, as in MBR, is run once."""
    kept, numbers, _ = distinct_pairs(hypotheses.texts, sources.texts)
    distinct = hypotheses.take(kept)
    side = _align(parameters, distinct, sources.take(kept))[0]
    hidden = _token_network(parameters, "source.hypothesis", distinct, side).hidden
    return gather(hidden, ragged_take(distinct.texts.offsets, numbers)[0])


def _token_network(parameters: Parameters, name: str, own: Encoded, side: Side) -> _Tokens:
    """For each token of `own`, with the projection p and the aligned projection q:

    x      = gelu(vectors([p, q, p * q, |p - q|]) + features(side.features))
    hidden = gelu(window([x of the token before, x, x of the token after]))

    Each block of a layer's inputs has a product of its own, which saves joining them.
    """
    p, q = side.own, side.aligned
    for_p, for_q, for_product, for_difference = parameters[f"{name}.vectors.weight"].chunk(4)
    bias = parameters[f"{name}.vectors.bias"] + parameters[f"{name}.features.bias"]
    rows, inverse = np.unique(own.texts.ids, return_inverse=True)  # A token may be in many pairs.
    x = gather(torch.addmm(bias, gather(own.features, rows), for_p), inverse)
    x.addmm_(q, for_q).addmm_(p * q, for_product).addmm_((p - q).abs_(), for_difference)
    x = functional.gelu(x.addmm_(side.features, parameters[f"{name}.features.weight"]))
    for_before, for_own, for_after = parameters[f"{name}.window.weight"].chunk(3)
    window = torch.addmm(parameters[f"{name}.window.bias"], x, for_own)
    window[1:].addcmul_(x[:-1] @ for_before, side.follows[1:, None])
    window[:-1].addcmul_(x[1:] @ for_after, side.follows[1:, None])
    hidden = functional.gelu(window)
    other = name.partition(".")[0]
    prior = _PRIOR_OFFSET[other] - _PRIOR_SLOPE * side.soft_cosine
    gate: Tensor | float = 1.0
    if other == "reference":
        mismatch = (1 - _ROUNDING - side.link_cosine).relu() + _OUT_OF_ORDER * side.out_of_order
        gate = 1 - (-mismatch / _GATE_WIDTH).exp()
    return _Tokens(
        hidden, dense(hidden, parameters, f"{name}.cost")[:, 0] + prior, gate, side.partner
    )


def _with_source(
    parameters: Parameters, tokens: _Tokens, beside: Tensor, places: np.ndarray
) -> _Tokens:
    """`tokens`, with those at `places` corrected by their comparison with the source."""
    both = torch.cat([gather(tokens.hidden, places), beside], dim=1)
    hidden = functional.gelu(dense(both, parameters, "both.window"))
    correction = dense(hidden, parameters, "both.cost")[:, 0]
    return tokens._replace(logit=tokens.logit.index_add(0, like(places, both), correction))


def _costs(tokens: _Tokens, omitted: _Tokens, hypotheses: Encoded, others: Encoded) -> Costs:
    own, omission = (_LARGEST_COST * side.logit.sigmoid() * side.gate for side in (tokens, omitted))
    offsets = others.texts.offsets
    total = segment_sums(own, hypotheses.texts.offsets) + segment_sums(omission, offsets)
    return Costs(own, omission, total / like(np.diff(offsets) + _SPARE_TOKENS, total))


def _with_shortfall(costs: Costs, hypotheses: Encoded, references: Encoded) -> Costs:
    offsets = references.texts.offsets
    lengths = np.diff(offsets)
    shortfall = np.maximum(lengths - np.diff(hypotheses.texts.offsets), 0)
    added = like((_SHORTFALL * (np.sqrt(1 + shortfall) - 1)).astype(np.float32), costs.rate)
    growth = 1 + added / (segment_sums(costs.omission, offsets) + 1e-9)
    return costs._replace(
        omission=costs.omission * gather(growth, np.arange(len(lengths)).repeat(lengths)),
        rate=costs.rate + added / like(lengths + _SPARE_TOKENS, added),
    )


def _in_torch(function: Callable[..., T], parameters: Parameters, *sides: Encoded) -> T:
    """`function(parameters, *sides)` on tensors, on the GPU if that holds every side's states."""

    def run(device: torch.device) -> T:
        def placed(x: Any) -> Any:
            return (
                upload(x, device) if isinstance(x, np.ndarray) else x if x is None else x.to(device)
            )

        with undisturbed(device):
            return function(
                {name: placed(array) for name, array in parameters.items()},
                *(
                    Encoded(replace(s.texts, vectors=placed(s.texts.vectors)), placed(s.features))
                    for s in sides
                ),
            )

    devices = {torch.device(side.texts.vectors.device) for side in sides}
    return there_or_on_cpu(devices.pop() if len(devices) == 1 else CPU, run)

"""Fits a model's parameters to judgments: squared error on scores, logistic loss on rankings."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vecmetric import store
from vecmetric.backends import Embedded
from vecmetric.formulas.arrays import like, take
from vecmetric.formulas.heads import PooledHead, vectors_of
from vecmetric.formulas.model import Encoded, Model
from vecmetric.train.autoencoder import fit_code
from vecmetric.train.examples import Examples
from vecmetric.train.loop import Tensors, descend, leaves
from vecmetric.train.options import Options

if TYPE_CHECKING:
    from vecmetric.train.adapters import Adapting

Overlap = Callable[[list[str], list[str]], np.ndarray]
_POINTS = 20  # Points of score in one standard deviation of the judgments, to begin with.
_POINTS_PER_RATIO = 30  # What a ranking makes of a distance that is e times another.
_UNRELATED_PAIRS = 4
_FLOOR_WEIGHT = 0.2
_PACES = {"set.": 10.0, "adapter.": 0.35, "map": 0.3, "traits": 0.3, "view": 0.1, "worth": 0.1}


def fit(
    model: Model,
    start: store.Arrays | None,
    examples: Examples,
    texts: "Embedded | Adapting",
    options: Options,
    overlap: Overlap | None = None,
) -> store.Arrays:
    """Trained parameters, from `start` if there is one. `texts` are those of `examples`, reduced.

    `overlap(hypotheses, references)` serves a model that `reads_overlap`.
    """
    rng = np.random.default_rng(options.seed)
    training, validation = examples.split(np.diff(texts.offsets) > 0, options.validation, rng)
    device = torch.device("cpu") if isinstance(texts, Embedded) else texts.device
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
    ):
        if start is None:
            rows = np.concatenate(training)
            seen = np.unique(examples.pairs[[examples.first[rows], examples.second[rows]]])
            start = _start(model, texts, seen, options, rng)
        elif not isinstance(texts, Embedded) and not any(n.startswith(texts.prefix) for n in start):
            start = {**start, **texts.start(rng)}
        # Each set of judgments has its own scale, which is learned along and then dropped.
        scales = {"set.slope": np.zeros(examples.sets), "set.level": np.zeros(examples.sets)}
        fixed = model.fixed + (() if model.anchored else ("set.",))
        parameters = leaves({**start, **scales}, device, fixed)
        loss = _Objective(model, parameters, examples, texts, options, rng, overlap)
        descend(parameters, loss, training, validation, options, rng, _pace)
    return {name: parameters[name].detach().cpu().numpy() for name in start}


def _pace(name: str) -> float:
    """Matrices that read the wide vectors move slowly; the sets' scales move fast."""
    return next((pace for start, pace in _PACES.items() if name.startswith(start)), 1.0)


def _start(
    model: Model,
    texts: "Embedded | Adapting",
    seen: np.ndarray,
    options: Options,
    rng: np.random.Generator,
) -> store.Arrays:
    if not isinstance(texts, Embedded):
        return {**model.start(texts.sample(seen), rng, options), **texts.start(rng)}
    sample = texts.take(seen).compact()
    parameters = model.start(sample, rng, options)
    if isinstance(model, PooledHead) and options.features != "pooled":
        parameters |= fit_code(model.encode(parameters, sample).texts.vectors, options, rng)
    return parameters


class _Objective:
    """The loss of some references' rows, scaled so that an average reference weighs 1."""

    def __init__(
        self,
        model: Model,
        parameters: Tensors,
        examples: Examples,
        texts: "Embedded | Adapting",
        options: Options,
        rng: np.random.Generator,
        overlap: Overlap | None,
    ) -> None:
        self.model, self.parameters, self.examples, self.texts = model, parameters, examples, texts
        self.noise, self.rng, self.overlap = options.noise, rng, overlap
        self.target = examples.standardized().astype(np.float32)
        rows_per_reference = len(examples.group) / (examples.group.max() + 1)
        weights = examples.row_weights(options.weights) / rows_per_reference
        self.weights = weights.astype(np.float32)

    def __call__(self, groups: list[np.ndarray], training: bool) -> Tensor:
        examples, rows = self.examples, np.concatenate(groups)
        chosen, slots = np.unique(
            [examples.first[rows], examples.second[rows]], return_inverse=True
        )
        first, second = slots.reshape(2, -1)
        pairs = examples.pairs[chosen]
        if self.model.learns_floor:
            # Each of some references' first hypothesis, against the next reference.
            leads = examples.pairs[examples.first[[g[0] for g in groups[: _UNRELATED_PAIRS + 1]]]]
            pairs = np.concatenate([pairs, np.stack([leads[:-1, 0], leads[1:, 1]], axis=1)])
        texts, places = np.unique(pairs, return_inverse=True)
        encoded = self._encode(texts, training)
        hypotheses, references = (encoded.take(side) for side in places.reshape(-1, 2).T)
        verdict = self.model.judge(self.parameters, hypotheses, references, self._overlap(pairs))
        scores = verdict.scores.float()

        origin, target = examples.origin[rows], like(self.target[rows], scores)
        slopes = take(self.parameters["set.slope"], origin) * like(examples.noisy[origin], scores)
        slope = slopes.exp() / _POINTS
        level = take(self.parameters["set.level"], origin)
        squared = (slope * (take(scores, first) - 50) + level - target) ** 2
        if isinstance(self.model, PooledHead) and self.model.head == "pair":
            x, y = vectors_of(hypotheses), vectors_of(references)
            logits = self.model.preference(self.parameters, x[first], x[second], y[first])
        else:
            merits = scores
            if self.model.ranks_by_ratio:
                merits = -_POINTS_PER_RATIO * (verdict.distances + 0.005).log()
            logits = (2 * slope * (take(merits, first) - take(merits, second)))[:, None]
        losses = torch.where(
            like(examples.ranked[rows], scores), self._ranking(logits, target), squared
        )
        floor = _FLOOR_WEIGHT * (scores[len(chosen) :] / _POINTS).square().sum()
        return (losses * like(self.weights[rows], scores)).sum() + floor

    def _ranking(self, logits: Tensor, labels: Tensor) -> Tensor:
        if getattr(self.model, "classes", 1) == 3:
            classes = (1 - labels).clamp(0, 2).long()
            return functional.cross_entropy(logits, classes, reduction="none")
        wins = (labels.clamp(-1, 1) + 1) / 2  # A tie is half a win.
        return functional.binary_cross_entropy_with_logits(logits[:, 0], wins, reduction="none")

    def _encode(self, texts: np.ndarray, training: bool) -> Encoded:
        if isinstance(self.texts, Embedded):
            batch = self.texts.take(texts).compact()
            batch = replace(batch, vectors=torch.from_numpy(batch.vectors))  # type: ignore[arg-type]
        else:
            batch = self.texts.embed(self.parameters, texts)
        if training and self.noise:
            vectors: Tensor = batch.vectors  # type: ignore[assignment]
            noise = like(self.rng.standard_normal(vectors.shape, np.float32), vectors)
            spread = vectors.detach().std(dim=0, correction=0)
            batch = replace(batch, vectors=vectors + self.noise * spread * noise)
        return self.model.encode(self.parameters, batch)

    def _overlap(self, pairs: np.ndarray) -> np.ndarray | None:
        if not self.model.reads_overlap or self.overlap is None:
            return None
        return self.overlap(*([self.examples.texts[i] for i in side] for side in pairs.T))

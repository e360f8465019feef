"""What training lowers: squared error on scores, and logistic loss on the order of translations."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vecmetric.backends import Embedded
from vecmetric.core.blocks import cut
from vecmetric.formulas.arrays import like, take
from vecmetric.formulas.heads import PooledHead, vectors_of
from vecmetric.formulas.model import Encoded, Model
from vecmetric.train.agreement import COMPARISONS, pair_accuracy
from vecmetric.train.examples import Examples
from vecmetric.train.loop import Tensors
from vecmetric.train.options import Options

if TYPE_CHECKING:
    from vecmetric.train.adapters import Adapting

Overlap = Callable[[list[str], list[str]], np.ndarray]
SCALES = ("set.slope", "set.level", "set.sharpness")
"""For each set: the line from points to its scores, and the temperature of its rankings."""

_POINTS = 20  # Points of score in one standard deviation of the judgments, to begin with.
_POINTS_PER_RATIO = 30  # What a ranking makes of a distance that is e times another.
_LEAST_DISTANCE = 0.005  # Keeps the logarithm of a copy's distance finite.
_UNRELATED_PAIRS, _FLOOR_WEIGHT = 4, 0.2  # A few in each batch hold unrelated text near 0.
# Most of the spread of scores lies between sources, as long ones collect more errors. Where several
# outputs give an order to learn, the squared error only has to hold the scale in place.
_GROUPED_WEIGHT = 0.05
_SCALE_REFERENCES, _SCALE_STEPS, _SCALE_RATE = 128, 40, 0.1  # Ample for three numbers a set.
_LEAST_LOG_SCALE = -2.0  # A set that contradicts the model must still be able to teach it.
_PART_TOKENS = 2048  # The backward pass keeps about half a megabyte for each.


class _Scored(NamedTuple):
    """The model's scores for the distinct pairs of some rows, and then on unrelated ones."""

    rows: np.ndarray
    chosen: np.ndarray
    scores: Tensor
    ranking_scores: Tensor
    """What rankings compare."""
    sides: tuple[Encoded, Encoded] | None
    """The hypotheses and the references, for a head that reads two hypotheses at once."""


class Objective:
    """The loss of some references' rows, scaled so that an average reference weighs 1.

    For a score s of standardised judgment z:  (exp(slope) * (s - 50) / 20 + level - z) ** 2
    For a preference of a over b:  -log sigmoid(exp(sharpness) * 2 * (s[a] - s[b]) / 20)
    """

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
        self.batch_size = options.batch_size
        self.target = examples.standardized().astype(np.float32)
        rows_per_reference = len(examples.group) / (examples.group.max() + 1)
        weights = examples.row_weights(options.weights) / rows_per_reference
        self.weights = weights.astype(np.float32)

    def __call__(self, groups: list[np.ndarray], training: bool) -> Tensor:
        return self._loss(self._score(groups, training))

    def parts(self, groups: list[np.ndarray]) -> list[list[np.ndarray]]:
        """A batch, cut so that the encoder's backward pass over each part fits in memory."""
        if isinstance(self.texts, Embedded):
            return [groups]
        examples, lengths = self.examples, np.diff(self.texts.offsets)
        pairs = (examples.pairs[[examples.first[rows], examples.second[rows]]] for rows in groups)
        ends = np.cumsum([lengths[np.unique(texts)].sum() for texts in pairs])
        return [groups[start:stop] for start, stop in cut(ends, _PART_TOKENS)]

    def fit_scales(self, groups: list[np.ndarray]) -> None:
        """Fit the sets' scales to the model as it is, or its first steps would go to fit them."""
        batches = self._score_batches(groups[:_SCALE_REFERENCES])
        slope, level, sharpness = (self.parameters[name] for name in SCALES)
        optimizer = torch.optim.Adam([slope, level, sharpness], _SCALE_RATE, betas=(0.5, 0.99))
        for _ in range(_SCALE_STEPS):
            optimizer.zero_grad()
            torch.stack([self._loss(batch) for batch in batches]).sum().backward()
            optimizer.step()
            for scale in (slope, sharpness):
                scale.data.clamp_(min=_LEAST_LOG_SCALE)

    @torch.no_grad()
    def accuracy(self, groups: list[np.ndarray]) -> float:
        """How often the model orders two translations in these rows as people did."""
        margins, weights = [], []
        for scored in self._score_batches(groups):
            better, worse, rows = self.examples.preferences(scored.rows)
            # Users compare scores, whatever the loss ranks by.
            logits = self._logits(scored._replace(ranking_scores=scored.scores), better, worse)
            margin = logits[:, 0] - logits[:, 2] if logits.shape[1] == 3 else logits[:, 0]
            margins.append(margin.cpu().numpy())
            weights.append(self.weights[rows] * self._shares(rows))
        return pair_accuracy(np.concatenate(margins), np.concatenate(weights))

    @torch.no_grad()
    def _score_batches(self, groups: list[np.ndarray]) -> list[_Scored]:
        batches = (groups[i : i + self.batch_size] for i in range(0, len(groups), self.batch_size))
        return [self._score(part, False) for batch in batches for part in self.parts(batch)]

    def _score(self, groups: list[np.ndarray], training: bool) -> _Scored:
        examples, rows = self.examples, np.concatenate(groups)
        chosen = np.unique([examples.first[rows], examples.second[rows]])
        pairs = examples.pairs[chosen]
        if self.model.learns_floor:
            # Each of some references' first hypothesis, against the next reference.
            firsts = examples.pairs[examples.first[[g[0] for g in groups[: _UNRELATED_PAIRS + 1]]]]
            pairs = np.concatenate([pairs, np.hstack([firsts[:-1, :1], firsts[1:, 1:]])])
        texts, places = np.unique(pairs, return_inverse=True)
        encoded = self._encode(texts, training)
        hypotheses, references, *sources = map(encoded.take, places.reshape(pairs.shape).T)
        result = self.model.score_pairs(
            self.parameters, hypotheses, references, self._overlap(pairs), *sources
        )
        scores = ranking_scores = result.scores.float()
        if self.model.ranks_by_ratio:
            ranking_scores = -_POINTS_PER_RATIO * (result.distances + _LEAST_DISTANCE).log()
        reads_both = isinstance(self.model, PooledHead) and self.model.head == "pair"
        sides = (hypotheses, references) if reads_both else None
        return _Scored(rows, chosen, scores, ranking_scores, sides)

    def _loss(self, scored: _Scored) -> Tensor:
        floor = _FLOOR_WEIGHT * (scored.scores[len(scored.chosen) :] / _POINTS).square().sum()
        return self._score_loss(scored) + self._order_loss(scored) + floor

    def _score_loss(self, scored: _Scored) -> Tensor:
        examples, scores = self.examples, scored.scores
        rows = scored.rows[~examples.ranked[scored.rows]]
        slope, level = (take(self.parameters[name], examples.origin[rows]) for name in SCALES[:2])
        points = take(scores, np.searchsorted(scored.chosen, examples.first[rows]))
        errors = slope.exp() * (points - 50) / _POINTS + level - like(self.target[rows], scores)
        weights = self.weights[rows]
        if self.model.anchored:  # The others have nothing but this error to set their scale.
            weights = np.where(examples.alternatives[rows] > 0, _GROUPED_WEIGHT * weights, weights)
        return (errors**2 * like(weights, scores)).sum()

    def _order_loss(self, scored: _Scored) -> Tensor:
        """The loss of the rankings, and of the order among the scores of each segment."""
        examples, scores = self.examples, scored.scores
        ranked = scored.rows[examples.ranked[scored.rows]]
        grouped = scored.rows[examples.alternatives[scored.rows] > 0]
        better, worse = (grouped[places] for places in examples.orders(grouped))
        rows = np.append(ranked, better)
        second = np.append(examples.second[ranked], examples.first[worse])
        labels = like(np.append(self.target[ranked], np.ones(len(better), np.float32)), scores)
        logits = self._logits(scored, examples.first[rows], second)
        if scored.sides is None:
            origin = examples.origin[rows]
            noisy = like(examples.noisy[origin], scores)
            logits = (
                logits * (take(self.parameters["set.sharpness"], origin) * noisy).exp()[:, None]
            )
        if logits.shape[1] == 3:
            losses = functional.cross_entropy(logits, (1 - labels).long(), reduction="none")
        else:  # A tie is half a win.
            losses = functional.binary_cross_entropy_with_logits(
                logits[:, 0], (labels + 1) / 2, reduction="none"
            )
        return (losses * like(self.weights[rows] * self._shares(rows), scores)).sum()

    def _logits(self, scored: _Scored, first: np.ndarray, second: np.ndarray) -> Tensor:
        """`(n, classes)`: the model's preference for the pairs `first` over the pairs `second`."""
        a, b = np.searchsorted(scored.chosen, first), np.searchsorted(scored.chosen, second)
        if scored.sides is None:
            return (
                2 * (take(scored.ranking_scores, a) - take(scored.ranking_scores, b)) / _POINTS
            )[:, None]
        assert isinstance(self.model, PooledHead)
        x, y = map(vectors_of, scored.sides)
        return self.model.preference(self.parameters, x[a], x[b], y[a])

    def _shares(self, rows: np.ndarray) -> np.ndarray:
        """A score takes part in many comparisons, which together weigh as much as one ranking."""
        alternatives, most = self.examples.alternatives[rows], 2 * COMPARISONS
        compared = np.where(alternatives > 0, np.minimum(alternatives, most), most)
        return np.where(self.examples.ranked[rows], 1, 2 / compared).astype(np.float32)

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
        return self.overlap(*([self.examples.texts[i] for i in side] for side in pairs.T[:2]))

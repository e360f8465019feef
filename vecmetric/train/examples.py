"""Judgments as arrays: each text once, each pair once, and the rows grouped by reference."""

from functools import cache
from typing import Any

import numpy as np
from tqdm import tqdm

from vecmetric.backends import Backend, Embedded
from vecmetric.backends.base import concatenate
from vecmetric.core import inputs
from vecmetric.core.metric import Metric
from vecmetric.formulas.arrays import Parameters
from vecmetric.formulas.model import Model
from vecmetric.io.judgments import Judgments, Scores, judgment_sets
from vecmetric.text.typography import normalize
from vecmetric.train.agreement import ordered_pairs, pair_accuracy

_BLOCK_TEXTS = {True: 256, False: 16384}  # By whether the backend is contextual.
_CHECKED_PAIRS, _BLOCK_PAIRS = 8192, 128  # Enough to know an accuracy to about half a point.


class Examples:
    """The rows of some sets of judgments. Rows with a blank text teach nothing, and are left out.

    Row k, of set `origin[k]`, judges the pair `first[k]`. Where `ranked[k]`, `target[k]` is its
    label against the pair `second[k]`; otherwise it is a score, and `second[k] == first[k]`.
    Pair p is the text `pairs[p, 0]` against the reference `pairs[p, 1]`, or against the source for
    a metric that needs no reference. For one that reads sources when given, `pairs[p, 2]` is the
    source for every other reference and an empty text for the rest, so that both uses are trained.
    Scores for one source share their `segment`, and `alternatives` counts the other rows in it.
    `noisy[s]` is false for the sets that `certain` numbers. Empty sets keep their numbers.
    """

    def __init__(self, judgments: Any, metric: Metric, certain: Any = None) -> None:
        sets = inputs.as_list(
            [judgments] if isinstance(judgments, Judgments) else judgments,
            "judgments",
            "what read_judgments returns, or a list of those",
        )
        judgment_sets(sets)  # Refuses anything else.
        normalized = cache(normalize)
        texts: dict[tuple[str, str], int] = {}
        pairs: dict[tuple[int, ...], int] = {}
        groups: dict[str, int] = {}
        segments: dict[tuple[int, int, int], int] = {}
        rows = []
        embeds_with_source = metric.needs_source and metric.needs_references
        for origin, judged in enumerate(sets):
            if metric.needs_source and judged and judged.sources is None:
                raise ValueError("this metric reads the source: the judgments need a src column")
            others = judged.references if metric.needs_references else judged.sources or []
            if others is None:
                raise ValueError("this metric reads the reference: the judgments need a ref column")
            if isinstance(judged, Scores):
                columns = [judged.hypotheses, judged.hypotheses, others]
            else:
                columns = [judged.first, judged.second, others]
            for column in columns:
                inputs.check_texts(column, "judged texts", metric.max_characters)
            sources = judged.sources if embeds_with_source else None
            targets = judged.scores if isinstance(judged, Scores) else judged.labels
            numbers = judged.segments().tolist()
            for row, three in enumerate(zip(*columns, strict=True)):
                if any(map(inputs.is_blank, three)):
                    continue
                source = normalized(sources[row]) if sources else ""
                a, b, reference = (
                    texts.setdefault((normalized(text), source), len(texts)) for text in three
                )
                group, beside = groups.setdefault(normalized(three[2]), len(groups)), []
                if metric.source_use == "read when given":
                    given = judged.sources[row] if judged.sources and group % 2 else ""
                    inputs.check_text(given, "a judged source", metric.max_characters)
                    beside = [texts.setdefault((normalized(given), ""), len(texts))]
                first, second = (
                    pairs.setdefault((h, reference, *beside), len(pairs)) for h in (a, b)
                )
                segment = segments.setdefault((origin, numbers[row], reference), len(segments))
                rows.append((origin, group, segment, first, second, targets[row]))
        if not rows:
            raise ValueError("there is no judgment to learn from: every row has a blank text")
        table = np.array(rows)
        numbered = table[:, :5].astype(np.int64).T
        self.origin, self.group, self.segment, self.first, self.second = numbered
        self.target = table[:, 5]
        self.sets = len(sets)
        rankings = np.array([not isinstance(judged, Scores) for judged in sets])
        self.ranked = rankings[self.origin]
        self.noisy = self._noisy_sets(certain, np.flatnonzero(rankings).tolist())
        # Several ratings of one translation are not alternatives.
        translations = np.bincount(np.unique([self.segment, self.first], axis=1)[0])
        grouped = ~self.ranked & (translations[self.segment] > 1)
        self.alternatives = (np.bincount(self.segment)[self.segment] - 1) * grouped
        self.pairs = np.array(list(pairs))
        self.texts = [text for text, _ in texts]
        self.sources = [source for _, source in texts] if embeds_with_source else None

    def embed(self, model: Model, backend: Backend, progress: bool) -> Embedded:
        """Every text, embedded once and reduced as far as `model` can without parameters."""
        size, parts = _BLOCK_TEXTS[backend.contextual], []
        bar = tqdm(total=len(self.texts), desc="Embedding", disable=not progress, delay=2)
        with bar:
            for start in range(0, len(self.texts), size):
                block = slice(start, start + size)
                embedded = backend.embed(self.texts[block], self.sources and self.sources[block])
                parts.append(model.reduce(embedded))
                bar.update(len(embedded))
        return concatenate(parts)

    def split(
        self, usable: np.ndarray, share: float, rng: np.random.Generator
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For training and for validation: the rows of each reference whose texts are `usable`."""
        whole = usable[self.pairs[:, :2]].all(axis=1)
        rows = np.flatnonzero(whole[self.first] & whole[self.second])
        if not len(rows):
            raise ValueError("there is no judgment to learn from: the backend finds no tokens")
        rows = rows[np.argsort(self.group[rows], kind="stable")]
        groups = np.split(rows, np.flatnonzero(np.diff(self.group[rows])) + 1)
        groups = [groups[i] for i in rng.permutation(len(groups))]
        held = min(int(np.ceil(share * len(groups))), len(groups) - 1)
        return groups[held:], groups[:held]

    def orders(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Places `(better, worse)` in `rows`, of scores for different translations of a segment.

        Scores that have no alternatives are compared with the others of their set instead.
        """
        scored = np.flatnonzero(~self.ranked[rows])
        own = rows[scored]
        keys = np.where(self.alternatives[own] > 0, self.segment[own], -1 - self.origin[own])
        better, worse = ordered_pairs(keys, self.target[own])
        differ = self.first[own[better]] != self.first[own[worse]]
        return scored[better[differ]], scored[worse[differ]]

    def preferences(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What people preferred in `rows`: the better pairs, the worse pairs, and a row of each."""
        better, worse = (rows[places] for places in self.orders(rows))
        ranked = rows[self.ranked[rows] & (self.target[rows] != 0)]
        sides = self.first[ranked], self.second[ranked]
        winners, losers = np.where(self.target[ranked] > 0, sides, sides[::-1])
        return (
            np.append(self.first[better], winners),
            np.append(self.first[worse], losers),
            np.append(better, ranked),
        )

    def accuracy(self, model: Model, parameters: Parameters, reduced: Embedded) -> float:
        """The pair accuracy of a model that has seen no label, so that every row can test it."""
        whole = (np.diff(reduced.offsets) > 0)[self.pairs].all(axis=1)
        rows = np.flatnonzero(whole[self.first] & whole[self.second])
        sides = np.array(self.preferences(rows)[:2])
        sides = sides[:, :: 1 + sides.shape[1] // _CHECKED_PAIRS]
        chosen, scores = np.unique(sides), np.zeros(len(self.pairs))
        for start in range(0, len(chosen), _BLOCK_PAIRS):
            block = chosen[start : start + _BLOCK_PAIRS]
            both = (reduced.take(texts).compact() for texts in self.pairs[block].T)
            hypotheses, references = (model.encode(parameters, texts) for texts in both)
            scores[block] = model.score_pairs(parameters, hypotheses, references, None).scores
        return pair_accuracy(scores[sides[0]] - scores[sides[1]])

    def standardized(self) -> np.ndarray:
        """`target`, with the scores of each set brought to mean 0 and deviation 1."""
        target = self.target.copy()
        for origin in np.unique(self.origin[~self.ranked]):
            rows = self.origin == origin
            if np.ptp(target[rows]) == 0:
                raise ValueError("all the scores of a set are equal: there is nothing to learn")
            target[rows] = (target[rows] - target[rows].mean()) / target[rows].std()
        return target

    def _noisy_sets(self, certain: Any, rankings: list[int]) -> np.ndarray:
        """For each set: whether it is not among `certain`, which must number sets of rankings."""
        numbers = np.asarray([] if certain is None else certain)
        if numbers.ndim != 1 or numbers.dtype == bool or not set(numbers.tolist()) <= set(rankings):
            raise ValueError(
                f"certain should be a list of sets of rankings, from {rankings}, not {certain!r}"
            )
        return ~np.isin(np.arange(self.sets), numbers)

    def row_weights(self, shares: Any) -> np.ndarray:
        """Weights with mean 1, which give each set its share of the loss."""
        if shares is None:
            return np.ones(len(self.origin))
        if len(shares) != self.sets:
            raise ValueError(f"there are {len(shares)} weights for {self.sets} sets of judgments")
        weights = np.asarray(shares, float)[self.origin] / np.bincount(self.origin)[self.origin]
        return weights / weights.mean()

"""Runs one metric on one set of judgments, and measures what that kind of judgment allows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from vecmetric.core.deduplication import distinct_statistics
from vecmetric.core.mean_metric import mean_rows
from vecmetric.core.metric import Metric
from vecmetric.correlation import measures
from vecmetric.correlation.measures import Bootstrap, Measure
from vecmetric.io.judgments import Judgments, Rankings, Scores
from vecmetric.io.judgments.kinds import gap_labels, number_keys


@dataclass(frozen=True)
class Points:
    """What a plot shows. `kind` is "scores", "rankings" (`metric` holds gaps) or "systems"."""

    kind: str
    metric: np.ndarray
    human: np.ndarray
    higher_is_better: bool


@dataclass(frozen=True)
class Evidence:
    name: str
    signature: str
    points: Points
    measures: dict[str, Measure]
    details: dict[str, float] = field(default_factory=dict)


class Scored(NamedTuple):
    """Additive rows, from a metric or from a table's column, and how their sums are scored."""

    name: str
    signature: str
    rows: np.ndarray
    score_rows: Callable[[np.ndarray], np.ndarray]
    higher_is_better: bool = True

    def gains(self, rows: np.ndarray) -> np.ndarray:
        """`score_rows`, negated where lower is better."""
        return self.score_rows(rows) if self.higher_is_better else -self.score_rows(rows)


def by_metric(metric: Metric, rows: np.ndarray) -> Scored:
    """`rows` are the result of the metric's latest call, `(..., width)`."""
    name = metric.score_total(rows.reshape(-1, rows.shape[-1]).sum(axis=0)).name
    signature = str(metric.get_signature())
    return Scored(name, signature, rows, metric.score_rows, metric.higher_is_better)


def by_column(name: str, values: np.ndarray) -> Scored:
    """Published segment scores. A system's score is their mean."""
    return Scored(name, f"column:{name}", mean_rows(values), lambda r: r[..., 0] / r[..., 1])


def on_judgments(
    metric: Metric, judged: Judgments, margin: float, bootstrap: Bootstrap
) -> Evidence:
    if isinstance(judged, Rankings):
        return _on_rankings(metric, judged, bootstrap)
    rows = distinct_statistics(metric, judged.hypotheses, judged.references, judged.sources)
    return on_scores(by_metric(metric, rows), judged, margin, bootstrap)


def on_scores(scored: Scored, judged: Scores, margin: float, bootstrap: Bootstrap) -> Evidence:
    first, second = judged.pairs()
    scores, segments = scored.gains(scored.rows), judged.segments()
    found = measures.score_measures(scores, judged.scores, segments, bootstrap)
    details: dict[str, float] = {}
    if len(first):
        gaps, human = (side[first] - side[second] for side in (scores, judged.scores))
        labels, repeated = gap_labels(human, margin), judged.repeats()
        distinct = ~(repeated[first] | repeated[second])
        on_pairs, details = measures.pair_measures(gaps, gaps, labels, segments[first], bootstrap)
        found |= on_pairs
        found["distinct_pair_accuracy"] = measures.half_tie_accuracy(
            gaps[distinct], labels[distinct], segments[first[distinct]], bootstrap
        )
        details["pairs"] = len(first)
    named = np.flatnonzero([bool(system) for system in judged.systems or []])
    if measures.FEWEST_SYSTEMS <= len(set(judged.systems or []) - {""}) <= measures.MOST_SYSTEMS:
        found |= _on_rated_systems(scored, scored.rows[named], judged.take(named), bootstrap)
    points = Points(
        "scores", scored.score_rows(scored.rows), judged.scores, scored.higher_is_better
    )
    return Evidence(scored.name, scored.signature, points, found, details)


def _on_rankings(metric: Metric, judged: Rankings, bootstrap: Bootstrap) -> Evidence:
    sources = judged.sources and judged.sources * 2
    references = judged.references and judged.references * 2
    rows = distinct_statistics(metric, judged.first + judged.second, references, sources)
    scored = by_metric(metric, rows)
    first, second = metric.score_rows(rows).reshape(2, -1)
    verdicts = gaps = first - second if metric.higher_is_better else second - first
    # A classifier can call a tie at any gap, or order a pair against its scores.
    if not metric.compares_by_score:
        streams = [judged.references] if judged.references else None
        verdicts = metric.compare(judged.first, judged.second, streams, sources=judged.sources)
    found, details = measures.pair_measures(
        verdicts, gaps, judged.labels, judged.segments(), bootstrap
    )
    points = Points("rankings", first - second, judged.labels, metric.higher_is_better)
    return Evidence(scored.name, scored.signature, points, found, details | {"pairs": len(judged)})


def on_systems(scored: Scored, human: np.ndarray, bootstrap: Bootstrap) -> Evidence:
    """From the `(systems, segments, width)` rows of whole outputs, and one human score for each."""
    rows = scored.rows

    def scores(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        corpus = scored.gains(np.tensordot(counts, rows, (1, 1)))
        return corpus, np.broadcast_to(human, corpus.shape)

    found = measures.system_measures(scores, rows.shape[:2], bootstrap)
    points = Points("systems", scored.score_rows(rows.sum(axis=1)), human, scored.higher_is_better)
    return Evidence(scored.name, scored.signature, points, found)


def _on_rated_systems(
    scored: Scored, rows: np.ndarray, judged: Scores, bootstrap: Bootstrap
) -> dict[str, Measure]:
    """Each system's corpus score against its mean human score, both over its rated rows."""
    systems, segments = number_keys(judged.systems or []), judged.segments()
    shape = systems.max() + 1, segments.max() + 1
    columns = np.column_stack([judged.scores, np.ones(len(rows)), rows])
    members = [(segments[systems == s], columns[systems == s]) for s in range(shape[0])]

    def scores(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals = np.stack([counts[:, rated] @ values for rated, values in members], axis=1)
        present = totals[..., 1] > 0
        corpus, human = np.full((2, *present.shape), np.nan)
        corpus[present] = scored.gains(totals[present][:, 2:])
        human[present] = totals[present][:, 0] / totals[present][:, 1]
        return corpus, human

    found = measures.system_measures(scores, shape, bootstrap)
    cells, size = systems * shape[1] + segments, shape[0] * shape[1]
    if 2 * len(np.unique(cells)) >= size:  # Paired tests need systems rated on the same segments.
        ratings = np.bincount(cells, minlength=size)
        metric_grid, human_grid = (
            (np.bincount(cells, side, size) / np.where(ratings, ratings, np.nan)).reshape(shape)
            for side in (scored.gains(rows), judged.scores)
        )
        found["soft_pairwise_accuracy"] = measures.soft_measure(metric_grid, human_grid, bootstrap)
    return found

"""Runs one metric on one set of judgments, and measures what that kind of judgment allows."""

from dataclasses import dataclass, field

import numpy as np

from vecmetric.core.deduplication import distinct_statistics
from vecmetric.core.metric import Metric
from vecmetric.correlation import measures
from vecmetric.correlation.measures import Bootstrap, Measure
from vecmetric.io.judgments import Rankings, Scores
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


def on_scores(metric: Metric, judged: Scores, margin: float, bootstrap: Bootstrap) -> Evidence:
    first, second = judged.pairs()
    rows = distinct_statistics(metric, judged.hypotheses, judged.references, judged.sources)
    scores, segments = _direction(metric) * metric.score_rows(rows), judged.segments()
    found = measures.score_measures(scores, judged.scores, segments, bootstrap)
    details: dict[str, float] = {}
    if len(first):
        gaps, human = (side[first] - side[second] for side in (scores, judged.scores))
        labels = gap_labels(human, margin)
        on_pairs, details = measures.pair_measures(gaps, gaps, labels, segments[first], bootstrap)
        found |= on_pairs
        details["pairs"] = len(first)
    named = np.flatnonzero([bool(system) for system in judged.systems or []])
    if measures.FEWEST_SYSTEMS <= len(set(judged.systems or []) - {""}) <= measures.MOST_SYSTEMS:
        found |= _on_rated_systems(metric, rows[named], judged.take(named), bootstrap)
    points = Points("scores", metric.score_rows(rows), judged.scores, metric.higher_is_better)
    return Evidence(*_identity(metric, rows), points, found, details)


def on_rankings(metric: Metric, judged: Rankings, bootstrap: Bootstrap) -> Evidence:
    sources = judged.sources and judged.sources * 2
    references = judged.references and judged.references * 2
    rows = distinct_statistics(metric, judged.first + judged.second, references, sources)
    first, second = metric.score_rows(rows).reshape(2, -1)
    verdicts = gaps = _direction(metric) * (first - second)
    # A classifier can call a tie at any gap, or order a pair against its scores.
    if not metric.compares_by_score:
        streams = [judged.references] if judged.references else None
        verdicts = metric.compare(judged.first, judged.second, streams, sources=judged.sources)
    found, details = measures.pair_measures(
        verdicts, gaps, judged.labels, judged.segments(), bootstrap
    )
    points = Points("rankings", first - second, judged.labels, metric.higher_is_better)
    return Evidence(*_identity(metric, rows), points, found, details | {"pairs": len(judged)})


def on_systems(
    metric: Metric, rows: np.ndarray, human: np.ndarray, bootstrap: Bootstrap
) -> Evidence:
    """From the `(systems, segments, width)` rows of whole outputs, and one human score for each."""

    def scores(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        corpus = _direction(metric) * metric.score_rows(np.tensordot(counts, rows, (1, 1)))
        return corpus, np.broadcast_to(human, corpus.shape)

    found = measures.system_measures(scores, rows.shape[:2], bootstrap)
    points = Points("systems", metric.score_rows(rows.sum(axis=1)), human, metric.higher_is_better)
    return Evidence(*_identity(metric, rows[0]), points, found)


def _on_rated_systems(
    metric: Metric, rows: np.ndarray, judged: Scores, bootstrap: Bootstrap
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
        corpus[present] = _direction(metric) * metric.score_rows(totals[present][:, 2:])
        human[present] = totals[present][:, 0] / totals[present][:, 1]
        return corpus, human

    found = measures.system_measures(scores, shape, bootstrap)
    cells, size = systems * shape[1] + segments, shape[0] * shape[1]
    if 2 * len(np.unique(cells)) >= size:  # Paired tests need systems rated on the same segments.
        ratings = np.bincount(cells, minlength=size)
        metric_grid, human_grid = (
            (np.bincount(cells, side, size) / np.where(ratings, ratings, np.nan)).reshape(shape)
            for side in (_direction(metric) * metric.score_rows(rows), judged.scores)
        )
        found["soft_pairwise_accuracy"] = measures.soft_measure(metric_grid, human_grid, bootstrap)
    return found


def _direction(metric: Metric) -> int:
    return 1 if metric.higher_is_better else -1


def _identity(metric: Metric, rows: np.ndarray) -> tuple[str, str]:
    return metric.score_total(rows.sum(axis=0)).name, str(metric.get_signature())

"""Ranks many systems: intervals, a test of every pair, and WMT's rank ranges and clusters.

Each pair gets the approximate randomisation test of `paired_test`, and all pairs share one set of
coin flips. That keeps the dependence between pairs, so the step-down maxT method of Westfall and
Young (1993) can correct for their number: among systems of equal quality, the chance that any pair
has p < .05 is about 5%.
"""

import os
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from vecmetric.core import resampling
from vecmetric.core.metric import Metric, Streams, Texts
from vecmetric.core.ranking_tables import format_rankings
from vecmetric.io.structured.pairs import is_language_pair
from vecmetric.text.languages import streams_language

__all__ = ["RankedSystem", "Ranking", "format_rankings", "rank", "rank_rows", "short_names"]

Labels = Sequence[Hashable]

SIGNIFICANCE_LEVEL = 0.05
SAMPLES = 1000
# Every pair's resamples are held at once: 160 MB for this many systems.
MOST_SYSTEMS = 200
# Fewer groups than this are taken for domains. Resampling so few could hardly reach p < .05.
FEWEST_DOCUMENTS = 10
# Score differences closer than this are rounding error, and count as ties.
_TIE = 1e-9
# A longer name crowds a table, so it also loses shared words between underscores and hyphens.
_LONG_NAME = 24


@dataclass(frozen=True)
class RankedSystem:
    """One line of a ranking."""

    name: str
    index: int
    """Its place among the systems as they were given, from 0."""
    score: float
    ci: float
    """Half the width of the score's 95% bootstrap interval."""
    best_rank: int
    """1 plus the number of systems that are significantly better."""
    worst_rank: int
    """The number of systems, less those that are significantly worse."""
    cluster: int
    """From 1. Each system of a cluster is significantly better than all in later clusters."""

    @property
    def rank_range(self) -> str:
        """Such as `1` or `2-4`."""
        return "-".join(map(str, dict.fromkeys([self.best_rank, self.worst_rank])))


@dataclass(frozen=True, eq=False)
class Ranking:
    """Systems from best to worst under one metric."""

    metric: str
    """The name of the metric's scores."""
    systems: list[RankedSystem]
    p_values: np.ndarray
    """`(systems, systems)`, in the order of `systems`: two-sided, and corrected for all pairs."""
    unit: str
    """What was resampled: "segment" or "document"."""
    units: int
    """How many of those there are."""
    signature: str = ""

    def format(self, style: str = "text", width: int = 1) -> str:
        """The table, as "text", "json", "markdown" or "latex", with `width` decimal places."""
        return format_rankings([self], style, width)

    def __str__(self) -> str:
        return self.format()

    def p_value(self, first: str, second: str) -> float:
        """The corrected p-value of the difference between two systems, by their names."""
        place = {system.name: i for i, system in enumerate(self.systems)}
        return float(self.p_values[place[first], place[second]])


def rank(
    metric: Metric,
    systems: Mapping[str, Texts],
    references: Streams | None = None,
    *,
    sources: Texts | None = None,
    groups: Labels | None = None,
    documents: Labels | None = None,
) -> Ranking:
    """Rank `{name: hypotheses}`. References are `[stream][segment]`, or `None` for the cache.

    `documents` has a label for each segment. Whole documents are then resampled, since a system
    that does well on one sentence tends to do well on the next. Without it, `groups` serve as the
    documents if there are ten or more of them, and they are not language pairs.
    """
    if not isinstance(metric, Metric) or not isinstance(systems, Mapping):
        raise TypeError("call rank(metric, {name: hypotheses}, references) with a vecmetric metric")
    check_system_count(len(systems))
    metric = metric.for_language("" if metric.trg_lang else streams_language(references))
    rows = metric.system_statistics(list(systems.values()), references, sources=sources)
    ranking = rank_rows(metric, rows, list(systems), groups=groups, documents=documents)
    return replace(ranking, signature=metric.get_signature().format())


def rank_rows(
    metric: Metric,
    rows: np.ndarray,
    names: Sequence[str],
    *,
    groups: Labels | None = None,
    documents: Labels | None = None,
) -> Ranking:
    """`rank` on the rows `(systems, n, width)` from `metric.system_statistics`."""
    rows = np.asarray(rows)
    if rows.ndim != 3 or len(rows) != len(names):
        raise ValueError(f"the rows have shape {rows.shape}: expected ({len(names)}, n, width)")
    check_system_count(len(names))
    totals = [metric.score_total(total) for total in rows.sum(axis=1)]
    scores = np.array([total.score for total in totals])
    order = np.argsort(-scores if metric.higher_is_better else scores, kind="stable")
    if (documents := resampled_documents(groups, documents)) is not None:
        rows = _document_rows(rows, documents)
    units = metric.counted_segments(rows)[order].swapaxes(0, 1)

    resampled = metric.score_rows(resampling.bootstrap_totals(units, SAMPLES, resampling.seed()))
    p_values = _all_pairs(metric, units)
    beats = np.triu(p_values < SIGNIFICANCE_LEVEL)
    clusters = np.cumsum([beats[:place, place:].all() for place in range(len(order))])
    systems = [
        RankedSystem(
            names[index],
            index,
            float(scores[index]),
            resampling.mean_and_interval(resampled[:, place])[1],
            best_rank=1 + int(beats[:, place].sum()),
            worst_rank=len(order) - int(beats[place].sum()),
            cluster=int(clusters[place]),
        )
        for place, index in enumerate(order.tolist())
    ]
    unit = "segment" if documents is None else "document"
    return Ranking(totals[0].name, systems, p_values, unit, len(units))


def resampled_documents(groups: Labels | None, documents: Labels | None) -> Labels | None:
    """The labels whose segments `rank` resamples together, or `None` for single segments."""
    if documents is not None or groups is None:
        return documents
    names = set(map(str, groups))
    return None if len(names) < FEWEST_DOCUMENTS or all(map(is_language_pair, names)) else groups


def check_system_count(count: int) -> None:
    if not 1 <= count <= MOST_SYSTEMS:
        raise ValueError(f"a ranking takes from 1 to {MOST_SYSTEMS} systems, and there are {count}")


def short_names(paths: Sequence[str]) -> list[str]:
    """Distinct names for distinct files: the paths, less the beginning and end that all share.

    `runs/a/test.de` and `runs/b/test.de` become `a` and `b`.
    """
    if len(paths) == 1:
        return [os.path.splitext(os.path.basename(paths[0]))[0]]
    files = [os.path.abspath(path) for path in paths]
    # A suffix goes only if all share it. The dot in a version, as in Claude-3.5, separates nothing.
    names = _without_shared(files, r"[/\\]|(?<!\d)\.|\.(?!\d)", 0)
    if max(map(len, names)) > _LONG_NAME:
        names = _without_shared(names, r"[-_]", 1)  # Keeping one word gives checkpoint_10000.
    return names if all(names) and len(set(names)) == len(paths) else list(paths)


def _without_shared(names: list[str], separator: str, kept: int) -> list[str]:
    """The names less the words that all start or end with, but for `kept` of the first kind."""
    parts = [re.split(f"({separator})", name) for name in names]  # Words are at even places.
    spare = min(map(len, parts)) // 2  # One word of each name must stay.
    end = min(spare, _shared_length([own[::-1] for own in parts]) // 2)
    start = max(0, min(spare - end, _shared_length(parts) // 2) - kept)
    return ["".join(own[2 * start : len(own) - 2 * end]) for own in parts]


def _shared_length(lists: list[list[str]]) -> int:
    """The number of items with which all the lists begin."""
    return sum(1 for _ in takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False)))


def _document_rows(rows: np.ndarray, documents: Labels) -> np.ndarray:
    """`(systems, documents, width)`: the sum of each document's rows."""
    if isinstance(documents, str) or len(documents) != rows.shape[1]:
        raise ValueError(
            f"there are {rows.shape[1]} segments but {len(documents)} labels of documents or "
            "groups: give a list with one label for each segment"
        )
    places: dict[Hashable, int] = {}
    numbers = [places.setdefault(label, len(places)) for label in documents]
    sums = np.zeros((len(places), len(rows), rows.shape[2]), rows.dtype)
    np.add.at(sums, numbers, rows.swapaxes(0, 1))
    return sums.swapaxes(0, 1)


def _all_pairs(metric: Metric, units: np.ndarray) -> np.ndarray:
    """`(systems, systems)` corrected p-values, from rows laid out `(units, systems, width)`."""
    count = units.shape[1]
    p_values = np.ones((count, count))
    if count == 1:
        return p_values
    swapped = resampling.coin_totals(units, SAMPLES, np.random.default_rng(resampling.seed()))
    # A first trial that swaps nothing gives the observed differences.
    swapped = np.concatenate([np.zeros_like(swapped[:1]), swapped])
    totals = units.sum(axis=0)
    differences = []
    for i in range(count - 1):
        moved = swapped[:, i + 1 :] - swapped[:, i : i + 1]
        first, second = totals[i] + moved, totals[i + 1 :] - moved
        differences.append(np.abs(metric.score_rows(first) - metric.score_rows(second)))
    pairs = np.triu_indices(count, 1)
    p_values[pairs] = p_values.T[pairs] = _step_down(np.concatenate(differences, axis=1))
    return p_values


def _step_down(differences: np.ndarray) -> np.ndarray:
    """Each pair's corrected p-value, from absolute differences `(trials, pairs)`.

    The first trial is the observed one. With t = difference / its root mean square over the trials,
    a pair's p-value is the share of trials in which it, or a pair with a smaller observed t,
    reaches its observed t. No pair gets a smaller p-value than one with a larger observed t.
    """
    if not np.isfinite(differences).all():
        raise ValueError("the metric gave a score that is not a finite number, so no test applies")
    differences[differences < _TIE] = 0
    spread = np.maximum(np.sqrt(np.mean(differences**2, axis=0)), _TIE)
    order = np.argsort(differences[0] / spread)
    largest = np.maximum.accumulate((differences / spread)[:, order], axis=1)
    shares = np.mean(largest >= largest[0] - _TIE / spread[order], axis=0)
    return np.maximum.accumulate(shares[::-1])[::-1][np.argsort(order)]

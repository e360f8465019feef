"""Any metrics against any judgments, beside the baselines."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from vecmetric.core import inputs, resampling
from vecmetric.core.metric import Metric, Streams, Texts, check_metric, check_reference_free
from vecmetric.core.result_names import distinct_names
from vecmetric.correlation import evidence, selection
from vecmetric.correlation.evidence import Evidence
from vecmetric.correlation.measures import FEWEST_SYSTEMS, MOST_SYSTEMS, Bootstrap, Measure
from vecmetric.correlation.results import Agreement, Correlations, estimate
from vecmetric.io.judgments import Judgments, Scores, judgment_sets, read_judgments
from vecmetric.metrics import make_metric
from vecmetric.metrics.lexical.bleu import baseline_bleu
from vecmetric.text.language_pairs import standard_pair
from vecmetric.text.languages import (
    base_language,
    language_tokenizer,
    streams_language,
    target_language,
)

Metrics = str | Metric | Sequence[str | Metric] | Callable[[str], Sequence[Metric]]
Data = Judgments | str | os.PathLike[str]

BASELINES = ("sentbleu", "chrf")
_FEWEST_RESAMPLES = 100  # With fewer, the ends of a 95% interval rest on one or two resamples.
_FILE = str | os.PathLike


@dataclass(frozen=True)
class _Group:
    """The evidence for the chosen metrics, then for the baselines, on one language pair."""

    data: str
    language_pair: str
    judgments: int
    chosen: list[Evidence]
    baselines: list[Evidence]


def correlate(
    metrics: Metrics,
    judgments: Data | Sequence[Data] | Mapping[str, Data],
    *,
    baselines: Metrics = BASELINES,
    columns: str | Sequence[str] = (),
    exclude_systems: str | Sequence[str] = (),
    language_pair: str = "",
    margin: float = 0.0,
    resamples: int = 1000,
) -> Correlations:
    """How well each metric agrees with each language pair of each set of judgments, or file.

    A metric given by name is built for each pair's target language; an object, or a function from
    a language pair to metrics, serves too. BLEU and TER get a tokenizer for a script without
    spaces, unless one was chosen. `language_pair` is for judgments that name none. Human scores
    less than `margin` apart are a tie when they are paired. Several sets of one kind get a last
    row each with their mean. `resamples=0` skips intervals and tests. Judgments without references
    leave out the baselines that need them.

    `columns` names further baselines among `Scores.columns`, such as a published metric's scores.
    Rows with no value there are left out for every metric. So are the systems that match a pattern
    of `exclude_systems`, such as "ref*".
    """
    if not margin >= 0:
        raise ValueError(f"margin should be 0 or more, not {margin}")
    bootstraps, sides = _bootstraps(resamples), [_builder(metrics), _builder(baselines)]
    columns, excluded = ([v] if isinstance(v, str) else [*v] for v in (columns, exclude_systems))
    named, groups = _named(judgments), []
    selection.check_choices([whole for _, whole in named], columns, excluded)
    for data, whole in named:
        for own_pair, judged in whole.by_language_pair().items():
            pair, bootstrap = own_pair or standard_pair(language_pair), next(bootstraps)
            published = []
            if isinstance(judged, Scores):
                judged, present = selection.select(data, judged, columns, excluded)
                scored = [evidence.by_column(name, judged.columns[name]) for name in present]
                published = [evidence.on_scores(s, judged, margin, bootstrap) for s in scored]
            references = [judged.references] if judged.references else None
            chosen, beside = (
                [evidence.on_judgments(metric, judged, margin, bootstrap) for metric in side]
                for side in _for_test_set(sides, pair, references)
            )
            groups.append(_Group(data, pair, len(judged), chosen, beside + published))
    rows = [row for group in groups for row in _rows(group)]
    for kind in ("scores", "rankings"):
        alike = [g for g in groups if any(e.points.kind == kind for e in g.chosen + g.baselines)]
        if len(alike) > 1:
            rows += _rows(_mean_group(alike, kind), plotted=False)
    return Correlations(rows)


def correlate_systems(
    metrics: Metrics,
    human_scores: Mapping[str, float],
    systems: Mapping[str, Texts],
    references: Streams | None = None,
    *,
    sources: Texts | None = None,
    baselines: Metrics = BASELINES,
    language_pair: str = "",
    resamples: int = 1000,
) -> Correlations:
    """Corpus scores of whole outputs against one human score per system, matched by name.

    The resamples redraw the segments that the metric sees; the human scores stay fixed.
    """
    if missing := [name for name in systems if name not in human_scores]:
        raise ValueError(
            f"there is no human score for {', '.join(missing)}: "
            f"the scored systems are {', '.join(human_scores)}"
        )
    if not FEWEST_SYSTEMS <= len(systems) <= MOST_SYSTEMS:
        raise ValueError(f"give {FEWEST_SYSTEMS} to {MOST_SYSTEMS} systems, not {len(systems)}")
    human = np.array([human_scores[name] for name in systems], np.float64)
    if not np.isfinite(human).all():
        raise ValueError(f"the human scores should be finite numbers, not {human.tolist()}")
    bootstrap, language_pair = next(_bootstraps(resamples)), standard_pair(language_pair)

    def run(metric: Metric) -> Evidence:
        rows = metric.system_statistics(list(systems.values()), references, sources=sources)
        return evidence.on_systems(evidence.by_metric(metric, rows), human, bootstrap)

    ready = _for_test_set([_builder(metrics), _builder(baselines)], language_pair, references)
    chosen, beside = (list(map(run, side)) for side in ready)
    return Correlations(_rows(_Group("system scores", language_pair, len(human), chosen, beside)))


def _for_test_set(
    sides: list[Callable[[str], Sequence[Metric]]], pair: str, references: Streams | None
) -> list[list[Metric]]:
    """The chosen metrics and the baselines, with tokenizers for the language or the script."""
    language = base_language(target_language(pair))
    if not language_tokenizer(language):
        language = streams_language(references)
    chosen, baselines = (
        [metric.for_language(language).for_segments() for metric in side(pair)] for side in sides
    )
    if references is not None:
        return [chosen, baselines]
    check_reference_free(chosen)
    return [chosen, [metric for metric in baselines if not metric.needs_references]]


def _bootstraps(resamples: int) -> Iterator[Bootstrap]:
    """Independent draws for each group, so that a mean over groups has the right spread."""
    if resamples and resamples < _FEWEST_RESAMPLES:
        raise ValueError(f"resamples should be 0, or {_FEWEST_RESAMPLES} or more, not {resamples}")
    root = np.random.SeedSequence(resampling.seed())
    while True:
        yield Bootstrap(resamples, root.spawn(1)[0])


def _builder(metrics: Metrics) -> Callable[[str], Sequence[Metric]]:
    if callable(metrics) and not isinstance(metrics, type):
        return metrics
    listed = list(map(check_metric, metrics if isinstance(metrics, list | tuple) else [metrics]))

    @cache
    def build(key: str, language: str) -> Metric:
        if key.lower() == "sentbleu":
            return baseline_bleu(language)
        return make_metric(key, trg_lang=language)

    return lambda pair: [
        build(metric, target_language(pair)) if isinstance(metric, str) else metric
        for metric in listed
    ]


def _named(judgments: Any) -> list[tuple[str, Judgments]]:
    """Every set with its name. Files are all read before any is scored, so a bad one fails fast."""
    if isinstance(judgments, Mapping):
        named = [(str(name), item) for name, item in judgments.items()]
    else:
        if isinstance(judgments, Judgments | _FILE):
            judgments = [judgments]
        items = inputs.as_list(judgments, "judgments", "judgments, files, or a list of those")
        named = [
            (os.fspath(item) if isinstance(item, _FILE) else f"set {number}", item)
            for number, item in enumerate(items, 1)
        ]
    if not named:
        raise ValueError("judgments is empty")
    return [
        (name, read_judgments(item) if isinstance(item, _FILE) else judgment_sets([item])[0])
        for name, item in named
    ]


def _rows(group: _Group, *, plotted: bool = True) -> list[Agreement]:
    """One row for each distinct metric. Those that are not baselines are tested against them."""
    baselines = {(e.name, e.signature): e for e in group.baselines}
    chosen = {(e.name, e.signature): e for e in group.chosen}
    tested = [e for key, e in chosen.items() if key not in baselines]
    everything = [*tested, *baselines.values()]
    if not everything:
        raise ValueError("there is no metric to judge: name at least one")
    named = dict(zip(distinct_names([e.name for e in everything]), everything, strict=True))
    rows = []
    for place, (name, own) in enumerate(named.items()):
        against = list(named.items())[len(tested) :] if place < len(tested) else []
        estimates = {
            key: estimate(key, measure, {other: e.measures[key] for other, e in against})
            for key, measure in own.measures.items()
        }
        signature, points = (own.signature, own.points) if plotted else (None, None)
        where = group.data, group.language_pair, group.judgments
        rows.append(Agreement(*where, name, signature, estimates, own.details, points))
    return rows


def _mean_group(groups: list[_Group], kind: str) -> _Group:
    """Equal weight for each group, as in WMT, on the statistics and baselines that all have."""

    def mean(parts: tuple[Evidence, ...]) -> Evidence:
        measures = {
            key: Measure(
                float(np.mean([part.measures[key].value for part in parts])),
                np.mean([part.measures[key].resampled for part in parts], axis=0),
            )
            for key in parts[0].measures
            if all(key in part.measures for part in parts)
        }
        names = {part.name for part in parts}  # A name can show its language in brackets.
        name = parts[0].name if len(names) == 1 else parts[0].name.partition("[")[0]
        return Evidence(name, " ".join(p.signature for p in parts), parts[0].points, measures)

    def by_name(group: _Group) -> dict[str, Evidence]:
        names = distinct_names(e.name.partition("[")[0] for e in group.baselines)
        return dict(zip(names, group.baselines, strict=True))

    baselines = list(map(by_name, groups))  # A set may lack references, or a column.
    common = [name for name in baselines[0] if all(name in own for own in baselines)]
    return _Group(
        f"mean of {len(groups)} sets of {kind}",
        "",
        sum(group.judgments for group in groups),
        [mean(parts) for parts in zip(*(group.chosen for group in groups), strict=True)],
        [mean(tuple(own[name] for own in baselines)) for name in common],
    )

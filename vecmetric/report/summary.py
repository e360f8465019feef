"""Scores every system: whole, with its rank, by group, and segment by segment."""

import logging
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vecmetric.core import inputs
from vecmetric.core.metric import Metric, Streams, Texts, check_reference_free
from vecmetric.core.result_names import distinct_names
from vecmetric.metrics import KEYS
from vecmetric.metrics.lexical.bleu import BLEU, baseline_bleu
from vecmetric.ranking import RankedSystem, Ranking, rank_rows
from vecmetric.text.languages import base_language, language_tokenizer, script_language

TIE = 0.01
"""Segment scores this close are equal: float32 gives no more."""
MOST_SYSTEMS = 100

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SegmentScores:
    """One metric's `(systems, n)` scores."""

    metric: Metric
    name: str
    scores: np.ndarray

    @property
    def sign(self) -> int:
        return 1 if self.metric.higher_is_better else -1

    @cached_property
    def digits(self) -> int:
        """Decimal places: one, as the command prints, but three for a user's scale of 0 to 1."""
        return 3 if self.metric.key not in KEYS and np.abs(self.scores).max() <= 1 else 1


@dataclass(frozen=True)
class Column(SegmentScores):
    """One of the metrics that were asked for. `group_scores` is `(groups, systems)`."""

    signature: str
    ranking: Ranking
    group_scores: np.ndarray

    @cached_property
    def results(self) -> list[RankedSystem]:
        """The ranking's lines, in the order in which the systems were given."""
        return sorted(self.ranking.systems, key=lambda system: system.index)

    @cached_property
    def p_values(self) -> np.ndarray:
        """`(systems, systems)`, in the order in which the systems were given."""
        places = np.argsort([system.index for system in self.ranking.systems])
        return self.ranking.p_values[np.ix_(places, places)]


@dataclass(frozen=True)
class Summary:
    """System 0 is the baseline. `focus` compares segments, and `bleu` is sentBLEU beside it.

    `bleu` is `None` where there are no references, or where it is the focus itself.
    `groups` holds the segments of each label, and `language` is a BCP 47 tag such as `zh-TW`.
    """

    names: list[str]
    outputs: list[list[str]]
    references: inputs.References | None
    sources: list[str] | None
    groups: dict[str, list[int]]
    columns: list[Column]
    focus: SegmentScores
    bleu: np.ndarray | None
    language: str

    @cached_property
    def wins(self) -> list[list[int]]:
        """`wins[a][b]`: on how many segments system a is better than system b."""
        scores = self.focus.sign * self.focus.scores
        tie = TIE if self.focus.digits == 1 else TIE / 100
        return [(own - scores > tie).sum(axis=1).tolist() for own in scores]


def summarise(
    metrics: Sequence[Metric],
    systems: Mapping[str, Texts],
    references: Streams | None,
    sources: Texts | None,
    groups: Sequence[str] | None,
    documents: Sequence[str] | None,
    trg_lang: str,
) -> Summary:
    if not isinstance(systems, Mapping):
        raise TypeError("systems should be a dict from each system's name to its hypotheses")
    if not 0 < len(systems) <= MOST_SYSTEMS:
        raise ValueError(f"a report compares 1 to {MOST_SYSTEMS} systems, not {len(systems)}")
    metrics = inputs.as_list(metrics, "metrics", "a list of metric objects")
    if not metrics or not all(isinstance(metric, Metric) for metric in metrics):
        raise TypeError(f"metrics should be a list of vecmetric's metric objects: {metrics!r:.80}")
    sentence_bleu: Metric = baseline_bleu(trg_lang)
    outputs = [inputs.check_texts(s, "hypotheses", sys.maxsize) for s in systems.values()]
    checked = None
    if references is not None:
        checked = sentence_bleu.check_corpus(outputs, references, sources).references
    else:
        check_reference_free(metrics)
    language = unspaced = base_language(trg_lang)
    if not language_tokenizer(language):
        unspaced = script_language(checked.texts if checked else outputs[0])
    sentence_bleu, *metrics = (m.for_language(unspaced) for m in [sentence_bleu, *metrics])

    names = distinct_names(map(_printable, systems))
    labels = None if groups is None else _check_labels(groups, len(outputs[0]))
    members: dict[str, list[int]] = {}
    for segment, label in enumerate(labels or ()):
        members.setdefault(label, []).append(segment)

    def column(metric: Metric) -> Column:
        logger.info(f"scoring with {metric.key}")
        rows = metric.system_statistics(outputs, references, sources=sources)
        ranking = rank_rows(metric, rows, names, groups=labels, documents=documents)
        return Column(
            metric,
            ranking.metric,
            metric.score_rows(rows),
            metric.get_signature().format(),
            ranking,
            np.array([metric.score_rows(rows[:, own].sum(axis=1)) for own in members.values()]),
        )

    found = list(map(column, metrics))
    titles = distinct_names(each.name for each in found)
    columns = [replace(each, name=title) for each, title in zip(found, titles, strict=True)]
    focus: SegmentScores = min(
        columns, key=lambda c: (not c.metric.explains, "bleu" in c.metric.key)
    )
    bleu = None
    if checked and focus.metric.key != sentence_bleu.key:
        rows = sentence_bleu.system_statistics(outputs, references)
        bleu = sentence_bleu.score_rows(rows)
        if isinstance(focus.metric, BLEU):  # Corpus BLEU gives every short segment 0.
            name = sentence_bleu.score_total(rows[0, 0]).name
            focus, bleu = SegmentScores(sentence_bleu, name, bleu), None
    # A region or script stays in the tag, since it chooses the fonts.
    details = re.split("[-_]", trg_lang.strip())[1:] if language else []
    return Summary(
        names,
        outputs,
        checked,
        None if sources is None else inputs.as_list(sources, "sources"),
        members,
        columns,
        focus,
        bleu,
        "-".join([language or unspaced, *details]),
    )


def _check_labels(groups: Sequence[str], segments: int) -> list[str]:
    labels = inputs.as_list(groups, "groups", "a list with one label for each segment")
    if len(labels) != segments:
        raise ValueError(
            f"there are {segments} segments but {len(labels)} group labels: give one label for "
            "each segment"
        )
    return list(map(str, labels))


def _printable(name: object) -> str:
    return "".join(c if c.isprintable() else " " for c in str(name))

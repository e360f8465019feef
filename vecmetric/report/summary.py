"""Scores every system: whole, with intervals and tests, and segment by segment."""

import logging
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vecmetric.core import inputs
from vecmetric.core.metric import Metric, Streams, Texts, check_reference_free
from vecmetric.core.result_names import distinct_names
from vecmetric.metrics.lexical.bleu import BLEU, baseline_bleu
from vecmetric.significance import Result, paired_results, paired_signature
from vecmetric.text.languages import base_language, language_tokenizer, script_language

RESAMPLES = 1000
TIE = 0.01
"""Segment scores this close are equal: float32 gives no more."""
MOST_SYSTEMS = 100

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Column:
    """One metric: a `Result` for each system, and its `(systems, n)` segment scores."""

    metric: Metric
    name: str
    signature: str
    results: list[Result]
    scores: np.ndarray

    @property
    def sign(self) -> int:
        return 1 if self.metric.higher_is_better else -1

    @property
    def best(self) -> float:
        return self.sign * max(self.sign * result.score for result in self.results)


@dataclass(frozen=True)
class Summary:
    """System 0 is the baseline. `focus` compares segments, and `bleu` is sentBLEU beside it.

    `bleu` is `None` where there are no references.
    """

    names: list[str]
    outputs: list[list[str]]
    references: inputs.References | None
    sources: list[str] | None
    columns: list[Column]
    focus: Column
    bleu: np.ndarray | None
    language: str

    @property
    def gains(self) -> np.ndarray:
        """`(systems, n)`: by how much each segment is better than the baseline's."""
        return self.focus.sign * (self.focus.scores - self.focus.scores[0])

    @property
    def outcomes(self) -> list[list[int]]:
        """For each system, its wins, ties and losses against the baseline."""
        gains = self.gains
        return np.sum([gains > TIE, np.abs(gains) <= TIE, gains < -TIE], axis=2).T.tolist()


def summarise(
    metrics: Sequence[Metric],
    systems: Mapping[str, Texts],
    references: Streams | None,
    sources: Texts | None,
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

    def column(metric: Metric) -> Column:
        logger.info(f"scoring with {metric.key}")
        rows = metric.system_statistics(outputs, references, sources=sources)
        return Column(
            metric,
            metric.score_total(rows[0].sum(axis=0)).name,
            str(paired_signature(metric, "bs", RESAMPLES)),
            paired_results(metric, rows, "bs", RESAMPLES),
            metric.score_rows(rows),
        )

    found = list(map(column, metrics))
    names = distinct_names(each.name for each in found)
    columns = [replace(each, name=name) for each, name in zip(found, names, strict=True)]
    focus = min(columns, key=lambda c: (not c.metric.explains, "bleu" in c.metric.key))
    if isinstance(focus.metric, BLEU):  # Corpus BLEU gives every short segment 0.
        focus = column(sentence_bleu)
    rows = sentence_bleu.system_statistics(outputs, references) if checked else None
    return Summary(
        ["".join(c if c.isprintable() else " " for c in str(name)) for name in systems],
        outputs,
        checked,
        None if sources is None else inputs.as_list(sources, "sources"),
        columns,
        focus,
        None if rows is None else sentence_bleu.score_rows(rows),
        language or unspaced,
    )

"""The segments that the page can show, and the errors in their outputs."""

import logging
import re
from itertools import zip_longest
from typing import Any
from unicodedata import normalize

import numpy as np

from vecmetric.core.error_spans import ErrorSpan
from vecmetric.core.explanation import Explanation
from vecmetric.report.summary import Summary
from vecmetric.report.tables import shortened
from vecmetric.text.languages import script_language

# This bounds the page's size, and so the time that it takes to open.
_LISTED_BYTES = 12_000_000
# Explanations hold an object for every word, so only this many are kept at once.
_EXPLAINED_AT_ONCE = 2000

logger = logging.getLogger(__name__)


def list_segments(summary: Summary) -> dict[str, Any]:
    """What the page's script reads. Lists by segment follow `numbers`, which count from 1."""
    focus, bleu = summary.focus, summary.bleu
    disagreement = None
    if bleu is not None:
        disagreement = _percentiles(focus.sign * focus.scores) - _percentiles(bleu)
    kept = _kept_segments(summary, disagreement)

    def texts(column: list[str]) -> list[str]:
        return [normalize("NFC", column[segment]) for segment in kept]

    outputs, sources = list(map(texts, summary.outputs)), summary.sources and texts(summary.sources)
    references = [
        [normalize("NFC", text) for text in summary.references[segment]]
        if summary.references
        else []
        for segment in kept
    ]
    group_of = {s: group for group, own in enumerate(summary.groups.values()) for s in own}
    return {
        "focus": {"name": focus.name, "sign": focus.sign, "digits": focus.digits},
        "language": summary.language,
        "sourceLanguage": script_language(sources or []),
        "numbers": [segment + 1 for segment in kept],
        "groupOf": [group_of[segment] for segment in kept] if group_of else None,
        "sources": sources,
        "references": references,
        "outputs": outputs,
        "scores": shortened(focus.scores[:, kept], focus.digits),
        "bleu": None if bleu is None else shortened(bleu[:, kept], 1),
        "disagreement": None if disagreement is None else disagreement[:, kept].round().tolist(),
        "omitsFromSource": not focus.metric.needs_references,
        "errors": _errors(focus.metric, outputs, references, sources),
    }


def _percentiles(scores: np.ndarray) -> np.ndarray:
    """Each score's place among all of them, from 0 to 100: metrics differ in their scales."""
    scores = scores.round(3)  # Rounding error must not part equal scores.
    ordered = np.sort(scores, axis=None)
    below, up_to = ordered.searchsorted(scores), ordered.searchsorted(scores, "right")
    return 50 * (below + up_to) / scores.size


def _kept_segments(summary: Summary, disagreement: np.ndarray | None) -> list[int]:
    """The segments that fit the page, at least one: first those near either end of its orders."""
    scores = summary.focus.scores
    orders = [scores, scores[1:] - scores[0], *([] if disagreement is None else [disagreement])]
    ranks = np.concatenate(orders).argsort(axis=1, kind="stable").argsort(axis=1)
    order = np.minimum(ranks, ranks.shape[1] - 1 - ranks).min(axis=0).argsort(kind="stable")
    # An output's scores take about 20 bytes, and references and source about two more outputs.
    sizes = np.array(
        [[len(text.encode(errors="replace")) + 20 for text in output] for output in summary.outputs]
    )
    segment_sizes = sizes.sum(axis=0) + 2 * np.median(sizes, axis=0)
    count = max(1, segment_sizes[order].cumsum().searchsorted(_LISTED_BYTES))
    return np.sort(order[:count]).tolist()


def _errors(
    metric: Any, outputs: list[list[str]], references: list[list[str]], sources: list[str] | None
) -> list[list[Any]] | None:
    """`[system][segment]`: the spans `[start, end, major, cost]` and each `_omission`.

    Offsets count the code points of the texts as the page holds them.
    """
    if not metric.explains:
        return None
    logger.info("marking errors")
    # Systems often agree on a segment, and such an output is explained once.
    distinct = [
        (segment, text)
        for segment, texts in enumerate(zip(*outputs, strict=True))
        for text in dict.fromkeys(texts)
    ]
    found = {}
    for start in range(0, len(distinct), _EXPLAINED_AT_ONCE):
        part = distinct[start : start + _EXPLAINED_AT_ONCE]
        explanations = metric.explain_corpus(
            [text for _, text in part],
            list(zip_longest(*(references[segment] for segment, _ in part))) or None,
            sources=sources and [sources[segment] for segment, _ in part],
        )
        for key, explanation in zip(part, explanations, strict=True):
            found[key] = (
                [[span.start, span.end, *_weight(span)] for span in explanation.spans],
                [_omission(span, explanation) for span in explanation.omissions],
            )
    return [[found[key] for key in enumerate(output)] for output in outputs]


def _omission(span: ErrorSpan, explanation: Explanation) -> list[Any]:
    """`[text, major, cost]`, and then the words before and after it if the output has it too.

    Where the reference has a word twice and the output once, they show which one is missing.
    """
    omission, text = [span.text, *_weight(span)], explanation.reference_text
    if span.text.casefold() not in explanation.hypothesis_text.casefold():
        return omission
    # About one word: a few characters in a script without spaces, or else up to the next space.
    word = r"\s?\S{0,3}" if script_language([text]) else r"\s?\S{0,20}"
    before, after = (re.findall(word, s)[0] for s in (text[: span.start][::-1], text[span.end :]))
    return [*omission, before[::-1], after]


def _weight(span: ErrorSpan) -> tuple[int, float]:
    return int(span.severity == "major"), round(float(span.cost), 1)

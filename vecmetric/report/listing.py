"""The segments that the page can show, and the words' costs in the most notable of them."""

import logging
from functools import cache
from typing import Any
from unicodedata import normalize

import numpy as np

from vecmetric.core.explanation import Explanation
from vecmetric.report.summary import Summary

# These bound the page's size, and so the time that it takes to open.
_LISTED_BYTES = 12_000_000
_EXPLAINED_BYTES = 800_000
_EXPLAINED_BYTES_BY_ENCODER = 200_000  # It runs once more for each explanation.
_LEAST_COST = 0.2  # Words that cost fewer points are not marked.

logger = logging.getLogger(__name__)


def list_segments(summary: Summary) -> dict[str, Any]:
    """What the page's script reads. Lists by segment follow `numbers`, which count from 1."""
    own = summary.focus.sign * summary.focus.scores
    bleu = own if summary.bleu is None else summary.bleu  # The page then hides these columns.
    disagreement = _percentiles(own) - _percentiles(bleu)
    places = _places(summary, disagreement)
    sizes = np.array(
        [[len(text.encode(errors="replace")) + 20 for text in output] for output in summary.outputs]
    )
    # A segment's references and source take about as much space as two more outputs.
    segment_sizes = sizes.sum(axis=0) + 2 * np.median(sizes, axis=0)
    kept = np.sort(_within(places.min(axis=0), segment_sizes, _LISTED_BYTES)).tolist()

    def texts(column: list[str]) -> list[str]:
        return [normalize("NFC", column[segment]) for segment in kept]

    def numbers(scores: np.ndarray) -> list[list[float]]:
        return scores[:, kept].round(2).tolist()

    alternatives = [summary.references[segment] if summary.references else [] for segment in kept]
    return {
        "names": summary.names,
        "sign": summary.focus.sign,
        "numbers": [segment + 1 for segment in kept],
        "sources": summary.sources and texts(summary.sources),
        "references": [[normalize("NFC", text) for text in own] for own in alternatives],
        "outputs": list(map(texts, summary.outputs)),
        "scores": numbers(summary.focus.scores),
        "bleu": numbers(bleu),
        "disagreement": numbers(disagreement.round()),
        "costs": _costs(summary, kept, places[:, kept], sizes[:, kept]),
    }


def _percentiles(scores: np.ndarray) -> np.ndarray:
    """Each score's place among all of them, from 0 to 100: metrics differ in their scales."""
    scores = scores.round(2)  # Rounding error must not part equal scores.
    ordered = np.sort(scores, axis=None)
    below, up_to = ordered.searchsorted(scores), ordered.searchsorted(scores, "right")
    return 50 * (below + up_to) / scores.size


def _places(summary: Summary, disagreement: np.ndarray) -> np.ndarray:
    """`(systems, n)`: how near the top an output comes in any of the page's ready-made orders."""

    def place(values: np.ndarray) -> np.ndarray:
        ranks = values.argsort(axis=1, kind="stable").argsort(axis=1)
        return np.minimum(ranks, ranks.shape[1] - 1 - ranks)

    gains = summary.gains
    gains[0] = summary.focus.scores[0]  # The baseline alone is listed by its score.
    places = np.minimum(place(gains), place(disagreement))
    places[0] = places.min(axis=0)  # It also stands beside every other system.
    return places


def _within(places: np.ndarray, sizes: np.ndarray, budget: int) -> np.ndarray:
    """The flat indices of the best-placed items whose sizes fit the budget: at least one."""
    order = places.argsort(axis=None, kind="stable")
    return order[: max(1, sizes.ravel()[order].cumsum().searchsorted(budget))]


def _costs(
    summary: Summary, kept: list[int], places: np.ndarray, sizes: np.ndarray
) -> list[dict[int, Any]]:
    """For each system, from a position in `kept` to what `_word_costs` gives."""
    metric: Any = summary.focus.metric
    costs: list[dict[int, Any]] = [{} for _ in summary.outputs]
    if not metric.explains:
        return costs

    @cache
    def explain(text: str, segment: int) -> Any:
        references = summary.references and summary.references[segment]
        source = summary.sources and summary.sources[segment]
        # The spans count characters of the text as the page holds it.
        return _word_costs(metric.explain(normalize("NFC", text), references, source=source))

    budget = _EXPLAINED_BYTES_BY_ENCODER if metric.runs_encoder else _EXPLAINED_BYTES
    chosen = _within(places, sizes, budget).tolist()
    logger.info(f"explaining {len(chosen):,} outputs")
    for system, position in (divmod(index, len(kept)) for index in chosen):
        costs[system][position] = explain(summary.outputs[system][kept[position]], kept[position])
    return costs


def _word_costs(explanation: Explanation) -> Any:
    """The hypothesis's words as `[start, stop, cost, partner]`, and the missing as `[text, cost]`.

    A word bears its partner's cost too, because the page shows each reference only once.
    """
    words = []
    for word in explanation.hypothesis:
        partner = None if word.partner is None else explanation.reference[word.partner]
        cost = word.cost + (partner.cost if partner else 0)
        if cost >= _LEAST_COST:
            words.append([word.start, word.stop, round(cost, 1), partner and partner.text])
    return words, [[w.text, round(w.cost, 1)] for w in explanation.missing if w.cost >= _LEAST_COST]

"""The costs of each pair's tokens, where the tokens stand, and which costs count as errors."""

from collections.abc import Iterator

import numpy as np

from vecmetric.core.error_spans import Thresholds
from vecmetric.formulas.model import PairScores
from vecmetric.metrics.vector.checks.failure import Failure
from vecmetric.text.origins import Spans, original_spans
from vecmetric.text.typography import normalize

THRESHOLDS = {
    "vec": Thresholds(minor=0.8, omission=0.2, major=3.0),
    "fast": Thresholds(minor=0.25, omission=0.6, major=2.0),
    "accurate": Thresholds(minor=0.5, omission=1.0, major=4.0),
    "qe": Thresholds(minor=0.5, omission=1.0, major=4.0),
}
"""For each kind of model. `benchmarks/spans.py` compares other values with people's spans."""

TokenCosts = tuple[np.ndarray, np.ndarray]
"""The `costs` and `partner` of `PairScores`, for one pair."""


def by_pair(scored: PairScores, first: np.ndarray, second: np.ndarray) -> Iterator[TokenCosts]:
    """`scored`, cut into its pairs, whose texts have `first` and `second` tokens."""
    bounds = np.cumsum([0, *first, *second])
    costs = scored.costs.astype(np.float64)
    for k, length in enumerate(first):
        own, other = (slice(*bounds[i : i + 2]) for i in (k, len(first) + k))
        partner = scored.partner[own] - other.start + length, scored.partner[other] - own.start
        yield np.concatenate([costs[own], costs[other]]), np.concatenate(partner)


def located(text: str, spans: Spans) -> Spans:
    """Spans of `normalize(text)` as spans of `text`, which is most often the same string."""
    return spans if normalize(text) == text else original_spans(text, spans)


def located_failures(texts: tuple[str, str], failures: list[Failure]) -> list[Failure]:
    """Failures in the normalised `texts`, as failures in `texts`."""
    found = []
    for side, text in enumerate(texts):
        if own := [failure for failure in failures if failure.side == side]:
            spans = located(text, [(failure.start, failure.stop) for failure in own])
            found += [Failure(side, *span, f.cost) for f, span in zip(own, spans, strict=True)]
    return found

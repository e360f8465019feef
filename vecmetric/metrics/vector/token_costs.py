"""The costs of each pair's tokens, where the tokens stand, and which costs count as errors."""

from collections.abc import Iterator
from itertools import pairwise, starmap

import numpy as np

from vecmetric.core.error_spans import Thresholds
from vecmetric.formulas.model import PairScores
from vecmetric.metrics.vector.checks.failure import Failure
from vecmetric.text.origins import Spans, original_spans
from vecmetric.text.typography import normalize

THRESHOLDS = {
    "vec": Thresholds(minor=0.8, omission=0.2, major=3.0),
    "fast": Thresholds(minor=0.25, omission=0.6, major=2.0),
    "accurate": Thresholds(minor=0.6, omission=1.0, major=4.0),
    "qe": Thresholds(minor=0.6, omission=1.0, major=4.0),
}
"""For each kind of model. `benchmarks/spans.py` compares other values with people's spans."""

TokenCosts = tuple[np.ndarray, np.ndarray]
"""The `costs` and `partner` of `PairScores`, for one pair."""


def by_pair(scored: PairScores, first: np.ndarray, second: np.ndarray) -> Iterator[TokenCosts]:
    """`scored`, cut into its pairs, whose texts have `first` and `second` tokens."""
    lengths = np.concatenate([first, second])
    bounds = np.concatenate([[0], np.cumsum(lengths)])
    # A pair's own positions start at its hypothesis, and go on in its reference.
    shifts = np.concatenate([first - bounds[len(first) : -1], -bounds[: len(first)]])
    costs, partner = scored.costs.astype(np.float64), scored.partner + np.repeat(shifts, lengths)
    texts = list(starmap(slice, pairwise(bounds.tolist())))
    for own, other in zip(texts, texts[len(first) :], strict=False):
        yield (
            np.concatenate([costs[own], costs[other]]),
            np.concatenate([partner[own], partner[other]]),
        )


def located(text: str, normalized: str, spans: Spans) -> Spans:
    """Spans of `normalized` as spans of `text`, which is most often the same string."""
    return spans if normalized == text else original_spans(text, spans, normalized)


def located_failures(texts: tuple[str, str], failures: list[Failure]) -> list[Failure]:
    """Failures in the normalised `texts`, as failures in `texts`."""
    found = []
    for side, text in enumerate(texts):
        if own := [failure for failure in failures if failure.side == side]:
            spans = located(
                text, normalize(text), [(failure.start, failure.stop) for failure in own]
            )
            found += [Failure(side, *span, f.cost) for f, span in zip(own, spans, strict=True)]
    return found

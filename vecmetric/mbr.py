"""Minimum Bayes risk decoding: picks the candidate that agrees best with all the candidates."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from vecmetric.core import inputs
from vecmetric.core.blocks import aligned, batches, block_size, text_size
from vecmetric.core.metric import Metric
from vecmetric.parallel.cluster import ordered_map
from vecmetric.text.languages import script_language
from vecmetric.text.typography import plain_characters

# The most pairwise scores held at once.
_CELLS = 1 << 22
# Expected scores closer than this differ by rounding alone.
_TIE = 1e-9

_Group = tuple[list[str], str | None]


class Choice(NamedTuple):
    """The chosen candidate, its place among its source's candidates from 0, its expected score."""

    text: str
    candidate: int
    score: float


def expected_scores(
    metric: Metric, candidates: Sequence[str], *, source: str | None = None
) -> np.ndarray:
    """`(n,)`: each candidate's mean score with each of the n, itself too, as the reference.

    BLEU gets effective order. BLEU, sentBLEU and TER get a tokenizer for the candidates' script.
    A metric that needs no references scores each candidate against the source alone.
    """
    texts = _check_candidates(metric, candidates, "candidates")
    if not metric.needs_references:
        return metric.pairwise_scores(texts, texts[:1], source=source)[:, 0]
    if metric.follows_script:
        metric = metric.for_language(script_language(texts))
    metric = metric.for_segments()
    step = max(1, _CELLS // len(texts))
    return np.concatenate(
        [
            metric.pairwise_scores(texts[start : start + step], texts, source=source).mean(axis=1)
            for start in range(0, len(texts), step)
        ]
    )


def select(
    metric: Metric,
    candidates: Iterable[Sequence[str]],
    *,
    sources: Iterable[str] | None = None,
    client: Any = None,
) -> Generator[Choice, None, None]:
    """The best candidate of each source, lazily and in order. The earliest wins a tie.

    A blank is chosen only where all are blank. `candidates` is `[source][candidate]`, and is read
    once. `client` is a `distributed.Client` whose workers do the work.
    """
    checked = (
        _check_candidates(metric, texts, f"candidates[{index}]")
        for index, texts in enumerate(candidates)
    )
    groups: Iterable[Any] = (
        zip(checked, repeat(None))
        if sources is None
        else aligned([("candidates", checked), ("sources", sources)])
    )
    work = batches(groups, block_size([metric]), _work_size)
    with closing(ordered_map(_choose_each, metric, work, client)) as results:
        for choices in results:
            yield from choices


def _check_candidates(metric: Metric, candidates: Any, what: str) -> list[str]:
    texts = inputs.check_texts(candidates, what, metric.max_characters)
    if not texts:
        raise ValueError(f"{what} is empty: every source needs at least one candidate")
    return texts


def _work_size(group: _Group) -> int:
    """The texts' size, once for preparing them, and once more for every eight rivals of a text."""
    texts, _ = group
    return text_size(texts) * (1 + len(texts) // 8)


def _choose_each(metric: Metric, groups: list[_Group]) -> list[Choice]:
    choices = []
    for texts, source in groups:
        scores = expected_scores(metric, texts, source=source)
        gains = scores if metric.higher_is_better else -scores
        # A candidate of invisible characters, such as a zero-width space, is blank too.
        gains = np.where([not plain_characters(text).strip() for text in texts], -np.inf, gains)
        best = int(np.argmax(gains >= gains.max() - _TIE))
        choices.append(Choice(texts[best], best, float(scores[best])))
    return choices

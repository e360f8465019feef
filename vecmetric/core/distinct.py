"""Scoring of rows that repeat, as the translations in human rankings do many times over."""

import numpy as np

from vecmetric.core.metric import Metric


def distinct_statistics(
    metric: Metric, hypotheses: list[str], references: list[str], sources: list[str] | None
) -> np.ndarray:
    """`metric.statistics` with one reference per row. Equal rows are scored once, and so tie."""
    read = sources if metric.needs_source else None
    keys = list(zip(references, read or references, hypotheses, strict=True))
    # Sorted, the rows of one reference fall in one block, where it is prepared once.
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    references, sources, hypotheses = map(list, zip(*places, strict=True))
    rows = metric.statistics(hypotheses, [references], sources=read and sources)
    return rows[[places[key] for key in keys]]

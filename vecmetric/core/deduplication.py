"""Scoring of rows that repeat, as the translations in human rankings do many times over."""

import numpy as np

from vecmetric.core.metric import Metric


def distinct_statistics(
    metric: Metric, hypotheses: list[str], references: list[str] | None, sources: list[str] | None
) -> np.ndarray:
    """`metric.statistics` with one reference per row. Equal rows are scored once, and so tie."""
    if metric.needs_source and sources is None:
        raise ValueError(f"{metric.key} reads the source text: add a src column to the judgments")
    references = references if metric.needs_references else None
    sources = sources if metric.reads_source else None
    blank = [""] * len(hypotheses)
    keys = list(zip(references or blank, sources or blank, hypotheses, strict=True))
    # Sorted, the rows of one reference fall in one block, where it is prepared once.
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    own_references, own_sources, texts = map(list, zip(*places, strict=True))
    rows = metric.statistics(
        texts, references and [own_references], sources=sources and own_sources
    )
    return rows[[places[key] for key in keys]]

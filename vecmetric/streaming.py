"""Scores a corpus block by block: in constant memory, here or on a Dask cluster."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from vecmetric.core import inputs
from vecmetric.core.blocks import Block, aligned, block_size, cut_blocks
from vecmetric.core.metric import Metric, check_reference_free
from vecmetric.parallel.cluster import ordered_map

Lines = Iterable[str]


def corpus_scores(
    metrics: Sequence[Metric],
    hypotheses: Lines,
    references: Sequence[Iterable[str | None]] | None = None,
    *,
    sources: Lines | None = None,
    client: Any = None,
) -> list[Any]:
    """Each metric's `corpus_score`, from iterables that are read once.

    References are `[stream][segment]`, or `None` if no metric needs them.
    With a `distributed.Client`, its workers do the work.
    """
    metrics = inputs.as_list(metrics, "metrics", "a list of metrics")
    blocks = _blocks(metrics, hypotheses, references, sources)
    totals = sum_statistics(block_statistics(metrics, blocks, client))
    if not totals:
        raise ValueError("hypotheses is empty: there is nothing to score")
    return [metric.score_total(total[0]) for metric, total in zip(metrics, totals, strict=True)]


def segment_scores(
    metric: Metric,
    hypotheses: Lines,
    references: Sequence[Iterable[str | None]] | None = None,
    *,
    sources: Lines | None = None,
    client: Any = None,
) -> Iterator[float]:
    """`metric.segment_scores`, lazily and in order. The arguments are those of `corpus_scores`."""
    blocks = _blocks([metric], hypotheses, references, sources)
    for (rows,) in block_statistics([metric], blocks, client):
        yield from metric.score_rows(rows[0]).tolist()


def block_statistics(
    metrics: Sequence[Metric], blocks: Iterable[Block], client: Any = None
) -> Generator[list[np.ndarray], None, None]:
    """For each block, each metric's rows `(systems, segments, width)`.

    The metrics' signatures describe all the blocks so far, wherever they were scored.
    """
    seen: list[set[int]] = [set() for _ in metrics]
    with closing(ordered_map(_score_block, metrics, blocks, client)) as results:
        for rows, reference_counts, had_sources in results:
            for metric, counts, count in zip(metrics, seen, reference_counts, strict=True):
                counts.add(count)
                metric.note_call(count if len(counts) == 1 else -1, had_sources)
            yield rows


def sum_statistics(statistics: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
    """Each metric's totals `(systems, width)` from `block_statistics`; empty for no blocks."""
    totals: list[np.ndarray] = []
    for block in statistics:
        sums = [rows.sum(axis=1) for rows in block]
        totals = [a + b for a, b in zip(totals, sums, strict=True)] if totals else sums
    return totals


def _score_block(
    metrics: Sequence[Metric], block: Block
) -> tuple[list[np.ndarray], list[int], bool]:
    """Each metric's rows, the references per segment that it counts, and whether sources came."""
    try:
        rows = [
            metric.system_statistics(block.systems, block.references or None, sources=block.sources)
            for metric in metrics
        ]
    except (TypeError, ValueError) as error:
        if block.start and "segment" in str(error):
            error.args = (f"{error} (counting from segment {block.start + 1} of the corpus)",)
        raise
    # Not `metric.num_refs`, which another thread of a worker may have just set.
    counts = [
        m.check_references(block.references).count if m.needs_references else 0 for m in metrics
    ]
    return rows, counts, block.sources is not None


def _blocks(
    metrics: Sequence[Metric], hypotheses: Any, references: Any, sources: Any
) -> Iterator[Block]:
    streams = (
        [] if references is None else inputs.as_list(references, "references", "a list of streams")
    )
    if not streams:
        check_reference_free(metrics)
    named = [("hypotheses", hypotheses), *((f"references[{i}]", s) for i, s in enumerate(streams))]
    if sources is not None:
        named.append(("sources", sources))
    for name, stream in named:
        if isinstance(stream, str) or not isinstance(stream, Iterable):
            raise TypeError(
                f"{name} should be an iterable with one string per segment, not a "
                f"{type(stream).__name__}; references are laid out [stream][segment]"
            )
    return cut_blocks(aligned(named), 1, len(streams), block_size(metrics))

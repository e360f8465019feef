"""Scores a corpus block by block: in constant memory, here or on a Dask cluster."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from vecmetric.core import inputs
from vecmetric.core.blocks import Block, aligned, block_size, cut_blocks
from vecmetric.core.mean_metric import MeanMetric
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
    labelled = ((block, [""] * block.segments) for block in blocks)
    return statistics_by_language({"": metrics}, labelled, client)


def statistics_by_language(
    metrics: Mapping[str, Sequence[Metric]],
    blocks: Iterable[tuple[Block, Sequence[str]]],
    client: Any = None,
) -> Generator[list[np.ndarray], None, None]:
    """`block_statistics` for blocks that come with the language of each segment.

    Each language has the same kinds of metric, in the same order, but with its own tokenizers.
    """
    seen: defaultdict[int, set[int]] = defaultdict(set)
    with closing(ordered_map(_score_languages, metrics, blocks, client, _settings)) as results:
        for rows, reference_counts, had_sources in results:
            for index, count in enumerate(reference_counts):
                seen[index].add(count)
                for own in metrics.values():
                    own[index].note_call(count if len(seen[index]) == 1 else -1, had_sources)
            yield rows


def places_by_label(labels: Iterable[str]) -> dict[str, list[int]]:
    """The places at which each label occurs."""
    places = defaultdict(list)
    for place, label in enumerate(labels):
        places[label].append(place)
    return places


def select_segments(block: Block, places: list[int]) -> Block:
    """The segments of `block` at `places`, which are distinct and in order."""
    if len(places) == block.segments:
        return block
    systems, references = (
        [[texts[i] for i in places] for texts in side] for side in (block.systems, block.references)
    )
    sources = block.sources and [block.sources[i] for i in places]
    return Block(block.start, systems, references, sources)


def sum_statistics(statistics: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
    """Each metric's totals `(systems, width)` from `block_statistics`; empty for no blocks."""
    totals: list[np.ndarray] = []
    for block in statistics:
        sums = [rows.sum(axis=1) for rows in block]
        totals = [a + b for a, b in zip(totals, sums, strict=True)] if totals else sums
    return totals


def _settings(metrics: Mapping[str, Sequence[Metric]]) -> list[str]:
    """The fields of the signatures, some of which depend on the machine, such as `precision`."""
    return [
        f"{key}:{value}"
        for own in metrics.values()
        for metric in own
        if isinstance(metric, MeanMetric)
        for key, value in metric.signature_options().items()
    ]


def _score_languages(
    metrics: Mapping[str, Sequence[Metric]], work: tuple[Block, Sequence[str]]
) -> tuple[list[np.ndarray], list[int], bool]:
    """Each metric's rows, the references per segment that it counts, and whether sources came."""
    block, languages = work
    places = places_by_label(languages)
    parts = [
        _block_rows(metrics[name], select_segments(block, own)) for name, own in places.items()
    ]
    rows = parts[0]
    if len(parts) > 1:
        order = np.argsort(np.concatenate(list(places.values())))
        rows = [np.concatenate(own, axis=1)[:, order] for own in zip(*parts, strict=True)]
    # Not `metric.num_refs`, which another thread of a worker may have just set.
    counts = [
        m.check_references(block.references).count if m.needs_references else 0
        for m in metrics[languages[0]]
    ]
    return rows, counts, block.sources is not None


def _block_rows(metrics: Sequence[Metric], block: Block) -> list[np.ndarray]:
    try:
        return [
            metric.system_statistics(block.systems, block.references or None, sources=block.sources)
            for metric in metrics
        ]
    except (TypeError, ValueError) as error:
        if block.start and "segment" in str(error):
            error.args = (f"{error} (counting from segment {block.start + 1} of the corpus)",)
        raise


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

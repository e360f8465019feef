"""Turns a streamed corpus into sentence scores, corpus scores, intervals or a paired test."""

import argparse
from collections.abc import Iterable
from contextlib import closing

import numpy as np

from vecmetric.cli import printing
from vecmetric.cli.corpus import Corpus
from vecmetric.cli.progress import with_progress
from vecmetric.core.blocks import block_size
from vecmetric.core.metric import Metric
from vecmetric.parallel.cluster import connected
from vecmetric.streaming import block_statistics, sum_statistics

Statistics = Iterable[list[np.ndarray]]


def score_blocks(args: argparse.Namespace, corpus: Corpus, metrics: list[Metric]) -> None:
    """Score and print. Only intervals and tests keep anything per segment: its rows."""
    if args.sentence_level and len(metrics) > 1:
        raise ValueError("--sentence-level takes one metric: give -m or --model, not both")
    blocks = corpus.blocks(block_size(metrics), min(metric.max_characters for metric in metrics))
    with (
        connected(args.scheduler) as client,
        closing(block_statistics(metrics, blocks, client)) as rows,
        closing(with_progress(rows, corpus.total, _segments, quiet=args.quiet)) as statistics,
    ):
        if args.sentence_level:
            for (block,) in statistics:
                printing.print_sentences(args, metrics[0], map(metrics[0].score_total, block[0]))
        elif args.paired_bs or args.paired_ar:
            _paired_test(args, corpus.names, metrics, statistics)
        else:
            _corpus_scores(args, corpus.names, metrics, statistics)


def _corpus_scores(
    args: argparse.Namespace, names: list[str], metrics: list[Metric], statistics: Statistics
) -> None:
    kept = _joined(statistics) if args.confidence and args.confidence_n > 1 else None
    totals = sum_statistics([kept] if kept else statistics)
    columns = []
    for index, metric in enumerate(metrics):
        scores = [metric.score_total(total) for total in totals[index]]
        if kept:
            metric.estimate_interval(scores[0], kept[index][0], args.confidence_n)
        columns.append((metric.key, metric, scores))
    printing.print_scores(args, names, columns)


def _paired_test(
    args: argparse.Namespace, names: list[str], metrics: list[Metric], statistics: Statistics
) -> None:
    from vecmetric.significance import paired_results, paired_signature

    test = ("bs", args.paired_bs_n) if args.paired_bs else ("ar", args.paired_ar_n)
    columns = [
        (
            metric.score_total(rows[0].sum(axis=0)).name,
            paired_signature(metric, *test),
            paired_results(metric, rows, *test),
        )
        for metric, rows in zip(metrics, _joined(statistics), strict=True)
    ]
    names = [f"Baseline: {names[0]}", *names[1:]] if args.input else ["Baseline", *names[:-1]]
    printing.print_table(args, names, columns)


def _joined(statistics: Statistics) -> list[np.ndarray]:
    """Each metric's rows for the whole corpus."""
    return [np.concatenate(blocks, axis=1) for blocks in zip(*statistics, strict=True)]


def _segments(block: list[np.ndarray]) -> int:
    return block[0].shape[1]

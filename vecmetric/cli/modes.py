"""Turns a streamed corpus into sentence scores, corpus scores, intervals or a paired test."""

import argparse
from contextlib import closing
from functools import partial

from vecmetric.cli import printing
from vecmetric.cli.corpus import Corpus
from vecmetric.cli.scoring import Part, Scorer
from vecmetric.core.metric import Metric


def score_blocks(args: argparse.Namespace, corpus: Corpus) -> list[Metric]:
    """Score and print, and return the metrics used.

    Only intervals and tests keep anything per segment: its rows.
    """
    scorer = Scorer(args, corpus, sentence_level=args.sentence_level)
    if args.sentence_level:
        _sentence_scores(args, scorer)
        return scorer.metrics
    paired = args.paired_bs or args.paired_ar
    whole, groups = scorer.parts(keep_rows=paired or _wants_intervals(args))
    show = partial(_paired_test if paired else _corpus_scores, args, corpus.names, scorer)
    printing.print_parts(args.format, show, whole, groups)
    return scorer.metrics


def _wants_intervals(args: argparse.Namespace) -> bool:
    return args.confidence and args.confidence_n > 1


def _sentence_scores(args: argparse.Namespace, scorer: Scorer) -> None:
    metric, *others = scorer.metrics
    if others:
        raise ValueError("--sentence-level takes one metric: give -m or --model, not both")
    with closing(scorer.blocks()) as blocks:
        for _, (rows,) in blocks:
            printing.print_sentences(args, scorer.signature(0), map(metric.score_total, rows[0]))


def _corpus_scores(args: argparse.Namespace, names: list[str], scorer: Scorer, part: Part) -> None:
    columns = []
    for index, (metric, rows) in enumerate(zip(scorer.metrics, part.rows(), strict=True)):
        scores = [metric.score_total(total) for total in rows.sum(axis=1)]
        signature = scorer.signature(index, part)
        if _wants_intervals(args):
            metric.estimate_interval(scores[0], rows[0], args.confidence_n)
            signature.update("bs", metric.n_bootstrap)
            signature.update("seed", metric.seed)
        columns.append((metric.key, signature, scores))
    printing.print_scores(args, names, columns)


def _paired_test(args: argparse.Namespace, names: list[str], scorer: Scorer, part: Part) -> None:
    from vecmetric.significance import paired_results, paired_signature

    test = ("bs", args.paired_bs_n) if args.paired_bs else ("ar", args.paired_ar_n)
    columns = [
        (
            metric.score_total(rows[0].sum(axis=0)).name,
            scorer.signature(index, part, lambda own: paired_signature(own, *test)),
            paired_results(metric, rows, *test),
        )
        for index, (metric, rows) in enumerate(zip(scorer.metrics, part.rows(), strict=True))
    ]
    names = [f"Baseline: {names[0]}", *names[1:]] if args.input else ["Baseline", *names[:-1]]
    printing.print_table(args, names, columns)

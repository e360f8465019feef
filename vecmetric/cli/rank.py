"""`vecmetric rank`: systems from best to worst, with the differences that are significant."""

import argparse
import warnings
from dataclasses import replace

from vecmetric.cli import files, options, printing, silence_notes
from vecmetric.cli.corpus import Corpus, add_input_options, input_paths
from vecmetric.cli.scoring import Part, Scorer
from vecmetric.core.ranking_tables import FORMATS, format_rankings
from vecmetric.ranking import FEWEST_DOCUMENTS, check_system_count, rank_rows, resampled_documents


def main(argv: list[str]) -> None:
    args = _parse(argv)
    if args.quiet:
        silence_notes()
    files.check_segments_file(args.segments, args.output, input_paths(args))
    with files.printing_to(args.output, input_paths(args)):
        _rank(args, Corpus(args))


def _rank(args: argparse.Namespace, corpus: Corpus) -> None:
    names = corpus.short_names()
    check_system_count(len(names))
    if len(names) == 1:
        raise ValueError("rank needs at least two systems: name their files after -i")
    groups = corpus.groups()
    documents = resampled_documents(groups, corpus.documents())
    if documents and (count := len(set(documents))) < FEWEST_DOCUMENTS:
        warnings.warn(
            f"whole documents are resampled, and with only {count} few differences can be "
            "significant. --fields doc= resamples segments instead",
            stacklevel=1,
        )
    scorer = Scorer(args, corpus)
    scorer.follow_script()
    whole, parts = scorer.parts(keep_rows=True)
    if groups and groups == documents:  # One document is too little to rank on.
        for group in set(groups):
            del parts[group]

    def show(part: Part) -> None:
        own = None if documents is None else [documents[i] for i in part.segments]
        rankings = [
            replace(
                rank_rows(metric, rows, names, documents=own),
                signature=scorer.signature(index, part).format(),
            )
            for index, (metric, rows) in enumerate(zip(scorer.metrics, part.rows(), strict=True))
        ]
        print(format_rankings(rankings, args.format, args.width))

    printing.print_parts(args.format, show, whole, parts)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = options.Parser(
        prog="vecmetric rank",
        usage="%(prog)s REF... -i SYSTEM... [-m METRIC...] [options]",
        description="Sort systems by the first metric, with intervals, a test of every pair, and "
        "the ranks and clusters that those tests support.",
    )
    add_input_options(parser)
    options.add_metric_options(parser, default=["chrf", "bleu"])
    group = parser.add_argument_group("output")
    add = group.add_argument
    add("--format", "-f", choices=FORMATS, default="text", help="default: text")
    add("--width", "-w", type=options.at_least(0), default=1, help="decimal places (default: 1)")
    files.add_segments_option(group)
    files.add_job_options(group)
    return parser.parse_args(argv)

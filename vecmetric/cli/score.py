"""`vecmetric REF... -i SYSTEM...`: sacreBLEU's command, with more metrics."""

import argparse
import logging
import os
import sys

from sacrebleu.utils import Color

from vecmetric.cli import SUBCOMMANDS, datasets, files, options, printing, silence_notes
from vecmetric.cli.corpus import Corpus, add_input_options, input_paths
from vecmetric.cli.small_job import score_if_small
from vecmetric.version import __version__

_FORMATS = ("json", "text", "latex")

logger = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    args = _parse(argv)
    if args.quiet:
        silence_notes()
    files.check_segments_file(args.segments, args.output, input_paths(args))
    with files.printing_to(args.output, input_paths(args)):
        Color.ENABLE_COLORS = _wants_colour(args)
        if not datasets.run_test_set_action(args):
            _score(args)


def _score(args: argparse.Namespace) -> None:
    paired = args.paired_bs or args.paired_ar
    if paired and args.input:  # `-i base.txt *.txt` names the baseline twice.
        args.input = [args.input[0], *(path for path in args.input if path != args.input[0])]
    corpus = Corpus(args)
    _check_mode(args, len(corpus.names), paired)
    if args.test_set and args.bleu_tokenize == "none":
        logger.warning("with -tok none, BLEU cannot be compared with published figures")

    if not (metrics := score_if_small(args, corpus)):
        from vecmetric.cli.modes import score_blocks

        metrics = score_blocks(args, corpus)
    if args.detail and len(corpus.names) == 1 and not args.sentence_level:
        printing.print_detail(args, corpus.unfiltered, metrics)


def _check_mode(args: argparse.Namespace, systems: int, paired: bool) -> None:
    if args.sentence_level and (systems > 1 or len(options.metric_keys(args)) > 1):
        raise ValueError("--sentence-level takes one system and one metric")
    if args.sentence_level and (args.confidence or paired):
        raise ValueError("--sentence-level cannot be combined with intervals or paired tests")
    if args.sentence_level and args.groups:
        raise ValueError("--sentence-level has no use for --groups: --segments FILE lists both")
    if paired and systems == 1:
        raise ValueError("a paired test needs a baseline and at least one other system after -i")
    if args.confidence and systems > 1:
        raise ValueError("--confidence takes one system: for several, use --paired-bs")


def _wants_colour(args: argparse.Namespace) -> bool:
    if args.no_color or os.environ.get("NO_COLOR") or not sys.stdout.isatty():
        return False
    import colorama

    colorama.init()
    return True


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = options.Parser(
        prog="vecmetric",
        usage="%(prog)s REF... [-i SYSTEM...] [-m METRIC...] [options]",
        description="Score translations against references. Takes sacreBLEU's arguments.",
        epilog=f"Other commands, each with its own --help: {', '.join(SUBCOMMANDS)}.",
    )
    parser.add_argument("--version", "-V", action="version", version=f"vecmetric {__version__}")
    add_input_options(parser)
    options.add_metric_options(parser)
    _add_output_options(parser)
    _add_test_options(parser)
    datasets.add_test_set_actions(parser)
    args = parser.parse_args(argv)
    if (chosen := os.environ.get("SACREBLEU_FORMAT", "").lower()) in _FORMATS:
        args.format = chosen
    if args.detail and args.format == "json":
        args.format = "text"
    return args


def _add_output_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    add = group.add_argument
    add(
        "--format",
        "-f",
        choices=_FORMATS,
        default="json",
        help="default: json; latex is for several systems; SACREBLEU_FORMAT overrides this",
    )
    add("--score-only", "-b", action="store_true", help="print only the scores")
    add("--width", "-w", type=options.at_least(0), default=1, help="decimal places (default: 1)")
    add("--sentence-level", "-sl", action="store_true", help="print a score for each segment")
    add("--short", "-sh", action="store_true", help="abbreviate signatures")
    add("--detail", "-d", action="store_true", help="with -t, scores by origin and domain too")
    add("--no-color", "-nc", action="store_true", help="no colours in a terminal")
    files.add_segments_option(group)
    files.add_job_options(group)


def _add_test_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("intervals and paired tests")
    add, add_test = group.add_argument, group.add_mutually_exclusive_group().add_argument
    add("--confidence", "-ci", action="store_true", help="a 95%% bootstrap interval for one system")
    add_test("--paired-bs", "-pbs", action="store_true", help="bootstrap against the first system")
    add_test("--paired-ar", "-par", action="store_true", help="approximate randomization likewise")
    for flags, default, text in [
        (["--confidence-n", "-cin"], 1000, "resamples for --confidence"),
        (["--paired-bs-n", "-pbsn"], 1000, "resamples for --paired-bs"),
        (["--paired-ar-n", "-parn"], 10000, "trials for --paired-ar"),
        (["--paired-jobs", "-j"], 1, "no effect: every core is used already"),
    ]:
        add(*flags, type=options.at_least(0), default=default, metavar="N", help=text)

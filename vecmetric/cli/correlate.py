"""`vecmetric correlate`: metrics against human judgments."""

import argparse
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from vecmetric.cli import files, options
from vecmetric.cli.corpus import Corpus
from vecmetric.core.metric import Metric
from vecmetric.correlation import correlate, correlate_systems
from vecmetric.correlation.judging import BASELINES
from vecmetric.correlation.results import Correlations
from vecmetric.io.judgments import read_judgments, read_system_scores
from vecmetric.io.structured import file_format
from vecmetric.metrics import KEYS
from vecmetric.text.languages import target_language


def main(argv: list[str]) -> None:
    parser = _parser()
    args = parser.parse_args(argv)
    has_texts = args.refs or args.source or any(map(file_format, args.input or []))
    if bool(has_texts) != bool(args.input):
        parser.error("system-level judging takes both --references (or --source) and -i")
    if len(args.judgments) > 1 and (args.labels or args.input):
        parser.error("--labels and -i go with one judgments file")
    if args.input and (args.columns or args.exclude_systems):
        parser.error("--columns and --exclude-systems go with a table of segment scores, not -i")
    if args.fields and not args.input:
        parser.error("--fields names the fields of the files after -i and --references")
    if args.plot:
        from vecmetric.correlation.plot import plot_format

        plot_format(args.plot)

    result = _on_systems(args) if args.input else _on_segments(args)
    print(result.to_json() if args.format == "json" else result)
    if args.plot:
        result.plot(args.plot)


def _parser() -> options.Parser:
    parser = options.Parser(
        prog="vecmetric correlate",
        description="Measure how well metrics agree with human scores or rankings.",
    )
    add = parser.add_argument
    add("judgments", nargs="+", metavar="FILE", help="TSV, CSV, JSON Lines or |||; put them first")
    add("--labels", metavar="FILE", help="the labels of a ||| file (default: NAME.answers)")
    add(
        "--baselines",
        nargs="*",
        choices=KEYS,
        type=str.lower,
        default=list(BASELINES),
        metavar="METRIC",
        help=f"at their default settings, to test against (default: {' '.join(BASELINES)})",
    )
    add(
        "--columns",
        nargs="+",
        default=[],
        metavar="NAME",
        help="columns of FILE as further baselines, such as a published metric's scores",
    )
    add(
        "--exclude-systems",
        nargs="+",
        default=[],
        metavar="PATTERN",
        help="leave out the rows of these systems, such as 'ref*'",
    )
    add(
        "--margin",
        type=float,
        default=0.0,
        help="human scores less than this apart tie when translations are paired (default: 0)",
    )
    add(
        "--resamples",
        type=options.at_least(0),
        default=1000,
        metavar="N",
        help="for intervals and tests; 0 skips them (default: 1000)",
    )
    add("--format", "-f", choices=["text", "json"], default="text", help="default: text")
    add("--plot", metavar="FILE", help="draw each metric against the judgments: .png, .svg, .pdf")
    group = parser.add_argument_group(
        "whole systems", "FILE then has the columns system and score, with one row per system."
    )
    group.add_argument("--references", "-r", dest="refs", nargs="+", default=[], metavar="FILE")
    group.add_argument("--input", "-i", nargs="+", metavar="FILE", help="one per system: NAME.txt")
    files.add_file_options(group)
    options.add_metric_options(parser, default=["vec", "mlp"])
    parser.set_defaults(test_set=None, origlang=None, subset=None, num_refs=1, groups=None)
    return parser


def _on_segments(args: argparse.Namespace) -> Correlations:
    return correlate(
        _builder(args),
        {f: read_judgments(f, args.labels, encoding=args.encoding) for f in args.judgments},
        baselines=args.baselines,
        columns=args.columns,
        exclude_systems=args.exclude_systems,
        language_pair=args.langpair or "",
        margin=args.margin,
        resamples=args.resamples,
    )


def _on_systems(args: argparse.Namespace) -> Correlations:
    human = read_system_scores(args.judgments[0], encoding=args.encoding)
    corpus = Corpus(args)
    corpus.require_one_language("system-level judging")
    block = corpus.whole()
    names = [_system_name(path, human) for path in corpus.names]
    if len(set(names)) < len(names):
        raise ValueError(f"two files after -i have the same system's name: {' '.join(names)}")
    return correlate_systems(
        _builder(args),
        human,
        dict(zip(names, block.systems, strict=True)),
        block.references or None,
        sources=block.sources,
        baselines=args.baselines,
        language_pair=args.langpair or "",
        resamples=args.resamples,
    )


def _system_name(path: str, human: dict[str, float]) -> str:
    """The file's name, less as many suffixes as it takes to be a scored system's."""
    if path in human:
        return path
    name = Path(path)
    while name.name not in human and name.suffix:
        name = name.with_suffix("")
    return name.name if name.name in human else Path(path).name


def _builder(args: argparse.Namespace) -> Callable[[str], Sequence[Metric]]:
    """The metrics for a language pair, built once for each target language."""

    @cache
    def build(language: str) -> list[Metric]:
        changed = argparse.Namespace(**vars(args) | {"langpair": language})
        return options.build_metrics(changed, sentence_level=True)

    return lambda pair: build(target_language(pair))

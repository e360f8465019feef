"""`vecmetric report`: one HTML page that compares systems."""

import logging
import os
from pathlib import Path

from vecmetric.cli import files, options
from vecmetric.cli.corpus import Corpus, add_input_options
from vecmetric.report import render_report
from vecmetric.text.languages import target_language

logger = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = options.Parser(
        prog="vecmetric report",
        description="Write one self-contained HTML page that compares systems or checkpoints.",
    )
    add = parser.add_argument
    add("--output", "-o", default="report.html", metavar="FILE", help="default: report.html")
    add("--baseline", metavar="FILE", help="the system to compare with (default: the first)")
    add("--quiet", "-q", action="store_true", help="no notes on progress")
    add_input_options(parser)
    options.add_metric_options(parser, default=["bleu", "chrf", "vec"])
    args = parser.parse_args(argv)
    if args.baseline:
        others = [f for f in args.input or [] if Path(f).resolve() != Path(args.baseline).resolve()]
        args.input = [args.baseline, *others]
    logging.getLogger("vecmetric").setLevel(logging.WARNING if args.quiet else logging.INFO)

    corpus = Corpus(args)
    with files.printing_to(args.output, [*args.refs, *(args.input or ["-"]), args.source]):
        block = corpus.whole()
        page = render_report(
            options.build_metrics(args),
            dict(zip(_short_names(corpus.names), block.systems, strict=True)),
            block.references or None,
            sources=block.sources,
            trg_lang=target_language(args.langpair),
        )
        print(page)
    logger.info(f"wrote {args.output}")


def _short_names(paths: list[str]) -> list[str]:
    """The paths less the folder and the suffix that they share, if they then still differ."""
    folder = os.path.commonpath([Path(path).absolute().parent for path in paths])
    names = [Path(os.path.relpath(path, folder)) for path in paths]
    if len({name.suffix for name in names}) == 1:
        names = [name.with_suffix("") for name in names]
    return list(map(str, names)) if len(set(names)) == len(paths) else paths

"""`vecmetric report`: one HTML page that compares systems."""

import logging
from pathlib import Path

from vecmetric.cli import files, options
from vecmetric.cli.corpus import Corpus, add_input_options, input_paths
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
    add(
        "--baseline", metavar="SYSTEM", help="the file or name to compare with (default: the first)"
    )
    add("--quiet", "-q", action="store_true", help="no notes on progress")
    add_input_options(parser)
    options.add_metric_options(parser, default=["bleu", "chrf", "vec"])
    args = parser.parse_args(argv)
    if args.baseline and Path(args.baseline).exists():
        others = [f for f in args.input or [] if Path(f).resolve() != Path(args.baseline).resolve()]
        args.input, args.baseline = [args.baseline, *others], None
    logging.getLogger("vecmetric").setLevel(logging.WARNING if args.quiet else logging.INFO)

    corpus = Corpus(args)
    corpus.require_one_language("report")
    with files.printing_to(args.output, input_paths(args)):
        block = corpus.whole()
        systems = dict(zip(corpus.short_names(), block.systems, strict=True))
        if args.baseline:
            if args.baseline not in systems:
                raise ValueError(
                    f"--baseline {args.baseline} is not a file, nor one of {', '.join(systems)}"
                )
            systems = {args.baseline: systems[args.baseline]} | systems
        page = render_report(
            options.build_metrics(args),
            systems,
            block.references or None,
            sources=block.sources,
            groups=corpus.groups(),
            documents=corpus.documents(),
            trg_lang=target_language(args.langpair),
        )
        print(page)
    logger.info(f"wrote {args.output}")

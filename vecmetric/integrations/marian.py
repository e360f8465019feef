"""`vecmetric-marian`: the script for Marian's `--valid-metrics translation`.

Marian appends the file of translations to the script's arguments, reads the output with `atof`,
takes higher as better, and ignores the exit status. So this prints one number and nothing else:
TER negated, and `-inf` after any failure, which can never be the best checkpoint.
"""

import sys

from vecmetric.cli.corpus import Corpus, add_input_options
from vecmetric.cli.options import Parser, add_metric_options, build_metrics
from vecmetric.panel import Panel


def main(argv: list[str] | None = None) -> None:
    score = float("-inf")
    try:
        score = _score(sys.argv[1:] if argv is None else argv)
    except (ValueError, TypeError, OSError, ImportError, RuntimeError) as error:
        sys.exit(f"vecmetric-marian: {error}")
    finally:
        # With fewer decimals, slow progress would look like a plateau to early stopping.
        print(f"{score:.4f}")


def _score(argv: list[str]) -> float:
    parser = Parser(
        prog="vecmetric-marian",
        usage="%(prog)s REF... [options] TRANSLATIONS",
        description="Print one score of the translations, in the form that Marian reads.",
    )
    add_input_options(parser)
    add_metric_options(parser, default=["mlp"])
    if argv[-1:] in (["-h"], ["--help"]):
        parser.parse_args(argv)
    if len(argv) < 2:
        parser.error("expected references, then translations: use --valid-metrics translation")
    args = parser.parse_args([*argv[:-1], "-i", argv[-1]])
    metric, *others = build_metrics(args)
    if others:
        parser.error(f"Marian reads one score, but {1 + len(others)} metrics were chosen")
    corpus = Corpus(args).whole()
    score = Panel(metric)(corpus.systems[0], corpus.references or None, corpus.sources)[metric.key]
    return score if metric.higher_is_better else -score


if __name__ == "__main__":
    main()

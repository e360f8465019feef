"""Prints scores in sacreBLEU's formats, through its own printing functions."""

import argparse
import io
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from functools import partial
from types import SimpleNamespace
from typing import Any

from sacrebleu import utils
from sacrebleu.metrics.base import Score, Signature

from vecmetric.cli.datasets import dataset_errors
from vecmetric.core.blocks import Block
from vecmetric.core.ranking_tables import as_text
from vecmetric.core.result_names import distinct_names


def print_parts(
    output_format: str, show: Callable[[Any], None], whole: Any, groups: Mapping[str, Any]
) -> None:
    """Have `show` print the whole corpus's results, and then each group's under its name."""
    if not groups:
        show(whole)
    elif output_format == "json":

        def printed(part: Any) -> Any:
            with redirect_stdout(io.StringIO()) as text:
                show(part)
            return json.loads(text.getvalue())

        by_group = {name: printed(part) for name, part in groups.items()}
        print(json.dumps({"overall": printed(whole), "groups": by_group}, indent=2))
    else:
        heading = {"latex": "\n\\noindent {}\n", "markdown": "\n### {}\n"}.get(output_format)
        show(whole)
        for name, part in groups.items():
            print((heading or "\n== {} ==").format(as_text(name, output_format)))
            show(part)


def print_sentences(
    args: argparse.Namespace, signature: Signature, scores: Iterable[Score]
) -> None:
    signed = signature.format(args.short)
    print("\n".join([score.format(args.width, args.score_only, signed) for score in scores]))


def print_scores(
    args: argparse.Namespace,
    names: list[str],
    columns: Iterable[tuple[str, Signature, list[Score]]],
) -> None:
    """`columns` holds each metric's key, its signature, and its score for each system.

    As in sacreBLEU, metrics are printed in the alphabetical order of their keys.
    """
    ordered = [column[1:] for column in sorted(columns, key=lambda column: column[0])]
    if len(names) > 1:
        table = [
            (scores[0].name, signature, [score.format(args.width, True) for score in scores])
            for signature, scores in ordered
        ]
        print_table(args, names, table)
        return
    is_json = args.format == "json"
    short = args.short and not is_json
    lines = [
        score.format(args.width, args.score_only, signature.format(short), is_json)
        for signature, (score,) in ordered
    ]
    utils.print_single_results(lines, args)


def print_table(
    args: argparse.Namespace, names: list[str], columns: Sequence[tuple[str, Signature, list[Any]]]
) -> None:
    """`columns` holds each metric's title, its signature, and a cell for each system."""
    cells = {"System": [_as_text(name, args.format) for name in names]}
    signatures = {}
    titles = distinct_names(title for title, _, _ in columns)
    for title, (_, signature, column) in zip(titles, columns, strict=True):
        cells[title], signatures[title] = column, signature.format(args.short)
    with redirect_stdout(io.StringIO()) as printed:
        utils.print_results_table(cells, signatures, args)
    text = printed.getvalue()
    if args.format == "latex":
        text = _compilable(text, paired=args.paired_bs or args.paired_ar)
    print(text, end="")


def print_detail(args: argparse.Namespace, test_set: Block | None, metrics: list[Any]) -> None:
    """Scores by original language and domain."""
    # sacreBLEU's function knows no sources, so it is given segment numbers to filter, not texts.
    numbers = range(test_set.segments) if test_set else []
    scorers = {
        index: SimpleNamespace(corpus_score=partial(_score_part, metric, test_set))
        for index, metric in enumerate(metrics)
    }
    settings = argparse.Namespace(**{**vars(args), "origlang": args.origlang and [args.origlang]})
    with dataset_errors():
        utils.print_subset_results(scorers, numbers, [], settings)


def _score_part(metric: Any, test_set: Any, numbers: list[int], _: Any) -> Score:
    hypotheses, *references, sources = (
        [texts[number] for number in numbers]
        for texts in (*test_set.systems, *test_set.references, test_set.sources)
    )
    extra = {"sources": sources} if getattr(metric, "reads_source", False) else {}
    return metric.corpus_score(hypotheses, references, **extra)


def _compilable(text: str, *, paired: bool) -> str:
    """sacreBLEU's LaTeX table and the prose after it, in a form that pdflatex accepts.

    The prose becomes comments, unless it is only signatures that compile as they stand.
    """
    table, end, prose = text.partition("\\end{tabular}\n")
    if paired or re.search(r"[#$%&^_{}\\]|[^\0-\x7f]", prose):
        prose = "".join(f"% {line}".rstrip() + "\n" for line in prose.splitlines())
    return table.replace("μ", r"$\mu$").replace("±", r"$\pm$") + end + prose


def _as_text(name: str, output_format: str) -> str:
    """A file's name, with `./` before it where a table would take it for more than text.

    tabulate escapes LaTeX's special characters, but it rounds a name such as 0.25, and LaTeX reads
    a row's first `[` or `*` as an option of the line break before it.
    """
    rounded = output_format != "json" and re.fullmatch(r"[-+]?\d*[.eE][-+\deE]+", name)
    return f"./{name}" if rounded or (output_format == "latex" and name[0] in "[*") else name

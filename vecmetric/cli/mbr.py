"""`vecmetric mbr`: picks one of several candidate translations for each source."""

import argparse
import json
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import cache
from itertools import chain, groupby, islice, repeat, tee
from typing import Any

from vecmetric.cli import files, options, silence_notes
from vecmetric.cli.columns import Column, Reader
from vecmetric.cli.labels import LabelColumns
from vecmetric.cli.progress import with_progress
from vecmetric.core.blocks import aligned, check_counts
from vecmetric.core.metric import Metric
from vecmetric.io.structured import file_format
from vecmetric.mbr import select
from vecmetric.parallel.cluster import connected
from vecmetric.segments import STDIN
from vecmetric.text.languages import target_language

Choice = tuple[list[str], str | None, str]
"""One source's candidates, its text if that is known, and the target language."""

_SAY_HOW_MANY = "say with -n how many consecutive lines belong to each source"


def main(argv: list[str]) -> None:
    args = _parse(argv)
    if args.quiet:
        silence_notes()
    paths = [*args.files, *args.input] or [STDIN]
    if args.candidates is None and len(paths) == 1 and not file_format(paths[0]):
        raise ValueError(_SAY_HOW_MANY)
    files.check_one_stdin([*paths, args.source])
    total, has_sources, choices = _read(args, paths)

    @cache
    def metric_for(language: str) -> Metric:
        own = argparse.Namespace(**vars(args) | {"langpair": language})
        metric, *others = options.build_metrics(own, sentence_level=True)
        if others:
            raise ValueError("mbr takes one metric: give one name after -m, or one --model")
        return metric

    def select_all(client: Any) -> Generator[Any, None, None]:
        for language, run in groupby(choices, lambda choice: choice[2]):
            candidates, *copies = tee(run, 1 + has_sources)
            sources = (choice[1] or "" for choice in copies[0]) if has_sources else None
            yield from select(
                metric_for(language), (c[0] for c in candidates), sources=sources, client=client
            )

    with (
        files.printing_to(args.output, [*paths, args.source]),
        connected(args.scheduler) as client,
        closing(select_all(client)) as chosen,
        closing(with_progress(chosen, total, lambda _: 1, quiet=args.quiet)) as counted,
    ):
        for choice in counted:
            if args.format == "json":
                print(json.dumps(choice._asdict(), ensure_ascii=False))
            else:  # A text from JSON or CSV may have line breaks.
                print(choice.text.replace("\n", " "))


def _read(args: argparse.Namespace, paths: list[str]) -> tuple[int | None, bool, Iterator[Choice]]:
    """The number of sources if it can be known, whether their texts are, and the choices."""
    n = args.candidates or 1
    reader = Reader(args, ["reference", "group", *(["source"] if args.source else [])])
    reader.check_fields([*paths, *filter(None, [args.source])])
    columns = [column for path in paths for column in reader.columns(path, "hypothesis")]
    if args.candidates is None and len(columns) == 1 and columns[0].width == 1:
        raise ValueError(_SAY_HOW_MANY)
    # With -n, the file of sources has fewer rows than the others, so it is matched by its order.
    sources = (
        (reader if n == 1 else Reader(args)).columns(args.source, "source") if args.source else []
    )
    reader.match()
    runs = [_in_runs(column, n) for column in columns]
    for column in sources[:1]:
        runs.append(_in_runs(column, 1))
    if not sources and (sources := reader.own_columns("source")):
        runs.append(_in_runs(sources[0], n))
    if counts := [(run.label, run.size) for run in runs if run.size is not None]:
        check_counts(counts)

    labels = LabelColumns(reader.store, None, args.langpair)
    pairs: Iterable[str | None] = repeat(args.langpair or next(iter(labels.pairs), None))
    if len(labels.pairs) > 1:
        pairs = (own.pair for own in islice(labels, 0, None, n))
    rows = aligned([(run.label, run.entries) for run in runs])
    choices = (
        (list(chain(*row[: len(columns)])), row[-1][0] if sources else None, language)
        for row, language in zip(rows, map(cache(target_language), pairs), strict=False)
    )
    return counts[0][1] if counts else None, bool(sources), choices


def _in_runs(column: Column, size: int) -> Column:
    """A column whose entries are lists of the texts in `size` consecutive entries."""

    def runs() -> Iterator[list[str]]:
        entries, lines = iter(column.entries), 0
        while run := list(islice(entries, size)):
            lines += len(run)
            _check_multiple(column.label, lines, size)
            yield run if column.width == 1 else list(chain(*run))
        _check_multiple(column.label, lines, size)

    if column.size is not None:
        _check_multiple(column.label, column.size, size)
    label = column.label + (f" (at {size} lines each)" if size > 1 else "")
    return Column(label, runs(), None if column.size is None else column.size // size)


def _check_multiple(label: str, lines: int, size: int) -> None:
    if not lines:
        raise ValueError(f"{label} is empty: there is nothing to choose from")
    if lines % size:
        raise ValueError(f"{label} has {lines} lines, not a multiple of -n {size}")


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = options.Parser(
        prog="vecmetric mbr",
        usage="%(prog)s [FILE...] [-n N] [-m METRIC] [options]",
        description="For each source, print the candidate with the best mean score against all "
        "of that source's candidates (minimum Bayes risk decoding).",
    )
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="candidates (default: standard input)")
    add("--input", "-i", nargs="+", default=[], metavar="FILE", help="the same, after a flag")
    add(
        "--candidates",
        "-n",
        type=options.at_least(1),
        metavar="N",
        help="each file has N consecutive lines per source (default with several files: 1)",
    )
    add(
        "--format",
        "-f",
        choices=["text", "json"],
        default="text",
        help="json prints one object per line: text, candidate (from 0), score",
    )
    files.add_file_options(parser)
    files.add_job_options(parser)
    options.add_metric_options(parser, default=["chrf"])
    return parser.parse_args(argv)

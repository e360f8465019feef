"""`vecmetric mbr`: picks one of several candidate translations for each source."""

import argparse
import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice

from vecmetric.cli import files, options, silence_notes
from vecmetric.cli.progress import with_progress
from vecmetric.core.blocks import aligned, check_counts
from vecmetric.mbr import select
from vecmetric.parallel.cluster import connected
from vecmetric.segments import STDIN, file_name


def main(argv: list[str]) -> None:
    args = _parse(argv)
    if args.quiet:
        silence_notes()
    paths = [*args.files, *args.input] or [STDIN]
    if args.candidates is None and len(paths) == 1:
        raise ValueError("say with -n how many consecutive lines belong to each source")
    files.check_one_stdin([*paths, args.source])
    total, candidates, sources = _read(paths, args.source, args.candidates or 1, args.encoding)
    metric, *others = options.build_metrics(args, sentence_level=True)
    if others:
        raise ValueError("mbr takes one metric: give one name after -m, or one --model")
    with (
        files.printing_to(args.output, [*paths, args.source]),
        connected(args.scheduler) as client,
        closing(select(metric, candidates, sources=sources, client=client)) as choices,
        closing(with_progress(choices, total, lambda _: 1, quiet=args.quiet)) as counted,
    ):
        for choice in counted:
            as_json = args.format == "json"
            print(json.dumps(choice._asdict(), ensure_ascii=False) if as_json else choice.text)


def _read(
    paths: list[str], source: str | None, n: int, encoding: str
) -> tuple[int | None, Iterable[list[str]], Iterable[str] | None]:
    """The number of sources where it can be known, their candidates, and their texts."""
    streams, counts = [], []
    for path, size in [(path, n) for path in paths] + ([(source, 1)] if source else []):
        label = file_name(path) + (f" (at {size} lines each)" if size > 1 else "")
        if (lines := files.count_lines([path], encoding)) is not None:
            _check_multiple(path, lines, size)
            counts.append((label, lines // size))
        streams.append((label, _groups(path, size, encoding)))
    if counts:
        check_counts(counts)
    candidates = (list(chain(*row)) for row in aligned(streams[: len(paths)]))
    sources = (text for (text,) in streams[-1][1]) if source else None
    return counts[0][1] if counts else None, candidates, sources


def _groups(path: str, size: int, encoding: str) -> Iterator[list[str]]:
    segments, lines = files.stream_segments([path], encoding), 0
    while group := list(islice(segments, size)):
        lines += len(group)
        _check_multiple(path, lines, size)
        yield group
    _check_multiple(path, lines, size)


def _check_multiple(path: str, lines: int, size: int) -> None:
    if not lines:
        raise ValueError(f"{file_name(path)} is empty: there is nothing to choose from")
    if lines % size:
        raise ValueError(f"{file_name(path)} has {lines} lines, not a multiple of -n {size}")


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

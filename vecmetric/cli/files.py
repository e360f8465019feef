"""The text files that a command reads side by side, and those that it writes."""

import argparse
import gzip
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

from vecmetric.atomic import replacing
from vecmetric.io.structured import warn_if_structured
from vecmetric.segments import STDIN, is_gzip, iter_lines


def add_file_options(group: argparse._ActionsContainer) -> None:
    """Add --source, --fields and --encoding."""
    group.add_argument("--source", metavar="FILE", help="the source text, for metrics that read it")
    group.add_argument(
        "--fields",
        nargs="+",
        action="extend",
        default=[],
        metavar="ROLE=NAME",
        help="fields of JSON Lines or CSV that have unusual names, such as hyp=answer ref=gold; "
        "the roles are hyp, ref, src, system, group, doc, id and lp",
    )
    group.add_argument("--encoding", "-e", default="utf-8", help="of every input (default: utf-8)")


def add_segments_option(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--segments",
        metavar="FILE",
        help="also write each system's segments, scores and error spans: .jsonl or .csv",
    )


def add_job_options(group: argparse._ActionsContainer) -> None:
    """Add --output, --scheduler and --quiet."""
    add = group.add_argument
    add("--output", "-o", metavar="FILE", help="write here; the file appears whole or not at all")
    add("--scheduler", metavar="ADDRESS", help="do the work on this Dask cluster")
    add("--quiet", "-q", action="store_true", help="no progress and no notes")


def stream_segments(paths: Sequence[str], encoding: str) -> Iterator[str]:
    """The segments of the files, one file after another."""
    for path in paths:
        lines = map(str.rstrip, iter_lines(path, encoding))
        for line in lines:
            warn_if_structured(path, line)
            yield line
            if line:
                break
        yield from lines


def count_lines(paths: Sequence[str], encoding: str) -> int | None:
    """The lines in the files together, or `None` if one is a pipe, which can be read only once.

    Counting first lets a long job fail on a bad file before it starts.
    """
    if any(path == STDIN or (os.path.exists(path) and not os.path.isfile(path)) for path in paths):
        return None
    return sum(1 for path in paths for _ in iter_lines(path, encoding))


def check_one_stdin(paths: Iterable[str | None]) -> None:
    if list(paths).count(STDIN) > 1:
        raise ValueError("only one input can come from standard input: name files for the others")


@contextmanager
def printing_to(path: str | None, inputs: Iterable[str | None]) -> Iterator[None]:
    """Send standard output to `path`, if given, which is written only if the block succeeds."""
    # Replacing the file behind /dev/stdout would lose what `>>` was keeping.
    if path is None or path in (STDIN, "/dev/stdout"):
        yield
        return
    _check_not_input("--output", path, inputs)
    with writing(path) as file, redirect_stdout(file):
        yield


def check_segments_file(path: str | None, output: str | None, inputs: Iterable[str]) -> None:
    if path is None:
        return
    if not path.lower().removesuffix(".gz").endswith((".jsonl", ".csv")):
        raise ValueError(f"--segments {path}: give a name that ends in .jsonl or .csv")
    if output and os.path.realpath(output) == os.path.realpath(path):
        raise ValueError(f"--segments and --output are both {path}: choose another name")
    _check_not_input("--segments", path, inputs)


@contextmanager
def writing(path: str, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A text file, gzipped if it is named so, which appears only if the block succeeds."""
    opener: Callable[..., Any] = gzip.open if is_gzip(path) else open
    with (
        replacing(path) as temporary,
        # JSON input can hold half of a surrogate pair, which is then written as JSON wrote it.
        opener(temporary, "wt", encoding=encoding, errors="backslashreplace", newline="\n") as file,
    ):
        yield file


def _check_not_input(flag: str, path: str, inputs: Iterable[str | None]) -> None:
    if os.path.isfile(path):
        for name in inputs:
            own = 0 if name == STDIN else name
            if own is not None and os.path.samestat(os.stat(own), os.stat(path)):
                raise ValueError(f"{flag} {path} is also an input: choose another name")

"""The text files that a command reads side by side, and the one that it writes."""

import argparse
import gzip
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from vecmetric.atomic import replacing
from vecmetric.segments import STDIN, is_gzip, iter_lines


def add_file_options(group: argparse._ActionsContainer) -> None:
    """Add --source and --encoding."""
    group.add_argument("--source", metavar="FILE", help="the source text, for metrics that read it")
    group.add_argument("--encoding", "-e", default="utf-8", help="of every input (default: utf-8)")


def add_job_options(group: argparse._ActionsContainer) -> None:
    """Add --output, --scheduler and --quiet."""
    add = group.add_argument
    add("--output", "-o", metavar="FILE", help="write here; the file appears whole or not at all")
    add("--scheduler", metavar="ADDRESS", help="do the work on this Dask cluster")
    add("--quiet", "-q", action="store_true", help="no progress and no notes")


def stream_segments(paths: Sequence[str], encoding: str) -> Iterator[str]:
    """The segments of the files, one file after another."""
    for path in paths:
        yield from map(str.rstrip, iter_lines(path, encoding))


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
    if os.path.isfile(path):
        for name in inputs:
            own = 0 if name == STDIN else name
            if own is not None and os.path.samestat(os.stat(own), os.stat(path)):
                raise ValueError(f"--output {path} is also an input: choose another name")
    opener: Callable[..., Any] = gzip.open if is_gzip(path) else open
    with (
        replacing(path) as temporary,
        opener(temporary, "wt", encoding="utf-8", newline="\n") as file,
        redirect_stdout(file),
    ):
        yield

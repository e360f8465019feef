"""Reads files of one segment per line: plain, gzip (`.gz`), or standard input (`-`)."""

import gzip
import os
import sys
import zlib
from collections.abc import Iterator
from typing import TextIO

File = str | os.PathLike[str]

STDIN = "-"
LONGEST_LINE = 1 << 25


def read_segments(path: File, encoding: str = "utf-8") -> list[str]:
    """Every segment of a file. As in sacreBLEU, white space at the end of a line is dropped."""
    return [line.rstrip() for line in iter_lines(path, encoding)]


def iter_lines(path: File, encoding: str = "utf-8") -> Iterator[str]:
    """The lines of a file, one at a time, less their LF or CRLF and any byte-order mark.

    Only LF ends a line. A file that is not text in `encoding` raises a `ValueError` that names it.
    """
    name, number = file_name(path), 0
    try:
        with _open(path, encoding) as file:
            line = file.readline(LONGEST_LINE).removeprefix("\ufeff")
            _check_first_line(line, name, encoding)
            while line:
                number += 1
                if len(line) >= LONGEST_LINE - 1:
                    raise ValueError(
                        f"line {number} of {name} is over the limit of {LONGEST_LINE:,} "
                        "characters: put one segment on each line"
                    )
                yield line.removesuffix("\n").removesuffix("\r")
                line = file.readline(LONGEST_LINE)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            number += error.object.count(b"\n", 0, error.start)
        raise ValueError(_NOT_TEXT.format(name, encoding, number + 1)) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{name} is cut short, damaged, or not gzip: {error}") from error
    except LookupError as error:
        raise ValueError(f"--encoding {encoding} is not a known text encoding") from error


def file_name(path: File) -> str:
    """What messages call `path`."""
    return "standard input" if path == STDIN else os.fspath(path)


def is_gzip(path: File) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def _open(path: File, encoding: str) -> TextIO:
    if path == STDIN:
        return open(sys.stdin.fileno(), encoding=encoding, newline="\n", closefd=False)
    if is_gzip(path):
        return gzip.open(path, "rt", encoding=encoding, newline="\n")
    return open(path, encoding=encoding, newline="\n")


def _check_first_line(line: str, name: str, encoding: str) -> None:
    """Refuse the two kinds of file that decode without an error and would score wrongly."""
    if "\0" in line:  # UTF-16 with no byte-order mark can be valid UTF-8.
        raise ValueError(_NOT_TEXT.format(name, encoding, 1))
    if not line.endswith("\n") and "\r" in line.rstrip():
        raise ValueError(f"{name} ends its lines with CR alone: save it with LF or CRLF line ends")


_NOT_TEXT = (
    "{} is not {} text (line {}): save it as UTF-8. --encoding (such as utf-16 or cp1252) "
    "applies to every input, so use it only if they all have the same encoding"
)

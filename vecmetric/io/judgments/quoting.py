"""Quoted cells: how they are read, and whether a tab-separated file has them."""

import importlib.util
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from vecmetric.segments import LONGEST_LINE

_QUOTED = r'"(?:[^"]|"")*+"'
_QUOTED_CELL = re.compile(_QUOTED)
_QUOTED_TABLE = re.compile(rf'(?:(?:{_QUOTED}|[^"\t\n]*+)[\t\n])*+')


def quoted_rows(
    file: str, lines: list[str], start: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """The rows from `lines[start]` on, each with the number of the line on which it begins."""
    parser = _csv_parser()
    reader = parser.reader(
        (line + "\n" for line in lines[start:]),
        delimiter=delimiter,
        skipinitialspace=f"{delimiter} " in lines[start],
        strict=True,
    )
    number = start + 1
    try:
        for cells in reader:
            yield number, cells
            number = start + reader.line_num + 1
    except parser.Error as error:
        raise ValueError(
            f"{file}, line {number}: not valid CSV ({error}). A cell with a quote or line break "
            "goes in quotes, with its own quotes doubled; for unquoted text use tabs and .tsv"
        ) from error


def has_quoted_cells(lines: list[str]) -> bool:
    """Whether a program put the quotes into these tab-separated lines, the first a header.

    Corpora use quotes as text, while Excel, pandas and R wrap cells in them. So every quote must
    be one that such a program could have written, and one of their habits must show.
    """
    if lines[0].lstrip().startswith('"'):
        return True
    text = "\n".join(lines) + "\n"
    if '"' not in text or not _QUOTED_TABLE.fullmatch(text):
        return False
    if len({line.count("\t") for line in lines if line.strip()}) > 1:
        return True  # A quoted cell holds a tab or a line break.
    cells = re.split("[\t\n]", text)
    quoted = [cell for cell in cells if '"' in cell]
    if not all(map(_QUOTED_CELL.fullmatch, quoted)):
        return False  # A quotation in the text runs over several segments.
    if any('""' in cell[1:-1] for cell in quoted):
        return True
    # Excel quotes exactly the cells that hold a list separator.
    return any(all((mark in cell) == ('"' in cell) for cell in cells) for mark in ",;")


@cache
def _csv_parser() -> Any:
    """Our own instance of the module behind `csv`.

    Each instance has its own limit on a cell's length, by default 131,072 characters. Raising
    that of `csv` itself would change it for the whole program.
    """
    spec: Any = importlib.util.find_spec("_csv")
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(LONGEST_LINE)
    return parser

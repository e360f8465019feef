"""The rows of a table with quoted cells, from the standard library's parser."""

import importlib.util
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import Any

from vecmetric.segments import LONGEST_LINE


def quoted_rows(
    file: str, lines: Iterable[str], start: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """The rows from the header on, each with the number of the line on which it begins.

    The header is the line with the index `start`.
    """
    remaining, parser = islice(lines, start, None), _csv_parser()
    header = next(remaining, "")
    reader = parser.reader(
        (line + "\n" for line in chain([header], remaining)),
        delimiter=delimiter,
        skipinitialspace=f"{delimiter} " in header,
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
            "goes in quotes, with its own quotes doubled"
        ) from error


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

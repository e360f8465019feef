"""The rows of JSON Lines and CSV files, one at a time."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from vecmetric.io.csv_rows import quoted_rows
from vecmetric.io.structured.fields import Fields, role_places
from vecmetric.segments import iter_lines

Row = tuple[str, list[str], list[Any]]
"""Where the row is, as messages say it; its fields' names; and their values."""

# A spreadsheet may have a title and notes above its header, within this many lines.
_TITLE_LINES = 20
# Numbers stay as they were written. pandas writes NaN for a missing text.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


def json_rows(path: str, encoding: str) -> Iterator[Row]:
    """One object on each line. A file that is one JSON array of objects is read whole."""
    lines = enumerate(_lines(path, encoding), 1)
    for index, (number, line) in enumerate(pair for pair in lines if pair[1].strip()):
        if index == 0 and line.lstrip().startswith("["):
            text = "\n".join([line, *(rest for _, rest in lines)])
            for place, item in enumerate(_decode(path, number, text), 1):
                yield _json_row(f"{path}, item {place}", item)
        else:
            yield _json_row(f"{path}, line {number}", _decode(path, number, line))


def _lines(path: str, encoding: str) -> Iterator[str]:
    """Files that were joined by `cat` have byte-order marks on later lines too."""
    return (line.removeprefix("\ufeff") for line in iter_lines(path, encoding))


def _decode(path: str, number: int, text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{path}, line {number + error.lineno - 1}: not valid JSON ({error.msg}). Expected one "
            "object on each line, or one array of objects"
        ) from error
    except RecursionError as error:
        raise ValueError(f"{path}, line {number}: the JSON is nested too deeply") from error


def _json_row(where: str, item: Any) -> Row:
    """The fields of an object within the object get names such as `translation.de`."""
    if not isinstance(item, dict):
        raise ValueError(f"{where}: expected a JSON object with named fields, not {item!r:.40}")
    flat = {}
    for name, value in item.items():
        if isinstance(value, dict):
            flat.update({f"{name}.{inner}": part for inner, part in value.items()})
        else:
            flat[name] = value
    return where, list(flat), list(flat.values())


def csv_rows(path: str, fields: Fields, encoding: str) -> Iterator[Row]:
    """The rows under the header. Commas, semicolons or tabs separate the cells."""
    lines = _lines(path, encoding)
    head = list(islice(lines, _TITLE_LINES))
    if not head:
        return
    start, delimiter = _find_header(head, fields)
    rows = quoted_rows(path, chain(head, lines), start, delimiter)
    header = next(rows)[1]
    names = [name.strip() for name in header]
    filled = max((i + 1 for i, name in enumerate(names) if name), default=0)
    for number, cells in rows:
        if len(names) == 1:
            cells = cells or [""]  # With one column, a blank line is a blank segment.
        elif cells == header or not "".join(cells).strip():
            continue  # Files joined by `cat` repeat their header.
        if len(cells) < filled or "".join(cells[max(filled, 1) :]).strip():
            raise ValueError(
                f"{path}, line {number}: {len(cells)} cells, but the header has {filled}. Every "
                f"row needs all its cells, with quotes around any that hold {delimiter!r}"
            )
        yield f"{path}, line {number}", names, cells


def _find_header(lines: list[str], fields: Fields) -> tuple[int, str]:
    """The index and delimiter of the line that names the most roles.

    A later line needs two, since a first line that names none may be a header all the same.
    """
    merit = {}
    for index, line in enumerate(lines):
        for delimiter in ",;\t":
            names = [cell.strip(' "') for cell in line.split(delimiter, 1000)]
            roles = len(role_places(names, fields))
            if index == 0 or roles > 1:
                merit[index, delimiter] = roles, -index, len(names)
    return max(merit, key=merit.__getitem__)

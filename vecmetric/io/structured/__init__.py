"""Translations in JSON Lines, CSV, XLIFF and TMX files. A file's suffix gives its format."""

import re
import warnings
from collections.abc import Iterator

from vecmetric.io.structured.fields import Fields, Record, find_fields, make_record, usual_role
from vecmetric.segments import file_name

__all__ = ["Record", "field_names", "file_format", "read_records", "warn_if_structured"]

_SUFFIXES = {
    "JSON": (".jsonl", ".ndjson", ".json"),
    "CSV": (".csv",),
    "XML": (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff", ".tmx"),
}


def file_format(path: str) -> str | None:
    """One of "JSON", "CSV" and "XML" (for XLIFF and TMX), or `None` for plain text."""
    name = path.lower().removesuffix(".gz")
    return next((kind for kind, suffixes in _SUFFIXES.items() if name.endswith(suffixes)), None)


def read_records(
    path: str, role: str, fields: Fields, encoding: str, language_pair: str | None
) -> Iterator[Record]:
    """The records of a file that was given for its `role`, such as "reference", one at a time."""
    if file_format(path) == "XML":
        from vecmetric.io.structured.bitext import read_units

        yield from read_units(path, role, language_pair)
        return
    names, first = None, None
    for where, own_names, values in _rows(path, fields, encoding):
        if own_names != names:
            names, places = own_names, find_fields(where, own_names, role, fields)
            first = first or places
            for needed in ("hypothesis", "reference", "system"):
                if needed in first and needed not in places:
                    raise ValueError(f"{where}: there is no {needed} field, as in earlier rows")
        yield make_record(where, places, values)


def field_names(path: str, fields: Fields, encoding: str) -> list[str]:
    """The names of the fields in the first record of a JSON Lines or CSV file, else none."""
    if file_format(path) not in ("JSON", "CSV"):
        return []
    return next((names for _, names, _ in _rows(path, fields, encoding)), [])


def warn_if_structured(path: str, first_line: str) -> None:
    """Warn if a file that is read as plain text begins as one of the other formats would."""
    line = first_line.strip()[:100_000]
    if re.match(r"<(\?xml|xliff|tmx|!DOCTYPE (xliff|tmx))\b", line):
        kind, remedy = "XML", "if it is XLIFF or TMX, give it a name that ends in .xlf or .tmx"
    elif line in ("[", "{") or re.match(r'\[?\s*\{\s*"(\\.|[^"\\])*"\s*:', line):
        kind, remedy = "JSON", "to read its fields, give it a name that ends in .jsonl"
    elif _is_header(re.split("[,;\t]", line, maxsplit=100)):
        kind, remedy = "a table", "to read its columns, save it as CSV, in a file named .csv"
    else:
        return
    warnings.warn(
        f"{file_name(path)} looks like {kind}, but is scored as plain text: {remedy}", stacklevel=2
    )


def _is_header(cells: list[str]) -> bool:
    return len(set(map(usual_role, cells)) - {None}) > 1


def _rows(path: str, fields: Fields, encoding: str) -> Iterator[tuple[str, list[str], list]]:
    from vecmetric.io.structured import tables

    if file_format(path) == "CSV":
        return tables.csv_rows(path, fields, encoding)
    return tables.json_rows(path, encoding)

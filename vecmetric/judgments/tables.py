"""The lines of a judgments file as named columns of text."""

import csv
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

Layouts = Sequence[tuple[str, ...]]
"""Sets of columns, of which a file needs one."""

JUDGMENTS = (("hyp", "ref", "score"), ("hyp1", "hyp2", "ref", "label"), ("pos", "neg", "ref"))

_ALIASES = {
    "hyp": "hyp mt hypothesis translation",
    "hyp1": "hyp1 mt1 hypothesis1",
    "hyp2": "hyp2 mt2 hypothesis2",
    "pos": "pos",
    "neg": "neg",
    "ref": "ref reference",
    "src": "src source",
    "score": "score",
    "label": "label",
    "system": "system sys",
    "seg_id": "segid segmentid",
    "lp": "lp langpair languagepair",
}
_COLUMNS = {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}
_TITLE_LINES = 20
_SPREADSHEET_QUOTED = re.compile(r'"(?:[^"]|"")*"')


@dataclass(frozen=True)
class Table:
    """The known columns of a file, by their usual names, and the line on which each row starts."""

    file: str
    columns: dict[str, list[str]]
    lines: list[int]

    def fault(self, row: int, problem: str) -> ValueError:
        return ValueError(f"{self.file}, line {self.lines[row]}: {problem}")


def delimited_table(file: str, lines: list[str], layouts: Layouts = JUDGMENTS) -> Table | None:
    """A table with a header, below any title rows; `None` if no line names a known column.

    `.csv` is quoted and `.tsv` is not. Under another suffix, a table with tabs is not.
    """
    header = _find_header(lines)
    if header is None:
        return None
    start, delimiter = header
    quoted = file.lower().endswith((".csv", ".csv.gz")) or delimiter != "\t"
    if not quoted and lines[start].startswith('"'):
        raise ValueError(
            f"{file} has quoted cells, but in a tab-separated file a quote is text: "
            "end the file's name in .csv to read it with quoting"
        )
    rows = _quoted_rows(file, lines, start, delimiter) if quoted else _tab_rows(lines, start)
    names = next(rows)[1]
    places = _places(f"{file}, line {start + 1}", names, layouts)
    named = max(i for i, name in enumerate(names) if name.strip()) + 1
    table = Table(file, {name: [] for name in places}, [])
    for number, cells in rows:
        if cells == names or not "".join(cells).strip():
            continue  # Files joined with `cat` repeat their header.
        if len(cells) < named or "".join(cells[len(names) :]).strip():
            remedy = f"quote cells that hold {delimiter!r}" if quoted else "no cell may hold a tab"
            raise ValueError(
                f"{file}, line {number}: {len(cells)} cells, but the header has {len(names)}. "
                f"Every row needs all its cells, and {remedy} or a line break"
            )
        table.lines.append(number)
        for name, place in places.items():
            table.columns[name].append(cells[place])
    if not quoted:
        _warn_of_quoting(table)
    return table


def json_table(file: str, lines: list[str]) -> Table:
    """One JSON object per line, with the keys that a table's header would have."""
    table = Table(file, {}, [])
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        where = f"{file}, line {number}"
        try:
            record = json.loads(line, parse_int=str, parse_float=str, parse_constant=str)
        except json.JSONDecodeError as error:
            raise ValueError(f"{where}: {error.msg}; expected one JSON object per line") from error
        if not isinstance(record, dict):
            raise ValueError(f"{where}: expected one JSON object per line, not {record!r:.40}")
        present = {key: value for key, value in record.items() if value is not None}
        values = list(present.values())
        for name, place in _places(where, list(present), JUDGMENTS).items():
            if not isinstance(value := values[place], str):
                raise ValueError(f"{where}: {name} should be a string or number: {value!r:.40}")
            if name not in table.columns:
                table.columns[name] = [""] * len(table.lines)
            table.columns[name].append(value)
        table.lines.append(number)
        for column in table.columns.values():
            column += [""] * (len(table.lines) - len(column))
    return table


def needed(layouts: Layouts) -> str:
    return "the columns " + " or ".join(f"({', '.join(layout)})" for layout in layouts)


def column_name(cell: str) -> str | None:
    return _COLUMNS.get(re.sub(r"[\W_]", "", cell).lower())


def _find_header(lines: list[str]) -> tuple[int, str] | None:
    """The index and delimiter of the early line that names the most known columns."""
    known = {
        (index, delimiter): len(set(map(column_name, line.split(delimiter))) - {None})
        for index, line in enumerate(lines[:_TITLE_LINES])
        for delimiter in "\t,;|"
        if "|||" not in line
    }
    best = max(known, key=known.__getitem__, default=None)
    return best if best and known[best] > 1 else None


def _places(where: str, names: list[str], layouts: Layouts) -> dict[str, int]:
    """The position of each known column among `names`, which must make up a layout."""
    places: dict[str, int] = {}
    for place, cell in enumerate(names):
        if name := column_name(cell):
            if name in places:
                raise ValueError(
                    f"{where}: both {names[places[name]]!r} and {cell!r} could be the {name} "
                    "column: rename one"
                )
            places[name] = place
    if not any(places.keys() >= set(layout) for layout in layouts):
        raise ValueError(f"{where}: expected {needed(layouts)}; found {', '.join(names)!r:.200}")
    return places


def _tab_rows(lines: list[str], start: int) -> Iterator[tuple[int, list[str]]]:
    return enumerate((line.split("\t") for line in lines[start:]), start + 1)


def _quoted_rows(
    file: str, lines: list[str], start: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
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
    except csv.Error as error:
        raise ValueError(
            f"{file}, line {number}: not valid CSV ({error}). A cell with a quote or line break "
            "goes in quotes, with its own quotes doubled; for unquoted text use tabs and .tsv"
        ) from error


def _warn_of_quoting(table: Table) -> None:
    """Spreadsheets quote cells in tab-separated files too, and only the user can know."""
    cells = [cell for column in table.columns.values() for cell in column if '"' in cell]
    if any('""' in cell for cell in cells) and all(map(_SPREADSHEET_QUOTED.fullmatch, cells)):
        warnings.warn(
            f"{table.file} seems to have quoted cells, but in a tab-separated file a quote is "
            "text: end the file's name in .csv to read it with quoting",
            stacklevel=2,
        )

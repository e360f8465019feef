"""The lines of a judgments file as named columns of text."""

import json
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

from vecmetric.io.csv_rows import quoted_rows
from vecmetric.io.judgments.quoting import has_quoted_cells

Layouts = Sequence[tuple[str, ...]]
"""Sets of columns, of which a file needs one."""

JUDGMENTS = (("hyp", "ref", "score"), ("hyp1", "hyp2", "ref", "label"), ("pos", "neg", "ref"))
"""In each of these, src can take the place of ref."""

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
_TITLE_LINES = 20  # A header is looked for this far down, past a spreadsheet's title and notes.
# What spreadsheets call a row that sums up the others.
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|totale|итого|[合总][计計])( ?\(.*\))?:?",
    re.IGNORECASE,
)
MEAN = re.compile(r"(mean|average|avg\.?|overall|all):?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """The known columns of a file, by their usual names, and the line on which each row starts."""

    file: str
    columns: dict[str, list[str]]
    lines: list[int]
    others: dict[str, list[str]] = field(default_factory=dict)
    """The remaining columns, by the names that the file gives them."""

    def error(self, row: int, problem: str) -> ValueError:
        return ValueError(f"{self.file}, line {self.lines[row]}: {problem}")


def delimited_table(file: str, lines: list[str], layouts: Layouts = JUDGMENTS) -> Table | None:
    """A table with a header, below any title rows; `None` if no line names a known column.

    A quote is text only in a table with tabs that is not named `.csv`, nor saved with quoting.
    """
    header = _find_header(lines)
    if header is None:
        return None
    start, delimiter = header
    quoted = file.lower().endswith((".csv", ".csv.gz")) or delimiter != "\t"
    quoted = quoted or has_quoted_cells(lines[start:])
    plain = enumerate((line.split("\t") for line in lines[start:]), start + 1)
    rows = quoted_rows(file, lines, start, delimiter) if quoted else plain
    names = next(rows)[1]
    places = _places(f"{file}, line {start + 1}", names, layouts)
    named = max(i for i, name in enumerate(names) if name.strip()) + 1
    titles = [name.strip() for name in names]
    others = {
        n: i for i, n in enumerate(titles) if n and not column_name(n) and titles.count(n) < 2
    }
    table = Table(file, {name: [] for name in places}, [], {name: [] for name in others})
    for number, cells in rows:
        if cells == names or not "".join(cells).strip():
            continue  # Files joined with `cat` repeat their header.
        if label := _summary_label(cells, places):
            warn_of_summary(file, number, label)
            continue
        if len(cells) < named or "".join(cells[len(names) :]).strip():
            remedy = f"quote cells that hold {delimiter!r}" if quoted else "no cell may hold a tab"
            raise ValueError(
                f"{file}, line {number}: {len(cells)} cells, but the header has {len(names)}. "
                f"Every row needs all its cells, and {remedy} or a line break"
            )
        table.lines.append(number)
        for name, place in places.items():
            table.columns[name].append(cells[place])
        for name, place in others.items():
            table.others[name].append(cells[place])
    return table


def json_table(file: str, lines: list[str]) -> Table:
    """One JSON object per line, with the keys that a table's header would have."""
    numbers, known, others = [], [], []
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
        keys = list(present)
        row = {name: present[keys[i]] for name, i in _places(where, keys, JUDGMENTS).items()}
        for name, value in row.items():
            if not isinstance(value, str):
                raise ValueError(f"{where}: {name} should be a string or number: {value!r:.40}")
        numbers.append(number)
        known.append(row)
        others.append({key: str(value) for key, value in present.items() if not column_name(key)})
    return Table(file, _as_columns(known), numbers, _as_columns(others))


def _as_columns(rows: list[dict[str, str]]) -> dict[str, list[str]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, "") for row in rows] for name in names}


def warn_of_summary(file: str, line: int, label: str) -> None:
    warnings.warn(
        f"{file}, line {line}: the row {label!r} sums up the others, so it is ignored", stacklevel=2
    )


def needed(layouts: Layouts) -> str:
    listed = " or ".join(f"({', '.join(layout)})" for layout in layouts)
    return f"the columns {listed.replace('ref', 'ref or src')}"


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
    found = {*places, "ref"} if "src" in places else set(places)
    if not any(found >= set(layout) for layout in layouts):
        raise ValueError(f"{where}: expected {needed(layouts)}; found {', '.join(names)!r:.200}")
    return places


def _summary_label(cells: list[str], places: dict[str, int]) -> str | None:
    """The label of a row that holds only a word such as "Total", and the figures that it names."""
    first, label = next((i, cell.strip()) for i, cell in enumerate(cells) if cell.strip())
    # A system may well be called "average", so in a table of systems that word alone is no proof.
    if not (_TOTAL.fullmatch(label) or (places.keys() & {"ref", "src"} and MEAN.fullmatch(label))):
        return None
    texts = [place for name, place in places.items() if name not in ("score", "label", "seg_id")]
    return None if any(cells[i].strip() for i in texts if first < i < len(cells)) else label

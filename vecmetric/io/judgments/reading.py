"""Judgments from a file, whichever of the formats it has."""

import math
import os
import re
from contextlib import suppress
from itertools import compress
from pathlib import Path

import numpy as np

from vecmetric.io.judgments.kinds import Judgments, Rankings, Scores
from vecmetric.io.judgments.tables import (
    JUDGMENTS,
    MEAN,
    Table,
    column_name,
    delimited_table,
    json_table,
    needed,
    warn_of_summary,
)
from vecmetric.segments import File, file_name, is_gzip, iter_lines
from vecmetric.text.language_pairs import standard_pair

_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_MISSING = ("", "nan", "na", "n/a", "#n/a")  # As pandas, R and Excel write a missing number.


def read_judgments(path: File, labels: File | None = None, *, encoding: str = "utf-8") -> Judgments:
    """`Scores` or `Rankings` from a TSV, CSV, JSON Lines or `|||` file, gzipped if named `.gz`.

    Scores have the columns hyp (or mt), ref and score; rankings have hyp1, hyp2, ref and label.
    src, lp, system and seg_id are optional; so is ref where there is src. Further columns of
    numbers become `Scores.columns`, and other columns are ignored.

    Lines of `hyp1 ||| hyp2 ||| ref` take their labels from the file `labels`, by default
    `NAME.answers` beside them. Lines past the last label are unlabelled, and are left out.
    """
    file, lines = file_name(path), list(iter_lines(path, encoding))
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise ValueError(f"{file} is empty")
    if re.search(r"\.jsonl?(\.gz)?$", file.lower()) or re.match(r'\{\s*"', first):
        table: Table | None = json_table(file, lines)
    else:
        table = delimited_table(file, lines)
    if table is None and "|||" in first:
        return _triples(file, lines, labels or _label_file(Path(file)), encoding)
    if table is None:
        raise ValueError(f"{file} has no header with {needed(JUDGMENTS)}. It begins {first!r:.80}")
    if labels is not None:
        raise ValueError(f"{file} holds its own judgments; a label file goes with the ||| format")
    if not table.lines:
        raise ValueError(f"{file} has a header but no rows")
    return _judgments(table)


def read_system_scores(path: File, *, encoding: str = "utf-8") -> dict[str, float]:
    """One human score per system, from a table with the columns system and score."""
    layouts = [("system", "score")]
    table = delimited_table(file_name(path), list(iter_lines(path, encoding)), layouts)
    if table is None:
        raise ValueError(f"{path} has no header with {needed(layouts)}")
    if not table.lines:
        raise ValueError(f"{path} has a header but no rows")
    scores: dict[str, float] = {}
    values = _numbers(table, "score")
    for row, score in enumerate(values.tolist()):
        if not (name := table.columns["system"][row].strip()):
            raise table.error(row, "the system is blank: name it, or remove the row")
        if name in scores:
            raise table.error(row, f"a second score for {name}: give each system one row")
        if MEAN.fullmatch(name) and _is_mean(table.columns["score"][row], row, values):
            warn_of_summary(table.file, table.lines[row], name)
        else:
            scores[name] = score
    return scores


def _is_mean(cell: str, row: int, values: np.ndarray) -> bool:
    """Whether `values[row]` is the mean of those above, to the decimals that its `cell` shows."""
    decimals = min(len(re.sub(r"^[^.,]*[.,]?", "", cell.strip())), 9)
    # Rounding moves a number by half a unit of its last decimal; 0.51 allows for binary floats.
    return row > 1 and abs(values[row] - values[:row].mean()) <= 0.51 * 10.0**-decimals


def _judgments(table: Table) -> Judgments:
    columns = table.columns
    sources = _optional(table, "src", strip=False)
    # A table of reference-free judgments may keep an empty ref column.
    references = _optional(table, "ref", strip=False) if sources else columns.get("ref")
    for row, text in enumerate(references or columns["src"]):
        if not text.strip():
            kind = "reference" if references else "source"
            raise table.error(row, f"the {kind} is blank: fill it in, or remove the row")
    pairs = _language_pairs(table)
    if columns.keys() >= {"hyp1", "hyp2", "label"}:
        return Rankings(
            columns["hyp1"], columns["hyp2"], references, _labels(table), sources, pairs
        )
    if columns.keys() >= {"hyp", "score"}:
        systems, ids = _optional(table, "system"), _optional(table, "seg_id")
        scores, others = _numbers(table, "score"), _numeric_columns(table)
        return Scores(columns["hyp"], references, scores, sources, systems, ids, pairs, others)
    ones = np.ones(len(table.lines))
    return Rankings(columns["pos"], columns["neg"], references, ones, sources, pairs)


def _optional(table: Table, name: str, *, strip: bool = True) -> list[str] | None:
    """A column, or `None` if it is missing or empty throughout."""
    column = [cell.strip() if strip else cell for cell in table.columns.get(name, [])]
    return column if any(column) else None


def _language_pairs(table: Table) -> list[str] | None:
    pairs = _optional(table, "lp") or []
    for pair in dict.fromkeys(pairs):
        try:
            standard_pair(pair)
        except ValueError as error:
            raise table.error(pairs.index(pair), str(error)) from error
    return pairs or None


def _numbers(table: Table, name: str) -> np.ndarray:
    """A column of numbers, all with decimal points or all with decimal commas."""
    cells = [cell.strip().replace("−", "-") for cell in table.columns[name]]
    for row, cell in enumerate(cells):
        if not (_NUMBER.fullmatch(cell) and math.isfinite(float(cell.replace(",", ".")))):
            raise table.error(
                row,
                f"the {name} is {cell!r:.40}: write a plain number such as -1, or remove the "
                "row if it was not judged",
            )
    commas = [row for row, cell in enumerate(cells) if "," in cell]
    if commas and (
        any("." in cell for cell in cells)
        or all(_MAYBE_THOUSANDS.fullmatch(cells[row]) for row in commas)
    ):
        raise table.error(
            commas[0],
            f"the comma in the {name} {cells[commas[0]]!r} could mark decimals or thousands: "
            "write decimal points throughout, and no thousands separators",
        )
    return np.array([float(cell.replace(",", ".")) for cell in cells])


def _numeric_columns(table: Table) -> dict[str, np.ndarray]:
    """Those of the table's other columns that hold only numbers, with NaN for an empty cell."""
    found = {}
    for name, cells in table.others.items():
        filled = np.array([cell.strip().lower() not in _MISSING for cell in cells])
        values = np.full(len(cells), np.nan)
        with suppress(ValueError):  # The column holds text.
            numbers = Table(table.file, {name: list(compress(cells, filled))}, table.lines)
            values[filled] = _numbers(numbers, name)
            if filled.any():
                found[name] = values
    return found


def _labels(table: Table) -> np.ndarray:
    labels = _numbers(table, "label")
    for row in np.flatnonzero(~np.isin(labels, (1, 0, -1))).tolist():
        raise table.error(
            row,
            f"the label is {table.columns['label'][row]!r}: write 1 if hyp1 is better, "
            "-1 if hyp2 is, and 0 for a tie",
        )
    return labels


def _label_file(path: Path) -> Path:
    stem = Path(path.stem).stem if is_gzip(path) else path.stem
    # The files of the course that made this format known are hyp1-hyp2-ref and dev.answers.
    names = [f"{stem}.answers", *["dev.answers"] * (stem == "hyp1-hyp2-ref")]
    for name in names:
        if path.with_name(name).is_file():
            return path.with_name(name)
    raise ValueError(
        f"{path} has the ||| format, whose labels are in a second file: put {names[0]} beside it, "
        "or name the file with --labels (labels= in Python)"
    )


def _triples(file: str, lines: list[str], label_file: File, encoding: str) -> Rankings:
    if all(map(column_name, lines[0].split("|||"))):  # It would shift every label by a line.
        raise ValueError(f"{file}, line 1 is a header, which the ||| format lacks: remove it")
    answers = "\n".join(iter_lines(label_file, encoding)).rstrip().split("\n")
    if len(answers) > len(lines):
        raise ValueError(
            f"{label_file} has {len(answers):,} labels, but {file} has only {len(lines):,} lines"
        )
    numbers = list(range(1, len(answers) + 1))
    labels = _labels(Table(os.fspath(label_file), {"label": answers}, numbers))
    rows = [[part.strip() for part in line.split("|||")] for line in lines[: len(answers)]]
    for number, row in enumerate(rows, 1):
        if len(row) != 3:
            raise ValueError(
                f"{file}, line {number}: {len(row)} parts, where hyp1 ||| hyp2 ||| ref has three"
            )
    first, second, references = map(list, zip(*rows, strict=True))
    return Rankings(first, second, references, labels)

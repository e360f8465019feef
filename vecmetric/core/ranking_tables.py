"""Rankings of the same systems as one table: in text, JSON, Markdown or LaTeX."""

import json
import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from vecmetric.core.result_names import distinct_names

if TYPE_CHECKING:
    from vecmetric.ranking import Ranking

FORMATS = ("text", "json", "markdown", "latex")

Cells = list[str]

_NAME_COLUMN = 2  # It alone is aligned to the left.
_LATEX = {char: "\\" + char for char in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}
# The letters beyond ASCII that pdflatex can set with no font package.
_LATEX_LETTERS = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿćčďěğıłńňőœřśşšťůűźżž"


def format_rankings(rankings: Sequence["Ranking"], style: str = "text", width: int = 1) -> str:
    """One table, in the order of the first ranking, with scores to `width` decimal places.

    JSON has the figures unrounded, and every pair's p-value too.
    """
    if style not in FORMATS:
        raise ValueError(f"unknown format {style!r}: choose from {', '.join(FORMATS)}")
    if len({frozenset(system.name for system in own.systems) for own in rankings}) != 1:
        raise ValueError("a table takes one or more rankings, all of the same systems")
    named = dict(zip(distinct_names(own.metric for own in rankings), rankings, strict=True))
    if style == "json":
        return json.dumps(_as_json(named), indent=2, ensure_ascii=False)
    header, clusters = _cells(named, width)
    return {"text": _text, "markdown": _markdown, "latex": _latex}[style](
        header, clusters, _notes(named)
    )


def as_text(text: str, style: str) -> str:
    """A user's `text` on one line, with nothing in it that the format would take for markup."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)
    if style == "markdown":
        return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", text)
    if style == "latex":
        letters = "".join(map(_latex_character, unicodedata.normalize("NFC", text)))
        return letters.replace("--", "-{}-")
    return text


def _latex_character(char: str) -> str:
    if char in _LATEX:
        return _LATEX[char]
    known = char.isascii() or char in _LATEX_LETTERS + _LATEX_LETTERS.upper() + "ß"
    return char if known else f"[U+{ord(char):04X}]"


def _as_json(rankings: dict[str, "Ranking"]) -> dict[str, Any]:
    first = next(iter(rankings.values()))
    systems: dict[str, Any] = {own.name: {"system": own.name} for own in first.systems}
    metrics = {}
    for title, ranking in rankings.items():
        for own in ranking.systems:
            systems[own.name][title] = {
                "score": own.score,
                "ci": own.ci,
                "rank": [own.best_rank, own.worst_rank],
                "cluster": own.cluster,
            }
        names = [own.name for own in ranking.systems]
        p_values = {
            name: {other: p for other, p in zip(names, row, strict=True) if other != name}
            for name, row in zip(names, ranking.p_values.tolist(), strict=True)
        }
        metrics[title] = {"signature": ranking.signature, "p_values": p_values}
    return {"systems": list(systems.values()), "resampled": first.unit, "metrics": metrics}


def _cells(rankings: dict[str, "Ranking"], width: int) -> tuple[Cells, list[list[Cells]]]:
    """The header, and the rows of each cluster. Later metrics have a rank column of their own."""
    (title, first), *others = rankings.items()
    header = ["Cluster", "Rank", "System", title]
    rows = {own.name: [str(own.cluster), own.rank_range, own.name] for own in first.systems}
    header += [cell for title, _ in others for cell in (title, "Rank")]
    for ranking in rankings.values():
        for own in ranking.systems:
            rows[own.name].append(f"{own.score:z.{width}f} ± {own.ci:.{width}f}")
            if ranking is not first:
                rows[own.name].append(own.rank_range)
    return header, [list(cluster) for _, cluster in groupby(rows.values(), lambda row: row[0])]


def _notes(rankings: dict[str, "Ranking"]) -> list[str]:
    title, first = next(iter(rankings.items()))
    return [
        f"Sorted and clustered by {title}, with 95% intervals. Resampled: {first.units:,} "
        f"{first.unit}{'s' * (first.units != 1)}.",
        "A rank range spans the systems that do not differ significantly (p < 0.05, corrected for "
        "all pairs).",
        *(f"{title}: {own.signature}" for title, own in rankings.items() if own.signature),
    ]


def _text(header: Cells, clusters: list[list[Cells]], notes: list[str]) -> str:
    sections = [
        [[as_text(cell, "text") for cell in row] for row in rows] for rows in [[header], *clusters]
    ]
    every_row = (row for rows in sections for row in rows)
    widths = [max(map(_columns, column)) for column in zip(*every_row, strict=True)]

    def line(row: Cells) -> str:
        gaps = [" " * (width - _columns(cell)) for cell, width in zip(row, widths, strict=True)]
        return "  ".join(
            cell + gap if i == _NAME_COLUMN else gap + cell
            for i, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        )

    rule = "-" * len(line(header))
    table = f"\n{rule}\n".join("\n".join(map(line, rows)) for rows in sections)
    return "\n".join([table, "", *notes])


def _columns(text: str) -> int:
    """The width of `text` in a terminal, where a Chinese character takes two columns."""
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def _markdown(header: Cells, clusters: list[list[Cells]], notes: list[str]) -> str:
    def line(row: Cells) -> str:
        return f"| {' | '.join(as_text(cell, 'markdown') for cell in row)} |"

    rule = line([":--" if i == _NAME_COLUMN else "--:" for i in range(len(header))])
    table = [line(header), rule, *(line(row) for rows in clusters for row in rows)]
    return "\n".join([*table, "", *(f"- {as_text(note, 'markdown')}" for note in notes)])


def _latex(header: Cells, clusters: list[list[Cells]], notes: list[str]) -> str:
    """It needs no package. The notes are comments."""
    columns = "".join("l" if i == _NAME_COLUMN else "r" for i in range(len(header)))
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline"]
    for rows in [[header], *clusters]:
        lines += [" & ".join(as_text(cell, "latex") for cell in row) + r" \\" for row in rows]
        lines.append(r"\hline")
    return "\n".join([*lines, r"\end{tabular}", *(f"% {as_text(n, 'text')}" for n in notes)])

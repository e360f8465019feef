"""The file of --segments: one row for each system and segment, as JSON Lines or CSV."""

import argparse
import csv
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

import numpy as np

from vecmetric.cli import files
from vecmetric.cli.labels import Labels
from vecmetric.core.blocks import Block
from vecmetric.core.metric import Metric
from vecmetric.core.result_names import distinct_names
from vecmetric.io.structured import file_format
from vecmetric.streaming import places_by_label, select_segments

Row = dict[str, Any]
MetricsByLanguage = Mapping[str, Sequence[Metric]]

_SPAN_FIELDS = ("start", "end", "text", "severity", "cost")
# A spreadsheet runs a cell that begins with one of these as a formula, in quotes or not.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


@contextmanager
def segment_writer(
    args: argparse.Namespace, names: list[str], metrics: MetricsByLanguage
) -> Iterator[Callable[[Block, list[Labels], list[str], list[np.ndarray]], None]]:
    """A function that writes a scored block. Without --segments, it does nothing."""
    if not args.segments:
        yield lambda *_: None
        return
    is_csv = file_format(args.segments) == "CSV"
    # Without a byte-order mark, Excel takes a CSV file to be in the machine's legacy encoding.
    with files.writing(args.segments, "utf-8-sig" if is_csv else "utf-8") as file:
        write_row = _csv_writer(file) if is_csv else _json_writer(file)

        def write(
            block: Block, labels: list[Labels], languages: list[str], rows: list[np.ndarray]
        ) -> None:
            table = _text_rows(names, block, labels)
            for language, places in places_by_label(languages).items():
                own_rows = [metric_rows[:, places] for metric_rows in rows]
                part = select_segments(block, places)
                _add_scores([table[i] for i in places], part, metrics[language], own_rows)
            for segment in table:
                for row in segment:
                    write_row(row)

        yield write


def _text_rows(names: list[str], block: Block, labels: list[Labels]) -> list[list[Row]]:
    """Rows laid out `[segment][system]`, under names by which they can be read back."""
    table = []
    for i, own in enumerate(labels):
        shared = {role: label for role, label in own._asdict().items() if label is not None}
        if block.sources is not None:
            shared["source"] = block.sources[i]
        for number, stream in enumerate(block.references, 1):
            shared["reference" if number == 1 else f"reference{number}"] = stream[i]
        table.append(
            [
                {"segment": block.start + i + 1, "system": name, **shared, "hypothesis": texts[i]}
                for name, texts in zip(names, block.systems, strict=True)
            ]
        )
    return table


def _add_scores(
    table: list[list[Row]], block: Block, metrics: Sequence[Metric], rows: list[np.ndarray]
) -> None:
    keys = distinct_names(metric.key for metric in metrics)
    for system, cells in enumerate(zip(*table, strict=True)):
        for key, metric, own in zip(keys, metrics, rows, strict=True):
            scores = metric.for_segments().score_rows(own[system]).tolist()
            for row, score in zip(cells, scores, strict=True):
                row[key] = score
        for key, metric in zip(keys, metrics, strict=True):
            if not metric.explains:
                continue
            explanations = metric.explain_corpus(  # type: ignore[attr-defined]
                block.systems[system], block.references or None, sources=block.sources
            )
            for row, explanation in zip(cells, explanations, strict=True):
                row[f"{key}_spans"] = list(map(_span, explanation.spans))
                row[f"{key}_omissions"] = list(map(_span, explanation.omissions))


def _span(span: Any) -> Row:
    return {name: getattr(span, name) for name in _SPAN_FIELDS}


def _json_writer(file: TextIO) -> Callable[[Row], None]:
    # JSON allows these three in a string, but many readers of lines end a line at them.
    line_ends = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
    return lambda row: print(json.dumps(row, ensure_ascii=False).translate(line_ends), file=file)


def _csv_writer(file: TextIO) -> Callable[[Row], None]:
    writer, started = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC), False

    def write(row: Row) -> None:
        nonlocal started
        if not started:
            writer.writerow(row)
            started = True
        writer.writerow(map(_cell, row.values()))

    return write


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value

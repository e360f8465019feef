"""The rated translations in DATA/modern, and the older direct assessments, by segment."""

import csv
import gzip
import json
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from corpus import key, name_of

TEACHERS = {"remedy9b": 0.5, "comet22": 0.25, "metricx22": 0.25}
"""The published metrics whose standardised scores label the outputs, and their shares. Most files
have only the first. On the development data the mixture is closer to people than any one."""


@dataclass
class Segment:
    """A source and its reference, with its distinct translations. A missing label is NaN."""

    source: str
    reference: str
    outputs: list[str]
    teacher: np.ndarray
    human: np.ndarray
    spans: list[list | None]
    """For each output, its MQM errors as `[start, end, severity, category]`, if annotated."""


def read_rows(file):
    with (gzip.open if file.suffix == ".gz" else open)(
        file, "rt", encoding="utf-8", newline="\n"
    ) as stream:
        return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


def column(rows, name):
    return np.array([float(row.get(name) or "nan") for row in rows])


def standardized(values):
    known = values[np.isfinite(values)]
    return (values - known.mean()) / known.std() if len(known) else values


def read_set(file, barred=frozenset()):
    """A file's segments, with labels standardised within it, less any with a `barred` reference."""
    rows, name = read_rows(file), name_of(file)
    first, *_ = scores = [standardized(column(rows, teacher)) for teacher in TEACHERS]
    mixed = np.average(scores, axis=0, weights=list(TEACHERS.values()))
    teacher = standardized(np.where(np.isfinite(mixed), mixed, first))
    human = np.full(len(rows), np.nan) if name.startswith("auto") else column(rows, "score")
    if name.startswith("mqm"):  # A few outputs collect dozens of error points.
        human = -np.log1p(-human.clip(max=0))
    human = standardized(human)

    places = defaultdict(lambda: defaultdict(list))
    for i, row in enumerate(rows):
        labelled = np.isfinite(teacher[i]) or np.isfinite(human[i])
        whole = all(row[part].strip() for part in ("src", "ref", "hyp"))
        if labelled and whole and row["hyp"] != row["ref"]:
            places[row["src"], row["ref"]][row["hyp"]].append(i)
    return [
        Segment(
            source,
            reference,
            list(outputs),
            np.array([teacher[own[0]] for own in outputs.values()]),
            np.array([human[own].mean() for own in outputs.values()]),
            [json.loads(rows[own[0]].get("spans") or "null") for own in outputs.values()],
        )
        for (source, reference), outputs in places.items()
        if key(reference) not in barred
    ]


def training_sets(data):
    """Segments by the name of their file. None has a reference of a test or development file."""
    unseen = [
        file for part in ("test", "modern/test", "modern/dev") for file in data.glob(f"{part}/*")
    ]
    barred = {key(row["ref"]) for file in unseen for row in read_rows(file)}
    patterns = ("modern/train/auto-*", "modern/train/mqm-*", "train/da-*")
    files = [file for pattern in patterns for file in sorted(data.glob(pattern))]
    return {name_of(file): read_set(file, barred) for file in files}

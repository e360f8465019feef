"""Character F1 of error spans, against marking the words that the reference lacks.

    python benchmarks/spans.py METRIC FILE... [--size 300] [--tune]

METRIC is fast, accurate, qe, vec or a model's folder. A FILE is an MQM table with spans. Severity
is ignored. With --tune, which is for training and development files only, other values of the
threshold `minor` are tried too; the share of major spans, beside that of people, guides `major`.
"""

import argparse
import csv
import gzip
import json
from pathlib import Path
from random import Random

import numpy as np
import regex

import vecmetric
from vecmetric.core.explanation import explain_pair
from vecmetric.metrics import KEYS, make_metric
from vecmetric.metrics.vector.token_costs import THRESHOLDS

WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\W\p{Han}\p{Hiragana}\p{Katakana}]+")
FACTORS = (0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 2.8, 4)


def build(name, **options):
    if name in ("fast", "accurate"):
        return vecmetric.VecMLPMetric(name, **options)
    return make_metric(name, **options) if name in KEYS else vecmetric.load(name, **options)


def read_rows(file):
    """The rows of systems, leaving out the human translations."""
    with gzip.open(file, "rt", encoding="utf-8", newline="\n") as stream:
        rows = csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row for row in rows if not row["system"].startswith("ref") and row["ref"].strip()]


def lacked_words(row):
    known = set(WORD.findall(row["ref"].lower()))
    return [word.span() for word in WORD.finditer(row["hyp"]) if word[0].lower() not in known]


def character_f1(marked, rows):
    both = total = 0
    for spans, row in zip(marked, rows, strict=True):
        ours, theirs = (
            {i for start, end, *_ in side for i in range(start, end)}
            for side in (spans, json.loads(row["spans"]))
        )
        both, total = both + len(ours & theirs), total + len(ours) + len(theirs)
    return 2 * both / max(total, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("metric")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--size", type=int, default=300, help="outputs drawn from each file")
    parser.add_argument("--tune", action="store_true")
    args = parser.parse_args()
    metric = build(args.metric)
    usual = THRESHOLDS[metric._cost_scale()]
    for file in args.files:
        rows = [row for row in read_rows(file) if row["spans"]]
        if not rows:
            raise SystemExit(f"{file} has no annotated spans")
        rows = Random(0).sample(rows, min(args.size, len(rows)))
        hypotheses, references, sources = ([row[k] for row in rows] for k in ("hyp", "ref", "src"))
        blocks = metric.check_corpus([hypotheses], [references], sources).map_blocks(
            lambda batches: list(metric._evidence(batches[0])), metric.block_characters, False
        )
        baseline = character_f1(map(lacked_words, rows), rows)
        rated = [span[2].lower() == "major" for row in rows for span in json.loads(row["spans"])]
        print(f"{file.name}: baseline {baseline:.3f}, people {len(rated) / len(rows):.1f} spans")
        for factor in FACTORS if args.tune else (1,):
            thresholds = usual._replace(minor=factor * usual.minor)
            found = [
                explain_pair(evidence, thresholds, "", metric.backend.contextual).spans
                for block in blocks
                for evidence in block
            ]
            f1 = character_f1([[(s.start, s.end) for s in spans] for spans in found], rows)
            major = [span.severity == "major" for spans in found for span in spans]
            print(
                f"  minor={thresholds.minor:.2f}  F1 {f1:.3f} ({f1 / baseline:.2f}x)  "
                f"{len(major) / len(rows):.1f} spans, {np.mean(major or [0]):.0%} major "
                f"(people: {np.mean(rated):.0%})"
            )


if __name__ == "__main__":
    main()

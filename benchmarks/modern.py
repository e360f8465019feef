"""Agreement with MQM on recent systems, beside the published scores of other metrics.

    python benchmarks/modern.py DATA/modern/test/mqm-wmt23.* --keep FOLDER
    python benchmarks/modern.py DATA/modern/dev/* --segments 200

`accurate` encodes each text once for its three uses. Its scores are kept in FOLDER, so that a run
can be stopped and taken up again, or shared between processes by file.
"""

import argparse
import csv
import gzip
from collections import defaultdict
from pathlib import Path
from random import Random
from tempfile import mkdtemp

import numpy as np
from timing import print_table

import vecmetric
from vecmetric.core.mean_metric import short_hash
from vecmetric.core.prepared_metric import Pairs
from vecmetric.correlation.measures import Bootstrap, half_tie_accuracy
from vecmetric.correlation.statistics import soft_pairwise_accuracy

USES = ("accurate", "accurate with sources", "qe")
PUBLISHED = ("bertscore", "cometkiwi22", "comet22", "metricx23", "xcomet")
BLOCK_SEGMENTS = 8


def read_segments(file, most):
    """The rated rows of each segment, less the human translations. A sample, if `most` is set."""
    segments = defaultdict(list)
    with gzip.open(file, "rt", encoding="utf-8", newline="\n") as stream:
        for row in csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE):
            if row["score"] and not row["system"].startswith("ref"):
                segments[row["doc"], row["seg_id"], row["src"], row["ref"]].append(row)
    found = [rows for rows in segments.values() if len(rows) > 1]
    return Random(0).sample(found, min(most, len(found))) if most else found


def accurate_scores(segments, kept):
    """`(3, rows)`, in the order of `USES`."""
    metric, estimator = vecmetric.VecMLPMetric("accurate"), vecmetric.VecQEMetric()
    for start in range(0, len(segments), BLOCK_SEGMENTS):
        block = segments[start : start + BLOCK_SEGMENTS]
        texts = [row[part] for part in ("hyp", "ref", "src") for rows in block for row in rows]
        file = kept / f"{short_hash(str([metric.signature_options(), texts]))}.npy"
        if not file.exists():
            prepared = metric.prepare(texts, None)
            hypotheses, references, sources = np.arange(len(texts)).reshape(3, -1)
            pairs = Pairs(prepared, prepared, hypotheses, references)
            rows = [
                metric.pair_rows(pairs),
                metric.pair_rows(pairs._replace(sources=prepared, segment=sources)),
                estimator.pair_rows(pairs._replace(right=sources)),
            ]
            np.save(file, metric.score_rows(np.array(rows)))
        yield np.load(file)


def all_scores(segments, kept, backends):
    rows = [row for rows in segments for row in rows]
    texts = [row["hyp"] for row in rows], [[row["ref"] for row in rows]]
    if backends:
        return {
            f"vec, {name}": vecmetric.VecDistanceMetric(name).segment_scores(*texts)
            for name in backends
        }
    return {
        "chrF": vecmetric.CHRF().segment_scores(*texts),
        "vec": vecmetric.VecDistanceMetric().segment_scores(*texts),
        "mlp": vecmetric.VecMLPMetric().segment_scores(*texts),
        **dict(zip(USES, np.hstack(list(accurate_scores(segments, kept))), strict=True)),
        **{
            n: np.array([float(row[n] or "nan") for row in rows]) for n in PUBLISHED if n in rows[0]
        },
    }


def pair_accuracy(segments, scores, seed):
    """Over each segment's distinct texts that people did not tie. A metric's tie counts half."""
    pairs, start = [], 0
    for number, rows in enumerate(segments):
        first = {row["hyp"]: i for i, row in reversed(list(enumerate(rows)))}.values()
        for a, b in ((a, b) for a in first for b in first if a < b):
            label = np.sign(float(rows[a]["score"]) - float(rows[b]["score"]))
            pairs.append((scores[start + a] - scores[start + b], label, number))
        start += len(rows)
    return half_tie_accuracy(*np.array(pairs).T, Bootstrap(1000, np.random.SeedSequence(seed)))


def system_accuracy(segments, scores):
    """Soft pairwise accuracy, over the segments that every system has."""
    systems, values = sorted({row["system"] for rows in segments for row in rows}), iter(scores)
    cells = [
        {row["system"]: (next(values), float(row["score"])) for row in rows} for rows in segments
    ]
    whole = [[cell[name] for name in systems] for cell in cells if len(cell) == len(systems)]
    return soft_pairwise_accuracy(*np.array(whole).T) if whole else np.nan


def with_interval(measures):
    """Their mean, and half of its 95% interval."""
    value = np.mean([measure.value for measure in measures])
    low, high = np.quantile(np.mean([m.resampled for m in measures], axis=0), [0.025, 0.975])
    return f"{value:.3f} ±{(high - low) / 2:.3f}".replace("0.", ".")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--segments", type=int, help="a random sample of each file")
    parser.add_argument("--vec", nargs="+", metavar="BACKEND", help="measure only vec, on these")
    parser.add_argument("--keep", type=Path)
    args = parser.parse_args()
    kept = args.keep or Path(mkdtemp())
    kept.mkdir(exist_ok=True)

    names, measures, soft = [], defaultdict(list), defaultdict(list)
    for file in args.files:
        if segments := read_segments(file, args.segments):
            names.append(file.name.split(".")[1])
            for metric, scores in all_scores(segments, kept, args.vec).items():
                if np.isfinite(scores).all():
                    measures[metric].append(pair_accuracy(segments, scores, len(names)))
                    soft[metric].append(system_accuracy(segments, scores))
    table = [
        [
            metric,
            *(with_interval([measure]) for measure in found),
            with_interval(found),
            f"{np.mean(soft[metric]):.3f}".lstrip("0"),
        ]
        for metric, found in measures.items()
        if len(found) == len(names)
    ]
    print_table(["", *names, "mean", "systems"], table)


if __name__ == "__main__":
    main()

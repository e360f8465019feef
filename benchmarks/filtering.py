"""What a threshold on `qe` keeps of clean sentence pairs, and of each kind of noise.

    python benchmarks/filtering.py FILE... [--size 100]

A FILE is a development table of DATA/modern, whose sources and references are the clean pairs.
The best threshold keeps the most clean pairs less the mean share of noise. It is the `THRESHOLD`
of examples/filter_corpus.py.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from random import Random

import numpy as np
from spans import read_rows

from vecmetric import VecQEMetric

THRESHOLDS = np.arange(5, 65, 5)
KINDS = {
    "clean": lambda source, target, following: target,
    "next line": lambda source, target, following: following,
    "copied source": lambda source, target, following: source,
    "first half": lambda source, target, following: target[: len(target) // 2],
    "two lines": lambda source, target, following: f"{target} {following}",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--size", type=int, default=100, help="pairs drawn from each file")
    args = parser.parse_args()
    scores = defaultdict(list)
    for file in args.files:
        metric = VecQEMetric(trg_lang=file.name.partition(".tsv")[0][-2:])
        pairs = list({row["src"]: row["ref"] for row in read_rows(file)}.items())
        places = Random(0).sample(range(len(pairs) - 1), min(args.size, len(pairs) - 1))
        metric.cache(None, [pairs[i][0] for i in places])
        for kind, make in KINDS.items():
            scores[kind] += list(
                metric.segment_scores([make(*pairs[i], pairs[i + 1][1]) for i in places])
            )
    kept = (np.array(list(scores.values()))[..., None] >= THRESHOLDS).mean(axis=1)
    print(f"{'threshold':14}", *(f"{threshold:6}" for threshold in THRESHOLDS))
    for kind, shares in zip(KINDS, kept, strict=True):
        print(f"{kind:14}", *(f"{share:6.1%}" for share in shares))
    print("best threshold:", THRESHOLDS[np.argmax(kept[0] - kept[1:].mean(axis=0))])


if __name__ == "__main__":
    main()

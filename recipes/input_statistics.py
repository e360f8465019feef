"""Measures the inputs of XLM-R base's linear layers, for 8-bit arithmetic and for new adapters.

    python recipes/input_statistics.py DATA vecmetric/models/xlmr-inputs

Scores in `int8` depend on the result, a little, so rebuild it only for a new release.
"""

import argparse
import sys
from pathlib import Path
from random import Random

import modern
import numpy as np
import torch

from vecmetric.backends import get_backend, int8
from vecmetric.io import store

SEGMENTS = (
    5  # Of each file: some 8,000 tokens in all, in every language that has a teacher's label.
)


def measure(texts):
    """The statistics of the pretrained encoder, with no adapters, over these texts."""
    backend = get_backend("accurate", device="cpu", precision="float32")
    weights = dict(backend.read_weights())
    ids, sentences, *_ = backend.distinct_sentences(texts)
    with torch.no_grad():
        found = int8.measure_inputs(
            weights, lambda linear: backend.states(weights, linear, ids, sentences, sys.maxsize)
        )
    return {"encoder": backend.entry.model}, {n: a.astype(np.float16) for n, a in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("data", "folder"):
        parser.add_argument(name, type=Path)
    args, random = parser.parse_args(), Random(0)
    texts = [
        text
        for name, segments in modern.training_sets(args.data).items()
        if name.startswith("auto")
        for segment in random.sample(segments, SEGMENTS)
        for text in (segment.source, random.choice(segment.outputs))
    ]
    store.write(args.folder, *measure(texts))


if __name__ == "__main__":
    main()

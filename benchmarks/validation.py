"""Repeated validation against sacreBLEU's BLEU with cached references.

    python benchmarks/validation.py DATA

Each validation gets a WMT18 de-en system that neither side has seen, as each checkpoint of a
training run brings new hypotheses. The first is untimed. Times are medians over the others.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import sacrebleu
from timing import duration, empty_sacrebleu_caches, print_table, side_by_side

from vecmetric import Validator, VecMLPMetric
from vecmetric.segments import read_segments

BATCH = 64


def in_batches(validator: Validator, hypotheses: list[str]) -> None:
    ids = range(len(hypotheses))
    for start in ids[::BATCH]:
        validator.update(hypotheses[start : start + BATCH], ids[start : start + BATCH])
    validator.compute()


def measure(systems: list[list[str]], references: list[str]) -> list[list[str]]:
    peer = sacrebleu.BLEU(references=[references])

    def validator(*metrics: object) -> Validator:
        return Validator(metrics, [references])

    calls = {
        "`VecMLPMetric()`": validator(VecMLPMetric()),
        f"the same, in updates of {BATCH}": partial(in_batches, validator(VecMLPMetric())),
        "`vec`": validator("vec"),
        "`bleu`": validator("bleu"),
        "`mlp`, `bleu` and `chrf`": validator("mlp", "bleu", "chrf"),
    }
    everything = [partial(peer.corpus_score, references=None), *calls.values()]
    times = [
        side_by_side(
            *(partial(call, system) for call in everything), before=empty_sacrebleu_caches, rounds=1
        )
        for system in systems
    ]
    theirs, *ours = np.median(times[1:], axis=0)
    return [
        [f"{len(references):,}", name, duration(own), duration(theirs), f"{theirs / own:.1f}x"]
        for name, own in zip(calls, ours, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time repeated validation.")
    parser.add_argument("data", type=Path, help="a folder with systems/wmt18.de-en")
    folder = parser.parse_args().data / "systems" / "wmt18.de-en"
    references = read_segments(folder / "ref.txt")
    systems = [read_segments(path) for path in sorted(folder.glob("*.*.txt"))]
    rows = (
        row
        for size in (len(references), 100)
        for row in measure([system[:size] for system in systems], references[:size])
    )
    print_table(["segments", "validator", "vecmetric", "sacreBLEU's BLEU", "speed-up"], rows)


if __name__ == "__main__":
    main()

"""How often the paired tests find a difference between two systems of equal quality.

python benchmarks/significance.py DATA

Each trial draws segments of a test set and deals two real systems' translations of each to two
made-up systems by a fair coin. Neither is better, so p < .05 should come up in 5% of trials.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import sacrebleu
import sacrebleu.significance
from timing import print_table

from vecmetric import BLEU, CHRF, ROUGEL
from vecmetric.segments import read_segments
from vecmetric.significance import paired_results

_SAMPLES = 1000


class CountedBLEU(sacrebleu.BLEU):
    """sacreBLEU's BLEU, given each segment's statistics in place of its text."""

    def _extract_corpus_statistics(self, hypotheses, references):
        return hypotheses.tolist()

    def get_signature(self):
        return sacrebleu.BLEU(references=[[""]]).get_signature()


def equal_systems(rows: np.ndarray, size: int, trials: int) -> Iterator[np.ndarray]:
    """For each trial, the rows `(2, size, width)`. It also gets a seed of its own."""
    rng = np.random.default_rng(size)
    for trial in range(trials):
        os.environ["SACREBLEU_SEED"] = str(trial + 1)
        segments = rng.choice(rows.shape[1], size, replace=False)
        coins = rng.integers(2, size=size)
        yield rows[[coins, 1 - coins], segments]


def our_p(metric, rows: np.ndarray, test_type: str) -> float:
    return paired_results(metric, rows, test_type, _SAMPLES)[1].p_value


def sacrebleu_p(metric, rows: np.ndarray, test_type: str) -> float:
    systems = list(zip("ab", rows, strict=True))
    test = sacrebleu.significance.PairedTest(systems, {"": metric}, None, test_type, _SAMPLES)
    return test()[1]["BLEU"][1].p_value


def table(folder: Path, trials: int) -> Iterator[list[str]]:
    references = [read_segments(folder / "ref.txt")]
    systems = [read_segments(folder / name) for name in ("RWTH.5636.txt", "online-B.0.txt")]
    for title, metric, p_value, sizes, count in [
        ("BLEU", BLEU(), our_p, (10, 30, 300), trials),
        ("chrF", CHRF(), our_p, (300,), trials),
        ("ROUGE-L", ROUGEL(), our_p, (300,), trials),
        ("BLEU, sacreBLEU's tests", BLEU(), sacrebleu_p, (300,), trials // 4),
    ]:
        rows = metric.system_statistics(systems, references)
        tested = CountedBLEU() if p_value is sacrebleu_p else metric
        for size in sizes:
            rates = [
                np.mean([p_value(tested, r, kind) < 0.05 for r in equal_systems(rows, size, count)])
                for kind in ("bs", "ar")
            ]
            yield [title, str(size), f"{count:,}", *(f"{rate:.1%}" for rate in rates)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder that holds systems/wmt18.de-en")
    parser.add_argument("--trials", type=int, default=2000)
    args = parser.parse_args()
    header = ["metric", "segments", "trials", "`--paired-bs`", "`--paired-ar`"]
    print_table(header, table(args.data / "systems" / "wmt18.de-en", args.trials))


if __name__ == "__main__":
    main()

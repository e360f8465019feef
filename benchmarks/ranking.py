"""How long `vecmetric rank` takes, and how often it finds a difference among equal systems.

python benchmarks/ranking.py DATA            # 27 systems of 1,000 paragraphs
python benchmarks/ranking.py DATA --false    # 20 systems of equal quality

A paragraph is two consecutive sentences of WMT19 de-en. The systems past the 16 real ones take
their first sentence from one system and their second from the next.

For equal quality, each trial deals every segment's real translations to 20 made-up systems at
random, or every document's, where a document is ten consecutive segments.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import duration, print_table

from vecmetric import BLEU, CHRF
from vecmetric.ranking import SIGNIFICANCE_LEVEL, rank_rows
from vecmetric.segments import read_segments

_TIMED_SYSTEMS, _EQUAL_SYSTEMS = 27, 20


def timings(references: list[str], systems: list[list[str]], rounds: int) -> Iterator[list[str]]:
    halves = [(references, references)]
    for i in range(_TIMED_SYSTEMS):
        halves.append((systems[i % len(systems)], systems[(i + i // len(systems)) % len(systems)]))
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{i}.txt") for i in range(len(halves))]
        for path, (first, second) in zip(paths, halves, strict=True):
            lines = (f"{a} {b}\n" for a, b in zip(first[::2], second[1::2], strict=True))
            path.write_text("".join(lines), encoding="utf-8")
        line = [sys.executable, "-m", "vecmetric", "rank", paths[0], "-i", *paths[1:], "-q"]
        line += ["-l", "de-en", "-m", "bleu", "chrf", "mlp"]
        for number in range(1, rounds + 1):  # The first may compile the kernels.
            start, before = time.perf_counter(), os.times()
            subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
            wall, after = time.perf_counter() - start, os.times()
            yield [str(number), duration(wall), duration(sum(after[2:4]) - sum(before[2:4]))]


def false_differences(
    references: list[str], systems: list[list[str]], trials: int
) -> Iterator[list[str]]:
    names = list(map(str, range(_EQUAL_SYSTEMS)))
    for title, metric, cases in [
        ("BLEU", BLEU(), [(30, 1), (300, 1), (300, 10)]),
        ("chrF", CHRF(), [(300, 1)]),
    ]:
        rows = metric.system_statistics(systems, [references])
        for size, length in cases:
            rng, false = np.random.default_rng(size + length), 0
            documents = np.arange(size) // length
            for trial in range(trials):
                os.environ["SACREBLEU_SEED"] = str(trial + 1)
                drawn = rng.choice(len(references) // length, size // length, replace=False)
                segments = drawn[documents] * length + np.arange(size) % length
                dealt = rng.integers(len(systems), size=(len(names), len(drawn)))[:, documents]
                labels = documents.tolist() if length > 1 else None
                ranking = rank_rows(metric, rows[dealt, segments], names, documents=labels)
                false += (ranking.p_values < SIGNIFICANCE_LEVEL).any()
            yield [
                title,
                f"{ranking.units} {ranking.unit}s",
                f"{trials:,}",
                f"{false / trials:.1%}",
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder that holds systems/wmt19.de-en")
    parser.add_argument("--false", action="store_true", help="count false differences instead")
    parser.add_argument("--trials", type=int, default=400, help="with --false")
    parser.add_argument("--rounds", type=int, default=3, help="of the timing")
    args = parser.parse_args()
    folder = args.data / "systems" / "wmt19.de-en"
    paths = sorted(path for path in folder.glob("*.txt") if path.stem not in ("src", "ref"))
    texts = read_segments(folder / "ref.txt"), list(map(read_segments, paths))
    if args.false:
        header = ["metric", "resampled", "trials", "any pair with p < .05"]
        print_table(header, false_differences(*texts, args.trials))
    else:
        print_table(["round", "wall time", "CPU time"], timings(*texts, args.rounds))


if __name__ == "__main__":
    main()

"""What `accurate` costs in MBR and as a command, and how far `fast` precision is from float32.

python benchmarks/accurate.py DATA [--segments 40] [--rounds 3]

The drift is measured on that many sources of each development file, with all their rated outputs.
`benchmarks/comet.py` has the comparison with COMET.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import modern
import numpy as np
from timing import duration, print_table

from vecmetric import VecMLPMetric, mbr
from vecmetric.segments import read_segments

CANDIDATES = 128


def best_times(calls: list[Callable[[], Any]], rounds: int) -> np.ndarray:
    """`(calls, 2)`: each call's least wall and CPU time. The calls take turns."""
    times = []
    for call in calls * rounds:
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return np.reshape(times, (rounds, -1, 2)).min(axis=0)


def candidates(folder: Path) -> tuple[list[str], str]:
    """Distinct translations of a source of median length: half one system's and half another's."""
    sources = read_segments(folder / "src.txt")
    systems = [read_segments(file) for file in sorted(folder.glob("*.*.txt"))]
    lengths = np.array(list(map(len, sources)))
    for k in np.argsort(np.abs(lengths - np.median(lengths)), kind="stable"):
        outputs = [system[k].split() for system in systems]
        spliced = {" ".join(a[: len(a) // 2] + b[len(b) // 2 :]) for a in outputs for b in outputs}
        if len(spliced) >= CANDIDATES:
            return sorted(spliced)[:CANDIDATES], sources[k]
    raise SystemExit(f"the systems of {folder} are too few")


def mbr_rows(folder: Path, rounds: int) -> Iterator[list[str]]:
    texts, source = candidates(folder)
    metric = VecMLPMetric("accurate", device="cpu")
    metric.sentence_score("a", ["b"])
    calls = {
        "encoding alone": partial(metric._encoder().embed, texts),
        "MBR": partial(mbr.expected_scores, metric, texts),
        "MBR with the source": partial(mbr.expected_scores, metric, texts, source=source),
    }
    times = best_times(list(calls.values()), rounds)
    for title, own in zip(calls, times, strict=True):
        yield [title, *map(duration, own), "{:.2f}x, {:.2f}x".format(*own / times[0])]


def command_row(folder: Path, rounds: int) -> list[str]:
    line = ["/usr/bin/time", "-f", "%e %U %S %M", "-o", "usage", sys.executable, "-m", "vecmetric"]
    line += ["ref", "-i", "hyp", "-m", "mlp", "--backend", "accurate", "--device", "cpu"]
    runs = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, file in (("ref", "ref.txt"), ("hyp", "uedin.5766.txt")):
            Path(scratch, name).write_text(read_segments(folder / file)[0] + "\n", "utf-8")
        for _ in range(rounds):
            subprocess.run(line, cwd=scratch, stdout=subprocess.DEVNULL, check=True)
            wall, user, system, kilobytes = map(float, Path(scratch, "usage").read_text().split())
            runs.append((wall, user + system, kilobytes))
    wall, cpu, kilobytes = np.min(runs, axis=0)
    return [
        "`-m mlp --backend accurate`",
        duration(wall),
        duration(cpu),
        f"{kilobytes / 1e3:.0f} MB",
    ]


def drift_rows(files: list[Path], most: int) -> Iterator[list[str]]:
    metrics = [VecMLPMetric("accurate", precision=name) for name in ("fast", "float32")]
    found = []
    for file in files:
        segments = modern.read_segments(file, most)
        rows = [row for rows in segments for row in rows]
        texts = [row["hyp"] for row in rows], [[row["ref"] for row in rows]]
        scores = np.array([metric.segment_scores(*texts) for metric in metrics])
        accuracies = [modern.pair_accuracy(segments, own, 0).value for own in scores]
        found.append((scores, accuracies))
        yield drift_row(file.name.split(".")[1], scores, accuracies)
    scores, accuracies = zip(*found, strict=True)
    yield drift_row("all", np.hstack(scores), np.mean(accuracies, axis=0))


def drift_row(title: str, scores: np.ndarray, accuracies: Any) -> list[str]:
    gaps = scores[0] - scores[1]
    points = f"{gaps.mean():+.3f}", f"{np.abs(gaps).mean():.2f}", f"{np.abs(gaps).max():.2f}"
    return [title, str(len(gaps)), *points, f"{accuracies[0] - accuracies[1]:+.4f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).absolute())
    parser.add_argument("--segments", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    folder = args.data / "systems/wmt18.de-en"
    header = [f"{CANDIDATES} candidates", "wall", "CPU", "multiple (wall, CPU)"]
    print_table(header, mbr_rows(folder, args.rounds))
    print()
    print_table(["one segment", "wall", "CPU", "peak memory"], [command_row(folder, args.rounds)])
    print()
    header = ["fast less float32", "outputs", "corpus", "mean gap", "largest gap", "pair accuracy"]
    print_table(header, drift_rows(sorted(args.data.glob("modern/dev/*")), args.segments))


if __name__ == "__main__":
    main()

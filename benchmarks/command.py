"""Times whole commands, start-up included, beside sacreBLEU's.

python benchmarks/command.py DATA            # the commands
python benchmarks/command.py DATA --scale    # 100,000 and 1,000,000 segments
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from timing import duration, print_table, side_by_side

from vecmetric.segments import read_segments

Row = list[str]


def run(program: str, *arguments: object) -> tuple[float, float]:
    """The wall seconds and peak megabytes of one command."""
    line = [str(Path(sys.executable).with_name(program)), *map(str, arguments), "-q"]
    start = time.perf_counter()
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(line)}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def against_sacrebleu(title: str, *arguments: object) -> Row:
    _, memory = run("vecmetric", *arguments)  # Compiles the kernels, if this is their first use.
    calls = [partial(run, program, *arguments) for program in ("vecmetric", "sacrebleu")]
    ours, theirs = side_by_side(*calls, rounds=15, seconds=4)
    return [title, duration(ours), f"{memory:.0f} MB", duration(theirs), f"{theirs / ours:.2f}x"]


def alone(title: str, *arguments: object, rounds: int = 3) -> Row:
    seconds, memory = min(run("vecmetric", *arguments) for _ in range(rounds))
    return [title, duration(seconds), f"{memory:.0f} MB", "", ""]


def write_corpus(scratch: Path, reference: Path, systems: list[Path], count: int) -> list[object]:
    """Arguments for `count` segments. Past the test set's end, a number keeps texts distinct."""
    references = read_segments(reference)
    hypotheses = [text for system in systems for text in read_segments(system)]
    for name, texts in [("ref", references), ("hyp", hypotheses)]:
        with open(scratch / f"{name}{count}", "w", encoding="utf-8") as file:
            for index, text in enumerate(islice(cycle(texts), count)):
                lap = index // len(references)
                print(f"{lap} {text}" if lap else text, file=file)
    return [scratch / f"ref{count}", "-i", scratch / f"hyp{count}"]


def commands(scratch: Path, reference: Path, systems: list[Path]) -> Iterator[Row]:
    whole, segments = [reference, "-i", systems[0]], len(read_segments(reference))
    paired = [reference, "-i", *systems, "-m", "bleu", "chrf", "--paired-bs", "-f", "text"]
    yield against_sacrebleu(f"{len(systems)} systems, `-m bleu chrf --paired-bs`", *paired)
    line, some = (write_corpus(scratch, reference, systems[:1], count) for count in (1, 300))
    for key in ("bleu", "chrf", "ter"):
        for size, corpus in [("1 segment", line), ("300", some), (f"{segments:,}", whole)]:
            yield against_sacrebleu(f"`-m {key}`, {size}", *corpus, "-m", key)
    for key in ("sentbleu", "meteor", "rougel", "vote", "vec", "mlp"):
        yield alone(f"`-m {key}`, 1 segment", *line, "-m", key)
    for backend, rounds in [("fast", 3), ("accurate", 1)]:
        flags = ["-m", "mlp", "--backend", backend]
        run("vecmetric", *line, *flags)  # Downloads the model, if this is its first use.
        yield alone(f"`{' '.join(flags)}`, {segments:,}", *whole, *flags, rounds=rounds)


def scale(scratch: Path, reference: Path, systems: list[Path]) -> Iterator[Row]:
    flags, measured = ["-m", "bleu", "chrf", "mlp"], []
    run("vecmetric", reference, "-i", systems[0], *flags)
    for count in (100_000, 1_000_000):
        seconds, memory = run(
            "vecmetric", *write_corpus(scratch, reference, systems, count), *flags
        )
        measured.append((seconds, memory))
        yield [f"`{' '.join(flags)}`, {count:,}", duration(seconds), f"{memory:.0f} MB"]
    yield ["ratio", *(f"{large / small:.2f}x" for small, large in zip(*measured, strict=True))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder that holds systems/wmt18.de-en")
    parser.add_argument("--scale", action="store_true", help="time long corpora instead")
    args = parser.parse_args()
    folder = args.data / "systems" / "wmt18.de-en"
    systems = sorted(path for path in folder.glob("*.txt") if path.stem not in ("src", "ref"))
    header = ["command", "vecmetric", "peak memory", "sacreBLEU", "speed-up"]
    with tempfile.TemporaryDirectory() as scratch:
        rows = (scale if args.scale else commands)(Path(scratch), folder / "ref.txt", systems)
        print_table(header[:3] if args.scale else header, rows)


if __name__ == "__main__":
    main()

"""Compares COMET with unbabel-comet on the CPU: scores, speed, and the whole command. It also times
`accurate` on the same texts.

python benchmarks/comet.py DATA PYTHON FOLDER [--segments 400] [--threads 1]

PYTHON is the interpreter of an environment that has unbabel-comet. Unless FOLDER holds a model
already, it gets a checkpoint of 2.3 GB: wmt22-comet-da's settings and pretrained encoder, under a
random head.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import duration, print_table

from vecmetric import COMET, VecMLPMetric
from vecmetric.segments import read_segments

UNBABEL = Path(__file__).parent.parent / "tests/metrics/comet/unbabel.py"
SETTINGS = {
    "pretrained_model": "FacebookAI/xlm-roberta-large",
    "load_pretrained_weights": True,
    "layer_transformation": "sparsemax",
    "layer_norm": False,
}
FILES = {"src": "src.txt", "mt": "uedin.5766.txt", "ref": "ref.txt"}
COMMAND_LINES = 10

Texts = dict[str, list[str]]


def unbabel(args: argparse.Namespace, **job: Any) -> Any:
    with tempfile.NamedTemporaryFile() as results:
        jobs = json.dumps([{"folder": str(args.folder), **job}])
        subprocess.run([args.python, UNBABEL, results.name], input=jobs, text=True, check=True)
        return json.load(results)[0]


def scoring(args: argparse.Namespace, texts: Texts) -> Iterator[list[str]]:
    """One run each, once the model is loaded."""
    samples = [dict(zip(texts, row, strict=True)) for row in zip(*texts.values(), strict=True)]
    theirs = unbabel(args, samples=samples)
    expected = 100 * np.array(theirs["scores"])
    title = f"unbabel-comet (scores' standard deviation: {expected.std():.2f})"
    yield [title, duration(theirs["wall"]), duration(theirs["cpu"]), "", "", ""]
    accurate = partial(VecMLPMetric, "accurate", device="cpu")
    runs = {
        "float32": (partial(COMET, args.folder, device="cpu"), texts["src"]),
        "fast": (partial(COMET, args.folder, device="cpu", precision="fast"), texts["src"]),
        "`accurate`": (accurate, None),
        "`accurate` with sources": (accurate, texts["src"]),
    }
    for title, (make, sources) in runs.items():
        metric = make()
        metric.sentence_score("a", ["a"], source="a")
        wall, cpu = time.perf_counter(), time.process_time()
        scores = metric.segment_scores(texts["mt"], [texts["ref"]], sources=sources)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        speed = f"{theirs['wall'] / wall:.2f}x, {theirs['cpu'] / cpu:.2f}x"
        parity = (
            f"{np.abs(scores - expected).max():.2g}",
            f"{np.corrcoef(scores, expected)[0, 1]:.4f}",
        )
        yield [
            title,
            duration(wall),
            duration(cpu),
            speed,
            *(("", "") if make is accurate else parity),
        ]


def commands(args: argparse.Namespace, texts: Texts) -> Iterator[list[str]]:
    """One run each, with hashes and 8-bit statistics in the cache, as after a first use."""
    ours = [sys.executable, "-m", "vecmetric", "ref", "-i", "mt", "--source", "src", "-m", "comet"]
    ours += ["--device", "cpu", "--comet-model", str(args.folder)]
    theirs = [str(args.python.with_name("comet-score")), "-s", "src", "-t", "mt", "-r", "ref"]
    theirs += ["--gpus", "0", "--quiet", "--model", str(args.folder / "checkpoints/model.ckpt")]
    lines = {"float32": ours, "fast": [*ours, "--precision", "fast"], "comet-score": theirs}
    with tempfile.TemporaryDirectory() as scratch:
        for name, segments in texts.items():
            Path(scratch, name).write_text("\n".join(segments[:COMMAND_LINES]) + "\n", "utf-8")
        for title, line in lines.items():
            # GNU time, since a child's own count of its peak starts at that of this process.
            timed = ["/usr/bin/time", "-f", "%e %U %S %M", "-o", "usage", *line]
            subprocess.run(timed, cwd=scratch, stdout=subprocess.DEVNULL, check=True)
            wall, user, system, kilobytes = map(float, Path(scratch, "usage").read_text().split())
            yield [title, duration(wall), duration(user + system), f"{kilobytes / 1e3:.0f} MB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "python", "folder"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("--segments", type=int, default=400)
    parser.add_argument("--threads", default="1")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = args.threads
    if not (args.folder / "hparams.yaml").exists():
        unbabel(args, build={"kind": "regression_metric", "settings": SETTINGS})
    texts = {}
    for side, name in FILES.items():
        segments = read_segments(args.data / "systems/wmt18.de-en" / name)
        texts[side] = segments[:: max(1, len(segments) // args.segments)][: args.segments]
    header = [
        f"{len(texts['mt'])} segments",
        "wall",
        "CPU",
        "speed (wall, CPU)",
        "largest gap",
        "r",
    ]
    print_table(header, scoring(args, texts))
    print()
    print_table([f"{COMMAND_LINES} lines", "wall", "CPU", "peak memory"], commands(args, texts))


if __name__ == "__main__":
    main()

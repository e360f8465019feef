"""The quickstart and the training examples, run as programs on the sample files."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture
def pairs(sample, tmp_path):
    lines = [f"{s}\t{r}\n" for s, r in zip(sample.sources, sample.references, strict=True)]
    (tmp_path / "pairs.tsv").write_text("".join(lines), encoding="utf-8")
    return tmp_path / "pairs.tsv"


def test_every_example_is_listed():
    listing = (EXAMPLES / "README.md").read_text(encoding="utf-8")
    assert [path.name for path in EXAMPLES.glob("*.py") if path.name not in listing] == []


def test_quickstart_prefers_the_better_system():
    scores = [float(x) for x in re.findall(r"system .: .*? = ([\d.]+)", run("quickstart.py"))]
    assert len(scores) == 6
    assert all(a > b for a, b in zip(scores[::2], scores[1::2], strict=True))


def test_the_torch_loop_resumes_stops_early_and_plots(pairs, tmp_path):
    arguments = [pairs, pairs, tmp_path / "run", "--size", 32, "--patience", 2]
    log = run("torch_loop.py", *arguments, "--epochs", 2)
    log += run("torch_loop.py", *arguments, "--epochs", 200)
    epochs = re.findall(r"^epoch (\d+)  mlp (\S+)", log, re.M)
    last, best = map(int, re.findall(r"\d+", log.splitlines()[-1]))
    assert [int(epoch) for epoch, _ in epochs] == list(range(1, last + 1)) and last == best + 2
    assert float(epochs[best - 1][1]) == max(float(score) for _, score in epochs)
    assert (tmp_path / "run" / "scores.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "run" / "best.safetensors").exists()


def test_t5_is_fine_tuned_and_its_best_checkpoint_saved(pairs, tmp_path):
    options = ["--reverse", "--steps", 1, "--batch-size", 2]
    log = run("seq2seq_trainer.py", pairs, pairs, tmp_path / "run", *options)
    assert 30 < float(re.search(r"best mlp: (\S+) at step 1", log)[1]) < 100
    assert (tmp_path / "run" / "best" / "model.safetensors").exists()

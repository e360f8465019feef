"""The JoeyNMT recipe. JoeyNMT pins an old protobuf, so this runs in an environment of its own."""

import json
import re
import shutil
import subprocess
import sys

import pytest

import vecmetric
from vecmetric.segments import read_segments

pytest.importorskip("joeynmt")


def test_joeynmt_logs_the_score_and_keeps_the_best_checkpoint(sample, tmp_path):
    shutil.copy(sample.folder / "src.de", tmp_path / "text.de")
    shutil.copy(sample.folder / "ref.en", tmp_path / "text.en")
    side = {"type": "transformer", "num_layers": 1, "num_heads": 2, "hidden_size": 32}
    side |= {"ff_size": 32, "embeddings": {"embedding_dim": 32}}
    config = {
        "name": "sample",
        "model_dir": "model",
        "use_cuda": False,
        "data": {"train": "text", "dev": "text", "dataset_type": "plain"}
        | {"src": {"lang": "de", "level": "word"}, "trg": {"lang": "en", "level": "word"}},
        "model": {"encoder": side, "decoder": side},
        "testing": {"max_output_length": 16, "eval_metrics": ["bleu"]},
        "training": {"batch_size": 12, "epochs": 45, "learning_rate": 0.01}
        | {"validation_freq": 15, "logging_freq": 15, "scheduling": "exponential"}
        | {"decrease_factor": 0.99},
    }
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    recipe = sample.folder.parent / "joeynmt_train.py"
    command = [sys.executable, recipe, "vec", "train", "config.yaml", "--skip-test"]
    subprocess.run(command, cwd=tmp_path, check=True)

    model = tmp_path / "model"
    logged = dict(re.findall(r"Steps: (\d+).*vec: (\S+)", (model / "validations.txt").read_text()))
    assert len(logged) == 3
    validator = vecmetric.Validator("vec", [sample.references])
    for step, score in logged.items():
        translations = read_segments(model / f"{step}.hyps")
        assert float(score) == pytest.approx(validator(translations)["vec"], abs=1e-3)
    best = max(logged, key=lambda step: float(logged[step]))
    assert (model / "best.ckpt").resolve().name == f"{best}.ckpt"
    assert "New best validation result [vec]" in (model / "train.log").read_text()

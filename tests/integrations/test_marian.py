"""The Marian script; and, where pymarian is installed, Marian's own training with it."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import vecmetric
from vecmetric.integrations.marian import main
from vecmetric.segments import read_segments


@pytest.mark.parametrize(("key", "sign"), [("mlp", 1), ("bleu", 1), ("ter", -1)])
def test_the_output_is_one_number_and_higher_is_better(key, sign, sample, capsys):
    choice = [] if key == "mlp" else ["-m", key]
    main([str(sample.folder / "ref.en"), *choice, str(sample.folder / "system-a.en")])
    score = vecmetric.Validator(key, [sample.references])(sample.hypotheses)[key]
    assert capsys.readouterr().out == f"{sign * score:.4f}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ref.en", "-m", "ter", "absent.en"], "absent.en"),
        (["ref.en", "-m", "ter", "scores.tsv"], "scores.tsv"),
        (["ref.en", "-m", "bleu", "chrf", "system-a.en"], "one score"),
        (["ref.en"], "--valid-metrics translation"),
    ],
)
def test_a_failure_can_never_be_the_best_score(arguments, message, sample, capsys, monkeypatch):
    monkeypatch.chdir(sample.folder)
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    out, err = capsys.readouterr()
    assert out == "-inf\n" and stop.value.code and message in f"{err}{stop.value.code}"


@pytest.mark.skipif(not find_spec("pymarian"), reason="needs pymarian")
def test_marian_logs_the_score_and_keeps_the_best_model(sample, tmp_path):
    files = [str(sample.folder / name) for name in ("src.de", "ref.en")]
    config = {
        "type": "transformer",
        "dim-emb": 32,
        "transformer-dim-ffn": 32,
        "enc-depth": 1,
        "dec-depth": 1,
        "train-sets": files,
        "valid-sets": files,
        "vocabs": ["de.yml", "en.yml"],
        "cpu-threads": 1,
        "workspace": 64,
        "seed": 1,
        "learn-rate": 0.01,
        "after": "40u",
        "valid-freq": "20u",
        "beam-size": 1,
        "valid-log": "valid.log",
        "valid-translation-output": "valid.{U}.en",
        "valid-metrics": ["translation"],
        "valid-script-path": str(Path(sys.executable).with_name("vecmetric-marian")),
        "valid-script-args": [files[1], "-m", "vec"],
        "keep-best": True,
    }
    (tmp_path / "config.yml").write_text(json.dumps(config))
    program = "import pymarian; pymarian.Trainer('--config config.yml').train()"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    logged = re.findall(r"Up\. (\d+) : translation : (\S+)", (tmp_path / "valid.log").read_text())
    assert len(logged) == 2 and (tmp_path / "model.npz.best-translation.npz").exists()
    validator = vecmetric.Validator("vec", [sample.references])
    for update, score in logged:
        translations = read_segments(tmp_path / f"valid.{update}.en")
        assert float(score) == pytest.approx(validator(translations)["vec"], abs=1e-3)

"""A real `eole train`. eole pins its dependencies, so this runs in an environment of its own."""

import json
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

import vecmetric

scorers = pytest.importorskip("eole.scorers")


def test_eole_logs_the_scores_and_stops_early_by_one(sample, tmp_path):
    files = {"path_src": str(sample.folder / "src.de"), "path_tgt": str(sample.folder / "ref.en")}
    config = {
        "scorer_modules": ["vecmetric.integrations.eole"],
        "valid_metrics": ["vec", "ter", "TER", "chrf"],
        "scorer_configs": {"chrf": {"word_order": 2}},
        "seed": 1,
        "data": {"corpus": files, "valid": files},
        "save_data": "data",
        "src_vocab": "vocab.de",
        "tgt_vocab": "vocab.en",
        "scoring_debug": True,
        "dump_preds": "preds",
        "inference": {"max_length": 16, "beam_size": 1},
        "model": {"architecture": "transformer", "layers": 1, "hidden_size": 32, "heads": 2}
        | {"transformer_ff": 32, "embeddings": {"word_vec_size": 32}},
        "training": {
            "model_path": "model",
            "num_workers": 0,
            "bucket_size": 12,
            "batch_size": 12,
            "optim": "adam",
            "learning_rate": 0.01,
            "train_steps": 2000,
            "valid_steps": 20,
            "early_stopping": 1,
            "early_stopping_criteria": "vec",
        },
    }
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    for command in (["build_vocab", "-n_sample", "-1"], ["train"]):
        command = [sys.executable, "-m", "eole.bin.main", *command, "-config", "config.yaml"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
    assert "Model is improving vec" in run.stderr and "Early Stop" in run.stderr

    dumps = sorted((tmp_path / "preds").iterdir(), key=lambda p: int(re.findall(r"\d+", p.name)[0]))
    metrics = ["vec", "ter", vecmetric.CHRF(word_order=2)]
    validator = vecmetric.Validator(metrics, [sample.references])
    curve = [validator(re.findall("^PRED: (.*)", dump.read_text(), re.M)) for dump in dumps]
    assert len(curve) > 1
    for name in config["valid_metrics"]:
        logged = [float(x) for x in re.findall(rf"\] validation {name}: (\S+)", run.stderr)]
        assert logged == pytest.approx([scores[name.lower()] for scores in curve])


def test_a_saved_model_and_the_direction_reach_eole(sample, tmp_path):
    scorers.load_scorer_modules(["vecmetric.integrations.eole"])
    kinds = scorers.get_scorers_cls(["vote", "ter"])
    assert [kind.higher_is_better for kind in kinds.values()] == [True, False]
    vote = vecmetric.BleuMeteorRougeVote()
    vote.fit(vecmetric.read_judgments(sample.folder / "rankings.tsv")).save(tmp_path / "vote")
    saved = {"model": str(tmp_path / "vote")}
    scorer = kinds["vote"](SimpleNamespace(scorer_configs={"vote": saved}))
    expected = vote.corpus_score(sample.hypotheses, [sample.references]).score
    assert scorer.compute_score(sample.hypotheses, sample.references) == pytest.approx(expected)
    with pytest.raises(ValueError, match="holds a vote model"):
        kinds["ter"](SimpleNamespace(scorer_configs={"ter": saved}))

"""The validator in real training runs, each in processes of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from vecmetric import Validator

PROGRAMS = Path(__file__).parent / "programs"
METRICS = ["bleu", "chrf", "mlp"]


def start(program, *arguments, **environment):
    command = [sys.executable, PROGRAMS / program, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment)


def finish(*processes):
    try:
        return [json.loads(p.communicate(timeout=600)[0].splitlines()[-1]) for p in processes]
    finally:
        for process in processes:
            process.kill()


def test_validation_leaves_training_bit_identical():
    [run] = finish(start("train_twice.py", "mlp"))
    assert run["with"] == run["without"]
    *under_autocast, outside = run["scores"]
    assert under_autocast == [outside] * 6 and 0 < outside["mlp"] < 100


@pytest.fixture(scope="module")
def job(sample):
    texts = {"references": sample.references, "better": sample.hypotheses, "worse": sample.worse}
    texts["sources"] = sample.sources
    return {name: lines[:5] for name, lines in texts.items()} | {"metrics": METRICS}


@pytest.fixture(scope="module")
def two_ranks(job, tmp_path_factory):
    store = tmp_path_factory.mktemp("gloo") / "store"
    shared = {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "MASTER_ADDR": "127.0.0.1",
        "WORLD_SIZE": "2",
        "OMP_NUM_THREADS": "1",
    }
    arguments = "two_ranks.py", store, json.dumps(job)
    return finish(*(start(*arguments, RANK=r, LOCAL_RANK=r, **shared) for r in "01"))


def test_two_ranks_give_the_one_process_score(job, two_ranks):
    validator = Validator(METRICS, [job["references"]])
    worse, better = validator(job["worse"]), validator(job["better"])
    assert [len(rank["sampled"]) for rank in two_ranks] == [3, 3]
    for rank in two_ranks:
        assert rank["repeat"] == pytest.approx(worse, abs=0.01)
        assert rank["empty rank"] == pytest.approx(better, abs=0.01)
        assert rank["repeat"]["bleu"] == worse["bleu"] and rank["repeat"]["chrf"] == worse["chrf"]
        assert rank["verdict"] == [validator.is_best(), validator.p_value()]
        assert rank["torchmetrics"] == pytest.approx([better["bleu"]] * 2)
    assert two_ranks[0]["repeat"] == two_ranks[1]["repeat"]
    assert two_ranks[1]["alone"] == pytest.approx(better, abs=0.01)


def test_the_segments_that_seq2seq_trainer_repeats_count_once(two_ranks):
    for rank in two_ranks:
        *scores, refusal = rank["trainer"]
        assert all(logged == expected > 0 for logged, expected in scores), scores
        assert "callbacks=[compute_metrics]" in refusal


def test_every_rank_hears_of_missing_segments_and_of_a_failure(two_ranks):
    for rank in two_ranks:
        assert "3 of 5 segments are missing (ids 2, 3, 4)" in rank["missing"]
        assert "limit is 1" in rank["failure"]
    assert "failed on rank 1" in two_ranks[0]["failure"]

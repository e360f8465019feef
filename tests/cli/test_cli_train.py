import json
import shutil
import signal
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import vecmetric
from tests.conftest import EXAMPLES
from vecmetric import cli
from vecmetric.train import Options

DATA = EXAMPLES / "data"
SCORES, RANKINGS = DATA / "scores.tsv", DATA / "rankings.tsv"
QUICK = ["--epochs", 2, "--hidden", 8]


@pytest.fixture
def run(capsys):
    """Runs the command, and gives its exit status with what it printed."""

    def run(*arguments):
        try:
            cli.main(list(map(str, arguments)))
        except SystemExit as stop:
            error = capsys.readouterr().err
            assert error.count("\n") <= 1
            return stop.code, error
        return 0, capsys.readouterr().out

    return run


@pytest.fixture
def score(run):
    def score(folder, *flags):
        files = DATA / "ref.en", "-i", DATA / "system-b.en"
        return run(*files, "--model", folder, "-b", "-w", 4, *flags)

    return score


@pytest.fixture
def model(run, tmp_path):
    assert run("train", SCORES, "-o", tmp_path / "model", "--head", "multiply", *QUICK) == (0, "")
    return tmp_path / "model"


def content(folder):
    return {file.name: file.read_bytes() for file in folder.glob("[!.]*")}


@pytest.mark.parametrize("judgments", [SCORES, RANKINGS], ids=["scores", "rankings"])
@pytest.mark.parametrize(
    ("flags", "made"),
    [
        ("-m vec --pooling mean --distance mahalanobis", {"distance": "mahalanobis"}),
        ("-m vec --pooling max --mapped --epochs 2", {"mapped": True, "pooling": "max"}),
        ("--epochs 1", {"head": "align"}),
        *(
            (f"--head {head} --pooling sum --epochs 2", {"head": head, "pooling": "sum"})
            for head in ("concat", "multiply", "add", "difference", "pair")
        ),
        ("--head pair --classes 3 --epochs 2", {"classes": 3}),
        ("-m vote --classifier svm", {"classifier": "svm"}),
        ("-m vote --voters chrf vec --no-progress", {"key": "vote"}),
    ],
)
def test_every_kind_trains_and_scores(run, score, sample, tmp_path, judgments, flags, made):
    status, message = run("train", judgments, "-o", tmp_path / "a" / "b", *flags.split())
    assert (status, message) == (0, "")
    metric = vecmetric.load(tmp_path / "a" / "b")
    assert {name: getattr(metric, name) for name in made} == made
    expected = metric.corpus_score(sample.worse, [sample.references]).score
    assert float(score(tmp_path / "a" / "b")[1]) == pytest.approx(expected, abs=1e-3)


def test_flags_mean_what_the_keywords_of_fit_mean(run, tmp_path):
    options = {"hidden": 6, "epochs": 3, "seed": 4, "noise": 0.1, "weight_decay": 0.2}
    options |= {"features": "vae", "code_size": 5, "activation": "selu", "schedule": "plateau"}
    flags = [
        part for key, value in options.items() for part in ("--" + key.replace("_", "-"), value)
    ]
    flags += ["--weights", 1, 3, "--certain", 1]
    options |= {"weights": [1, 3], "certain": [1]}
    run("train", SCORES, RANKINGS, "-o", tmp_path, "--head", "add", *flags)
    judgments = [vecmetric.read_judgments(file) for file in (SCORES, RANKINGS)]
    metric = vecmetric.VecMLPMetric(head="add").fit(judgments, **options)
    saved = vecmetric.load(tmp_path)
    assert saved.trg_lang == "en"
    for name, array in metric.state()[1].items():
        np.testing.assert_array_equal(saved.state()[1][name], array)


def test_every_option_has_a_flag(capsys):
    with pytest.raises(SystemExit):
        cli.main(["train", "--help"])
    text = capsys.readouterr().out
    assert all("--" + option.name.replace("_", "-") in text for option in fields(Options))


def test_a_model_is_continued_elsewhere_or_in_place(run, model, tmp_path):
    before, arrays = content(model), vecmetric.load(model).state()[1]
    more = ["train", RANKINGS, "--model", model, "--epochs", 1, "--seed", 9, "--validation", 0]
    assert run(*more, "-o", tmp_path / "next")[0] == 0
    assert content(model) == before
    moved = vecmetric.load(tmp_path / "next").state()[1]["hidden.weight"] - arrays["hidden.weight"]
    assert 0 < abs(moved).max() < 0.01
    assert run(*more, "-o", model)[0] == 0
    assert content(model) == content(tmp_path / "next")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--mapped", "--mapped does not apply to mlp"),
        ("-m vec --epochs 3", "--epochs does not apply to vec without --mapped"),
        ("-m vote --noise 1", "--noise does not apply to vote"),
        ("--epochs 0", "epochs should be at least 1"),
        ("--head concat --classes 3", "classes"),
        ("--backend w2v:absent.txt", "no word vector file"),
    ],
)
def test_bad_flags_get_one_line_and_no_folder(run, tmp_path, flags, message):
    status, error = run("train", SCORES, "-o", tmp_path / "model", *flags.split())
    assert status == 1 and message in error
    assert not (tmp_path / "model").exists()


def test_a_saved_model_keeps_its_shape(run, model):
    more = ["train", SCORES, "--model", model, "-o", model]
    assert "--head cannot change" in run(*more, "--head", "add")[1]
    assert "holds a mlp model, not vec" in run(*more, "-m", "vec")[1]


def test_the_output_is_checked_before_anything_is_read(run, model, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    before = content(model)
    for output, message in [
        (model, "already holds a model"),
        (tmp_path, "belongs to something else"),
        (tmp_path / "config.json" / "model", "not a writable folder"),
    ]:
        assert message in run("train", "absent.tsv", "-o", output)[1]
    assert content(model) == before
    assert run("train", SCORES, "-o", model, "-m", "vec", "--overwrite")[0] == 0
    assert vecmetric.load(model).key == "vec" and len(content(model)) == 2


@pytest.mark.parametrize("step", [0, 1])
def test_an_interruption_while_saving_keeps_the_old_model(run, score, model, monkeypatch, step):
    expected, replace, steps = score(model), Path.replace, iter(range(2))

    def interrupted(path, target):
        if next(steps) == step:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupted)
        assert run("train", RANKINGS, "--model", model, "-o", model) == (130, "")
    assert score(model) == expected


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_keeps_the_old_model(model, stop):
    before = content(model)
    flags = ["--model", model, "-o", model, "--epochs", "1000000", "--validation", "0"]
    with subprocess.Popen(
        [sys.executable, "-m", "vecmetric", "train", SCORES, *flags],
        stderr=subprocess.PIPE,
        # A shell's background job would hand down "ignore".
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        shown = b""
        while b"Training" not in shown and process.poll() is None:
            shown += process.stderr.read1()
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode in (130, -signal.SIGKILL)
    assert content(model) == before


def test_unusable_folders_are_refused_by_both_commands(run, score, model, tmp_path):
    folders = {name: shutil.copytree(model, tmp_path / name) for name in ("cut", "lost", "newer")}
    weights = next(folders["cut"].glob("*.safetensors"))
    weights.write_bytes(weights.read_bytes()[:-7])
    next(folders["lost"].glob("*.safetensors")).unlink()
    config = json.loads((model / "config.json").read_text())
    (folders["newer"] / "config.json").write_text(json.dumps(config | {"vecmetric_format": 99}))
    (tmp_path / "words").write_text("a 1 2\nb 2 1\n")
    for folder, flags, message in [
        (folders["cut"], [], "is damaged"),
        (folders["lost"], [], "is damaged"),
        (folders["newer"], [], "upgrade vecmetric"),
        (tmp_path / "absent", [], "not a model folder"),
        (model, ["--backend", f"w2v:{tmp_path / 'words'}"], "trained on the backend model=fast"),
    ]:
        trained = run("train", SCORES, "--model", folder, "-o", tmp_path / "out", *flags)
        for status, error in (score(folder, *flags), trained):
            assert status == 1 and message in error

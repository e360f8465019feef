"""The recipe of `accurate` runs from end to end on a tiny data folder, and resumes."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest

import vecmetric

COLUMNS = ("system", "src", "ref", "hyp", "score", "spans", "remedy9b")


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "recipes")
    module = importlib.import_module("accurate")
    for name, value in {"STEP_TOKENS": 60, "HEAD_STEPS": 1, "SAVE_STEPS": 1, "RANK": 2}.items():
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(importlib.import_module("accurate_scale"), "SEGMENTS", 4)
    return module


@pytest.fixture(scope="module")
def folder(tmp_path_factory, sample):
    root, rows = tmp_path_factory.mktemp("data"), []
    for source, reference, *outputs in zip(
        sample.sources, sample.references, sample.hypotheses, sample.worse, strict=True
    ):
        for n, output in enumerate([*outputs, "Nothing at all."]):
            spans = json.dumps([[0, 3, "major", "accuracy"]] * bool(n))
            rows.append((n, source, reference, output, -5 * n, spans, 3 - n))
    for name, part in {
        "modern/train/auto-wmt22.de-en": rows,
        "modern/train/mqm-wmt21.de-en": rows,
        "modern/dev/mqm-wmt22.de-en": rows[:1],
        "test/da-wmt17.de-en": rows[3:4],
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        lines = ["\t".join(map(str, row)) + "\n" for row in (COLUMNS, *part)]
        (root / f"{name}.tsv").write_text("".join(lines), encoding="utf-8")
    return root


def test_no_test_or_development_reference_is_trained_on(recipe, folder, sample):
    sets = recipe.modern.training_sets(folder)
    assert {s.reference for segments in sets.values() for s in segments} == {*sample.references[2:]}


def test_an_interrupted_run_ends_as_a_whole_one(recipe, folder, tmp_path, monkeypatch):
    def run(name):
        paths = folder, tmp_path / name, tmp_path / f"{name}.pt"
        recipe.main([*map(str, paths), "--steps", "3"])
        return vecmetric.load(tmp_path / name)

    whole, schedule = run("whole"), recipe.schedule
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(recipe, "schedule", lambda step, n: schedule(step, n) if step < 2 else 1 / 0)
        run("resumed")
    arrays = whole.state()[1]
    for name, array in run("resumed").state()[1].items():
        np.testing.assert_allclose(array, arrays[name], rtol=0.01, atol=1e-6, err_msg=name)
    assert arrays["adapter.8.shrink.up"].any()
    assert whole.sentence_score("a train", ["a train"]).score == 100

"""The recipes run from end to end on a tiny data folder, and keep held-out labels out."""

import importlib
import math
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

import vecmetric

SETS = ("da-wmt16.de-en", "da-wmt17.de-en", "da-wmt17.en-ru", "mqm-wmt21.en-de")
RANKED = ("rr-wmt19.de-en", "rr-wmt19.lt-en")


@pytest.fixture
def retrain(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "recipes")
    module = importlib.import_module("retrain")
    small = {"edited": 20, "ranked": 4, "taught": 20}
    rounds = [replace(plan, **small) for plan in module.RECIPES["fast"][:2]]
    monkeypatch.setitem(module.RECIPES, "fast", rounds)
    return module


@pytest.fixture(scope="module")
def folder(tmp_path_factory, sample):
    root, random = tmp_path_factory.mktemp("data"), Random(0)
    words = " ".join(sample.references).split()

    def segment():
        """A source, a reference, and eight outputs, each worse than the one before."""
        reference = f"{random.choice(sample.references)} {' '.join(random.sample(words, 3))}"
        outputs = [" ".join(reference.split()[n:] + random.sample(words, n)) for n in range(1, 9)]
        return random.choice(sample.sources), reference, outputs

    def write(name, rows):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        lines = ("\t".join(map(str, row)) + "\n" for row in rows)
        (root / name).write_text("".join(lines), encoding="utf-8")

    for name in SETS:
        rows = [("seg_id", "system", "src", "ref", "hyp", "score")]
        for number in range(56 if name.startswith("mqm") else 8):
            source, reference, outputs = segment()
            rows += [(number, n, source, reference, outputs[n], 1 - n) for n in (0, 3)]
        write(f"train/{name}.tsv", rows)
        if name == SETS[1]:
            write("test/da.tsv", rows[:2])
    for name in RANKED:
        rows = [
            (s, r, outputs[0], outputs[4], 1) for s, r, outputs in (segment() for _ in range(6))
        ]
        write(f"train/{name}.tsv", [("src", "ref", "hyp1", "hyp2", "label"), *rows])
    columns = zip(
        *((s, r, *outputs) for s, r, outputs in (segment() for _ in range(4))), strict=True
    )
    for name, texts in zip(["src", "refA", *range(8)], columns, strict=True):
        write(f"systems/wmt21.en-zh/{name}.txt", [[text] for text in texts])
    ranking = [("system", "score"), *((n, -n) for n in range(8))]
    write("systems/wmt21.en-zh/human_system_scores.tsv", ranking)
    return root


def test_no_test_or_held_out_reference_is_trained_on(retrain, folder):
    data = retrain.corpus.Corpus(folder, validate=True)
    unseen = [vecmetric.read_judgments(folder / "test/da.tsv"), *data.held.values()]
    trained = {text for judged in data.sets.values() for text in judged.references}
    assert len(data.held) == 3 and trained
    assert trained.isdisjoint(text for judged in unseen for text in judged.references)


def test_validation_needs_a_teacher_that_saw_no_held_out_label(retrain, folder, tmp_path, capsys):
    teacher, student = tmp_path / "teacher", tmp_path / "student"
    command = ["fast", str(folder), str(student), "--validate"]
    with pytest.raises(SystemExit, match="may have seen the held-out labels"):
        retrain.main(command)

    retrain.save(vecmetric.VecMLPMetric(), teacher, retrain.corpus.Corpus(folder, validate=True))
    retrain.main([*command, "--teacher", str(teacher)])
    report = capsys.readouterr().out.partition("saved round 1\n")[2]
    figures = {line.split()[0]: float(line.split()[1]) for line in report.splitlines()}
    assert figures["DA"] > 0.5 and all(map(math.isfinite, figures.values()))
    assert vecmetric.load(student).sentence_score("a train", ["a train"]).score == 100

    vecmetric.load(student).save(teacher)  # The record is now of other weights.
    with pytest.raises(SystemExit, match="may have seen the held-out labels"):
        retrain.main([*command, "--teacher", str(teacher)])

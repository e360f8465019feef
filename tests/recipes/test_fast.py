"""The recipe of `fast` runs on a tiny data folder, and keeps held-out labels out."""

import importlib
import math
from pathlib import Path
from random import Random

import pytest

import vecmetric
from vecmetric.io.store import SHIPPED

SETS = ("da-wmt16.de-en", "da-wmt17.de-en", "da-wmt17.en-ru", "mqm-wmt21.en-de")
RANKED = ("rr-wmt19.de-en", "rr-wmt19.lt-en")


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "recipes")
    return importlib.import_module("fast")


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
    segments = [segment() for _ in range(8)]
    rows = [(s, r, outputs[n], -n) for s, r, outputs in segments for n in range(4)]
    write("modern/train/auto-wmt22.de-en.tsv", [("src", "ref", "hyp", "remedy9b"), *rows])
    write("modern/train/mqm-wmt22.de-en.tsv", [("src", "ref", "hyp", "score"), *rows])
    write("modern/dev/mqm.tsv", [("src", "ref", "hyp", "score"), rows[0]])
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


def test_no_test_or_held_out_reference_is_trained_on(recipe, folder):
    data = recipe.corpus.Corpus(folder)
    files = [folder / "test/da.tsv", folder / "modern/dev/mqm.tsv"]
    unseen = [*map(vecmetric.read_judgments, files), *data.held.values()]
    taught, rated = recipe.labelled_segments(folder, data)
    labelled = {segment.reference for segment in rated + [s for _, s in taught]}
    trained = {text for judged in data.sets.values() for text in judged.references}
    assert len(data.held) == 3 and trained and len(taught) == len(rated) == 7
    assert (trained | labelled).isdisjoint(text for judged in unseen for text in judged.references)


def test_it_saves_a_model_with_the_checks_and_reports_on_it(recipe, folder, tmp_path, capsys):
    recipe.main([str(folder), str(SHIPPED / "fast"), str(tmp_path)])
    figures = {name: float(x) for name, x in map(str.split, capsys.readouterr().out.splitlines())}
    assert figures["DA"] > 0.5 and all(map(math.isfinite, figures.values()))
    metric = vecmetric.load(tmp_path)
    assert metric.sentence_score("a train", ["a train"]).score == 100
    assert "checks:2" in str(metric.get_signature())

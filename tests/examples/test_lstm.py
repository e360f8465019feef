"""examples/lstm.py"""

import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
import torch

import vecmetric
from tests.conftest import EXAMPLES
from vecmetric.backends import TorchModelBackend


@pytest.fixture(scope="module")
def lstm():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES)
        return import_module("lstm")


@pytest.fixture(scope="module")
def model(lstm, sample):
    pairs = list(zip(sample.sources[:4], sample.references, strict=False))
    return lstm.train(pairs, epochs=100, size=128)


def test_it_learns_to_translate_and_survives_saving(lstm, model, sample, tmp_path):
    model.save(tmp_path / "model")
    loaded = lstm.Translator.load(tmp_path / "model")
    assert loaded.translate(sample.sources[:4], batch_size=3) == sample.references[:4]
    assert TorchModelBackend(loaded).signature() == TorchModelBackend(model).signature()


def test_every_readout_is_its_own_and_scores_sensibly(lstm, model, sample):
    seen = []
    for readout in lstm.DECODER_READOUTS + lstm.ENCODER_READOUTS:
        backend = TorchModelBackend(model, readout=readout)
        metric = vecmetric.VecDistanceMetric(
            backend, references=[sample.references], sources=sample.sources
        )
        systems = sample.references, sample.hypotheses, sample.hypotheses[::-1]
        copy, fair, unrelated = (metric.corpus_score(texts, None).score for texts in systems)
        assert copy == pytest.approx(100, abs=0.01) and copy > fair > unrelated
        seen.append((backend.signature()["readout"], fair))
    assert [len(set(column)) for column in zip(*seen, strict=True)] == [8, 8]


def test_states_are_those_of_torchs_lstm_cell(lstm, model, sample):
    def states(readout):
        return model.token_states(sample.references[:1], sample.sources[:1], readout)[0]

    with torch.no_grad():
        below, hidden, cell = map(states, ("hidden1", "hidden2", "cell2"))
        expected = model.layer2(below[1:], (hidden[:-1], cell[:-1]))
    np.testing.assert_allclose(
        torch.stack([hidden[1:], cell[1:]]), torch.stack(expected), atol=1e-5
    )


def test_only_the_encoder_does_without_sources(model):
    encoder = TorchModelBackend(model, readout="encoder_hidden", needs_source=False)
    metric = vecmetric.VecDistanceMetric(encoder)
    assert [word.text for word in metric.explain("Der Zug", ["Zug"]).hypothesis] == ["Der", "Zug"]
    with pytest.raises(ValueError, match="source"):
        vecmetric.VecDistanceMetric(model).sentence_score("a", ["b"])


def test_read_pairs(lstm, tmp_path):
    file = tmp_path / "pairs.tsv"
    file.write_bytes('\ufeffde\ten\r\n"Ja\t"Yes\r\n\r\nNein\t\r\n'.encode())
    assert lstm.read_pairs(file) == [('"Ja', '"Yes')]
    file.write_text("Ein Hund\tA dog\nEine Katze\n")
    with pytest.raises(ValueError, match="line 2: expected a source, one tab and a target"):
        lstm.read_pairs(file)


def test_the_script(sample, tmp_path):
    pairs = tmp_path / "pairs.tsv"
    lines = map("{}\t{}\n".format, sample.sources, sample.references)
    pairs.write_text("".join(lines), encoding="utf-8")
    flags = ["--test", pairs, "--epochs", "1", "--size", "16"]
    command = [sys.executable, EXAMPLES / "lstm.py", pairs, tmp_path / "model", *flags]
    rows = [line.split() for line in subprocess.check_output(command, text=True).splitlines()]
    assert rows[-1][:2] == ["output", "100.0"] and (tmp_path / "model").exists()

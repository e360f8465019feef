"""The `fast` and `accurate` backends, against the tokenizers and transformers libraries."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer
from transformers import AutoModel

from vecmetric import VecDistanceMetric, VecMLPMetric
from vecmetric.backends import get_backend, hub, table
from vecmetric.backends.windows import windows

TEXTS = [
    "Die Ärztin zahlte 1.200 € für „Straßenbahn“-Tickets…",
    "我今天很高兴，因为下雨了。",
    "Съешь ещё этих мягких французских булок",
    "ฉันชอบกินข้าวผัด مرحبا بالعالم  नमस्ते\tदुनिया",
]


@pytest.fixture(scope="module")
def folder():
    files = ("model.safetensors", "tokenizer.json", "config.json")  # The last is for transformers.
    return hub.model_folder(table.MODEL, table.REVISION, files)[0]


@pytest.fixture(scope="module")
def tokenizer(folder):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def test_subwords_are_the_tokenizers_librarys(tokenizer, sample):
    texts = TEXTS + sample.references + sample.sources
    ids, offsets = get_backend("fast").pretrained.subwords.encode(texts, lowercase=False)
    expected = [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
    assert [part.tolist() for part in np.split(ids, offsets[1:-1])] == expected


@given(st.lists(st.text(max_size=30) | st.text("ab …İ\u200b", max_size=30), min_size=1, max_size=5))
def test_tokens_do_not_depend_on_other_texts_and_have_spans(texts):
    subwords = get_backend("fast").pretrained.subwords
    ids, offsets = subwords.encode(texts, lowercase=True)
    for text, part in zip(texts, np.split(ids, offsets[1:-1]), strict=True):
        assert part.tolist() == subwords.encode([text], lowercase=True)[0].tolist()
        spans = subwords.spans(text, lowercase=True)
        assert len(spans) == len(part)
        assert all(0 <= start <= stop <= len(text) for start, stop in spans)


def test_states_are_transformers(folder, tokenizer):
    model = AutoModel.from_pretrained(folder).eval()
    texts = [*TEXTS, "many words " * 100]
    embedded = get_backend("accurate", layer=[2, 9]).embed(texts)
    for i, text in enumerate(texts):
        with torch.no_grad():
            states = model(torch.tensor([tokenizer.encode(text).ids]), output_hidden_states=True)
        expected = torch.cat([states.hidden_states[n][0, 1:-1] for n in (2, 9)], dim=1)
        np.testing.assert_allclose(embedded[i], expected.numpy(), atol=1e-4)


@given(st.integers(0, 3000), st.integers(1, 600))
def test_windows_keep_every_token_once(length, size):
    found = windows(length, size)
    assert [i for *_, start, stop in found for i in range(start, stop)] == list(range(length))
    assert all(a <= c < d <= b <= a + size for a, b, c, d in found)


@pytest.mark.parametrize("backend", ["fast", "accurate"])
def test_unknown_characters_stay_distinct_and_lower_the_coverage(backend):
    metric = VecDistanceMetric(backend)
    assert metric.sentence_score("the sign 𐎀", ["the sign 𐎀"]).score == 100
    score = metric.sentence_score("the sign 𐎀", ["the sign 𐎁"])
    assert score.score < 99
    assert score.coverage == 0.75
    with pytest.warns(UserWarning, match="coverage"):
        metric.sentence_score("𐎀𐎁𐎂", ["𐎀𐎁𐎃"])


def test_a_folder_with_the_same_files_is_the_same_backend(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("VECMETRIC_CACHE", str(tmp_path))
    metrics = VecMLPMetric(), VecMLPMetric(f"fast:{folder}")
    assert len({metric.sentence_score("a dog", ["a cat"]).score for metric in metrics}) == 1
    assert len({str(metric.get_signature()) for metric in metrics}) == 1


def test_a_missing_or_damaged_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"model\.safetensors"):
        VecDistanceMetric(f"fast:{tmp_path}").sentence_score("a", ["b"])
    for name in ("model.safetensors", "tokenizer.json"):
        (tmp_path / name).write_text("cut short")
    with pytest.raises(ValueError, match="whole copy"):
        VecDistanceMetric(f"fast:{tmp_path}").sentence_score("a", ["b"])


def test_a_cached_model_needs_no_network(folder, monkeypatch):
    def refuse(*_):
        pytest.fail("a connection was made")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    assert VecDistanceMetric("accurate").sentence_score("a", ["a"]).score == 100


def test_no_network_and_no_cache_is_one_message(sample, tmp_path):
    files = [sample.folder / "ref.en", "-i", sample.folder / "system-a.en"]
    done = subprocess.run(
        [sys.executable, "-m", "vecmetric", *files, "-m", "vec"],
        env={**os.environ, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "hf download" in line
    assert "fast:FOLDER" in line

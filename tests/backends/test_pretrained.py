"""The `fast` backend and the encoders, against the tokenizers and transformers libraries."""

import os
import random
import socket
import subprocess
import sys
import unicodedata
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer
from transformers import AutoModel

from vecmetric import VecDistanceMetric, VecMLPMetric
from vecmetric.backends import bert, get_backend, hub, parse_name
from vecmetric.backends.batching import batches, windows
from vecmetric.backends.entries import ENCODERS

TEXTS = [
    "Die Ärztin zahlte 1.200 € für „Straßenbahn“-Tickets…",
    "我今天很高兴，因为下雨了。",
    "Съешь ещё этих мягких французских булок",
    "ฉันชอบกินข้าวผัด مرحبا بالعالم  नमस्ते\tदुनिया",
]


# Latin with its accents, Greek, Cyrillic, Armenian, Hebrew, Arabic, nine scripts of India,
# Sinhala, Thai, Lao, Tibetan, Burmese, Georgian, Ethiopic, Khmer, kana, Han, Hangul and signs.
SCRIPTS = [
    *[(0x21, 0x7F), (0xA1, 0x250), (0x1E00, 0x1F00), (0x370, 0x400), (0x400, 0x530)],
    *[(0x530, 0x590), (0x590, 0x600), (0x620, 0x700)],
    *((start, start + 0x80) for start in range(0x900, 0xF80, 0x80)),
    *[(0x1000, 0x10A0), (0x10D0, 0x1100), (0x1200, 0x1380), (0x1780, 0x1800), (0x3041, 0x3100)],
    *[(0x4E00, 0x6000), (0xAC00, 0xB400), (0x2010, 0x2028), (0xFF01, 0xFF5E), (0x1F600, 0x1F640)],
]


def folder_of(entry):
    files = ("model.safetensors", "tokenizer.json", "config.json")  # The last is for transformers.
    return hub.model_folder(entry.model, entry.revision, files)[0]


@pytest.fixture(scope="module")
def folder():
    return folder_of(ENCODERS["minilm"])


@pytest.fixture(scope="module", params=ENCODERS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def tokenizer(name):
    tokenizer = Tokenizer.from_file(str(folder_of(ENCODERS[name]) / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def test_subwords_are_the_tokenizers_librarys(name, tokenizer, sample):
    """On words of the vocabulary's pieces and of random letters, in one script or a mixture."""
    subwords, rng = get_backend(name).pretrained.subwords, random.Random(0)
    pieces = [tokenizer.id_to_token(i).lstrip("▁") for i in range(4, subwords.size - 1, 7)]
    alphabets = [
        [c for c in map(chr, range(*script)) if unicodedata.category(c)[0] in "LMNPS"]
        + [piece for piece in pieces if piece and script[0] <= ord(piece[0]) < script[1]]
        for script in SCRIPTS
    ]
    texts = TEXTS + sample.references + sample.sources
    for alphabet in [*alphabets, [unit for units in alphabets for unit in units]] * 30:
        words = ("".join(rng.choices(alphabet, k=rng.randint(1, 4))) for _ in range(6))
        # The library composes accents only in short clusters, and metrics compose them first.
        texts.append(unicodedata.normalize("NFKC", " ".join(words)))
    ids, offsets = subwords.encode(texts, lowercase=False)
    unknown = subwords.special["<unk>"]
    for text, part in zip(texts, np.split(ids, offsets[1:-1]), strict=True):
        known = part < subwords.size  # The library makes one token of a run of unknown characters.
        found = np.where(known, part, unknown)[known | np.append(True, known[:-1])]
        assert found.tolist() == tokenizer.encode(text, add_special_tokens=False).ids, text


@given(st.lists(st.text(max_size=30) | st.text("ab …İ\u200b", max_size=30), min_size=1, max_size=5))
def test_tokens_do_not_depend_on_other_texts_and_have_spans(texts):
    subwords = get_backend("fast").pretrained.subwords
    ids, offsets = subwords.encode(texts, lowercase=True)
    for text, part in zip(texts, np.split(ids, offsets[1:-1]), strict=True):
        assert part.tolist() == subwords.encode([text], lowercase=True)[0].tolist()
        spans = subwords.spans(text, lowercase=True)
        assert len(spans) == len(part)
        assert all(0 <= start <= stop <= len(text) for start, stop in spans)


def test_states_are_transformers(name, tokenizer):
    entry = ENCODERS[name]
    model = AutoModel.from_pretrained(folder_of(entry)).eval()
    texts = [*TEXTS, "many words " * 70]
    backend = get_backend(name, layer=[2, 12], precision="float32")
    embedded = backend.embed(texts)
    for i, text in enumerate(texts):
        ids = torch.tensor([tokenizer.encode(text).ids])
        with torch.no_grad():
            states = model(ids, output_hidden_states=True).hidden_states
        expected = torch.cat([states[n][0, 1:-1] for n in (2, 12)], dim=1)
        np.testing.assert_allclose(embedded[i], expected.numpy(), atol=2e-4)

    # The forward pass alone, on weights from elsewhere, with every layer and the special tokens.
    tensors, architecture = model.state_dict(), entry.architecture
    weights = dict(bert.read_weights(tensors.get, architecture, 12))
    rows = tensors["embeddings.word_embeddings.weight"][ids[0]]
    linear = partial(bert.plain_linear, weights)
    found = bert.hidden_states(rows, [len(rows)], linear, weights, architecture, 12)
    np.testing.assert_allclose(torch.stack(list(found)), torch.cat(states), atol=2e-4)


def test_each_distinct_sentence_is_encoded_once():
    backend = get_backend("accurate", layer=1)
    first, second = "The train is late.", "Nobody knows why."
    embedded = backend.embed([f"{first} {second}", "", f"{second} {first} {second}"])
    a, b = (backend.embed([text])[0] for text in (first, second))
    assert len(embedded.vectors) == len(a) + len(b)
    np.testing.assert_allclose(embedded[2], np.concatenate([b, a, b]), atol=1e-5)
    assert backend.embed([""])[0].shape == (0, 768)


def test_names_are_parsed():
    assert parse_name("hf:a/b,c,layer=-1") == ("hf", "a/b,c", {"layer": -1})
    assert parse_name("accurate,layer=3") == ("accurate", "", {"layer": 3})
    assert not parse_name("wordnet").kind


@given(st.lists(st.integers(0, 50)), st.integers(1, 200))
def test_batches_hold_every_sequence_once_within_the_budget(lengths, budget):
    found = list(batches(lengths, budget))
    assert sorted(i for batch in found for i in batch) == list(range(len(lengths)))
    assert all(len(b) == 1 or len(b) * max(lengths[i] for i in b) <= budget for b in found)


@given(st.integers(0, 3000), st.integers(1, 600))
def test_windows_keep_every_token_once(length, size):
    found = windows(length, size)
    assert [i for *_, start, stop in found for i in range(start, stop)] == list(range(length))
    assert all(a <= c < d <= b <= a + size for a, b, c, d in found)


@pytest.mark.parametrize("backend", ["fast", *ENCODERS])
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

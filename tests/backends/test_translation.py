import socket

import numpy as np
import pytest
import torch
import transformers

import vecmetric
from tests import tiny_models
from vecmetric.backends import TranslationBackend, get_backend, translation
from vecmetric.backends.language_tags import choose_tag

T5 = "google-t5/t5-small"
SOURCES = ["The train is late.", "Rain.", "The train is late."]
TEXTS = ["Der Zug ist spät.", "Es regnet.", "Zug"]

# What each model was trained to see: the source's frame, then the start of the decoder's input.
FRAMES = {
    "marian": ([], ["</s>"], ["<pad>"]),
    "marian-multi": ([">>deu<<"], ["</s>"], ["<pad>"]),
    "m2m100": (["__fr__"], ["</s>"], ["</s>", "__de__"]),
    "nllb": (["fra_Latn"], ["</s>"], ["</s>", "deu_Latn"]),
    "mbart": ([], ["</s>", "fr_XX"], ["de_DE"]),
    "mbart50": (["fr_XX"], ["</s>"], ["</s>", "de_DE"]),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folders = {family: tmp_path_factory.mktemp(family) for family in FRAMES}
    return {name: (tiny_models.translator(name, path), path) for name, path in folders.items()}


def open_backend(saved, family, **options):
    return TranslationBackend(saved[family][1], **{"src_lang": "fr", "trg_lang": "de"} | options)


@pytest.mark.parametrize("family", FRAMES)
def test_states_equal_teacher_forcing_with_the_right_tags(saved, family):
    model, folder = saved[family]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.tgt_lang = getattr(tokenizer, "src_lang", None)
    before, after, start = map(tokenizer.convert_tokens_to_ids, FRAMES[family])
    found = {
        layer: open_backend(saved, family, **options).embed(TEXTS, SOURCES)
        for layer, options in {1: {"layer": 1}, 3: {"readout": "output"}}.items()
    }
    for i, (text, source) in enumerate(zip(TEXTS, SOURCES, strict=True)):
        source_ids = tokenizer(source, add_special_tokens=False).input_ids
        ids = tokenizer(text_target=text, add_special_tokens=False).input_ids
        states = model(
            input_ids=torch.tensor([before + source_ids + after]),
            decoder_input_ids=torch.tensor([start + ids]),
            output_hidden_states=True,
        ).decoder_hidden_states
        for layer, embedded in found.items():
            expected = states[layer][0, len(start) :].detach()
            np.testing.assert_allclose(embedded[i], expected, atol=1e-4)


@pytest.mark.parametrize("family", FRAMES)
def test_tags_in_the_text_stay_text_and_spans_follow_it(saved, family):
    backend = open_backend(saved, family)
    tokenizer = transformers.AutoTokenizer.from_pretrained(saved[family][1])
    special = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    special |= set(tokenizer.convert_tokens_to_ids([*FRAMES[family][0], *FRAMES[family][2]]))
    text = ">>deu<< </s> de_DE __de__ deu_Latn <pad>"
    assert not special & {*backend._tokens.ids(text), *backend._source_tokens.ids(text)}
    text = " Der Zug жук ist spät."
    spans = backend.spans(text)
    assert len(spans) == len(backend.embed([text], [""])[0])
    covered = {i for span in spans for i in range(*span) if text[i] != " "}
    assert covered == {i for i, character in enumerate(text) if character != " "}


def test_embedding_and_encoder_need_no_source(saved):
    model, folder = saved["mbart50"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, src_lang="de_DE")
    inputs = tokenizer(TEXTS[0], return_tensors="pt")
    states = model.get_encoder()(**inputs, output_hidden_states=True).hidden_states[2]
    found = open_backend(saved, "mbart50", readout="encoder", layer=2).embed(TEXTS)
    np.testing.assert_allclose(found[0], states[0, 1:-1].detach(), atol=1e-4)
    rows = model.get_decoder().embed_tokens.weight[inputs.input_ids[0, 1:-1]].detach()
    found = open_backend(saved, "mbart50", readout="embedding").embed(TEXTS)
    np.testing.assert_array_equal(found[0], rows)


def test_a_source_is_encoded_once_within_a_bounded_cache(saved, monkeypatch):
    backend, rows = open_backend(saved, "marian"), []
    backend._module.encoder.register_forward_hook(lambda _, __, out: rows.append(len(out[0])))
    expected = backend.embed(TEXTS, SOURCES).vectors
    backend.embed(["Noch ein Zug", "Regen"], SOURCES[:2])
    assert sum(rows) == 2
    monkeypatch.setattr(translation, "_MEMORY_BYTES", 0)
    np.testing.assert_array_equal(backend.embed(TEXTS, SOURCES).vectors, expected)
    assert not backend._memories


def test_long_sources_and_targets_are_not_cut(saved):
    backend = open_backend(saved, "m2m100")
    long = "der Zug ist spät " * 30
    by_target = backend.embed([long + "heute", long + "wieder"], ["Rain."] * 2)
    assert len(by_target[0]) == len(backend.spans(long + "heute")) > 3 * tiny_models.WINDOW
    assert not np.allclose(by_target[0][-1], by_target[1][-1], atol=1e-3)
    by_source = backend.embed(["Zug"] * 2, [long + "heute", long + "wieder"])
    assert not np.allclose(by_source[0], by_source[1], atol=1e-4)
    with pytest.raises(ValueError, match="over the limit of 32,768"):
        backend.embed(["Zug"], ["a " * 40000])


def test_languages_must_be_the_models(saved):
    with pytest.raises(ValueError, match="trg_lang to be one of its languages, not ''"):
        open_backend(saved, "nllb", trg_lang="")
    with pytest.raises(ValueError, match="not 'es': deu, fra"):
        open_backend(saved, "marian-multi", trg_lang="es")
    with pytest.raises(ValueError, match="needs src_lang"):
        open_backend(saved, "m2m100", src_lang="", trg_lang="en")
    with pytest.warns(UserWarning, match="taking the sources for en_XX"):
        assert open_backend(saved, "mbart", src_lang="").signature()["src"] == "en_XX"


@pytest.mark.parametrize(
    ("language", "tag"),
    [("zh", "zho_Hans"), ("zh_CN", "zho_Hans"), ("zh-TW", "zho_Hant"), ("de-AT", "deu_Latn")],
)
def test_choose_tag(language, tag):
    assert choose_tag(language, ["deu_Latn", "zho_Hant", "zho_Hans"], "trg_lang") == tag


def test_bad_choices(saved, tmp_path):
    with pytest.raises(ValueError, match="unknown readout 'cell'"):
        open_backend(saved, "marian", readout="cell")
    tiny_models.encoder("bert", tmp_path)
    with pytest.raises(ValueError, match="not a translation model: use hf:"):
        TranslationBackend(tmp_path)


def test_t5_is_told_its_task_and_opens_without_the_network(monkeypatch):
    backend = get_backend(f"nmt:{T5}", trg_lang="de-DE", layer=4)
    tokenizer = transformers.AutoTokenizer.from_pretrained(T5)
    states = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5)(
        **tokenizer("translate English to German: " + SOURCES[0], return_tensors="pt"),
        labels=tokenizer(text_target=TEXTS[0], return_tensors="pt").input_ids,
        output_hidden_states=True,
    ).decoder_hidden_states
    expected = states[4][0, 1:].detach()
    np.testing.assert_allclose(backend.embed(TEXTS, SOURCES)[0], expected, atol=0.05, rtol=1e-3)

    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a network call"))
    assert get_backend(**backend.recipe()).signature() == backend.signature()
    with pytest.raises(ValueError, match=r"translates en-de, en-fr, en-ro, not \?-ru"):
        get_backend(f"nmt:{T5}", trg_lang="ru")


def test_t5_scores():
    metric = vecmetric.VecDistanceMetric(backend=f"nmt:{T5}", trg_lang="de")
    source, reference = "The train is late again today.", "Der Zug hat heute wieder Verspätung."
    texts = [reference, "Der Zug ist heute wieder verspätet.", "Katzen fressen gerne Fisch."]
    scores = metric.segment_scores(texts, [[reference] * 3], sources=[source] * 3)
    assert scores[0] == pytest.approx(100, abs=0.01)
    assert scores[1] > scores[2] + 25
    with pytest.raises(ValueError, match="source"):
        metric.sentence_score(texts[1], [reference])

import json
import shutil
import sys

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import vecmetric
from tests import tiny_models
from vecmetric.backends import TransformerBackend, get_backend
from vecmetric.backends.hashes import content_hash
from vecmetric.io import store

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TEXTS = ["The train is late.", "Rain.", "She has not seen the old house."]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    tiny_models.encoder("xlm-roberta", folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


@pytest.mark.parametrize(
    "kind", ["bert", "xlm-roberta", "albert", "distilbert", "deberta-v2", "modernbert", "xlnet"]
)
def test_every_layer_equals_the_models_own_without_special_tokens(kind, tmp_path):
    model = tiny_models.encoder(kind, tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    for layer in (0, 2, 4):
        embedded = TransformerBackend(tmp_path, layer=layer).embed(TEXTS)
        for i, text in enumerate(TEXTS):
            inputs = tokenizer(text, return_tensors="pt")
            expected = model(**inputs, output_hidden_states=True).hidden_states[layer][0, 1:-1]
            np.testing.assert_allclose(embedded[i], expected.detach(), atol=1e-4)


def test_only_the_layers_needed_run(original):
    backend, ran = TransformerBackend(original, layer=2), []
    for module in backend._module.modules():
        if type(module).__name__.endswith("Layer"):
            module.register_forward_hook(lambda *_: ran.append(1))
    backend.embed(["Rain."])
    assert len(ran) == 2


def test_layers(original):
    assert TransformerBackend(original).layer == 3
    assert TransformerBackend(original, layer=-1).layer == 4
    with pytest.raises(ValueError, match="layers 0 to 4, not 5"):
        TransformerBackend(original, layer=5)


def test_long_text_is_windowed_and_nothing_is_lost(original):
    backend = TransformerBackend(original)
    start = "the train is late " * 150
    embedded = backend.embed([start + "today", start + "again", start[:400]])
    assert len(embedded[0]) == len(backend.spans(start + "today")) > 600
    np.testing.assert_allclose(embedded[0][:100], embedded[2][:100], atol=1e-4)
    assert not np.allclose(embedded[0][-1], embedded[1][-1], atol=1e-2)


def test_special_strings_stay_text(original):
    backend = TransformerBackend(original)
    for text in ("a </s> b", "<s>", "x<pad><unk>", "<mask>"):
        assert min(backend._tokens.ids(text)) > 3
        assert max(stop - start for start, stop in backend.spans(text)) < 3 or "mask" in text


def test_unknown_characters_differ_and_are_reported(original):
    embedded = TransformerBackend(original).embed(["привет", "собака", "the"])
    assert not np.allclose(embedded[0], embedded[1], atol=0.1)
    assert not embedded.known[embedded.offsets[1] - 1]
    assert embedded.known[embedded.offsets[2] :].all()


def test_signature_follows_content_not_place(original, folder):
    signature = TransformerBackend(original).signature()
    assert TransformerBackend(folder).signature() == signature
    weights = load_file(folder / "model.safetensors")
    save_file({name: 2 * weight for name, weight in weights.items()}, folder / "model.safetensors")
    assert TransformerBackend(folder).signature() != signature


UNRELATED = ["predictions.txt", "trainer_state.json", "word2vec.model", "model_best.safetensors"]


def test_only_the_files_that_decide_scores_are_in_the_signature(folder):
    signature = TransformerBackend(folder).signature()
    for name in [*UNRELATED, "pytorch_model.bin"]:
        (folder / name).write_text("{}")
    assert TransformerBackend(folder).signature() == signature
    with (folder / "tokenizer_config.json").open("a") as file:
        file.write("\n")
    assert TransformerBackend(folder).signature() != signature


def test_every_shard_is_needed_and_in_the_signature(folder):
    model = transformers.AutoModel.from_pretrained(folder)
    (folder / "model.safetensors").unlink()
    model.save_pretrained(folder, max_shard_size="20KB")
    signature = TransformerBackend(folder).signature()
    last = max(folder.glob("model-*"))
    save_file({name: weight + 1 for name, weight in load_file(last).items()}, last)
    assert TransformerBackend(folder).signature() != signature
    last.unlink()
    with pytest.raises(FileNotFoundError, match="not a model folder"):
        TransformerBackend(folder)


def test_a_format_1_model_opens_though_its_hash_covered_unrelated_files(folder, tmp_path):
    (folder / UNRELATED[0]).write_text("before the model was saved")
    metric, saved = vecmetric.VecDistanceMetric(f"hf:{folder}"), tmp_path / "saved"
    config, arrays = metric.state()
    config["backend"]["signature"]["rev"] = content_hash(sorted(folder.iterdir()))
    store.write(saved, config, arrays)
    (folder / UNRELATED[1]).write_text("after")
    expected = metric.sentence_score(TEXTS[0], TEXTS[2:]).score
    assert vecmetric.load(saved).sentence_score(TEXTS[0], TEXTS[2:]).score == expected
    moved = folder.rename(tmp_path / "moved")
    for backend in (f"hf:{moved},layer=3", TransformerBackend(moved)):
        assert vecmetric.load(saved, backend=backend).backend.content == metric.backend.content
    with (moved / "tokenizer.json").open("a") as file:
        file.write("\n")
    with pytest.raises(ValueError, match="was trained on the backend"):
        vecmetric.load(saved, backend=f"hf:{moved}")


def test_a_missing_protobuf_is_named(folder, monkeypatch):
    (folder / "tokenizer.json").unlink()
    (folder / "a.spm").rename(folder / "sentencepiece.bpe.model")
    monkeypatch.setitem(sys.modules, "google.protobuf", None)
    monkeypatch.setattr(transformers.utils, "is_protobuf_available", lambda: False)
    with pytest.raises(ImportError, match="pip install protobuf"):
        TransformerBackend(folder)


def test_missing_weights_are_refused_not_made_up(folder):
    weights = load_file(folder / "model.safetensors")
    save_file({k: v for k, v in weights.items() if ".1." not in k}, folder / "model.safetensors")
    with pytest.raises(ValueError, match=r"lacks \d+ weights"):
        TransformerBackend(folder)


def test_damaged_weights_and_a_missing_tokenizer_are_refused(folder):
    (folder / "tokenizer.json").unlink()
    with pytest.raises(ValueError, match="no tokenizer"):
        TransformerBackend(folder)
    (folder / "model.safetensors").write_bytes(b"\0" * 20)
    with pytest.raises(ValueError, match="cannot open the model in"):
        TransformerBackend(folder)


def test_code_in_the_folder_is_never_run(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="never runs"):
        TransformerBackend(folder)
    assert not (folder / "ran").exists()


def test_older_weight_files_are_read_as_weights_only(original, folder):
    class Code:
        def __reduce__(self):
            return open, (str(folder / "ran"), "w")

    weights = load_file(folder / "model.safetensors")
    torch.save(weights, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    expected = TransformerBackend(original).embed(TEXTS).vectors
    np.testing.assert_array_equal(TransformerBackend(folder).embed(TEXTS).vectors, expected)
    torch.save(weights | {"code": Code()}, folder / "pytorch_model.bin")
    with pytest.raises(ValueError, match="cannot open"):
        TransformerBackend(folder)
    assert not (folder / "ran").exists()


def test_a_real_model_agrees_with_minilm():
    backend = get_backend(f"hf:{MINILM}")
    expected = get_backend("minilm").embed(TEXTS).vectors
    np.testing.assert_allclose(backend.embed(TEXTS).vectors, expected, atol=1e-3)
    assert backend.signature()["model"] == MINILM

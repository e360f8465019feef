"""COMET's files, warnings and tools, and the points of the metrics' contract that apply to it."""

import json
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from distributed import Client
from lightning.fabric.utilities.data import AttributeDict
from transformers import XLMRobertaConfig, XLMRobertaModel

import vecmetric
from tests import commands
from tests.backends.test_hub import hub  # noqa: F401
from tests.metrics.comet.conftest import CONFIG
from vecmetric import COMET, mbr, streaming
from vecmetric.backends import int8
from vecmetric.metrics.comet import model as model_module
from vecmetric.metrics.comet.encoder import Encoder

FEATURES = {"regression_metric": 6, "referenceless_regression_metric": 4, "unified_metric": 1}


@pytest.fixture(scope="module")
def write(encoder, tmp_path_factory):
    """Writes a random model in COMET's layout, and returns its folder."""
    torch.manual_seed(0)
    config = XLMRobertaConfig(**CONFIG, initializer_range=0.2)
    tensors = XLMRobertaModel(config).state_dict(prefix="encoder.model.")
    tensors["layerwise_attention.gamma"] = torch.ones(1)
    tensors |= {f"layerwise_attention.scalar_parameters.{n}": torch.randn(1) for n in range(4)}

    def write(kind="regression_metric", settings=None, without=None, **more):
        folder = tmp_path_factory.mktemp("comet")
        first = torch.nn.Linear(FEATURES.get(kind, 1) * CONFIG["hidden_size"], 8)
        state = tensors | first.state_dict(prefix="estimator.ff.0.")
        state |= torch.nn.Linear(8, 1).state_dict(prefix="estimator.ff.3.")
        state.pop(without, None)
        saved = {"pretrained_model": str(encoder), **(settings or {})}
        (folder / "checkpoints").mkdir()
        contents = {"state_dict": state, "hyper_parameters": AttributeDict(saved), **more}
        torch.save(contents, folder / "checkpoints/model.ckpt")
        (folder / "hparams.yaml").write_text(f"class_identifier: {kind}\nx: !!python/tuple [1]\n")
        return folder

    return write


@pytest.fixture(scope="module")
def folder(write):
    return write()


@pytest.fixture(scope="module", params=FEATURES)
def metric(write, request):
    return COMET(write(request.param))


@pytest.fixture
def encoded(monkeypatch):
    """Every token sequence that goes through an encoder."""
    seen, embed = [], Encoder._embed_batch
    monkeypatch.setattr(Encoder, "_embed_batch", lambda self, s: seen.extend(s) or embed(self, s))
    return seen


def close(expected):
    return pytest.approx(expected, abs=0.001)


def scores(metric, sample):
    return metric.segment_scores(sample.worse, [sample.references], sources=sample.sources)


def test_a_score_does_not_depend_on_its_batch(metric, sample, monkeypatch):
    monkeypatch.setattr(model_module, "_PAIRS", 5)
    texts = zip(sample.worse, sample.references, sample.sources, strict=True)
    alone = [metric.sentence_score(h, [r], source=s).score for h, r, s in texts]
    assert scores(metric, sample) == close(alone)
    whole = metric.corpus_score(sample.worse, [sample.references], sources=sample.sources)
    assert type(whole.score) is float
    assert whole.score == close(np.mean(alone))


def test_several_references_are_averaged(metric, sample):
    def against(*streams):
        return metric.segment_scores(sample.worse, streams, sources=sample.sources)

    first, second = against(sample.references), against(sample.hypotheses)
    both = against(sample.references, [None, *sample.hypotheses[1:]])
    assert both == close([first[0], *(first + second)[1:] / 2])


def test_pairwise_scores_and_compare(metric, sample):
    a, b, source = sample.hypotheses, sample.worse, sample.sources[0]
    expected = [[metric.sentence_score(h, [r], source=source).score for r in b[:2]] for h in a[:3]]
    assert metric.pairwise_scores(a[:3], b[:2], source=source) == close(np.array(expected))
    mixed, texts = a[:6] + b[6:], {"references": [sample.references], "sources": sample.sources}
    signs = metric.compare(a, mixed, **texts)
    assert (signs == -metric.compare(mixed, a, **texts)).all()
    assert (signs != 0).tolist() == [False] * 6 + [True] * 6


def test_each_text_is_encoded_once(folder, sample, encoded):
    metric, systems = COMET(folder), [sample.hypotheses, sample.worse]
    metric.system_statistics(systems, [sample.references], sources=sample.sources)
    assert len(encoded) == 4 * len(sample.worse)
    encoded.clear()
    mbr.expected_scores(metric, sample.worse, source=sample.sources[0])
    assert len(encoded) == len(sample.worse) + 1
    validator = vecmetric.Validator([metric], [sample.references], sample.sources)
    validator(sample.hypotheses)
    encoded.clear()
    validated = validator(sample.worse)["comet"]
    assert len(encoded) == len(sample.worse)
    assert validated == close(scores(metric, sample).mean())


def test_cut_and_blank_segments_are_scored_and_counted(metric):
    long = "word " * 600
    with pytest.warns(UserWarning, match="^2 of 3 segments are too long"):
        cut = metric.segment_scores([long, "a", "a"], [["b"] * 3] * 2, sources=["c", long, "c"])
    with pytest.warns(UserWarning, match="^1 of 1 segments are too long"):
        assert cut[0] == close(metric.sentence_score(long + "more", ["b"], source="c").score)
    with pytest.warns(UserWarning, match="^1 of 2 segments have a blank"):
        rows = metric.statistics([" ", "\ud800"], [["", "b"]], sources=["", "c"])
    assert rows.all()


def test_texts_that_are_too_long_only_when_joined_are_counted(write):
    with pytest.warns(UserWarning, match="^1 of 1 segments are too long"):
        COMET(write("unified_metric")).sentence_score("a " * 200, ["b " * 200], source="c " * 200)


def test_pickles_threads_and_fork(metric, sample):
    expected, pickled = close(scores(metric, sample)), pickle.dumps(metric)
    assert len(pickled) < 2000
    assert scores(pickle.loads(pickled), sample) == expected
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(scores, [metric] * 3, [sample] * 3)) == [expected] * 3
        with multiprocessing.get_context("fork").Pool(1) as child:
            assert child.apply_async(scores, (metric, sample)).get(120) == expected


def test_scoring_changes_nothing_around_it(write, sample, capsys):
    def state():
        allowed = set(torch.serialization.get_safe_globals())
        return torch.get_rng_state().tolist(), torch.is_grad_enabled(), allowed

    folder = write()
    before = state()
    with torch.autocast("cpu", torch.bfloat16):
        inside = scores(COMET(folder), sample)
    assert inside == close(scores(COMET(folder), sample))
    assert state() == before
    assert capsys.readouterr().out == ""


@pytest.mark.skipif(not int8.SUPPORTED, reason="8-bit arithmetic needs an x86 processor")
def test_fast_is_close_and_does_not_depend_on_the_first_batch(
    folder, sample, tmp_path, monkeypatch
):
    monkeypatch.setenv("VECMETRIC_CACHE", str(tmp_path))
    exact, fast = COMET(folder), COMET(folder, precision="fast")
    first = fast.sentence_score(sample.worse[0], [sample.references[0]], source=sample.sources[0])
    model_module._models.clear()
    assert len(list(tmp_path.glob("comet/*.safetensors"))) == 1
    again = scores(COMET(folder, precision="fast"), sample)
    assert again[0] == close(first.score)
    assert 0.99 < np.corrcoef(again, scores(exact, sample))[0, 1] < 1 - 1e-9
    assert "|precision:int8|" in str(fast.get_signature())
    assert "|precision:float32|" in str(exact.get_signature())
    assert fast.name != exact.name


def test_changed_files_change_the_signature_and_stop_old_copies(write, folder, sample):
    own = write()
    before = COMET(own)
    shutil.copy(folder / "checkpoints/model.ckpt", own / "new")
    (own / "new").replace(own / "checkpoints/model.ckpt")
    assert str(COMET(own).get_signature()) != str(before.get_signature())
    assert scores(COMET(own), sample) == close(scores(COMET(folder), sample))
    with pytest.raises(ValueError, match="not those that"):
        scores(pickle.loads(pickle.dumps(before)), sample)


def test_opening_runs_no_code(write, tmp_path, sample):
    class Call:
        def __init__(self, *call):
            self.call = call

        def __reduce__(self):
            return self.call

    mark = tmp_path / "mark"
    old = write(
        callbacks={Namespace: Namespace(best=1), "call": Call(shutil.copy, (__file__, str(mark)))}
    )
    assert np.isfinite(scores(COMET(old), sample)).all()
    with pytest.raises(ValueError, match="tensors and plain settings"):
        COMET(write(callbacks=Call(os.makedirs, (str(mark),))))
    assert not mark.exists()


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"kind": "xcomet_metric"}, "class 'xcomet_metric'.*unbabel-comet"),
        ({"kind": "ranking_metric"}, "class 'ranking_metric'"),
        ({"settings": {"encoder_model": "XLM-RoBERTa-XL"}}, "encoder 'XLM-RoBERTa-XL'"),
        ({"settings": {"layer": 4}}, "layer 4 of 0 to 3"),
        ({"without": "estimator.ff.3.bias"}, "lacks the tensor estimator.ff.3.bias"),
    ],
)
def test_other_models_are_refused(write, sample, arguments, message):
    with pytest.raises(ValueError, match=message):
        scores(COMET(write(**arguments)), sample)


def test_damaged_and_missing_files(write):
    folder = write()
    file = folder / "checkpoints/model.ckpt"
    for damaged in (file.read_bytes()[:100_000], b"version https://git-lfs.github.com/spec", b""):
        file.write_bytes(damaged)
        with pytest.raises(ValueError, match="not a whole COMET checkpoint"):
            COMET(folder)
    file.unlink()
    with pytest.raises(FileNotFoundError, match=r"checkpoints/model\.ckpt"):
        COMET(folder)


def test_a_checkpoint_file_with_its_encoders_files_beside_it(write, encoder, sample):
    folder = write(settings={"pretrained_model": "/absent/encoder"})
    file = (folder / "checkpoints/model.ckpt").rename(folder / "checkpoints/epoch=3.ckpt")
    with pytest.raises(OSError, match=r"config\.json .* may be copied into"):
        COMET(file)
    shutil.copytree(encoder, folder, dirs_exist_ok=True)
    assert np.isfinite(scores(COMET(file), sample)).all()


def test_from_the_hub(hub, write, encoder, sample):  # noqa: F811
    folder = write(settings={"pretrained_model": "some/encoder"})
    files = [folder / "hparams.yaml", folder / "checkpoints/model.ckpt", *encoder.iterdir()]
    hub.files |= {file.name: file.read_bytes() for file in files}
    hub.files["checkpoints/model.ckpt"] = b""  # The listing has paths; downloads go by last names.
    metric = COMET("some/comet")
    assert hub.downloads() == ["hparams.yaml", "model.ckpt", "config.json", "tokenizer.json"]
    hub.requests.clear()
    assert scores(COMET("some/comet"), sample) == close(scores(metric, sample))
    assert not hub.requests
    assert "|model:some/comet|" in str(metric.get_signature())
    with pytest.raises(OSError, match=r"gated\. Ask for access"):
        COMET("some/gated")


def test_as_a_voter(folder, sample, tmp_path):
    vote = vecmetric.BleuMeteorRougeVote(metrics=["rougel", COMET(folder)])
    vote.fit(vecmetric.read_judgments(sample.folder / "rankings.tsv"))
    vote.save(tmp_path / "vote")
    assert scores(vecmetric.load(tmp_path / "vote"), sample) == close(scores(vote, sample))


def test_in_a_paired_test_and_on_a_cluster(folder, sample):
    metric, texts = COMET(folder), (sample.hypotheses, sample.worse, [sample.references])
    assert 0 < vecmetric.paired_test(metric, *texts, sources=sample.sources).p_value <= 1
    with Client(
        processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        (score,) = streaming.corpus_scores(
            [metric], sample.worse, [sample.references], sources=sample.sources, client=client
        )
    assert score.score == close(scores(metric, sample).mean())


def test_the_command_needs_what_the_checkpoint_reads(write, folder, sample):
    kiwi = write("unified_metric", {"input_segments": ["mt", "src"]})
    arguments = "-i system-b.en --source src.de -m comet -w 4 --comet-model"
    printed = json.loads(commands.output(f"{arguments} {kiwi}", sample.folder))
    assert printed["score"] == close(scores(COMET(kiwi), sample).mean())
    assert "comet needs references" in commands.refusal(f"{arguments} {folder}", sample.folder)
    with pytest.raises(ValueError, match="source"):
        COMET(folder).sentence_score("a", ["b"])


def test_the_class_imports_no_heavy_library():
    program = "import sys, vecmetric; vecmetric.COMET; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"torch", "tokenizers", "transformers", "huggingface_hub"} & set(loaded)

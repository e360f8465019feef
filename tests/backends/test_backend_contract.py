"""What every backend on the user's own files or model must do."""

import json
import logging
import multiprocessing
import pickle
import random
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import tiny_models
from tests.conftest import EXAMPLES
from vecmetric.backends import Backend, get_backend

TEXTS = ["The train is late.", "", " \t", "Rain", "the old house " * 30, "Rain", " 今天 </s>"]
SOURCES = ["Der Zug ist spät.", "a", "b", "Regen", "das alte Haus " * 30, "Regen", ""]
NAMED = ["w2v", "hf", "nmt"]


@pytest.fixture(scope="module")
def makers(tmp_path_factory):
    encoder, translator, words = (tmp_path_factory.mktemp(name) for name in NAMED)
    tiny_models.encoder("bert", encoder)
    tiny_models.translator("m2m100", translator)  # Its layers draw random numbers in any mode.
    (words / "glove").write_text("the 1 0 2\ntrain 0 1 1\nrain 2 2 0\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES)
        import lstm

        model = lstm.Translator(lstm.learn_subwords([tiny_models.TEXT], 400), size=16)
        yield {
            "w2v": lambda: get_backend(f"w2v:{words / 'glove'}"),
            "hf": lambda: get_backend(f"hf:{encoder}", layer=2),
            "nmt": lambda: get_backend(f"nmt:{translator}", trg_lang="en", src_lang="de"),
            "lstm": lambda: get_backend(model, readout="cell2"),
        }


@pytest.fixture(scope="module", params=[*NAMED, "lstm"])
def backend(request, makers):
    return makers[request.param]()


def assert_same(found, expected):
    assert len(found) == len(expected)
    for i in range(len(expected)):
        np.testing.assert_allclose(found[i], expected[i], atol=1e-4)


def test_a_text_does_not_depend_on_its_batch(backend):
    together = backend.embed(TEXTS, SOURCES)
    alone = [backend.embed([t], [s])[0] for t, s in zip(TEXTS, SOURCES, strict=True)]
    assert_same(together, alone)
    assert len(together[1]) == len(together[2]) == len(backend.embed([], [])) == 0
    assert backend.embed([], []).vectors.shape[1] == together.vectors.shape[1]


@settings(max_examples=40)
@given(st.text(max_size=30))
def test_any_text_has_finite_vectors_and_a_span_for_each(backend, text):
    text = unicodedata.normalize("NFC", text)
    vectors, spans = backend.embed([text], [text])[0], backend.spans(text)
    assert len(vectors) == len(spans) and np.isfinite(vectors).all()
    assert all(0 <= start <= stop <= len(text) for start, stop in spans)


@pytest.mark.parametrize("name", [*NAMED, "lstm"])
def test_opening_and_embedding_change_nothing_around_them(makers, name, capfd):
    def surroundings():
        loggers = [logging.getLogger(name) for name in ("", "transformers")]
        return (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            np.random.get_state()[2],
            random.getstate(),
            torch.get_num_threads(),
            torch.is_grad_enabled(),
            [(logger.level, list(logger.handlers)) for logger in loggers],
        )

    expected = makers[name]().embed(TEXTS, SOURCES)
    capfd.readouterr()
    before = surroundings()
    with torch.autocast("cpu"), torch.inference_mode():
        backend = makers[name]()
        assert_same(backend.embed(TEXTS, SOURCES), expected)
    backend.release()
    assert_same(backend.embed(TEXTS, SOURCES), expected)
    assert surroundings() == before
    assert tuple(capfd.readouterr()) == ("", "")


@pytest.mark.parametrize("name", NAMED)
def test_named_backends_pickle_small_and_are_found_again(makers, name):
    backend = makers[name]()
    expected = backend.embed(TEXTS, SOURCES)
    assert len(pickle.dumps(backend)) < 1000
    assert "/" not in str(backend.signature())
    recipe = json.loads(json.dumps(backend.recipe()))
    for again in (pickle.loads(pickle.dumps(backend)), get_backend(**recipe)):
        assert again.signature() == backend.signature()
        assert_same(again.embed(TEXTS, SOURCES), expected)


def test_threads(backend):
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(backend.embed, [TEXTS] * 8, [SOURCES] * 8):
            assert_same(found, backend.embed(TEXTS, SOURCES))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_other_processes_after_torch_has_run_on_two_threads(makers, method, request):
    threads = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    torch.set_num_threads(2)
    torch.ones(1 << 20).exp()
    jobs = [(make(), TEXTS, SOURCES) for make in makers.values()]
    expected = [Backend.embed(*job) for job in jobs]
    with multiprocessing.get_context(method).Pool(1) as pool:
        results = pool.starmap_async(Backend.embed, jobs).get(timeout=180)
    for found, wanted in zip(results, expected, strict=True):
        assert_same(found, wanted)

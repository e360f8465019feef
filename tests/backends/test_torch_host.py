"""Encoders inside a program that has its own torch settings, threads and forks."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from tests import tiny_models
from vecmetric.backends import get_backend
from vecmetric.backends.full_precision import full_precision

TEXTS = ["The train is late.", "the old house " * 20]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    tiny_models.encoder("bert", folder)
    return f"hf:{folder}"


@pytest.fixture
def lowered():
    torch.set_float32_matmul_precision("medium")
    yield
    torch.set_float32_matmul_precision("highest")


def cpu_products_are_lowered():
    if hasattr(torch.backends.mkldnn, "matmul"):
        return torch.backends.mkldnn.matmul.fp32_precision == "bf16"
    return torch.get_float32_matmul_precision() == "medium"


def in_a_thread_that_ends(work, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work, *arguments).result()


@pytest.mark.parametrize("name", ["accurate", "minilm", "hf"])
def test_the_hosts_precision_moves_no_vector_and_is_kept(name, tiny, request):
    name = tiny if name == "hf" else name
    expected = get_backend(name, layer=2, device="cpu").embed(TEXTS).vectors
    request.getfixturevalue("lowered")
    found = get_backend(name, layer=2, device="cpu").embed(TEXTS).vectors
    np.testing.assert_array_equal(found, expected)
    assert torch.get_float32_matmul_precision() == "medium" and cpu_products_are_lowered()


def test_a_model_runs_at_full_precision(lowered):
    """This holds on any processor, where the test above needs one with bfloat16 to fail."""

    class Model(torch.nn.Module):
        def token_states(self, texts):
            return [torch.tensor([[float(cpu_products_are_lowered())]]) for _ in texts]

    assert get_backend(Model(), device="cpu").embed(["a"])[0].item() == 0


def test_precision_stays_full_until_the_last_user_is_done(lowered):
    first, second = (full_precision(torch.device("cpu")) for _ in range(2))
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert not cpu_products_are_lowered()
    assert cpu_products_are_lowered()


@pytest.mark.parametrize("device", [None, "cuda"])
def test_building_a_backend_does_not_start_cuda(tiny, device, monkeypatch):
    get_backend(tiny)  # What transformers does as it is imported is not ours.
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for name in ("is_available", "current_device", "_lazy_init"):
        monkeypatch.setattr(torch.cuda, name, lambda: pytest.fail("CUDA was started"))
    for name in (tiny, "accurate"):
        assert get_backend(name, device=device).device == device


def test_a_thread_that_ends_has_done_no_torch_work():
    ran_on = []

    class Model(torch.nn.Module):
        def token_states(self, texts):
            ran_on.append(threading.current_thread())
            return [torch.ones(1, 2) / len(text) if text != "bad" else 1 / 0 for text in texts]

    backend = get_backend(Model(), device="cpu")
    for _ in range(3):
        assert in_a_thread_that_ends(backend.embed, ["ab"])[0].tolist() == [[0.5, 0.5]]
    with pytest.raises(ZeroDivisionError):
        in_a_thread_that_ends(backend.embed, ["bad"])
    assert len(set(ran_on)) == 1 and ran_on[0].is_alive()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_fork_just_after_a_scoring_thread_has_ended():
    backend = get_backend("accurate", layer=1, device="cpu")
    for _ in range(10):
        child = multiprocessing.get_context("fork").Process(
            target=backend.embed, args=(TEXTS[:1],), daemon=True
        )
        in_a_thread_that_ends(backend.embed, TEXTS[:1])
        child.start()
        child.join(60)
        assert child.exitcode == 0


@pytest.mark.parametrize("device", ["cuda:99", "mps:99", "xpu:99"])
def test_an_absent_gpu_is_named(device):
    with pytest.raises(ValueError, match=f"no GPU for device '{device}'"):
        get_backend("accurate", device=device)


def test_training_runs_at_full_precision(lowered, sample, monkeypatch):
    from vecmetric import VecMLPMetric, read_judgments

    seen, step = [], torch.optim.AdamW.step

    def watched(optimizer):
        seen.append(cpu_products_are_lowered())
        return step(optimizer)

    monkeypatch.setattr(torch.optim.AdamW, "step", watched)
    VecMLPMetric().fit(read_judgments(sample.folder / "scores.tsv"), epochs=1, validation=0)
    assert seen == [False] and cpu_products_are_lowered()

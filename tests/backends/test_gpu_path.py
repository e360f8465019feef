"""The code that a GPU runs, as far as a CPU can run it."""

import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from vecmetric import BleuMeteorRougeVote, VecMLPMetric
from vecmetric.backends import Embedded, arithmetic, bert, device, get_backend, gpu_memory
from vecmetric.backends.device import CPU
from vecmetric.backends.entries import Architecture
from vecmetric.formulas import soft_align_head
from vecmetric.train.options import Options

META = torch.device("meta")
"""Its tensors hold no values, so reading one back, which would stall a GPU, is an error."""
ARCHITECTURE = Architecture(width=32, layers=2, heads=4, epsilon=1e-5)
LENGTHS = [9, 9, 5, 2]


@pytest.fixture(scope="module")
def weights():
    random = partial(torch.randn, generator=torch.Generator().manual_seed(0))
    found = {"position": random(16, 32), "norm.weight": torch.ones(32), "norm.bias": random(32)}
    shapes = {"attend": (96, 32), "mix": (32, 32), "expand": (64, 32), "shrink": (32, 64)}
    shapes |= {"mix_norm": (32,), "shrink_norm": (32,)}
    for n in range(2):
        for part, shape in shapes.items():
            found[f"{n}.{part}.weight"] = 0.2 * random(shape) + (len(shape) == 1)
            found[f"{n}.{part}.bias"] = 0.2 * random(shape[0])
    return found


def last_states(weights, kind, place=CPU):
    rows = torch.randn(sum(LENGTHS), 32, generator=torch.Generator().manual_seed(1)).to(place)
    placed, linear = arithmetic.load_layers(weights.items(), kind, place, dict)
    with torch.no_grad():
        return list(bert.hidden_states(rows, LENGTHS, linear, placed, ARCHITECTURE, 2))[-1]


def test_attention_with_padding_is_attention_without():
    projected = torch.randn(sum(LENGTHS), 3, 4, 8, generator=torch.Generator().manual_seed(0))
    padded = bert._padded_attention(LENGTHS, CPU)(projected)
    torch.testing.assert_close(padded, bert._attention_by_runs(LENGTHS, projected))


def test_bfloat16_products_give_float32_states_near_the_exact_ones(weights, monkeypatch):
    monkeypatch.setattr(arithmetic, "_BFLOAT16_ROWS", 8)
    exact, halved = last_states(weights, "float32"), last_states(weights, "bfloat16")
    assert halved.dtype == torch.float32
    assert 1e-4 < (halved - exact).norm() / exact.norm() < 0.02


@pytest.mark.parametrize("kind", ["float32", "bfloat16"])
def test_the_encoder_stays_on_its_device(weights, kind):
    states = last_states(weights, kind, META)
    assert (states.device, states.shape) == (META, (sum(LENGTHS), 32))


def test_the_head_stays_on_the_device_of_the_states():
    head, rng = soft_align_head.SoftAlignHead(views=2), np.random.default_rng(0)
    texts = Embedded(rng.random((25, 64), np.float32), np.arange(25), np.cumsum([0, *LENGTHS]))
    arrays = {n: a.astype(np.float32) for n, a in head.start(texts, rng, Options()).items()}
    encoded = head.encode(
        arrays, Embedded(torch.empty(25, 64, device=META), texts.ids, texts.offsets)
    )
    assert encoded.texts.vectors.device == encoded.features.device == META
    parameters = {name: torch.from_numpy(array).to(META) for name, array in arrays.items()}
    for sides in ([[0, 1, 2], [1, 0, 3], [3, 3, 3]], [[0, 1, 2], [1, 2, 3], [2, 3, 0]]):
        first, second, sources = map(encoded.take, np.array(sides))
        found = head.score_pairs(parameters, first, second, np.zeros(3), sources)
        assert {values.device for values in found} == {META}


@pytest.mark.parametrize(("precision", "expected"), [("fast", "bfloat16"), ("float32", "float32")])
def test_the_signature_names_a_gpus_arithmetic_without_starting_it(
    monkeypatch, precision, expected
):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for name in ("is_available", "current_device", "_lazy_init"):
        monkeypatch.setattr(torch.cuda, name, lambda: pytest.fail("CUDA was started"))
    metric = VecMLPMetric("accurate", device="cuda:0", precision=precision)
    metric.note_call(1)
    assert f"|precision:{expected}|" in str(metric.get_signature())
    assert metric.block_characters > 8 * VecMLPMetric("accurate", device="cpu").block_characters


@pytest.mark.parametrize("gpus", [(1, 0), (0, 1)])
def test_a_pickled_metric_suits_the_machine_that_opens_it(monkeypatch, gpus):
    monkeypatch.setattr(device, "_cuda_may_start", True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus[0])
    metric = VecMLPMetric("accurate")
    pickled = pickle.dumps([metric, BleuMeteorRougeVote(metrics=[metric])])
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus[1])
    expected = bool(gpus[1]), VecMLPMetric("accurate").block_characters
    for opened in pickle.loads(pickled):
        assert (opened.prepares_on_gpu, opened.block_characters) == expected


def test_a_gpu_that_cannot_start_leaves_the_cpus_arithmetic(monkeypatch):
    monkeypatch.setattr(device, "_cuda_may_start", True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    default, on_cpu = (get_backend("accurate", layer=1, device=name) for name in (None, "cpu"))
    np.testing.assert_array_equal(default.embed(["a"]).vectors, on_cpu.embed(["a"]).vectors)
    assert default.arithmetic == on_cpu.arithmetic


def test_batches_shrink_until_they_fit(monkeypatch, sample):
    backend = get_backend("accurate", layer=1, device="cpu", precision="float32")
    texts = [f"{i} {text}" for i in range(6) for text in sample.references]
    expected, hidden_states, refused = backend.embed(texts), bert.hidden_states, []

    def in_little_memory(rows, *others):
        if len(rows) > 512:
            refused.append(len(rows))
            raise torch.OutOfMemoryError
        return hidden_states(rows, *others)

    monkeypatch.setattr(bert, "hidden_states", in_little_memory)
    found = backend.embed(texts)
    assert refused
    assert isinstance(found.vectors, np.ndarray)
    np.testing.assert_allclose(found.vectors, expected.vectors, atol=1e-4)


def test_states_leave_a_nearly_full_card(monkeypatch):
    gpu, gigabyte = torch.device("cuda", 0), 1 << 30
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (gigabyte, 80 * gigabyte))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 79 * gigabyte)
    for allocated, expected in ((70, gpu), (78, CPU)):
        monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _, n=allocated: n * gigabyte)
        assert gpu_memory.device_for_states(gpu, gigabyte // 2) == expected


def test_a_head_that_runs_out_of_memory_gives_the_same_scores(monkeypatch, sample):
    metric = VecMLPMetric("accurate", device="cpu")
    metric.cache([sample.references[:2]])
    expected = metric.segment_scores(sample.hypotheses[:2])
    align, failures = soft_align_head.align, [torch.OutOfMemoryError]

    def failing_once(*arguments):
        if failures:
            raise failures.pop()
        return align(*arguments)

    monkeypatch.setattr(soft_align_head, "align", failing_once)
    assert metric.segment_scores(sample.hypotheses[:2]).tolist() == expected.tolist()
    assert not failures


def test_the_command_that_checks_a_gpu_passes_on_the_cpu():
    script = Path(__file__).parents[2] / "benchmarks/gpu.py"
    command = [sys.executable, script, "--device", "cpu", "--pairs", "2"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("| ok |") == 6

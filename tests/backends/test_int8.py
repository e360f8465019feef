import numpy as np
import pytest
import torch

from vecmetric import VecDistanceMetric, VecMLPMetric
from vecmetric.backends import PRECISIONS, get_backend, int8

pytestmark = pytest.mark.skipif(not int8.SUPPORTED, reason="needs an x86 processor with AVX2")


def relative_error(found, expected):
    return float((found - expected).norm() / expected.norm())


def test_smoothing_keeps_small_dimensions_beside_a_very_large_one():
    generator = torch.Generator().manual_seed(0)
    x, weight = torch.randn(2, 64, 64, generator=generator)
    x[:, 3], weight[:, 3] = 300 + 30 * x[:, 3], weight[:, 3] / 300
    bias, statistics = torch.ones(64), torch.stack([x.mean(dim=0), x.std(dim=0)])
    assert relative_error(int8.Int8Linear(weight, bias, statistics)(x), x @ weight.T + 1) < 0.02
    assert relative_error(int8.Int8Linear(weight, bias)(x), x @ weight.T + 1) > 0.2


def test_rotation_keeps_small_values_beside_one_that_is_large_in_each_token():
    generator = torch.Generator().manual_seed(0)
    x, weight = torch.randn(2, 256, 256, generator=generator)
    spikes = 100 * torch.eye(256)
    layer = int8.Int8Linear(weight)
    # Without it, a step of 100 / 127 would leave an error of 0.23 in each of the small values.
    error = (layer(x + spikes) - (x + spikes) @ weight.T).std() / 16
    assert error < 0.1


@pytest.mark.parametrize("rows", [3, 200])
@pytest.mark.parametrize("pattern", [[1, 1], [1, -1], [1, 0, 0, 1], [0, -1, -1, 0], [1, 0, 1, 0]])
def test_the_largest_products_do_not_overflow(pattern, rows):
    """Once they are rotated, every input is at the top level, and the weights have the pattern."""
    inverse = torch.block_diag(*[int8._hadamard(32) / 32] * 24)
    weight = torch.tensor(pattern * (768 // len(pattern))).float().expand(16, -1) @ inverse
    x = torch.ones(rows, 768) @ inverse
    assert int8.Int8Linear(weight)(x).numpy() == pytest.approx(
        (x @ weight.T).numpy(), rel=0.01, abs=1e-3
    )


def test_rounding_spares_the_main_directions_and_keeps_within_the_limits():
    generator = torch.Generator().manual_seed(0)
    weight, directions = (torch.randn(n, 768, generator=generator) for n in (4096, 16))
    weight /= int8._weight_steps(weight)
    rounded = weight.clone()
    int8._round_with_feedback(rounded, 0.3 * directions)
    assert torch.equal(rounded, rounded.round())
    assert rounded.abs().max() <= 127
    assert (rounded[:, ::2] + rounded[:, 1::2]).abs().max() <= 128
    error, plain = rounded - weight, weight.round() - weight
    assert (error @ directions.T).norm() < 0.3 * (plain @ directions.T).norm()
    assert error.norm() < 1.15 * plain.norm()


def test_an_odd_width_and_a_dead_input_are_handled():
    x, weight = torch.randn(2, 15, 15, generator=torch.Generator().manual_seed(0))
    x[:, 0] = weight[:, 1] = 0
    layer = int8.Int8Linear(weight, None, torch.stack([x.mean(dim=0), x.std(dim=0)]))
    assert relative_error(layer(x), x @ weight.T) < 0.03


def test_other_processors_run_float32(monkeypatch):
    monkeypatch.setattr(int8, "SUPPORTED", False)
    fast, exact = (get_backend("accurate", layer=1, device="cpu", precision=p) for p in PRECISIONS)
    assert fast.arithmetic == "float32"
    np.testing.assert_array_equal(fast.embed(["a dog"]).vectors, exact.embed(["a dog"]).vectors)


def test_a_texts_vectors_do_not_depend_on_its_batch(sample):
    backend = get_backend("accurate", layer=3, device="cpu")
    together = backend.embed(sample.references)
    for i in (0, 5):
        np.testing.assert_array_equal(backend.embed([sample.references[i]])[0], together[i])


def test_scores_stay_near_float32_and_the_signature_names_the_arithmetic(sample):
    scores = []
    for precision, arithmetic in ((None, "int8"), ("float32", "float32")):
        metric = VecMLPMetric("accurate", device="cpu", precision=precision)
        scores.append(metric.segment_scores(sample.hypotheses, [sample.references]))
        assert f"|precision:{arithmetic}|" in str(metric.get_signature())
    assert 0 < np.abs(scores[0] - scores[1]).mean() < 0.7


def test_only_accurate_has_a_faster_arithmetic():
    assert VecDistanceMetric("minilm", precision="fast").backend.arithmetic == "float32"
    assert VecDistanceMetric(precision="float32").backend.arithmetic is None
    with pytest.raises(ValueError, match="unknown precision 'half'"):
        VecDistanceMetric(precision="half")

import numpy as np
import pytest
import torch

from vecmetric import VecDistanceMetric, VecMLPMetric
from vecmetric.backends import get_backend, int8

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


def test_the_largest_products_do_not_overflow():
    found = int8.Int8Linear(torch.ones(16, 768))(torch.ones(3, 768))
    assert found.numpy() == pytest.approx(768)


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
    assert 0 < np.abs(scores[0] - scores[1]).mean() < 1.5


def test_only_accurate_has_a_faster_arithmetic():
    assert VecDistanceMetric("minilm", precision="fast").backend.arithmetic == "float32"
    assert VecDistanceMetric(precision="float32").backend.arithmetic is None
    with pytest.raises(ValueError, match="unknown precision 'half'"):
        VecDistanceMetric(precision="half")

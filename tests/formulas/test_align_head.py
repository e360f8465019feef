"""The aligned models score in kernels or NumPy, and train on torch: all must compute the same."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from vecmetric.backends import Embedded
from vecmetric.formulas.align_head import AlignHead
from vecmetric.formulas.direct import AlignedDistance
from vecmetric.formulas.model import Scorer
from vecmetric.train import Options


@pytest.mark.parametrize("views", [1, 4])
@pytest.mark.parametrize("seed", range(3))
def test_numpy_and_torch_agree(views, seed):
    rng, head = np.random.default_rng(seed), AlignHead(views, context=0.15)
    offsets = np.cumsum([0, 1, *rng.integers(1, 50, 11)])
    vectors = rng.standard_normal((200, 12 * views), np.float32)
    texts = Embedded(vectors, rng.integers(0, 200, offsets[-1]), offsets)
    # The noise brings in the layers that start at zero.
    parameters = {
        name: (array + 0.05 * rng.standard_normal(array.shape)).astype(np.float32)
        for name, array in head.start(texts, rng, Options()).items()
    }
    left, right = np.arange(7), np.array([7, 8, 9, 10, 11, 0, 6])  # The last pair is a copy.
    chrf = np.append(rng.random(6), 1)

    def run(convert):
        converted = {name: convert(array) for name, array in parameters.items()}
        encoded = head.encode(converted, replace(texts, vectors=convert(vectors)))
        return head.score_pairs(converted, encoded.take(left), encoded.take(right), chrf)

    expected, found = run(np.asarray), run(torch.from_numpy)
    assert np.ptp(expected.scores[:6]) > 1 and expected.scores[6] == 100
    np.testing.assert_array_equal(found.partner, expected.partner)
    np.testing.assert_allclose(found.costs, expected.costs, atol=1e-4)
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-3)


@pytest.mark.parametrize("model", [AlignHead(1, 0.3), AlignedDistance("cosine", 0.25, 0.3, False)])
@pytest.mark.parametrize(("hidden", "pairs"), [(32, 1), (5, 12), (40, 60)])
def test_the_kernels_agree_with_the_arrays(model, hidden, pairs):
    rng = np.random.default_rng(hidden)
    offsets = np.cumsum([0, 1, 2, 130, *rng.integers(1, 50, 9)])
    table, mean = np.split(rng.standard_normal((61, 20), np.float32), [60])
    texts = Embedded(table - mean, rng.integers(0, 60, offsets[-1]), offsets)
    start = model.start(texts, rng, Options(hidden=hidden)) | {"tail": np.array([0.5])}
    parameters = {
        name: np.float32(array + 0.05 * rng.standard_normal(array.shape))
        for name, array in start.items()
        if name != "map"
    }
    scorer, encoded = model.scorer(parameters), model.encode(parameters, texts)
    assert type(scorer) is not Scorer

    expected = encoded.texts.vectors, encoded.features
    found = tuple(map(np.empty_like, expected))
    scorer.encode_rows(table, np.arange(60)[::-1].copy(), mean[0], found)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one[::-1], other, atol=1e-5)

    (left, right), chrf = rng.integers(0, 12, (2, pairs)), rng.random(pairs)
    found = scorer.score(encoded, encoded, left, right, chrf)
    expected = model.score_pairs(parameters, encoded.take(left), encoded.take(right), chrf)
    np.testing.assert_array_equal(found.partner, expected.partner)
    np.testing.assert_allclose(found.costs, expected.costs, atol=1e-4)
    np.testing.assert_allclose(found.distances, expected.distances, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-3)

"""The align head scores on NumPy and trains on torch: both must compute the same."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from vecmetric.backends import Embedded
from vecmetric.formulas.align_head import AlignHead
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

"""What holds of the soft alignment head by construction, whatever its weights."""

import numpy as np
import pytest
import torch

from vecmetric.backends import Embedded
from vecmetric.formulas import soft_align_head, soft_alignment
from vecmetric.formulas.soft_align_head import SoftAlignHead, costs_of_all_modes
from vecmetric.train.options import Options

HEAD, ESTIMATOR = SoftAlignHead(views=2), SoftAlignHead(views=2, against="source")
TABLE = np.random.default_rng(0).standard_normal((500, 64), np.float32)


def texts(*ids):
    flat = np.concatenate([np.zeros(0, np.int64), *(np.array(text, np.int64) for text in ids)])
    return Embedded(TABLE, flat, np.cumsum([0, *map(len, ids)]))


@pytest.fixture(scope="module")
def parameters():
    start = HEAD.start(texts(range(500)), np.random.default_rng(1), Options(hidden=16))
    start |= {name: 10 * start[name] for name in start if name.endswith("cost.weight")}
    return {name: array.astype(np.float32) for name, array in start.items()}


def score(parameters, *sides, head=HEAD, chrf=0.0):
    hypotheses, references, *sources = (head.encode(parameters, texts(*side)) for side in sides)
    return head.score_pairs(
        parameters, hypotheses, references, np.full(len(sides[0]), chrf), *sources
    )


def random_texts(seed, count=40):
    rng = np.random.default_rng(seed)
    return [rng.integers(30, size=rng.integers(1, 70)).tolist() for _ in range(count)]


def test_a_copy_costs_nothing_even_with_repeated_tokens(parameters):
    copies = [*random_texts(0), [7] * 50, [1, 2] * 900]  # The last is aligned in pieces.
    assert score(parameters, copies, copies).scores.tolist() == [100] * len(copies)
    sources = random_texts(1, len(copies))
    assert score(parameters, copies, copies, sources).scores.tolist() == [100] * len(copies)


def test_a_repeated_or_reordered_copy_is_no_copy(parameters):
    hypotheses = [[1, 2, 3, 4] * 2, [3, 4, 1, 2], [1, 2, 3]]
    assert score(parameters, hypotheses, [[1, 2, 3, 4]] * 3).scores.max() < 100


@pytest.mark.parametrize("head", [HEAD, ESTIMATOR])
def test_the_distance_is_the_sum_of_the_tokens_costs(parameters, head):
    found = score(parameters, [[1, 2, 3, 9]], [[1, 5, 3]], head=head)
    assert found.costs.min() >= 0
    assert found.distances[0] == pytest.approx(found.costs.sum() / (3 + 4))
    assert found.partner[[0, 2, 4, 6]].tolist() == [4, 6, 0, 2]


def test_a_shortfall_adds_to_the_omission_costs_and_chrf_scales_them_all(parameters, monkeypatch):
    sides = [[1, 2], [1, 2, 3, 4, 5, 6]], [[1, 2, 3, 4, 5]] * 2
    found, alike = score(parameters, *sides), score(parameters, *sides, chrf=0.5)
    np.testing.assert_allclose(alike.distances, found.distances * np.exp(-0.2), rtol=1e-5)
    monkeypatch.setattr(soft_align_head, "_SHORTFALL", 0)
    plain = score(parameters, *sides)
    np.testing.assert_allclose(found.distances - plain.distances, [1.6 / (5 + 4), 0], atol=1e-5)
    added = found.costs - plain.costs
    assert not added[:8].any() and added[8:13].sum() == pytest.approx(1.6, abs=1e-4)


def test_a_pair_scores_alike_alone_and_among_others(parameters):
    sides = [random_texts(seed) for seed in (2, 3, 4)]
    sides[1][5:9] = [sides[1][5]] * 4  # These share a matrix product.
    sides[2][::3] = [[]] * len(sides[2][::3])
    alone = [
        score(parameters, *([text] for text in row)).scores[0] for row in zip(*sides, strict=True)
    ]
    together = score(parameters, *sides).scores
    np.testing.assert_allclose(together, alone, atol=1e-3)
    without = score(parameters, *sides[:2]).scores
    np.testing.assert_allclose(together[::3], without[::3], atol=1e-3)
    assert (together[1::3] != without[1::3]).all()


@pytest.mark.parametrize("with_source", [False, True])
def test_pairs_that_share_their_work_score_as_they_do_alone(parameters, with_source):
    """Every pair of some candidates, as in MBR: mirrored, repeated, and with one source."""
    candidates = [*random_texts(9, 6), [1, 2, 3], [3, 2, 1], [1, 2, 3]]
    encoded = HEAD.encode(parameters, texts(*candidates, [4, 5, 6, 7]))
    left, right = np.divmod(np.arange(len(candidates) ** 2), len(candidates))
    sides = [left, right, np.full_like(left, len(candidates))][: 2 + with_source]
    first, second, *source = map(encoded.take, sides)
    together = HEAD.score_pairs(parameters, first, second, np.zeros(len(left)), *source)
    alone = [
        score(parameters, [candidates[i]], [candidates[j]], *[[[4, 5, 6, 7]]] * with_source)
        for i, j in zip(left, right, strict=True)
    ]
    np.testing.assert_allclose(together.scores, [each.scores[0] for each in alone], atol=1e-3)
    costs = [each.costs[: len(candidates[i])] for each, i in zip(alone, left, strict=True)]
    np.testing.assert_allclose(together.costs[: len(first.texts.ids)], np.hstack(costs), atol=1e-3)


def test_long_texts_are_cut_where_they_match(parameters, monkeypatch):
    reference = np.random.default_rng(5).permutation(450).tolist()
    hypothesis = [*range(450, 500), *reference[:300], *reference[320:]]
    whole = score(parameters, [hypothesis], [reference])
    monkeypatch.setattr(soft_alignment, "_MOST_CELLS", 150 * 150)
    pieces = score(parameters, [hypothesis], [reference])
    shared = slice(50, len(hypothesis))
    assert np.mean(pieces.partner[shared] == whole.partner[shared]) > 0.97
    assert pieces.scores[0] == pytest.approx(whole.scores[0], abs=2)


def test_training_sees_the_costs_that_scoring_uses(parameters, monkeypatch):
    monkeypatch.setattr(soft_align_head, "_SHORTFALL", 0)
    sides = [random_texts(seed, 5) for seed in (6, 7, 8)]
    tensors = {name: torch.tensor(array, requires_grad=True) for name, array in parameters.items()}
    embedded = [texts(*side) for side in sides]
    encoded = [
        HEAD.encode(tensors, Embedded(torch.tensor(TABLE), e.ids, e.offsets)) for e in embedded
    ]
    rates = torch.stack([mode.rate for mode in costs_of_all_modes(tensors, *encoded)])
    expected = [
        score(parameters, *sides[:2]).distances,
        score(parameters, *sides).distances,
        score(parameters, sides[0], sides[2], head=ESTIMATOR).distances,
    ]
    np.testing.assert_allclose(rates.detach(), expected, rtol=1e-4)
    rates.sum().backward()
    learned = [tensor for name, tensor in tensors.items() if name != "calibration"]
    assert all(tensor.grad.isfinite().all() and tensor.grad.any() for tensor in learned)

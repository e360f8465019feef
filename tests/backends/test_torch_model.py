import numpy as np
import pytest
import torch
from torch import nn

import vecmetric
from vecmetric.backends import TorchModelBackend, get_backend


class Letters(nn.Module):
    """The least that the protocol asks for."""

    def __init__(self):
        super().__init__()
        self.table, self.dropout = nn.Embedding(256, 16), nn.Dropout(0.5)

    def token_states(self, texts):
        return [self.dropout(self.table(torch.tensor(list(text.encode())))) for text in texts]


def step(model):
    model.token_states(["".join(map(chr, range(128)))])[0].sum().backward()
    torch.optim.Adam(model.parameters(), fused=True).step()


def test_a_model_is_a_backend():
    metric = vecmetric.VecDistanceMetric(Letters())
    scores = metric.pairwise_scores(["a cat", "a car", "xyz", ""], ["a cat"])[:, 0]
    assert scores[0] == pytest.approx(100) and scores[0] > scores[1] > scores[2] >= scores[3] == 0
    with pytest.raises(TypeError, match="token_spans"):
        metric.explain("a car", ["a cat"])


def test_the_yardstick_does_not_move_as_the_model_trains():
    model = Letters()
    backend = get_backend(model)
    before = backend.embed(["cat"])[0]
    assert get_backend(model).signature() == backend.signature()
    step(model)
    np.testing.assert_array_equal(backend.embed(["cat"])[0], before)
    assert model.training and model.table.weight.requires_grad
    assert get_backend(model).signature() != backend.signature()


def test_without_a_copy_modes_are_restored_and_changed_weights_are_noticed():
    model = Letters()
    model.table.eval()
    backend = TorchModelBackend(model, copy=False)
    found = backend.embed(["a"])[0]
    np.testing.assert_array_equal(found[0], model.table.weight[ord("a")].detach())
    assert [module.training for module in model.modules()] == [True, False, True]
    step(model)
    with pytest.raises(RuntimeError, match="weights have changed"):
        backend.embed(["a"])


def test_half_precision_and_tied_weights():
    model = Letters().bfloat16()
    model.head = nn.Linear(16, 256)
    model.head.weight = model.table.weight
    backend = get_backend(model)
    assert backend.embed(["a"]).vectors.dtype == np.float32
    assert backend._module.head.weight is backend._module.table.weight
    assert model.table.weight.dtype == torch.bfloat16


def test_a_broken_protocol_is_explained():
    class Padded(Letters):
        def token_states(self, texts):
            return torch.zeros(len(texts), 5, 16)

    class Cutting(Letters):
        def token_states(self, texts):
            return [states[:3] for states in super().token_states(texts)]

        def token_spans(self, text):
            return [(i, i + 1) for i in range(len(text))]

    with pytest.raises(TypeError, match=r"list of 1 tensors of shape \(tokens, dim\)"):
        get_backend(Padded()).embed(["cat"])
    with pytest.raises(ValueError, match="3 states for the 5 tokens"):
        get_backend(Cutting()).embed(["horse"])
    with pytest.raises(TypeError, match="token_states method, not Linear"):
        TorchModelBackend(nn.Linear(2, 2))


def test_a_diverged_model_is_refused():
    model = Letters()
    model.table.weight.data[ord("a")] = torch.nan
    with pytest.raises(ValueError, match="NaN"):
        get_backend(model).embed(["cat"])

import importlib
from pathlib import Path

import numpy as np

from vecmetric.backends import get_backend


def test_other_texts_give_about_the_shipped_statistics(monkeypatch, sample):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "recipes")
    texts = sample.references + sample.sources
    _, found = importlib.import_module("input_statistics").measure(texts)
    shipped = get_backend("accurate").input_statistics()
    assert {n: a.shape for n, a in found.items()} == {n: a.shape for n, a in shipped.items()}
    for name in ("0.attend", "4.expand", "8.attend"):
        assert np.corrcoef(found[name][:2].ravel(), shipped[name][:2].ravel())[0, 1] > 0.95

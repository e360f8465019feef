"""The shipped models and default distances keep their scores, until a release says otherwise."""

import json
from pathlib import Path

import pytest

from vecmetric.metrics import make_metric

RECORDED = json.loads((Path(__file__).parents[1] / "fixtures" / "shipped.json").read_bytes())


@pytest.mark.parametrize("name", RECORDED["scores"])
def test_scores_are_the_recorded_ones(name):
    key, _, backend = name.partition(" ")
    expected = RECORDED["scores"][name]
    metric = make_metric(key, backend=backend or None, precision="float32")
    scores = metric.segment_scores(RECORDED["hypotheses"], [RECORDED["references"]])
    assert scores.tolist() == pytest.approx(expected, abs=0.01)

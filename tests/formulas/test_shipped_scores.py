"""The shipped models and default distances score plain text as release 0.1.0 did."""

import json
from pathlib import Path

import pytest

from vecmetric import BleuMeteorRougeVote, VecDistanceMetric, VecMLPMetric

RECORDED = json.loads((Path(__file__).parents[1] / "fixtures" / "shipped.json").read_bytes())
CLASSES = {"mlp": VecMLPMetric, "vec": VecDistanceMetric, "vote": BleuMeteorRougeVote}


@pytest.mark.parametrize("name", RECORDED["scores"])
def test_scores_are_the_released_ones(name):
    key, *backend = name.split()
    expected = RECORDED["scores"][name]  # None for the vote on Chinese: 0.1.0 did not split it.
    hypotheses, references = (RECORDED[k][: len(expected)] for k in ("hypotheses", "references"))
    scores = CLASSES[key](*backend).segment_scores(hypotheses, [references])
    assert scores.tolist() == pytest.approx(expected, abs=0.01)

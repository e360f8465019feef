"""Models that an earlier commit saved still load, and score as they did."""

import json
from pathlib import Path

import pytest

import vecmetric

FIXTURES = Path(__file__).parents[1] / "fixtures"
RECORDED = json.loads((FIXTURES / "scores.json").read_text())


@pytest.mark.parametrize("name", RECORDED["models"])
def test_a_saved_model_scores_as_recorded(name):
    metric = vecmetric.load(FIXTURES / "models" / name, backend=f"w2v:{FIXTURES / 'words.txt'}")
    first, second, references = (RECORDED[key] for key in ("first", "second", "references"))
    scores = metric.segment_scores(first + second, [references * 2])
    assert scores.tolist() == pytest.approx(RECORDED["models"][name]["scores"], abs=0.01)
    assert (
        metric.compare(first, second, [references]).tolist() == RECORDED["models"][name]["compare"]
    )


def test_a_model_of_a_live_object_asks_for_it():
    with pytest.raises(ValueError, match="pass that as backend="):
        vecmetric.load(FIXTURES / "models" / "mapped")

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


@pytest.mark.parametrize(
    ("name", "expected"),
    [("align", [88.2494, 91.873, 29.912, 73.4231]), ("vote", [82.2394, 84.366, 3.9523, 46.7499])],
)
def test_format_1_models_on_accurate_keep_their_scores_on_minilm(name, expected, tmp_path):
    """Release 0.1.0 saved these models, and gave these scores."""
    texts = json.loads((FIXTURES / "shipped.json").read_bytes())
    vecmetric.load(FIXTURES / "format-1-accurate" / name).save(tmp_path)
    assert "accurate" not in (tmp_path / "config.json").read_text()
    scores = vecmetric.load(tmp_path).segment_scores(
        texts["hypotheses"][:4], [texts["references"][:4]]
    )
    assert scores.tolist() == pytest.approx(expected, abs=0.01)

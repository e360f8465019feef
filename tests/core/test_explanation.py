import pytest
from hypothesis import given
from hypothesis import strategies as st

from vecmetric import VecDistanceMetric, VecMLPMetric

REFERENCE = "The council did not approve the new bridge on Thursday."


@pytest.fixture(
    scope="module",
    params=[(VecDistanceMetric, "fast"), (VecMLPMetric, "fast"), (VecMLPMetric, "accurate")],
    ids=["vec", "mlp", "accurate"],
)
def metric(request):
    kind, backend = request.param
    return kind(backend)


@given(st.text(max_size=20) | st.text("a e\u0301…我。", max_size=20))
def test_costs_add_up_to_the_points_lost(metric, hypothesis):
    references = ["Unrelated words.", REFERENCE]
    found = metric.explain(hypothesis, references)
    assert found.score == pytest.approx(metric.sentence_score(hypothesis, references).score)
    words = found.hypothesis + found.reference
    assert sum(word.cost for word in words) == pytest.approx(100 - found.score, abs=1e-3)
    for i, word in enumerate(found.hypothesis):
        assert found.hypothesis_text[word.start : word.stop] == word.text
        assert word.partner is None or found.reference[word.partner].partner == i


def test_it_names_what_is_missing_and_what_was_added(metric):
    found = metric.explain("The council did approve the new bridge on Thursday.", [REFERENCE])
    assert [word.text for word in found.missing] == ["not"]
    assert max(found.reference, key=lambda word: word.cost).text == "not"
    assert "missing  not" in str(found)
    found = metric.explain(REFERENCE.replace("new", "new unaffordable"), [REFERENCE])
    assert [word.text for word in found.added] == ["unaffordable"]


def test_text_stays_text(metric):
    found = metric.explain('<script>"x"</script> \x1b[2J', ["<b>a</b>"])
    assert "<script" not in found._repr_html_()
    assert "<b>" not in found._repr_html_()
    assert "\x1b" not in str(found)


def test_pooled_metrics_say_why_they_cannot_explain():
    with pytest.raises(ValueError, match="align"):
        VecDistanceMetric(pooling="max").explain("a", ["b"])


def test_words_keep_their_places_where_folding_merges_characters(metric):
    found = metric.explain("ﾃﾞｰﾀ ｶﾞ ㄱㅏ is… good", ["Data is good"])
    assert [word.text for word in found.hypothesis] == ["ﾃﾞｰﾀ", "ｶﾞ", "ㄱㅏ", "is", "…", "good"]


def test_a_change_of_case_is_charged_to_its_word():
    reference = "She gave her brother a bicycle."
    found = VecMLPMetric().explain(reference.replace("bicycle", "BICYCLE"), [reference])
    costs = {word.text: word.cost for word in found.hypothesis + found.reference if word.cost}
    assert set(costs) == {"BICYCLE", "bicycle"}
    assert sum(costs.values()) == pytest.approx(100 - found.score)

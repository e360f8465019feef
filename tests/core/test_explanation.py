from itertools import pairwise

import pytest
from hypothesis import given, settings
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


@settings(max_examples=25)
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
    for text, spans, side in (
        (hypothesis, found.spans, found.hypothesis),
        (found.reference_text, found.omissions, found.reference),
    ):
        assert all(a.end <= b.start for a, b in pairwise(spans))
        for span in spans:
            inside = [word for word in side if span.start <= word.start and word.stop <= span.end]
            assert text[span.start : span.end] == span.text
            assert (inside[0].start, inside[-1].stop) == (span.start, span.end)
            assert span.cost == pytest.approx(sum(word.cost for word in inside))


def test_it_names_what_is_missing_and_what_was_added(metric):
    found = metric.explain("The council did approve the new bridge on Thursday.", [REFERENCE])
    assert [word.text for word in found.missing] == ["not"]
    assert max(found.reference, key=lambda word: word.cost).text == "not"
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


@pytest.mark.parametrize("kind", [VecDistanceMetric, VecMLPMetric])
def test_spans_mark_whole_words_and_lead_the_printed_form(kind):
    hypothesis = "The council did  approve the new power-station on Thursday."
    found = kind().explain(hypothesis, [REFERENCE])
    assert [span.text for span in found.spans] == ["power-station"]
    assert "not" in [span.text for span in found.omissions]
    assert str(found).index("missing  not") < str(found).index("hypothesis")


def test_a_copy_has_no_errors_and_a_blank_omits_everything(metric):
    copy, blank = metric.explain_corpus([REFERENCE, " "], [[REFERENCE] * 2])
    assert copy.spans == copy.omissions == blank.spans == []
    assert [(span.text, span.severity) for span in blank.omissions] == [(REFERENCE, "major")]


@pytest.mark.parametrize(
    ("hypothesis", "reference"),
    [
        ("On Thursday the council did not approve the new bridge.", REFERENCE),
        ("北京大学生今天很高兴", "今天北京大学很高兴"),
    ],
)
def test_a_word_that_is_present_is_not_missing(metric, hypothesis, reference):
    found = metric.explain(hypothesis, [reference])
    assert found.missing == found.omissions == []


def test_a_corpus_is_explained_as_its_sentences_are(metric):
    hypotheses = ["The council approved a tunnel.", "", "Words that are unrelated."]
    references = [[REFERENCE, REFERENCE, REFERENCE], [None, "", "Unrelated words."]]
    for i, found in enumerate(metric.explain_corpus(hypotheses, references)):
        alone = metric.explain(hypotheses[i], [stream[i] for stream in references])
        assert found.score == pytest.approx(alone.score, abs=0.01)
        assert found.reference_text == alone.reference_text
        assert [span.text for span in found.spans] == [span.text for span in alone.spans]


def test_a_paragraph_prints_a_few_lines(sample):
    found = VecMLPMetric().explain(" ".join(sample.sources), [" ".join(sample.references)])
    assert found.spans and len(str(found).splitlines()) <= 16

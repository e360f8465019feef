"""The shapes and types that callers pass, right and wrong."""

import numpy as np
import pytest
from sacrebleu.significance import PairedTest

from vecmetric import BLEU, CHRF
from vecmetric.metrics import make_metric
from vecmetric.text.languages import base_language

HYPOTHESES = ["the cat sat on it", "a dog barked at me", "it rains a lot here"]
REFERENCES = ["the cat sat on the mat", "the dog barked at me", "it rains a lot"]


@pytest.fixture(params=["bleu", "chrf", "ter", "sentbleu", "meteor", "rougel"])
def metric(request):
    return make_metric(request.param)


@pytest.mark.parametrize(
    ("hypotheses", "references", "error", "message"),
    [
        (HYPOTHESES, [[r] for r in REFERENCES], ValueError, r"\(3,\).*\(3, 1\).*transpose"),
        (HYPOTHESES, [REFERENCES[:2]], ValueError, r"\(3,\).*\(1, 2\)"),
        (HYPOTHESES, [REFERENCES, REFERENCES[:2]], ValueError, "2 to 3 segments"),
        (HYPOTHESES, REFERENCES, TypeError, r"flat list: pass \[references\]"),
        (HYPOTHESES, "abc", TypeError, "references should be a list of streams"),
        ("abc", [REFERENCES], TypeError, "hypotheses should be a list of strings, not str"),
        (set(HYPOTHESES), [REFERENCES], TypeError, "not set"),
        ([h.split() for h in HYPOTHESES], [REFERENCES], TypeError, r"hypotheses\[0\].*join"),
        (HYPOTHESES, [[r.split() for r in REFERENCES]], TypeError, r"references\[0\]\[0\].*join"),
        (["a", None, "c"], [REFERENCES], TypeError, "segment 2.*not None"),
        (["a", "b", float("nan")], [REFERENCES], TypeError, "segment 3.*nan"),
        (["a", "b", b"c"], [REFERENCES], TypeError, "segment 3.*bytes"),
        (np.array("abc"), [["a"]], TypeError, "hypotheses should be a list of strings"),
        (HYPOTHESES, [["a", None, "c"]], ValueError, "segment 2.*no reference"),
        ([], [[]], ValueError, "empty"),
        (HYPOTHESES, [], ValueError, "empty"),
        (HYPOTHESES, None, RuntimeError, "No references"),
    ],
)
def test_a_wrong_corpus_is_explained(metric, hypotheses, references, error, message):
    with pytest.raises(error, match=message):
        metric.corpus_score(hypotheses, references)


@pytest.mark.parametrize(
    ("hypothesis", "references", "error", "message"),
    [
        ("a", "a", TypeError, "references should be a list of strings, not str"),
        ("a", [["a"]], TypeError, r"references\[0\] should be a string"),
        (["a"], ["a"], TypeError, "hypothesis should be a string"),
        (None, ["a"], TypeError, "not None"),
        ("a", [], ValueError, "no reference"),
        ("a", [None], ValueError, "no reference"),
    ],
)
def test_a_wrong_sentence_is_explained(metric, hypothesis, references, error, message):
    with pytest.raises(error, match=message):
        metric.sentence_score(hypothesis, references)


def test_more_hypotheses_than_cached_references(metric):
    metric.cache([REFERENCES[:2]])
    with pytest.raises(ValueError, match="3 hypotheses but 2 cached"):
        metric.corpus_score(HYPOTHESES, None)
    with pytest.raises(ValueError, match="3 hypotheses but 2 cached"):
        PairedTest([("a", HYPOTHESES), ("b", REFERENCES)], {"m": metric}, None, "bs", 10)()


def test_other_containers_equal_lists(metric):
    pandas = pytest.importorskip("pandas")
    expected = metric.statistics(HYPOTHESES, [REFERENCES])
    for convert in tuple, iter, np.array, lambda texts: pandas.Series(texts, index=[7, 5, 3]):
        assert (metric.statistics(convert(HYPOTHESES), (convert(REFERENCES),)) == expected).all()
    assert (metric.statistics(list(np.array(HYPOTHESES)), np.array([REFERENCES])) == expected).all()
    with pytest.raises(TypeError, match="not a table"):
        metric.statistics(HYPOTHESES, pandas.DataFrame({"ref": REFERENCES}))


def test_none_beside_a_reference_is_absent(metric):
    streams = [[REFERENCES[0], None, None], [None, *REFERENCES[1:]]]
    expected = metric.statistics(HYPOTHESES, [REFERENCES])
    assert (metric.statistics(HYPOTHESES, streams) == expected).all()


def test_a_blank_hypothesis_stays_in_the_corpus(metric):
    scores = metric.segment_scores(["", " \t", HYPOTHESES[2]], [REFERENCES])
    assert scores[0] == scores[1] == (100 if metric.key == "ter" else 0) != scores[2]


@pytest.mark.parametrize("key", ["sentbleu", "meteor", "rougel"])
def test_a_blank_reference_beside_a_real_one_is_absent(key):
    metric = make_metric(key)
    expected = metric.segment_scores(["the cat"], [REFERENCES[:1]])
    assert metric.segment_scores(["the cat"], [[""], REFERENCES[:1]]) == expected


def test_cached_references_do_not_follow_the_callers_list(metric):
    stream = REFERENCES.copy()
    metric.cache([stream])
    stream.reverse()
    assert (
        metric.statistics(HYPOTHESES, None) == metric.statistics(HYPOTHESES, [REFERENCES])
    ).all()


def test_a_segment_past_the_limit_is_refused(metric):
    with pytest.raises(ValueError, match=f"segment 2.*limit is {metric.max_characters:,}"):
        metric.corpus_score(["a", "a" * (metric.max_characters + 1)], [["a", "a"]])


def test_the_signature_describes_the_latest_call():
    metric = BLEU()
    metric.corpus_score(HYPOTHESES, [REFERENCES, HYPOTHESES], n_bootstrap=10)
    assert str(metric.get_signature()).startswith("nrefs:2|bs:10|seed:12345|case")
    metric.corpus_score(HYPOTHESES, [REFERENCES])
    assert str(metric.get_signature()).startswith("nrefs:1|case")


def test_blocks_are_bounded_by_the_longer_side():
    metric, sizes = CHRF(), []
    prepare = metric.prepare
    metric.prepare = lambda texts, _: sizes.append(sum(map(len, texts))) or prepare(texts, None)
    rows = metric.statistics(["a" * 10_000] * 500, [["a"] * 500])
    assert (rows[:, :3] == [10_000, 1, 1]).all()
    assert max(sizes) < 1_000_000


@pytest.mark.parametrize(
    ("code", "language"), [("pt-BR", "pt"), ("deu_Latn", "de"), ("ZH", "zh"), ("", ""), (None, "")]
)
def test_language_codes(code, language):
    assert base_language(code) == language

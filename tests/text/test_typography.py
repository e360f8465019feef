"""Typography and case are not meaning."""

import random
import re
import unicodedata
import warnings
from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from vecmetric import METEOR, ROUGEL, VecDistanceMetric, VecMLPMetric
from vecmetric.io.judgments import Scores
from vecmetric.text import origins, typography
from vecmetric.text.casing import lowered
from vecmetric.text.origins import original_spans
from vecmetric.text.typography import normalize
from vecmetric.train import Examples

FORMS = {
    "Yes, please.": ["Yes , please .", "Ｙｅｓ，ｐｌｅａｓｅ．", " Yes,\xa0 ple\xadase.\u200b\n"],
    'He said "it\'s fine".': ['He said " it \'s fine " .', "He said “it’s fine”."],
    "I don't (yet).": ["I do n't ( yet ) .", "I don 't (yet).", "I don ' t（yet）."],
    'Il dit: "l\'homme?"': ["Il dit\u202f: «\xa0l’homme\u202f?\xa0»", 'Il dit : " l\' homme ? "'],
    '"Ja", sagte er - leise...': ["„Ja“, sagte er – leise …", "»Ja«, sagte er—leise . . ."],
    'Done," she said.': ['Done , " she said .'],
    "Ankara'da 10:30, 50%": ["Ankara ' da 10 : 30 , 50 %"],
    "at -5 in 1990-1995": ["at −5 in 1990–1995", "at –5 in 1990 - 1995"],
    "我有3个iPhone手机。": ["我有 3 个 iPhone 手机 。", "我 有 ３ 个 iPhone 手 机."],
    '他说:"好,走..."': ["他说：“好，走……”", '他 说 : " 好 , 走 ... "'],
    '今日は、"ガス"です。': ["今日は，「ｶﾞｽ」です．", "今日 は 、 「 ガス 」 です 。"],
}
PLAIN = [
    "He said 'all' of 'em, the boys' toys and the '90s.",
    '"Go," she said (twice): a 5" nail - not .5 or .NET :)',
    "Run `ls --all` in /tmp, see https://a.org/b?c=1&d=2, or if x != 1 print %d.",
    "It costs $5, or 1,000.50 at 10:30; un po' di più; om acht uur 's avonds.",
    "나는 大韓民國 헌법 을 읽었다",
    "می\u200cخواهم 👩\u200d🔬",
]
DIFFERENT = [
    ("ist -5 Grad", "ist - 5 Grad"),
    ("ist −5 Grad", "ist 5 Grad"),
    ("2,5", "2 , 5"),
    ("有2,5个", "有2、5个"),
    ("1\u202f000", "1000"),
    ("10²", "102"),
    ("1½", "11/2"),
    ("아버지가 방에", "아버지 가방에"),
    ("quel que", "quelque"),
]
TEXTS = st.lists(
    st.sampled_from([*"    \"\"''.,:;!?()-—/%$`15²ast我の한。、，“…\u200c\u0301ｶﾞ\xad", "l", "n't"]),
    max_size=12,
).map("".join) | st.text(max_size=12)


@pytest.fixture(scope="module", params=[VecDistanceMetric, VecMLPMetric])
def metric(request):
    return request.param()


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_typing_comes_to_one_form(form):
    assert {normalize(text) for text in [form, *FORMS[form]]} == {form}


@pytest.mark.parametrize("text", PLAIN)
def test_ordinary_text_stays_as_it_is(text):
    assert normalize(text) == text


@pytest.mark.parametrize("one, other", DIFFERENT)
def test_meaning_is_kept(one, other):
    assert normalize(one) != normalize(other)


@settings(max_examples=300, derandomize=True)
@given(TEXTS)
def test_normalising_is_idempotent_and_its_short_cut_is_right(text):
    once = normalize(text)
    assert normalize(once) == once == normalize(unicodedata.normalize("NFD", text))
    if typography._is_clean(once):
        assert typography._respace(typography._retype_signs(once)) == once


def test_the_short_cut_passes_no_text_that_a_rule_would_change():
    rng, pieces = random.Random(0), [*"       aanNtl55''--#&*+.,:\"(%", " - ", "n't", "it"]
    texts = {"".join(rng.choices(pieces, k=rng.randrange(1, 9))).strip() for _ in range(30_000)}
    clean = list(filter(typography._is_clean, texts))
    assert len(clean) > 2000
    assert [
        text for text in clean if typography._respace(typography._retype_signs(text)) != text
    ] == []


@settings(max_examples=300, derandomize=True)
@given(TEXTS)
def test_places_are_the_same_by_characters_and_by_pieces(text):
    normalized = normalize(text)
    spans = list(combinations_with_replacement(range(len(normalized) + 1), 2))
    assert original_spans(text, spans) == origins._piece_by_piece(text, normalized, spans)


@settings(max_examples=300, derandomize=True)
@given(TEXTS)
def test_each_letter_maps_back_to_its_own(text):
    once = normalize(text)
    spans = original_spans(text, [(i, i + 1) for i in range(len(once))])
    for character, (start, stop) in zip(once, spans, strict=True):
        assert 0 <= start <= stop <= len(text)
        if character.isalpha():
            assert character in typography.plain_characters(text[start:stop])


def test_retyping_leaves_scores_alone(metric, sample):
    retypings = [
        Tokenizer13a(),
        lambda text: re.sub(r"([,.?!])(?= |$)", "\xa0\\1", text).replace("'", "’"),
        lambda text: "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text),
    ]
    before = metric.segment_scores(sample.hypotheses, [sample.references])
    for retype in retypings:
        after = metric.segment_scores(list(map(retype, sample.hypotheses)), [sample.references])
        assert abs(after - before).mean() < 0.5
    for form, others in FORMS.items():
        assert metric.pairwise_scores(others, [form]).min() > 99.99
        assert not metric.compare(others[:1], [form], [["Yes."]]).any()
    assert "typography:1" in str(metric.get_signature())


def test_training_reads_the_same_text():
    judged = Scores(["Yes , please .", "No"], ["“Yes”", '" Yes "'], np.arange(2.0))
    examples = Examples(judged, VecMLPMetric())
    assert examples.texts == ["Yes, please.", '"Yes"', "No"]
    assert examples.group.tolist() == [0, 0]


def test_explanations_show_the_users_characters(metric):
    hypothesis = "  « Ｃａｆｅ\u0301 »——ok …"
    found = metric.explain(hypothesis, ['"Café" - bad...'])
    assert found.hypothesis_text == hypothesis
    assert [word.text for word in found.hypothesis] == ["«", "Ｃａｆｅ\u0301", "»", "——", "ok", "…"]
    assert found.reference[found.hypothesis[1].partner].text == "Café"


@pytest.mark.parametrize("kind", [VecDistanceMetric, METEOR, ROUGEL])
def test_every_change_of_case_is_folded(kind):
    metric = kind()
    pairs = [("İyi günler", "iyi günler"), ("i\u0307yi", "iyi"), ("IŞIK Işık", "ışık ışık")]
    pairs += [("STRAẞE", "straße"), ("ΤΗΣ", "της"), ("τησ", "της")]
    if kind is not VecDistanceMetric:  # Its vocabulary tells ß from ss.
        pairs.append(("STRASSE", "Straße"))
    for upper, lower in pairs:
        copy = metric.sentence_score(lower, [lower]).score
        assert metric.sentence_score(upper, [lower]).score == pytest.approx(copy)
    assert lowered("Instagram için") == "instagram için"


@pytest.mark.parametrize("kind", [VecDistanceMetric, VecMLPMetric])
def test_a_language_that_the_encoder_lacks_is_named(kind):
    for language in ("zu", "zul_Latn"):
        with pytest.warns(UserWarning, match=f"not trained on the language '{language}'"):
            kind(trg_lang=language)
    with warnings.catch_warnings(action="error"):
        for language in ("", "de", "zh-TW", "ukr_Cyrl", "heb"):
            kind(trg_lang=language)


def test_a_power_is_not_read_as_more_digits(metric):
    assert metric.sentence_score("about 10² cells", ["about 102 cells"]).score < 90

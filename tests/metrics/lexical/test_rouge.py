"""ROUGE-L, and the words that it shares with METEOR."""

import random
import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vecmetric import METEOR, ROUGEL
from vecmetric.metrics.lexical import words as word_splitting
from vecmetric.metrics.lexical.words import split_words

UNSPACED = [
    ("我今天很高兴", "我今天很开心"),
    ("きょうはとてもうれしい", "きょうはとてもかなしい"),
    ("コンピューター", "コンピューティング"),
    ("วันนี้ฉันมีความสุข", "วันนี้ฉันเศร้า"),
    ("ខ្ញុំសប្បាយចិត្ត", "ខ្ញុំពិបាកចិត្ត"),
    ("ມື້ນີ້ຂ້ອຍດີໃຈ", "ມື້ນີ້ຂ້ອຍເສຍໃຈ"),
    ("ကျွန်တော်ပျော်တယ်", "ကျွန်တော်ဝမ်းနည်းတယ်"),
    ("ང་དགའ་པོ་ཡིན", "ང་སྐྱོ་པོ་ཡིན"),
]


def rouge(hypothesis, reference, **options):
    return ROUGEL(**options).sentence_score(hypothesis, [reference]).score


@pytest.fixture(scope="module")
def peer():
    return pytest.importorskip("rouge_score.rouge_scorer").RougeScorer(["rougeL"])


ascii_text = st.text("abAB1 .-'_$\n", max_size=40).map("a{}".format)


@given(ascii_text, ascii_text)
def test_ascii_scores_as_in_rouge_score(peer, hypothesis, reference):
    expected = 100 * peer.score(reference, hypothesis)["rougeL"].fmeasure
    assert rouge(hypothesis, reference) == pytest.approx(expected)


@pytest.mark.parametrize("length", [63, 64, 65, 128, 129, 400])
@pytest.mark.parametrize("words", [2, 10, 200])
def test_texts_longer_than_a_machine_word(peer, length, words):
    rng = random.Random(length)
    a, b = (" ".join(str(rng.randrange(words)) for _ in range(n)) for n in (length, 150))
    assert rouge(a, b) == pytest.approx(100 * peer.score(b, a)["rougeL"].fmeasure)


def test_options():
    precision, recall = 1, 0.5
    expected = 100 * 5 * precision * recall / (recall + 4 * precision)
    assert rouge("a b", "a x b y", beta=2) == pytest.approx(expected)
    assert rouge("A b", "a b", lowercase=False) == 50
    assert rouge("a.", "a!", punctuation=True) == 50
    assert ROUGEL(beta=2).name != ROUGEL().name
    with pytest.raises(ValueError, match="beta is -1"):
        ROUGEL(beta=-1)


def test_letters_beyond_ascii():
    assert rouge("привет мир", "Привет МИР") == 100
    assert rouge("schön", "schün") == 0
    assert rouge("ΟΔΟΣ İzmir", "οδος izmir") == 100


@given(st.text(min_size=1).filter(str.strip))
def test_any_copy_scores_100(text):
    assert rouge(text, text) == 100


def test_text_of_signs_alone_is_still_compared():
    assert rouge("...", "...") == 100
    assert rouge("...", "?") == 0


@pytest.mark.parametrize("metric", [ROUGEL(), METEOR()], ids=lambda metric: metric.key)
class TestWords:
    @pytest.mark.parametrize(("hypothesis", "reference"), UNSPACED)
    def test_unspaced_scripts_get_partial_credit(self, metric, hypothesis, reference):
        assert 30 < metric.sentence_score(hypothesis, [reference]).score < 95

    def test_composed_equals_decomposed(self, metric):
        text = "Café 한국어 Việt が"
        decomposed = unicodedata.normalize("NFD", text)
        copy, other = metric.segment_scores([text, decomposed], [[text, text]])
        assert copy == other > 99

    def test_a_blank_side_scores_0(self, metric):
        assert not metric.segment_scores(["", "a", " "], [["a", " ", ""]]).any()

    def test_ten_thousand_words(self, metric):
        text = " ".join(f"w{i % 977}" for i in range(10_000))
        assert 99 < metric.sentence_score(f"{text} end", [text]).score < 100


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("مَرْحَبًا بِكَ", ["مَرْحَبًا", "بِكَ"]),
        ("วันนี้", ["วั", "น", "นี้"]),
        ("\u0301a !\u0301b x\u0301y", ["\u0301a", "!\u0301", "b", "x\u0301y"]),
        ("iPhone手机2台", ["iphone", "手", "机", "2", "台"]),
        ("it's 3.5%", ["it", "'", "s", "3", ".", "5", "%"]),
        ("\ufeffco\xadop a\u200bb ❤\ufe0f", ["coop", "a", "b", "❤"]),
    ],
)
def test_words(text, words):
    assert split_words([text], True, True).lists() == [words]


@pytest.mark.parametrize("respell", [True, False])
def test_simple_characters_need_neither_composing_nor_folding_beforehand(respell, monkeypatch):
    characters = list(map(chr, range(0x10000)))
    simple = list(filter(word_splitting._SIMPLE.fullmatch, characters))
    assert not any(map(unicodedata.combining, simple))
    assert {c for whole in characters for c in unicodedata.normalize("NFD", whole)[1:]}.isdisjoint(
        simple
    )
    texts = [*simple, *(f"I{character}é" for character in simple)]
    quickly = split_words(texts, True, False, respell).lists()
    monkeypatch.setattr(word_splitting, "_SIMPLE", re.compile(""))
    assert quickly == split_words(texts, True, False, respell).lists()

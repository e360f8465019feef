"""BLEU, sentBLEU and TER on scripts without spaces, through each of our own interfaces."""

import pytest
import sacrebleu

from vecmetric import BLEU, TER, SentenceBLEU, Validator, mbr
from vecmetric.integrations.trl import Reward
from vecmetric.metrics import make_metric
from vecmetric.report import render_report

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TEXTS = {
    "zh": "今天的天气非常好我们去公园散步吧",
    "ja": "きょうはとてもいいてんきですね",
    "th": "วันนี้อากาศดีมากเราไปเดินเล่นกันเถอะ",
    "lo": "ມື້ນີ້ອາກາດດີຫຼາຍພວກເຮົາໄປຍ່າງຫຼິ້ນ",
    "km": "ថ្ងៃនេះអាកាសធាតុល្អណាស់",
    "my": "ဒီနေ့ရာသီဥတုအရမ်းကောင်းတယ်",
    "bo": "དེ་རིང་གནམ་གཤིས་ཡག་པོ་འདུག",
}
KEYS = ["bleu", "sentbleu", "ter"]


def near_copy(text):
    return text[:-1] + text[0]


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_a_near_copy_scores_well(key, text):
    score = Validator(key, [[text]])([near_copy(text)])[key]
    quality = 100 - score if key == "ter" else score
    assert 80 < quality < 100
    assert Reward(key)([near_copy(text)], reference=[text]) == pytest.approx([quality / 100])
    candidates = [near_copy(text), text, text[-1] + text[1:]]
    assert next(mbr.select(make_metric(key), [candidates])).text == text


def test_chinese_gets_sacrebleus_settings_and_signs_them():
    hypotheses, references = [near_copy(TEXTS["zh"])], [[TEXTS["zh"]]]
    given = BLEU()
    validator = Validator([given, "ter"], references)
    scores = validator(hypotheses)
    for key, metric in [
        ("bleu", sacrebleu.BLEU(trg_lang="zh")),
        ("ter", sacrebleu.TER(normalized=True, asian_support=True)),
    ]:
        assert scores[key] == metric.corpus_score(hypotheses, references).score
        assert validator.signatures[key] == str(metric.get_signature())
    assert given.tokenizer_signature == "13a"


def test_the_vote_follows_the_script():
    hypotheses, references = [near_copy(TEXTS["th"])], [[TEXTS["th"]]]
    expected = make_metric("vote", trg_lang="th").corpus_score(hypotheses, references).score
    assert Validator("vote", references)(hypotheses)["vote"] == pytest.approx(expected)


def test_a_chosen_tokenizer_is_kept():
    validator = Validator([BLEU(tokenize="char"), BLEU(tokenize="13a")], [[TEXTS["zh"]]])
    assert "tok:char" in validator.signatures["bleu"]
    assert "tok:13a" in validator.signatures["bleu_2"]


def test_a_shard_is_scored_like_the_whole_set():
    references = [TEXTS["th"], "a cat sat down"]
    validator = Validator("ter", [references])
    validator.update(["a hat sat down"], [1])
    assert validator._own_shard().rows["ter"].tolist() == [[1, 11]]


def test_a_reward_does_not_depend_on_its_batch():
    references = [*TEXTS.values(), "the cat sat on the mat"]
    texts, reward = list(map(near_copy, references)), Reward("bleu")
    alone = [reward([t], reference=[r])[0] for t, r in zip(texts, references, strict=True)]
    assert reward(texts, reference=references) == alone
    assert len(reward.signatures) == 3


def test_the_report_needs_no_language():
    systems = {"a": [near_copy(TEXTS["zh"])], "b": [TEXTS["zh"]]}
    page = render_report([BLEU(), TER()], systems, [[TEXTS["zh"]]])
    assert "tok:zh" in page and "asian:yes" in page and '"language":"zh"' in page


@pytest.mark.parametrize(
    ("metric", "language", "score", "setting"),
    [
        (BLEU(), "zh", 0, "tokenize='zh'"),
        (BLEU(trg_lang="th"), "th", 0, "tokenize='char'"),
        (BLEU(trg_lang="zh"), "km", 0, "tokenize='char'"),
        (SentenceBLEU(), "ja", 0, "tokenize='char'"),
        (TER(trg_lang="zh", asian_support=True), "zh", 100, "normalized=True"),
        (TER(normalized=True, asian_support=True), "th", 100, "tokenize='char'"),
    ],
)
def test_the_classes_keep_sacrebleus_number_and_warn(metric, language, score, setting):
    text = TEXTS[language]
    with pytest.warns(UserWarning, match=setting):
        assert metric.corpus_score([near_copy(text)], [[text]]).score == score
    with pytest.warns(UserWarning, match=setting):
        assert metric.sentence_score(near_copy(text), [text]).score == score


def test_text_that_is_split_into_words_gets_no_warning():
    text = "今天 的 天气 非常 好"
    assert BLEU().corpus_score([text], [[text]]).score == pytest.approx(100)


@pytest.mark.parametrize("text", ["child@@ ren", "▁child ren", "child ##ren", "Ġthe Ġchild ren"])
def test_subword_marks_get_a_warning(text):
    with pytest.warns(UserWarning, match="subword mark"):
        Validator("chrf", [["the small children ran"]])([text + " ran"])


def test_long_output_gets_a_warning():
    with pytest.warns(UserWarning, match=r"length ratio is 3\.00.*longer"):
        Validator("chrf", [["a cat"]])(["a cat " * 3])


def test_the_plain_vote_follows_each_references_script():
    hypotheses, references = ["我今天很高兴", "the cat sat"], ["我今天很开心", "the cat sat down"]
    vote = make_metric("vote")
    expected = [
        make_metric("vote", trg_lang=language).sentence_score(hypothesis, [reference]).score
        for language, hypothesis, reference in zip(
            ["zh", "en"], hypotheses, references, strict=True
        )
    ]
    assert vote.segment_scores(hypotheses, [references]) == pytest.approx(expected)
    assert vote.pairwise_scores(hypotheses, references).diagonal() == pytest.approx(expected)
    assert vote.sentence_score(hypotheses[0], references[:1]).votes["sentBLEU"] > 40

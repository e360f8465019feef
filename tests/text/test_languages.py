import warnings

import pytest

from vecmetric.text.language_pairs import standard_pair
from vecmetric.text.languages import (
    base_language,
    language_pair,
    language_tokenizer,
    script_language,
    target_language,
)

CHINESE = "今天的天气非常好，我们去公园散步吧。"
JAPANESE = "きょうはとてもいい天気ですね。"
THAI = "วันนี้อากาศดีมากเราไปเดินเล่นกันเถอะ"
GERMAN = "Heute ist das Wetter schön."


@pytest.mark.parametrize(
    "text",
    [
        *["en-zh", "en_zh", "en-ZH", "EN-ZH", "enzh", "EnZh", "engzho", " en-zh\n", "en–zh"],
        *["en-zh-CN", "en-zh-cn", "en_zh_CN", "en-zh-tw", "en-US-zh", "en_US-zh_TW", "en-US-zh-CN"],
        *["eng_Latn-zho_Hans", "eng_Latn_zho_Hans", "en-zh-Hant-TW", "en-zh_CN", "en_XX-zh_CN"],
        *["en→zh", "en -> zh", "en2zh", "en/zh", "en zh", "en_to_zh", "en.zh", "en-cmn"],
    ],
)
def test_spellings_of_a_pair(text):
    assert language_pair(text) == ("en", "zh")


@pytest.mark.parametrize(
    ("text", "pair"),
    [
        ("pt-BR-en", ("pt", "en")),
        ("en-pt-br", ("en", "pt")),
        ("en-fr-CA", ("en", "fr")),
        ("fr-ca", ("fr", "ca")),
        ("en-to", ("en", "to")),
        ("sah-ru", ("sah", "ru")),
        ("cs-de_DE", ("cs", "de")),
        ("en-sr_Cyrl_RS", ("en", "sr")),
        ("en-es-419", ("en", "es")),
        ("zho_Hans-en", ("zh", "en")),
    ],
)
def test_regions_are_told_from_languages(text, pair):
    assert language_pair(text) == pair


@pytest.mark.parametrize(
    "text", ["", "zh", "zh-CN", "zh_TW", "pt-BR", "zho_Hans", "news", "en-", "en-de-fr", "12-34"]
)
def test_what_is_not_one_pair_is_refused(text):
    with pytest.raises(ValueError, match="write"):
        language_pair(text)


@pytest.mark.parametrize(
    ("text", "target"), [("de", "de"), ("zh-TW", "zh-TW"), ("en-zh_TW", "zh_TW"), ("enzh", "zh")]
)
def test_the_target_keeps_its_region(text, target):
    assert target_language(text) == target


@pytest.mark.parametrize(
    ("texts", "language", "tokenizer"),
    [
        ([CHINESE, None, ""], "zh", "zh"),
        (["我有3个iPhone手机。"], "zh", "zh"),
        ([JAPANESE, "東京都知事選挙"], "ja", "char"),
        ([THAI], "th", "char"),
        (["ສະບາຍດີຕອນເຊົ້າ"], "lo", "char"),
        (["សួស្តីពិភពលោក"], "km", "char"),
        (["မင်္ဂလာပါခင်ဗျာ"], "my", "char"),
        (["བཀྲ་ཤིས་བདེ་ལེགས།"], "bo", "char"),
        ([GERMAN, GERMAN, CHINESE], "zh", "zh"),
        ([GERMAN] * 50 + [CHINESE], "", None),
        (["The sign 水 means water."], "", None),
        (["오늘은 날씨가 좋습니다."], "", None),
        ([], "", None),
    ],
)
def test_scripts(texts, language, tokenizer):
    assert (script_language(texts), language_tokenizer(language)) == (language, tokenizer)


@pytest.mark.parametrize("text", ["en-zh_CN", "en_zh_CN", "en-zh-cn", "EN-ZH_CN", "en→zh-CN"])
def test_a_pair_with_a_region_has_one_spelling(text):
    assert standard_pair(text) == "en-zh_CN"
    assert standard_pair("ENG_latn-zho-hans") == "eng_Latn-zho_Hans"


def test_a_pair_in_place_of_a_language_is_not_misread_in_silence():
    with pytest.warns(UserWarning, match="looks like a language pair"):
        assert base_language("en-de") == "en"
    with warnings.catch_warnings(action="error"):
        assert {base_language(code) for code in ("de-de", "de-IT", "de-at")} == {"de"}

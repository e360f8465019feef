"""Language codes as users write them, and the languages that a text's script gives away."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

# ISO 639-2 and 639-3 codes of the languages that have a tokenizer, stemmer or model prefix.
_TWO_LETTERS = {
    "ara": "ar", "arb": "ar", "cat": "ca", "ces": "cs", "chi": "zh", "cmn": "zh", "cze": "cs",
    "dan": "da", "deu": "de", "dut": "nl", "ell": "el", "eng": "en", "epo": "eo", "est": "et",
    "eus": "eu", "fas": "fa", "fin": "fi", "fra": "fr", "fre": "fr", "ger": "de", "gle": "ga",
    "gre": "el", "hin": "hi", "hun": "hu", "hye": "hy", "ind": "id", "ita": "it", "jpn": "ja",
    "kor": "ko", "lit": "lt", "nep": "ne", "nld": "nl", "nob": "no", "nor": "no", "npi": "ne",
    "pes": "fa", "pol": "pl", "por": "pt", "ron": "ro", "rum": "ro", "rus": "ru", "spa": "es",
    "srp": "sr", "swe": "sv", "tam": "ta", "tur": "tr", "ydd": "yi", "yid": "yi", "zho": "zh",
    "bod": "bo", "bur": "my", "dzo": "dz", "khm": "km", "lao": "lo", "mya": "my", "tha": "th",
    "tib": "bo",
}  # fmt: skip
_ISO_639_1 = frozenset(re.findall(r"\w+", """
    aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de
    dv dz ee el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia
    id ie ig ii ik io is it iu ja jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo
    lt lu lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn no nr nv ny oc oj om or os pa pi pl
    ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta te tg th ti tk
    tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu
"""))  # fmt: skip
# A language and one of its regions. Many look like pairs: TW is also Twi, and BR is Breton.
_LOCALES = frozenset(re.findall(r"(\w+)-(\w+)", """
    ar-ae ar-eg ar-sa cs-cz da-dk de-at de-ch el-gr en-au en-ca en-gb en-us es-ar es-co es-mx et-ee
    fa-ir fr-be fr-ca fr-ch hi-in ja-jp km-kh ko-kr lo-la ms-my my-mm nb-no nl-be pt-br sl-si sr-rs
    sv-se uk-ua vi-vn zh-cn zh-hk zh-mo zh-sg zh-tw
"""))  # fmt: skip
# A language, then any of: a script (Hans), a region (CN, 419), a Glottolog code (nort3123).
_TAG = re.compile(
    r"[a-z]{2,3}([-_][a-z]{4})?([-_]([a-z]{2}|\d{3}))?([-_][a-z]{4}(\d{4})?)?", re.IGNORECASE
)
_SEPARATOR = re.compile(r"[-_ ]to[-_ ]|(?<=[^\W\d])2(?=[^\W\d])|[\W_]+")

# The scripts that put no spaces between words, each under its main language.
_SCRIPTS = {
    "zh": "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af",
    "ja": "\u3041-\u30fa\u30fc-\u30ff\uff66-\uff9f",
    "th": "\u0e01-\u0e3a\u0e40-\u0e5b",
    "lo": "\u0e80-\u0eff",
    "bo": "\u0f00-\u0fff",
    "my": "\u1000-\u109f",
    "km": "\u1780-\u17ff",
    "ii": "\ua000-\ua48f",
    "nod": "\u1a20-\u1aaf",
    "khb": "\u1980-\u19df",
    "ban": "\u1b00-\u1b7f",
    "jv": "\ua980-\ua9df",
}
_UNSPACED = "".join(_SCRIPTS.values())
_ANY_UNSPACED = f"[{_UNSPACED}]"
_UNSPACED_RUN, _SPACED_WORD = f"{_ANY_UNSPACED}+", rf"[^\W\d_{_UNSPACED}]+"
_ALL_HAN = f"[{_SCRIPTS['zh']}]+"
_OTHER_UNSPACED = f"[{''.join(s for name, s in _SCRIPTS.items() if name not in ('zh', 'ja'))}]"
# Balinese and Javanese are left out, since they are mostly written in Latin letters.
_TOKENIZERS = dict.fromkeys(["zh", "yue", "wuu", "lzh"], "zh") | dict.fromkeys(
    ["ja", "th", "lo", "bo", "dz", "my", "shn", "km", "ii", "nod", "khb"], "char"
)
# The starts of this many texts, evenly spread, are enough to tell a corpus's script at little cost.
_SAMPLE, _SAMPLE_CHARACTERS = 200, 1000
# In a mixed corpus, this share of unspaced segments decides: each would score near 0 otherwise.
_DECIDING_SHARE = 0.1


def base_language(code: str | None) -> str:
    """`zh` for `zh`, `zh-CN`, `zh_CN` and `zho_Hans`; empty for no language."""
    language, *details = re.split("[-_]", (code or "").strip())
    language = _TWO_LETTERS.get(language.lower(), language.lower())
    if details and details[0] != language and details[0] in _TWO_LETTERS.values():
        warnings.warn(
            f"{code!r} looks like a language pair, but one language is expected here, so it is "
            f"read as {language!r}: name the language alone, or write its region in capitals",
            stacklevel=2,
        )
    return language


def language_pair(text: str) -> tuple[str, str]:
    """`("en", "zh")` for `en-zh`, `en_ZH`, `enzh`, `en2zh`, `en→zh`, `eng_Latn-zho_Hans` and so on.

    Raises `ValueError` for text that is not a pair, or that can be read as two different ones.
    """
    source, target = pair_tags(text)
    if not source:
        raise ValueError(f"{text!r} names one language: write a pair, such as en-de or en-zh_CN")
    return base_language(source), base_language(target)


def target_language(langpair: str | None) -> str:
    """The target of a pair, or a lone language, as written: `zh_TW` for `en-zh_TW` and `zh_TW`.

    The region or script is kept, since translation models tell them apart. Empty for no pair.
    """
    return pair_tags(langpair)[1] if langpair and langpair.strip() else ""


def pair_tags(text: str) -> tuple[str, str]:
    """The source and the target as written. A lone language is the target of an empty source."""
    text = text.strip()
    if _is_one_language(text):
        return "", text
    half = len(text) // 2
    if text.isalpha() and _is_known(text[:half]) and _is_known(text[half:]):
        return text[:half], text[half:]
    readings = [
        (text[: cut.start()], cut[0], text[cut.end() :])
        for cut in _SEPARATOR.finditer(text[:100])
        if _TAG.fullmatch(text[: cut.start()]) and _TAG.fullmatch(text[cut.end() :])
    ]
    if not readings:
        raise ValueError(f"cannot read the language pair {text!r:.60}: write it like en-de")
    readings.sort(key=_plausibility, reverse=True)
    if len(readings) > 1 and _plausibility(readings[0]) == _plausibility(readings[1]):
        raise ValueError(f"the language pair {text!r} is ambiguous: write it like en_US-zh_TW")
    source, _, target = readings[0]
    return source, target


def _is_known(code: str) -> bool:
    return code.lower() in _ISO_639_1 or code.lower() in _TWO_LETTERS


def _is_one_language(text: str) -> bool:
    """True for `de`, `zh-Hans`, `pt-BR` and `zh-cn`; false for `en-ZH` and `fr-ca`."""
    if not _TAG.fullmatch(text):
        return False
    language, *details = re.split("[-_]", text)
    region = next((part for part in details if len(part) == 2), None)
    if region is None:
        return True
    is_locale = (base_language(language), region.lower()) in _LOCALES
    if language.islower() and region.isupper():
        return is_locale or region.lower() == language or not _is_known(region)
    return is_locale and region.lower() not in _TWO_LETTERS.values()


def _plausibility(reading: tuple[str, str, str]) -> tuple[bool, int, int]:
    """Ranks the places at which to cut a pair such as `en-zh-CN` or `pt_BR-en` in two."""
    source, separator, target = reading
    return (
        separator != "_" and separator not in source + target,
        _is_one_language(source) + _is_one_language(target),
        sum(_is_known(re.split("[-_]", tag)[0]) for tag in (source, target)),
    )


def script_language(references: Sequence[str | None]) -> str:
    """The language that the script of a flat list of texts points to, if it is an unspaced one.

    That is `zh`, `ja`, `th`, `lo`, `km`, `my`, `bo` or a rarer one, and empty for spaced scripts.
    """
    texts = _sample(references)
    languages = list(map(_segment_language, texts))
    if len(set(languages)) == 1:
        return languages[0]
    found = Counter(filter(None, languages))
    if not found or found.total() < _DECIDING_SHARE * len(texts):
        return ""
    # Japanese has segments in Chinese characters alone, and its tokenizer serves for both.
    others = Counter({language: n for language, n in found.items() if language != "zh"})
    if others.total() < _DECIDING_SHARE * found.total():
        return "zh"
    return max(sorted(others), key=others.__getitem__)


def streams_language(references: Iterable[Iterable[str | None]] | None) -> str:
    """`script_language` for references laid out `[stream][segment]`, which may be absent."""
    streams = () if references is None else references
    return script_language([text for stream in streams for text in stream])


def segment_languages(texts: Sequence[str]) -> list[str]:
    """The `script_language` of each text alone."""
    return [_segment_language(text[:_SAMPLE_CHARACTERS]) for text in texts]


def language_tokenizer(code: str | None) -> str | None:
    """The BLEU tokenizer for a language: `zh`, `char`, or `None` for 13a. All are built in."""
    return _TOKENIZERS.get(base_language(code))


def warn_if_unsplit(metric: Any, references: Sequence[str | None]) -> None:
    """Warn if a BLEU or TER, ours or sacreBLEU's, would take whole clauses for single words."""
    tokenizer = getattr(metric, "tokenizer_signature", None)
    if tokenizer not in ("13a", "intl", "zh", "tercom"):
        return
    splits_chinese = tokenizer == "zh" or (
        tokenizer == "tercom" and metric.normalized and metric.asian_support
    )
    text = " ".join(_sample(references))
    if text.isascii() or not re.search(_OTHER_UNSPACED if splits_chinese else _ANY_UNSPACED, text):
        return
    language = script_language(references)
    if not language or (splits_chinese and language in ("zh", "ja")):
        return
    # Words average under three characters in Chinese and Japanese, and under eight in the others.
    # So shorter runs than that mean that the user has split the text into words.
    runs = re.findall(_UNSPACED_RUN, text)
    if sum(map(len, runs)) < (3 if language in ("zh", "ja") else 8) * len(runs):
        return
    if tokenizer != "tercom":
        name, better = "BLEU", _TOKENIZERS.get(language, "char")
        setting = f"tokenize='{better}' (--tokenize {better})"
    elif language in ("zh", "ja"):
        name = "TER"
        setting = "normalized=True with asian_support=True (--ter-normalized --ter-asian-support)"
    else:
        name, setting = "TER", "tokenize='char' in Python, or else chrF"
    warnings.warn(
        f"the references are in a script without spaces between words ({language}), so with these "
        f"settings {name} takes whole clauses for words and its score means little: use {setting}",
        stacklevel=2,
    )


def _sample(texts: Sequence[str | None]) -> list[str]:
    if len(texts) > _SAMPLE:
        texts = [texts[i * len(texts) // _SAMPLE] for i in range(_SAMPLE)]
    return [text[:_SAMPLE_CHARACTERS] for text in texts if isinstance(text, str) and text]


def _segment_language(text: str) -> str:
    """A text is unspaced if it has at least as many such characters as it has other words."""
    if text.isascii() or not re.search(_ANY_UNSPACED, text):
        return ""
    unspaced = "".join(re.findall(_UNSPACED_RUN, text))
    # Words need counting only where the other characters are the majority.
    if 2 * len(unspaced) < len(text) and len(unspaced) < len(re.findall(_SPACED_WORD, text)):
        return ""
    if re.fullmatch(_ALL_HAN, unspaced):
        return "zh"
    counts = {language: len(re.findall(f"[{s}]", unspaced)) for language, s in _SCRIPTS.items()}
    # Kana are at least a fifth of Japanese prose, while Chinese may quote a few.
    if counts["ja"] * 5 >= counts["zh"]:
        counts["ja"] += counts.pop("zh")
    return max(counts, key=counts.__getitem__)

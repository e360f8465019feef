"""Language codes as users write them."""

import re

# ISO 639-2 and 639-3 codes of the languages that have a tokenizer, stemmer or model prefix.
_TWO_LETTERS = {
    "ara": "ar", "arb": "ar", "cat": "ca", "ces": "cs", "chi": "zh", "cmn": "zh", "cze": "cs",
    "dan": "da", "deu": "de", "dut": "nl", "ell": "el", "eng": "en", "epo": "eo", "est": "et",
    "eus": "eu", "fas": "fa", "fin": "fi", "fra": "fr", "fre": "fr", "ger": "de", "gle": "ga",
    "gre": "el", "hin": "hi", "hun": "hu", "hye": "hy", "ind": "id", "ita": "it", "jpn": "ja",
    "kor": "ko", "lit": "lt", "nep": "ne", "nld": "nl", "nob": "no", "nor": "no", "npi": "ne",
    "pes": "fa", "pol": "pl", "por": "pt", "ron": "ro", "rum": "ro", "rus": "ru", "spa": "es",
    "srp": "sr", "swe": "sv", "tam": "ta", "tur": "tr", "ydd": "yi", "yid": "yi", "zho": "zh",
}  # fmt: skip


def base_language(code: str | None) -> str:
    """`zh` for `zh`, `zh-CN`, `zh_CN` and `zho_Hans`; empty for no language."""
    language = re.split("[-_]", (code or "").strip().lower())[0]
    return _TWO_LETTERS.get(language, language)


def target_language(langpair: str | None) -> str:
    """`de` for `en-de` or `de`; `zh` for `en-zh-CN` and `en-US-zh-CN`; empty for no pair."""
    parts = (langpair or "").split("-")
    # A region or script (CN, 419, Hans) belongs to the language before it.
    later = [p for p in parts[1:] if not re.fullmatch(r"[A-Z]{2}|\d{3}|[A-Z][a-z]{3}", p)]
    if later:
        return later[0]
    return parts[1] if len(parts) > 1 and parts[0].isupper() else parts[0]

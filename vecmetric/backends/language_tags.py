"""How translation models are told their languages."""

import re
from collections.abc import Iterable
from typing import Any

from vecmetric.text.languages import base_language

_FAIRSEQ_TAG = re.compile(r"[a-z]{2,3}_([A-Z]{2}|[A-Z][a-z]{3})")


def model_tags(tokenizer: Any) -> list[str]:
    """The values that the tokenizer's `src_lang` and `tgt_lang` take: M2M100's, NLLB's, mBART's."""
    if not hasattr(tokenizer, "set_tgt_lang_special_tokens"):
        return []
    if hasattr(tokenizer, "lang_code_to_token"):
        return list(tokenizer.lang_code_to_token)
    return [token for token in tokenizer.all_special_tokens if _FAIRSEQ_TAG.fullmatch(token)]


def choose_tag(language: str, tags: Iterable[str], option: str) -> str:
    """The tag that is `language`, or else stands for it: `deu_Latn` or `de_DE` for `de`."""
    tags = sorted(tags)
    if language in tags:
        return language
    found = [tag for tag in tags if language and base_language(tag) == base_language(language)]
    if len(found) > 1:
        details = re.split("[-_]", language.lower())[1:]
        details += ["hant" if {"tw", "hk", "mo", "hant"} & set(details) else "hans"]
        found = [tag for tag in found if tag.partition("_")[2].lower() in details] or found
    if len(found) == 1:
        return found[0]
    shown = found or tags
    raise ValueError(
        f"this model needs {option} to be one of its languages, not {language!r}: "
        f"{', '.join(shown[:12])}{', ...' if len(shown) > 12 else ''}"
    )


def task_prefix(tokenizer: Any, config: Any, src_lang: str, trg_lang: str) -> str:
    """The text that goes before each source: a multilingual Marian's tag, or T5's instruction."""
    if codes := getattr(tokenizer, "supported_language_codes", None):
        return f">>{choose_tag(trg_lang, [code[2:-2] for code in codes], 'trg_lang')}<<"
    tasks = {
        (task[1], task[2]): settings["prefix"]
        for name, settings in (getattr(config, "task_specific_params", None) or {}).items()
        if (task := re.fullmatch(r"translation_(\w+)_to_(\w+)", name)) and "prefix" in settings
    }
    for (source, target), prefix in tasks.items():
        if target == base_language(trg_lang) and base_language(src_lang) in ("", source):
            return prefix
    if tasks:
        raise ValueError(
            f"this model translates {', '.join(map('-'.join, tasks))}, not "
            f"{src_lang or '?'}-{trg_lang or '?'}: set trg_lang (-l), or give the backend a prefix"
        )
    return ""

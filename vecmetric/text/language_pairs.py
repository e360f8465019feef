"""One spelling for each language pair, so that equal pairs group together and find test sets."""

import re

from vecmetric.text.languages import language_pair, pair_tags, target_language


def standard_pair(text: str) -> str:
    """`en-zh` for `en_zh`, `en-ZH`, `enzh` or `eng-zho`. Raises `ValueError` if it is unreadable.

    A lone language stays as it is written. A region or script is kept, as in `en-zh_CN`, since
    that and `en-zh_TW` are different tasks.
    """
    text = text.strip()
    if target_language(text) == text:
        return text
    parts = re.findall(r"[^\W_]+", text)
    plain = parts[1:-1] in ([], ["to"])
    return "-".join(language_pair(text) if plain else map(_standard_tag, pair_tags(text)))


def _standard_tag(tag: str) -> str:
    """A language in small letters, then such as the script `_Hans` or the region `_CN`."""
    language, *details = re.split("[-_]", tag.lower())
    cased = (d.upper() if len(d) == 2 else d.title() if len(d) == 4 else d for d in details)
    return "_".join([language, *cased])

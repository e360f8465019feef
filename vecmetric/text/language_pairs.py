"""One spelling for each language pair, so that equal pairs group together and find test sets."""

import re

from vecmetric.text.languages import language_pair, target_language


def standard_pair(text: str) -> str:
    """`en-zh` for `en_zh`, `en-ZH`, `enzh` or `eng-zho`. Raises `ValueError` if it is unreadable.

    A lone language stays as it is written. So does a pair with a region or script, since
    `en-zh_CN` and `en-zh_TW` are different tasks.
    """
    text = text.strip()
    if target_language(text) == text:
        return text
    parts = re.findall(r"[^\W_]+", text)
    return "-".join(language_pair(text)) if parts[1:-1] in ([], ["to"]) else text

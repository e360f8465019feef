"""Compares the languages that a file names with those that the user asked for."""

import re
from collections.abc import Collection
from functools import lru_cache

from vecmetric.text.languages import base_language, language_pair, target_language


@lru_cache(maxsize=1024)
def pair_tags(pair: str | None) -> tuple[str, str]:
    """`("en_US", "zh_TW")` for `en_US-zh_TW`. A language that is not given is empty."""
    target = target_language(pair)
    return re.sub(r"([-_ ]to[-_ ]|[\W_]+)$", "", (pair or "").removesuffix(target)), target


def same_language(first: str, second: str) -> bool:
    """Whether two codes agree, their regions and scripts aside."""
    return base_language(first) == base_language(second)


def matching_pairs(pairs: Collection[str], wanted: str) -> list[str]:
    """The `pairs` that `wanted` means: `en-zh` means `en-zh_CN` too, and `en-zh_TW` does not."""

    def covers(asked: str, own: str) -> bool:
        detail = re.split("[-_]", asked.lower())[1:]
        return not asked or (
            same_language(asked, own) and set(detail) <= set(re.split("[-_]", own.lower())[1:])
        )

    return [pair for pair in pairs if all(map(covers, pair_tags(wanted), pair_tags(pair)))]


def is_language_pair(label: str) -> bool:
    """Whether a group's label is such as `en-de`. Without its hyphen, "misc" would be one too."""
    try:
        return not label.isalnum() and 2 in map(len, language_pair(label))
    except ValueError:
        return False

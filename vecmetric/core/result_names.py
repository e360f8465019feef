"""Keeps results apart where they are keyed by a name that two metrics share."""

from collections import Counter
from collections.abc import Iterable


def distinct_names(names: Iterable[str]) -> list[str]:
    """`BLEU`, `BLEU` becomes `BLEU`, `BLEU#2`."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return distinct

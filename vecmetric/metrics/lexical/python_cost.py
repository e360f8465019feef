"""How long sacreBLEU's own code takes. The command asks before it has imported NumPy."""

from collections.abc import Sequence
from typing import Any

_SECONDS_PER_CHARACTER = {"bleu": 4e-7, "chrf": 9e-7}


def counting_seconds(key: str, metric: Any, texts: Sequence[str]) -> float:
    """About how long `texts`, one side of a corpus, take under `bleu`, `chrf` or `ter`."""
    if key in _SECONDS_PER_CHARACTER:
        return _SECONDS_PER_CHARACTER[key] * (sum(map(len, texts)) + 20 * len(texts))
    # TER's search takes about the cube of a segment's length.
    words = (len(metric._preprocess_segment(text).split()) for text in texts[:1000])
    return sum(2e-5 + 6e-8 * count**3 for count in words) + 2e-5 * len(texts)

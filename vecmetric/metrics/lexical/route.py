"""Chooses who counts BLEU, chrF and TER: sacreBLEU's Python, or the compiled kernels.

Both give the same numbers. The kernels are far quicker, but starting them takes a moment, so Python
counts until a process has met enough work to repay that. The command asks before it imports NumPy.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from vecmetric.kernels import startup

# The measured times of sacreBLEU's code.
_SECONDS_PER_CHARACTER = {"bleu": 4e-7, "chrf": 9e-7, "chrf++": 9e-7}
_SEGMENT_CHARACTERS = 20  # The fixed cost of a segment, in characters.
_TER_SECONDS_PER_SEGMENT, _TER_SECONDS_PER_CUBED_WORD = 2e-5, 6e-8
_SECONDS_PER_SCORE = 8e-6
_TER_SAMPLE = 1000  # Segments past this many repay the kernels whatever their length.


def kernels_count(metrics: Iterable[tuple[str, Any]] = (), *sides: Sequence[str]) -> bool:
    """Whether kernels count, now that these `(key, metric)` are to count the texts of `sides`."""
    return startup.is_paid() or startup.worth_starting(
        sum(_python_seconds(key, metric, texts) for key, metric in metrics for texts in sides)
    )


def kernels_score(rows: int) -> bool:
    """Whether kernels apply the formula, now that this many rows need it."""
    return startup.worth_starting(_SECONDS_PER_SCORE * rows)


def _python_seconds(key: str, metric: Any, texts: Sequence[str]) -> float:
    if key in _SECONDS_PER_CHARACTER:
        characters = sum(map(len, texts)) + _SEGMENT_CHARACTERS * len(texts)
        return _SECONDS_PER_CHARACTER[key] * characters
    # TER's search takes about the cube of a segment's length.
    words = (len(metric._preprocess_segment(text).split()) for text in texts[:_TER_SAMPLE])
    search = sum(_TER_SECONDS_PER_SEGMENT + _TER_SECONDS_PER_CUBED_WORD * n**3 for n in words)
    return search + _TER_SECONDS_PER_SEGMENT * len(texts)

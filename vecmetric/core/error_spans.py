"""From the costs of single words to a few marked errors."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from vecmetric.core.words import Word

# A text shows this many spans, and one more for each so many words. Failed checks come on top.
_LEAST_ROOM, _WORDS_PER_SPAN = 3, 12
_JOINERS = "-'’"  # `e-mail` and `don't` are marked whole.


@dataclass(frozen=True)
class ErrorSpan:
    """The whole words `text`, which are characters `start` to `end` of the user's own string."""

    start: int
    end: int
    text: str
    severity: Literal["minor", "major"]
    cost: float
    """The points that these words cost."""


class Thresholds(NamedTuple):
    """Where errors begin, in the model's own costs, which do not depend on a text's length."""

    minor: float
    """A word of the hypothesis is marked if its tokens together cost this much."""
    omission: float
    """The same, for a word of the other text."""
    major: float
    """A span is major if its words together cost this much."""


def mark(
    text: str,
    words: list[Word],
    sizes: list[float],
    marked: set[int],
    certain: set[int],
    major: float,
) -> list[ErrorSpan]:
    """The costliest runs of `marked` words, in the text's order. `sizes` are the model's costs.

    Words that are `certain`, as they failed an exact check, always make a major span.
    """
    if not (marked or certain):
        return []
    runs: list[list[int]] = []
    for i in sorted(marked | certain):
        first, last = _whole(words, i, -1), _whole(words, i, 1)
        if runs and not any(word.text.isalnum() for word in words[runs[-1][1] + 1 : first]):
            runs[-1][1] = max(last, runs[-1][1])
        else:
            runs.append([first, last])
    sure: list[ErrorSpan] = []
    likely: list[ErrorSpan] = []
    for first, last in runs:
        start, end = words[first].start, words[last].stop
        failed = not certain.isdisjoint(range(first, last + 1))
        is_major = failed or sum(sizes[first : last + 1]) >= major
        cost = sum([word.cost for word in words[first : last + 1]])
        if start < end:
            span = ErrorSpan(start, end, text[start:end], "major" if is_major else "minor", cost)
            (sure if failed else likely).append(span)
    likely.sort(key=lambda span: -span.cost)
    room = _LEAST_ROOM + len(words) // _WORDS_PER_SPAN
    return sorted(sure + likely[:room], key=lambda span: span.start)


def _whole(words: list[Word], i: int, step: int) -> int:
    """The farthest word in the direction `step` that hyphens or apostrophes join to word i."""
    while 0 <= i + 2 * step < len(words) and words[i + step].text in _JOINERS:
        left, middle, right = words[i + step - 1 : i + step + 2]
        touching = left.stop == middle.start and middle.stop == right.start
        if not (touching and words[i + 2 * step].text.isalnum()):
            break
        i += 2 * step
    return i

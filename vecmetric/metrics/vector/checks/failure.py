"""What an exact check reports."""

from typing import NamedTuple

HYPOTHESIS, OTHER = 0, 1
MAJOR = 0.4
"""The cost of a major error. It takes a third of the score, more than a close paraphrase loses."""


class Failure(NamedTuple):
    """Characters `start` to `stop` of one side. The pair's score is multiplied by exp(-cost)."""

    side: int
    start: int
    stop: int
    cost: float = MAJOR

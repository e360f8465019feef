"""The geometry of the page's plots, in percent of a plot's width and height.

The page draws them itself, so that their text keeps its size at any width and follows the theme.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecmetric.metrics import KEYS
from vecmetric.report.summary import Summary

_SCORE_BINS = 50
_LENGTH_GROUPS = 8


@dataclass(frozen=True)
class Axis:
    """A range with round ends, and at most five steps between its ticks."""

    ticks: np.ndarray

    @classmethod
    def around(cls, low: float, high: float) -> "Axis":
        high = high if high - low > 1e-6 else low + 1
        power = 10.0 ** math.floor(math.log10((high - low) / 5))
        for step in power * np.array([1, 2, 5, 10, 20]):
            first, last = math.floor(low / step), math.ceil(high / step)
            if last - first <= 5:
                break
        return cls(step * np.arange(first, last + 1))

    def place(self, values: Any) -> list[float]:
        """Where the values lie, from 0 to 100."""
        return np.interp(values, self.ticks[[0, -1]], [0, 100]).round(1).tolist()

    @property
    def labels(self) -> list[tuple[float, str]]:
        """Each tick's place and its text."""
        return list(zip(self.place(self.ticks), map("{:g}".format, self.ticks), strict=True))


def distributions(summary: Summary) -> dict[str, Any]:
    """For each system, a histogram of its segment scores, and their quartiles."""
    scores = summary.focus.scores
    top = float(np.quantile(scores, 0.995))  # TER has no upper bound.
    # A user's function has a scale of its own, such as 0 to 1.
    top = max(round(top), 100) if summary.focus.metric.key in KEYS else top
    axis = Axis.around(min(0, scores.min()), top)
    edges = np.linspace(axis.ticks[0], axis.ticks[-1], _SCORE_BINS + 1)
    counts = np.array([np.histogram(own.clip(edges[0], edges[-1]), edges)[0] for own in scores])
    return {
        "axis": axis,
        "heights": (100 * counts / counts.max()).round(1).tolist(),
        "quartiles": [axis.place(np.quantile(own, [0.25, 0.5, 0.75])) for own in scores],
        "medians": np.median(scores, axis=1).tolist(),
    }


def by_length(summary: Summary) -> dict[str, Any]:
    """For each system, the mean score of groups of segments of like length."""
    references = summary.references
    if references:
        side, texts = "reference", [references[i][0] for i in range(len(references))]
    elif summary.sources:
        side, texts = "source", summary.sources
    else:
        side, texts = "baseline's output", summary.outputs[0]
    lengths = np.array(list(map(len, texts)))
    count = min(_LENGTH_GROUPS, len(lengths) // 5 + 1)
    edges = np.quantile(lengths, np.arange(1, count) / count)
    _, groups, sizes = np.unique(
        edges.searchsorted(lengths), return_inverse=True, return_counts=True
    )
    mean_lengths = np.bincount(groups, lengths) / sizes
    means = np.array([np.bincount(groups, own) / sizes for own in summary.focus.scores])
    x, y = Axis.around(0, mean_lengths.max()), Axis.around(means.min(), means.max())
    lines = [list(zip(x.place(mean_lengths), y.place(own), strict=True)) for own in means]
    return {"side": side, "x": x, "y": y, "lines": lines}

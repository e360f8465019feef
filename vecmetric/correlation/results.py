"""What `correlate` returns: estimates with intervals and p-values, as a table or as JSON."""

import json
import math
import os
from dataclasses import asdict, dataclass, field
from itertools import groupby

import numpy as np

from vecmetric.correlation.evidence import Points
from vecmetric.correlation.measures import Measure

_ALPHA = 0.05
_CORRELATIONS = ("pearson", "spearman", "tau_b", "tau", "tau_wmt14", "system_pearson")
_TABLES = (
    {
        "pearson": "Pearson",
        "spearman": "Spearman",
        "tau_b": "tau-b",
        "tau": "tau",
        "pair_accuracy": "pair acc.",
        "distinct_pair_accuracy": "distinct acc.",
        "accuracy": "3-class acc.",
        "calibrated_accuracy": "acc_eq",
    },
    {
        "system_pearson": "system Pearson",
        "system_accuracy": "system acc.",
        "soft_pairwise_accuracy": "soft acc.",
    },
)


@dataclass(frozen=True)
class Estimate:
    """A statistic with its 95% interval, and the one-sided p that it exceeds each baseline's.

    What is undefined, or rests on too few segments, is `None` or left out of `p_values`.
    `worse_than` names the baselines that the statistic is significantly below.
    """

    value: float | None
    low: float | None
    high: float | None
    p_values: dict[str, float]
    beats_baselines: bool
    worse_than: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        if self.value is None:
            return "   n/a"
        if self.low is None or self.high is None:
            return f"{self.value:6.3f}"
        mark = "*" if self.beats_baselines else "†" if self.worse_than else ""
        return f"{self.value:6.3f} ±{(self.high - self.low) / 2:.3f}{mark}"


@dataclass(frozen=True)
class Agreement:
    """One metric on one language pair of one set of judgments, or its mean over several."""

    data: str
    language_pair: str
    judgments: int
    metric: str
    signature: str | None
    statistics: dict[str, Estimate]
    details: dict[str, float] = field(default_factory=dict)
    points: Points | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Correlations:
    """Print it for the table. Each of `rows` has its `statistics` by name."""

    rows: list[Agreement]

    def __str__(self) -> str:
        blocks = []
        for key, group in groupby(self.rows, lambda r: (r.data, r.language_pair, r.judgments)):
            rows = list(group)
            title = f"{', '.join(filter(None, key[:2]))}: {key[2]:,} judgments"
            tables = filter(None, (_table(rows, columns) for columns in _TABLES))
            blocks.append("\n".join([title, *tables]))
            if floor := rows[0].details.get("all_ties_accuracy"):
                blocks[-1] += f"\nCalling every pair a tie would give acc_eq {floor:.3f}."
        tested = (s.p_values for row in self.rows for s in row.statistics.values())
        if any(tested):
            blocks.append(
                "± is half the 95% interval. * is significantly better than every baseline, and\n"
                f"† significantly worse than at least one (one-sided p < {_ALPHA})."
            )
        return "\n\n".join(blocks)

    def to_json(self) -> str:
        """An array with one object for each of `rows`."""
        records = [
            {name: value for name, value in vars(row).items() if name != "points"}
            for row in self.rows
        ]
        return json.dumps(records, default=asdict, indent=1, ensure_ascii=False, allow_nan=False)

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw each metric against the human judgments, into a `.png`, `.svg` or `.pdf` file."""
        from vecmetric.correlation.plot import Chart, plot

        charts = []
        for row in self.rows:
            if row.points:
                values = {name: found.value for name, found in row.statistics.items()}
                charts.append(Chart(row.data, row.language_pair, row.metric, values, row.points))
        plot(charts, path)


def estimate(name: str, measure: Measure, baselines: dict[str, Measure]) -> Estimate:
    """The interval is the resamples' central 95%, moved so that their median is the value."""
    if math.isnan(measure.value):
        return Estimate(None, None, None, {}, False)
    spread = _defined(measure.resampled)
    if not len(spread):
        return Estimate(measure.value, None, None, {}, False)
    bounds = measure.value + np.quantile(spread, [0.025, 0.975]) - np.median(spread)
    low, high = np.clip(bounds, -1 if name in _CORRELATIONS else 0, 1).tolist()
    p_values, worse_than = {}, []
    for baseline, other in baselines.items():
        if len(gains := _defined(measure.resampled - other.resampled)):
            # Centred, the resampled gains show what chance does when the true gain is zero.
            chance, gain = gains - gains.mean(), measure.value - other.value
            p_values[baseline] = _p_value(chance, gain)
            if _p_value(-chance, -gain) < _ALPHA:
                worse_than.append(baseline)
    beats = bool(p_values) and len(p_values) == len(baselines) and max(p_values.values()) < _ALPHA
    return Estimate(measure.value, low, high, p_values, beats, worse_than)


def _p_value(chance: np.ndarray, observed: float) -> float:
    """(1 + resamples that reach `observed`, rounding error aside) / (1 + resamples)"""
    return (1 + int((chance >= observed - 1e-12).sum())) / (1 + len(chance))


def _defined(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _table(rows: list[Agreement], columns: dict[str, str]) -> str:
    names = [name for name in columns if name in rows[0].statistics]
    if not names:
        return ""
    cells = [["metric", *(f" {columns[name]}" for name in names)]]
    cells += [[row.metric, *(str(row.statistics[name]) for name in names)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + " ".join(map(str.ljust, line, widths)).rstrip() for line in cells)

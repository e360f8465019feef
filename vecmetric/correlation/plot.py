"""A grid of plots: one row for each set of judgments, one column for each metric."""

import os
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from vecmetric.atomic import replacing
from vecmetric.correlation.evidence import Points

_COLOUR = "#2b6cb0"
_HEADLINES = {
    "scores": ("pearson", "r"),
    "rankings": ("tau", "tau"),
    "systems": ("system_pearson", "r"),
}


class Chart(NamedTuple):
    """One metric on one set of judgments, with the values of its statistics by name."""

    data: str
    language_pair: str
    metric: str
    values: dict[str, float | None]
    points: Points


def plot_format(path: str | os.PathLike[str]) -> str:
    """The format that the file's name asks for."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise ValueError(f"cannot draw a plot in {path}: end its name in .png, .svg or .pdf")
    return kind


def plot(charts: list[Chart], path: str | os.PathLike[str]) -> None:
    kind = plot_format(path)
    groups = [list(group) for _, group in groupby(charts, lambda r: (r.data, r.language_pair))]
    columns = max(map(len, groups))
    figure = Figure(figsize=(3.6 * columns, 3.4 * len(groups)), layout="constrained")
    for band, group in zip(figure.subfigures(len(groups), squeeze=False).flat, groups, strict=True):
        title = ", ".join(filter(None, [Path(group[0].data).name, group[0].language_pair]))
        band.suptitle(title, parse_math=False, fontsize="medium", fontweight="bold")
        for column, row in enumerate(group, 1):
            axes = band.add_subplot(1, columns, column)
            key, symbol = _HEADLINES[row.points.kind]
            value = row.values[key]
            headline = "" if value is None else f": {symbol} = {value:.3f}"
            axes.set_title(row.metric + headline, parse_math=False, fontsize="medium")
            axes.spines[["top", "right"]].set_visible(False)
            (_gaps if row.points.kind == "rankings" else _scatter)(axes, row.points)
            if not row.points.higher_is_better:
                axes.invert_yaxis()  # Better is up, as the statistic in the title takes it.
    with replacing(path) as temporary:
        figure.savefig(temporary, format=kind, dpi=130)


def _scatter(axes: Any, points: Points) -> None:
    many = len(points.human) > 100
    style = {"s": 7, "alpha": min(0.5, 12 / len(points.human) ** 0.5)} if many else {"s": 24}
    axes.scatter(points.human, points.metric, color=_COLOUR, linewidths=0, rasterized=many, **style)
    axes.set(xlabel="human score", ylabel="metric score")


def _gaps(axes: Any, points: Points) -> None:
    axes.axhline(0, color="0.7", linewidth=0.8)
    axes.boxplot(
        [points.metric[points.human == label] for label in (-1, 0, 1)],
        showfliers=False,
        widths=0.5,
        medianprops={"color": _COLOUR, "linewidth": 2},
    )
    axes.set_xticks([1, 2, 3], ["second", "tie", "first"])
    axes.set(xlabel="human choice", ylabel="metric score, first minus second")

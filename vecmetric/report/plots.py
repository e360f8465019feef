"""The page's plots, each an SVG image in a data URL."""

import base64
import io
import warnings
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from vecmetric.metrics import KEYS
from vecmetric.report.summary import Summary

_SYSTEM, _BASELINE = "#2b6cb0", "#8a94a3"
_LENGTH_GROUPS = 8
_LONGEST_LABEL = 36
_STYLE: Any = {
    # Text stays text, for the browser to shape in any script; "$" does not start a formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.usetex": False,
    "svg.hashsalt": "vecmetric",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c5cbd3",
    "xtick.color": "#55606e",
    "ytick.color": "#55606e",
    "axes.labelcolor": "#55606e",
    "axes.axisbelow": True,
    "grid.color": "#e8ebef",
    "figure.constrained_layout.use": True,
}


@rc_context(_STYLE)
def distributions(summary: Summary) -> str:
    """A violin for each system's segment scores, with its quartiles."""
    scores = summary.focus.scores
    figure = Figure(figsize=(11, 0.7 + max(0.36 * len(scores), 1.5)))
    axes = figure.add_subplot()
    # A user's function has a scale of its own, such as 0 to 1.
    top = np.quantile(scores, 0.995)
    top = max(top, 100) if summary.focus.metric.key in KEYS else top
    bottom = min(0, scores.min())
    edges = np.linspace(bottom, top if top > bottom else bottom + 1, 51)
    counts = np.array([np.histogram(own.clip(max=edges[-1]), edges)[0] for own in scores])
    for system, own in enumerate(scores):
        colour, half = _SYSTEM if system else _BASELINE, 0.45 * counts[system] / counts.max()
        axes.stairs(
            system + half, edges, baseline=system - half, fill=True, color=colour, alpha=0.35
        )
        low, middle, high = np.quantile(own, [0.25, 0.5, 0.75])
        axes.plot([low, high], [system, system], color=colour, linewidth=3)
        axes.plot(middle, system, "o", color="white", markeredgecolor=colour, markersize=6)
    axes.set_yticks(range(len(scores)), map(_label, summary.names))
    axes.set(xlabel=f"{summary.focus.name} of a segment", ylim=(len(scores) - 0.4, -0.6))
    axes.margins(x=0.01)
    axes.grid(axis="x")
    return _data_url(figure)


@rc_context(_STYLE)
def by_length(summary: Summary) -> str:
    """A panel for each system: mean score by a segment's length, beside the baseline's."""
    references, scores = summary.references, summary.focus.scores
    if references:
        side, texts = "reference", [references[i][0] for i in range(len(references))]
    else:
        side, texts = (
            "source" if summary.sources else "baseline",
            summary.sources or summary.outputs[0],
        )
    lengths = np.array(list(map(len, texts)))
    count = min(_LENGTH_GROUPS, len(lengths) // 5 + 1)
    edges = np.quantile(lengths, np.arange(1, count) / count)
    _, groups, sizes = np.unique(
        edges.searchsorted(lengths), return_inverse=True, return_counts=True
    )
    x, *means = (np.bincount(groups, values) / sizes for values in (lengths, *scores))
    shown = range(1, len(scores)) or range(1)
    columns = min(len(shown), 3 if len(shown) in (5, 6, 9) else 5 if len(shown) > 12 else 4)
    rows = -(-len(shown) // columns)
    figure = Figure(figsize=(11, 0.4 + (2.6 if rows == 1 else 1.9) * rows))
    first = None
    for place, system in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, place, sharex=first, sharey=first)
        first = first or axes
        axes.plot(x, means[0], "o--", color=_BASELINE, markersize=3, linewidth=1.2)
        if system:
            axes.plot(x, means[system], "o-", color=_SYSTEM, markersize=3)
        axes.set_title(_label(summary.names[system], 130 // columns), fontsize=9)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.grid(axis="y")
    figure.supxlabel(f"characters in the {side}", fontsize=9, color="#55606e")
    figure.supylabel(f"mean {summary.focus.name}", fontsize=9, color="#55606e")
    return _data_url(figure)


def _label(name: str, longest: int = _LONGEST_LABEL) -> str:
    """Checkpoints' names differ at their ends."""
    return name if len(name) <= longest else f"{name[: longest // 3]}…{name[-2 * longest // 3 :]}"


def _data_url(figure: Figure) -> str:
    image = io.BytesIO()
    with warnings.catch_warnings():
        # The browser draws the text with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()

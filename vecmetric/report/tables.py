"""What the page's script needs for the ranking, the comparison of two systems and the groups."""

from typing import Any

import numpy as np

from vecmetric.report.summary import Column, Summary


def table_data(summary: Summary) -> dict[str, Any]:
    """Lists by system follow the order in which the systems were given."""
    return {
        "names": summary.names,
        "segments": len(summary.outputs[0]),
        "metrics": list(map(_metric_data, summary.columns)),
        "wins": summary.wins,
        "groups": list(summary.groups),
        "groupSizes": list(map(len, summary.groups.values())),
    }


def shortened(scores: np.ndarray, digits: int) -> list[Any]:
    """`scores` with `digits + 2` decimals, from which a browser prints what Python would print.

    Rounding twice would turn 12.3499 into 12.4, and JavaScript rounds 6.25 up where Python rounds
    it down. So each number is kept strictly within half a step of Python's printed value.
    """
    printed = np.reshape([round(score, digits) for score in scores.ravel().tolist()], scores.shape)
    reach = 0.49 * 10.0**-digits
    return scores.astype(float).clip(printed - reach, printed + reach).round(digits + 2).tolist()


def _metric_data(column: Column) -> dict[str, Any]:
    return {
        "name": column.name,
        "sign": column.sign,
        "digits": column.digits,
        "order": [system.index for system in column.ranking.systems],
        "totals": [system.score for system in column.results],
        "printed": [f"{system.score:z.{column.digits}f}" for system in column.results],
        "intervals": [f"{system.ci:.{column.digits}f}" for system in column.results],
        "ranks": [system.rank_range for system in column.results],
        "clusters": [system.cluster for system in column.results],
        "p": column.p_values.round(6).tolist(),
        "byGroup": shortened(column.group_scores, column.digits),
    }

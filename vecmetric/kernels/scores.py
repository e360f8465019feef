"""BLEU and chrF from rows of statistics, rounding at every step as sacreBLEU does."""

import math
import sys
from typing import Any

from vecmetric.kernels.jit import borrowing_kernel

_EPSILON = 1e-16
_SUM_COMPENSATES = sys.version_info >= (3, 12)


@borrowing_kernel
def bleu(
    rows: Any, halving: bool, floor: float, added: float, effective_order: bool, scores: Any
) -> None:
    """Smoothing is `exp` with `halving`, `floor` with `floor`, and `add-k` with `added`."""
    order = rows.shape[1] // 2 - 1
    for k in range(len(rows)):
        row = rows[k]
        logs = lost = 0.0
        divisor, orders, matched = 1.0, 0, False
        for n in range(order):
            matched |= row[2 + n] != 0
            extra = added if n else 0.0
            correct, total = row[2 + n] + extra, row[2 + order + n] + extra
            if total == 0:
                break
            if correct == 0 and halving:
                divisor *= 2
                precision = 100.0 / (divisor * total)
            else:
                precision = 100.0 * (correct if correct else floor) / total
            term = math.log(precision) if precision else -1e10
            # Neumaier's summation, which Python's `sum` uses from 3.12 on.
            larger, smaller = (logs, term) if abs(logs) >= abs(term) else (term, logs)
            logs += term
            lost += larger - logs + smaller
            orders += 1
        scores[k] = 0.0
        if matched and (effective_order or orders == order):
            brevity = math.exp(1 - row[1] / row[0]) if row[0] < row[1] else 1.0
            scores[k] = brevity * math.exp((logs + lost * _SUM_COMPENSATES) / orders)


@borrowing_kernel
def chrf(rows: Any, beta_squared: float, smoothing: bool, scores: Any) -> None:
    order = rows.shape[1] // 3
    for k in range(len(rows)):
        smoothed = precisions = recalls = 0.0
        orders = 0
        for n in range(0, 3 * order, 3):
            in_hypothesis, in_reference, matches = rows[k, n], rows[k, n + 1], rows[k, n + 2]
            precision = matches / in_hypothesis if in_hypothesis > 0 else _EPSILON
            recall = matches / in_reference if in_reference > 0 else _EPSILON
            if smoothing:
                below = beta_squared * precision + recall
                smoothed += (1 + beta_squared) * precision * recall / below if below else _EPSILON
            elif in_hypothesis > 0 and in_reference > 0:
                precisions, recalls, orders = precisions + precision, recalls + recall, orders + 1
        scores[k] = 100 * smoothed / order
        if precisions:
            precision, recall = precisions / orders, recalls / orders
            below = beta_squared * precision + recall
            scores[k] = 100 * ((1 + beta_squared) * precision * recall / below)

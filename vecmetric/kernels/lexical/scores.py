"""BLEU and chrF from rows of statistics, rounding at every step as sacreBLEU does."""

import math
import sys
from typing import Any

from vecmetric.kernels.jit import kernel

_EPSILON = 1e-16  # sacreBLEU's stand-in for an undefined precision or recall in chrF.
_LOG_ZERO = -1e10  # Stands for log(0) as in sacreBLEU: low enough to make the score 0.
_SUM_COMPENSATES = sys.version_info >= (3, 12)


@kernel
def bleu(
    rows: Any, halving: bool, floor: float, added: float, effective_order: bool, scores: Any
) -> None:
    """BLEU = min(1, exp(1 - reference length / length)) * exp(mean(log(precision[n]))).

    `halving`, `floor` and `added` choose sacreBLEU's `exp`, `floor` and `add-k` smoothing.
    """
    order = rows.shape[1] // 2 - 1
    for k in range(len(rows)):
        row = rows[k]
        log_sum = compensation = 0.0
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
            term = math.log(precision) if precision else _LOG_ZERO
            # Neumaier's summation, which Python's `sum` uses from 3.12 on.
            larger, smaller = (log_sum, term) if abs(log_sum) >= abs(term) else (term, log_sum)
            log_sum += term
            compensation += larger - log_sum + smaller
            orders += 1
        scores[k] = 0.0
        if matched and (effective_order or orders == order):
            brevity = math.exp(1 - row[1] / row[0]) if row[0] < row[1] else 1.0
            scores[k] = brevity * math.exp((log_sum + compensation * _SUM_COMPENSATES) / orders)


@kernel
def chrf(rows: Any, beta_squared: float, smoothing: bool, scores: Any) -> None:
    """chrF = (1 + beta²) P R / (beta² P + R), where P and R are means over the n-gram orders."""
    order = rows.shape[1] // 3
    for k in range(len(rows)):
        smoothed = precisions = recalls = 0.0
        orders = 0
        for n in range(0, 3 * order, 3):
            in_hypothesis, in_reference, matches = rows[k, n], rows[k, n + 1], rows[k, n + 2]
            precision = matches / in_hypothesis if in_hypothesis > 0 else _EPSILON
            recall = matches / in_reference if in_reference > 0 else _EPSILON
            if smoothing:
                divisor = beta_squared * precision + recall
                product = (1 + beta_squared) * precision * recall
                smoothed += product / divisor if divisor else _EPSILON
            elif in_hypothesis > 0 and in_reference > 0:
                precisions, recalls, orders = precisions + precision, recalls + recall, orders + 1
        scores[k] = 100 * smoothed / order
        if precisions:
            precision, recall = precisions / orders, recalls / orders
            divisor = beta_squared * precision + recall
            scores[k] = 100 * ((1 + beta_squared) * precision * recall / divisor)

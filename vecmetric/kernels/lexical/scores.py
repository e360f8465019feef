"""The metrics' formulas. Those of BLEU and chrF round at every step as sacreBLEU does."""

import math
import sys
from typing import Any

from vecmetric.kernels.jit import kernel, subroutine

BLANK, DIFFERENT, COPY = range(3)  # What a pair of texts can be to `vote`.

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


@subroutine
def f_score(matches: int, length: int, reference_length: int, recall_weight: float) -> float:
    """F = PR / (w P + (1 - w) R) = matches / ((1 - w) length + w reference_length), from 0 to 1.

    w is `recall_weight`.
    """
    return matches / (length + recall_weight * (reference_length - length)) if matches else 0.0


@kernel
def meteor(counts: Any, alpha: float, beta: float, gamma: float, rows: Any) -> None:
    """METEOR = F * (1 - gamma * (chunks / matches) ** beta), as rows `[score, 1]`.

    `counts` comes from `matching.match_counts`.
    """
    for k in range(len(counts)):
        matches, chunks = counts[k, 0], counts[k, 1]
        penalty = gamma * (chunks / max(matches, 1)) ** beta
        rows[k, 0] = 100 * f_score(matches, counts[k, 2], counts[k, 3], alpha) * (1 - penalty)
        rows[k, 1] = 1


@kernel
def vote(scores: Any, higher_is_better: Any, weights: Any, relations: Any, rows: Any) -> None:
    """Rows `[100 * sum(weight * vote) / sum(weight), 1, *votes]` from `(voters, pairs)` scores.

    A vote runs from 0 to 1. Whatever the voters say, a pair whose relation is `COPY` gets every
    vote, and a `BLANK` one gets none. Negative weights give 100 minus the score.
    """
    for k in range(len(rows)):
        total = total_weight = 0.0
        for voter in range(len(weights)):
            share = scores[voter, k] / 100
            share = min(max(share if higher_is_better[voter] else 1 - share, 0.0), 1.0)
            if relations[k] != DIFFERENT:
                share = 1.0 if relations[k] == COPY else 0.0
            rows[k, 2 + voter] = share
            total += weights[voter] * share
            total_weight += weights[voter]
        mean = total / total_weight if total_weight > 0 else 1 - total / total_weight
        rows[k, 0], rows[k, 1] = 0.0 if relations[k] == BLANK else 100 * mean, 1

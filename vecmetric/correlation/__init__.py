"""Judging metrics against people."""

from vecmetric.correlation.judging import correlate, correlate_systems
from vecmetric.correlation.statistics import (
    accuracy,
    calibrated_accuracy,
    pair_accuracy,
    pearson,
    soft_pairwise_accuracy,
    spearman,
    tau,
    tau_b,
    tau_wmt14,
)

__all__ = [
    "accuracy",
    "calibrated_accuracy",
    "correlate",
    "correlate_systems",
    "pair_accuracy",
    "pearson",
    "soft_pairwise_accuracy",
    "spearman",
    "tau",
    "tau_b",
    "tau_wmt14",
]

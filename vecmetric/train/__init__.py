"""Fits the vector metrics to judgments. Only the submodules that learn by gradient import torch."""

from vecmetric.train.examples import Examples
from vecmetric.train.options import Options

__all__ = ["Examples", "Options"]

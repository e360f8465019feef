"""Compiles the functions of `equations` for single numbers, so that kernels can call them."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from vecmetric.formulas import equations
from vecmetric.kernels.jit import subroutine


@subroutine
def _relu(x: float) -> float:
    return max(x, 0.0)


@subroutine
def _at_most(x: float, limit: float) -> float:
    return min(x, limit)


@subroutine
def _softplus(x: float) -> float:
    """In float32, and without `log1p`, which is slow and would change the result by under 1e-7."""
    return max(x, 0.0) + np.log(np.float32(1) + np.exp(np.float32(-abs(x))))


# What the equations call, in place of the functions of `arrays` that have these names.
_OPERATIONS = {
    "relu": _relu,
    "at_most": _at_most,
    "softplus": _softplus,
    "exp": np.exp,
    "log": np.log,
}


def for_numbers(equation: Callable[..., Any]) -> Any:
    """A function of `equations`, as a subroutine."""
    return subroutine(FunctionType(equation.__code__, {**vars(equations), **_OPERATIONS}))

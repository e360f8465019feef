"""What `precision="fast"` means on each device, and an encoder's layers in that arithmetic."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vecmetric.backends import bert, int8
from vecmetric.backends.device import device_kind

# cuBLAS chooses its order of summation by a product's shape, and rounding to bfloat16 magnifies
# the difference. With one fixed count of rows, a token's result does not depend on its batch.
_BFLOAT16_ROWS = 4096


def choose_arithmetic(precision: str, device: str | None) -> str:
    """`int8`, `bfloat16` or `float32`. A signature needs this, so it must not start CUDA."""
    kind = device_kind(device) if precision == "fast" else None
    if kind == "cpu" and int8.SUPPORTED:
        return "int8"
    return "bfloat16" if kind == "cuda" else "float32"


def load_layers(
    weights: Iterable[tuple[str, Tensor]],
    arithmetic: str,
    device: torch.device,
    statistics: Callable[[], dict[str, np.ndarray]],
) -> tuple[bert.Weights, bert.Linear]:
    """What `bert.hidden_states` needs, from what `bert.read_weights` gives.

    Only the linear layers leave float32. `statistics` is called for those of `int8.load_layers`.
    """
    if arithmetic == "int8":
        return int8.load_layers(weights, statistics())
    halved = arithmetic == "bfloat16"
    placed = {
        name: (weight.bfloat16() if halved and bert.is_linear(name) else weight).to(device)
        for name, weight in weights
    }
    return placed, partial(_bfloat16_linear if halved else bert.plain_linear, placed)


def _bfloat16_linear(weights: bert.Weights, x: Tensor, name: str) -> Tensor:
    weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    padded = functional.pad(x.bfloat16(), (0, 0, 0, -len(x) % _BFLOAT16_ROWS))
    y = padded.new_empty((len(padded), len(weight)))
    for rows, out in zip(padded.split(_BFLOAT16_ROWS), y.split(_BFLOAT16_ROWS), strict=True):
        torch.addmm(bias, rows, weight.T, out=out)
    return y[: len(x)]

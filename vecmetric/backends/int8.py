"""Linear layers in 8-bit integers, which x86 processors multiply at least twice as fast."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from vecmetric.backends import bert

SUPPORTED = torch.backends.mkldnn.is_available() and (
    torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
)
_LARGEST = 127
_ZERO_POINT = 128
_BLOCK = 32  # Inputs that are rotated together. Twice as many cut the error by only 4% more.
_LEAST_SPREAD = 0.1  # Of the median, so that an input that is rarely active is not blown up.
# Smoothed inputs are whole numbers of about this size. Their sums in the rotation are then exact,
# in whatever order a batch's size has them added.
_WHOLE_UNIT = 512
# Errors of rounding that lie along the inputs' main directions shift all scores alike. Three
# quarters of that shift come from the layers that feed attention, so only they get directions.
_DIRECTIONS, _DIRECTED_PART = 16, ".attend"
_HALVINGS = 5  # The last 1/32 of the columns is rounded with nothing left to make up for it.
_RIDGE = 0.1  # Of an input's mean variance: keeps the weights from moving far for a small gain.
_ROW_STEP = 16  # oneDNN compiles and keeps a kernel for each count of rows, so counts are rounded.


class Int8Linear:
    """`x @ weight.T + bias`, with a scale for each token and each output.

    No scale comes from the batch, so a token's result does not depend on the others.

    A few of an encoder's inputs and weights are far larger than the rest, and would leave those
    only a few levels. Given the usual `centre` and `spread` of each input, part of that range is
    moved into the weights, as in SmoothQuant (Xiao and others, 2023). A block-diagonal Hadamard
    matrix H then shares each value that is still large among its neighbours, as in QuaRot
    (Ashkboos and others, 2024). With H @ H = block size:

        x @ W.T = ((x - centre) / s @ H) @ (W * s @ H).T / block size + centre @ W.T
        s = sqrt(spread / rms(W))

    `statistics` has the rows `centre` and `spread`, and then any main directions of the inputs.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None = None, statistics: Tensor | None = None
    ) -> None:
        self._bias = bias
        self._smoothing: tuple[Tensor, Tensor] | None = None
        self._hadamard = _hadamard(math.gcd(_BLOCK, weight.shape[1]))
        if statistics is not None:
            centre, spread, directions = statistics[0], statistics[1], statistics[2:]
            s = _smoothing(weight, spread)
            self._bias = weight @ centre + (0 if bias is None else bias)
            self._smoothing, weight = (centre, 1 / s), weight * s
        weight = self._rotate(weight)
        steps = _weight_steps(weight)
        weight.mul_(1 / steps)
        if statistics is not None and len(directions) and weight.shape[1] % (2 << _HALVINGS) == 0:
            variance = len(self._hadamard) * (spread / s).square().mean()
            _round_with_feedback(weight, self._rotate(directions / s) / variance.sqrt())
        integers = weight.round_().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(integers, None)
        self._scales = steps[:, 0] / len(self._hadamard)
        self._zeros = torch.zeros_like(self._scales, dtype=torch.long)

    def __call__(self, x: Tensor) -> Tensor:
        if self._smoothing:
            centre, factor = self._smoothing
            x = (x - centre).mul_(factor).round_()
        x = self._rotate(x)
        steps = _steps(x)
        levels = x.new_zeros((len(x) + -len(x) % _ROW_STEP, x.shape[1]), dtype=torch.uint8)
        levels[: len(x)] = x.mul_(1 / steps).add_(_ZERO_POINT + 0.5).to(torch.int16)
        weights = self._packed, self._scales, self._zeros
        y = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, _ZERO_POINT, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        y = y[: len(x)].mul_(steps)
        return y if self._bias is None else y.add_(self._bias)

    def _rotate(self, x: Tensor) -> Tensor:
        return (x.reshape(-1, len(self._hadamard)) @ self._hadamard).view(x.shape)


def _smoothing(weight: Tensor, spread: Tensor) -> Tensor:
    """The `s` of `Int8Linear`, times the constant that gives the inputs a size of `_WHOLE_UNIT`."""
    spread = spread + _LEAST_SPREAD * spread.median() + 1e-12
    s = (spread / (weight.square().mean(dim=0).sqrt() + 1e-12)).sqrt()
    return s * (spread / s).median() / _WHOLE_UNIT


def _hadamard(size: int) -> Tensor:
    """Sylvester's symmetric matrix of 1 and -1, for a power of two."""
    signs = np.bitwise_count(np.arange(size)[:, None] & np.arange(size)) % 2
    return torch.from_numpy(1 - 2 * signs.astype(np.float32))


def _steps(x: Tensor) -> Tensor:
    """`(rows, 1)`: the steps at which each row's values fit a signed byte."""
    largest = torch.maximum(x.amax(dim=1, keepdim=True), -x.amin(dim=1, keepdim=True))
    return (largest / _LARGEST).clamp_(min=1e-30)


def _weight_steps(weight: Tensor) -> Tensor:
    """`_steps` at which the sum of each pair of neighbours fits too.

    Without VNNI, a processor adds two neighbouring products of a byte and a weight in 16 bits,
    where 255 * 128 just fits. Every processor keeps this limit, to get the same integers.
    """
    if weight.shape[1] % 2:
        return 2 * _steps(weight)
    return torch.maximum(_steps(weight), _steps(weight[:, ::2] + weight[:, 1::2]))


def _round_with_feedback(weight: Tensor, directions: Tensor) -> None:
    """Rounds `weight` in place, so that its error is small along the rows of `directions`.

    As in GPTQ (Frantar and others, 2023), the columns not yet rounded make up for the error e so
    far: with U as their part of the directions, they move by `-e @ inverse(U @ U.T + ridge) @ U`.
    Each step rounds half of those that are left.
    """
    error = weight.new_zeros((len(weight), len(directions)))
    ridge = _RIDGE * torch.diag(directions.new_ones(len(directions)))
    for halving in range(_HALVINGS + 1):
        count = weight.shape[1] // 2 if halving < _HALVINGS else weight.shape[1]
        rounded = weight[:, :count].round().clamp_(-_LARGEST, _LARGEST)
        if halving:  # A pair that has moved may have passed the limit of `_weight_steps`.
            rounded[:, 1::2].clamp_(-_LARGEST - rounded[:, ::2], _LARGEST - rounded[:, ::2])
        error.addmm_(rounded - weight[:, :count], directions[:, :count].T)
        weight[:, :count] = rounded
        weight, directions = weight[:, count:], directions[:, count:]
        move = error @ torch.linalg.solve(directions @ directions.T + ridge, directions)
        weight -= move
        error -= move @ directions.T


def load_layers(
    weights: Iterable[tuple[str, Tensor]], statistics: dict[str, np.ndarray]
) -> tuple[bert.Weights, bert.Linear]:
    """The weights that stay in float32, and the linear layers, from what `bert.read_weights` gives.

    `statistics` are those of `measure_inputs`.
    """
    kept: bert.Weights = {}
    layers = {}
    for name, weight in weights:
        if bert.is_linear_weight(name):
            part = name.removesuffix(".weight")
            usual = torch.from_numpy(statistics[part])
            layers[part] = Int8Linear(weight, kept[f"{part}.bias"], usual)
        else:
            kept[name] = weight
    return kept, lambda x, part: layers[part](x)


def measure_inputs(
    weights: bert.Weights, run: Callable[[bert.Linear], Iterator[object]]
) -> dict[str, np.ndarray]:
    """For each linear layer, the `statistics` of `Int8Linear`.

    They are the mean and standard deviation of its inputs and, for some layers, the principal axes
    of the smoothed inputs, each as long as the standard deviation along it.
    `run` is a forward pass over one batch, through the float32 layers that it is given.
    """
    found = {}

    def record(x: Tensor, name: str) -> Tensor:
        rows = [x.mean(dim=0), x.std(dim=0)]
        if name.endswith(_DIRECTED_PART):
            s = _smoothing(weights[f"{name}.weight"], rows[1])
            variances, axes = torch.linalg.eigh((x / s).T.cov())  # In ascending order.
            rows.extend((axes * variances.relu().sqrt()).T[-_DIRECTIONS:] * s)
        found[name] = torch.stack(rows).numpy()
        return bert.plain_linear(weights, x, name)

    for _ in run(record):
        pass
    return found

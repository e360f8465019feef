"""Linear layers in 8-bit integers, which x86 processors multiply at least twice as fast."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from vecmetric.backends import bert

SUPPORTED = torch.backends.mkldnn.is_available() and (
    torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
)
# AVX2 adds two products of a byte and a weight in 16 bits, and 2 * 255 * 63 just fits. Every
# processor keeps this limit, so that all of them get the same integers.
_LARGEST_WEIGHT = 63
_MIDDLE = 128
_GELU_ZERO = 16  # GELU's outputs are hardly ever negative, so most of the 256 levels lie above 0.
_ROW_STEP = 16  # oneDNN compiles and keeps a kernel for each count of rows, so counts are rounded.


class Int8Linear:
    """`x @ weight.T + bias`, with a scale for each token and each output.

    No scale comes from the batch, so a token's result does not depend on the others.

    A few dimensions of an encoder's states are far larger than the rest, and would leave those
    only a few levels. Given the usual `centre` and `spread` of each input, part of that range is
    moved into the weights, as in SmoothQuant (Xiao and others, 2023):

        x @ W.T = ((x - centre) / s) @ (W * s).T + centre @ W.T,   s = sqrt(spread / rms(W))
    """

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None = None,
        statistics: Tensor | None = None,
        zero_point: int = _MIDDLE,
    ) -> None:
        self._bias, self._zero_point = bias, zero_point
        self._smoothing: tuple[Tensor, Tensor] | None = None
        if statistics is not None:
            centre, spread = statistics
            s = (spread / weight.square().mean(dim=0).sqrt()).sqrt()
            self._bias = weight @ centre + (0 if bias is None else bias)
            self._smoothing, weight = (1 / s, -centre / s), weight * s
        self._scales = weight.abs().amax(dim=1).clamp(min=1e-12) / _LARGEST_WEIGHT
        integers = (weight / self._scales[:, None]).round_().to(torch.int8).contiguous()
        self._packed = torch.ops.onednn.qlinear_prepack(integers, None)
        self._zeros = torch.zeros_like(self._scales, dtype=torch.long)

    def __call__(self, x: Tensor) -> Tensor:
        if self._smoothing:
            factor, shift = self._smoothing
            x = torch.addcmul(shift, x, factor)
        zero = self._zero_point
        high, low = x.amax(dim=1, keepdim=True), x.amin(dim=1, keepdim=True)
        step = torch.maximum(high / (255 - zero), low / -zero).clamp_(min=1e-30)
        levels = x.new_zeros((len(x) + -len(x) % _ROW_STEP, x.shape[1]), dtype=torch.uint8)
        levels[: len(x)] = (x / step).add_(zero + 0.5).to(torch.int32)
        weights = self._packed, self._scales, self._zeros
        y = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, zero, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        y = y[: len(x)] * step
        return y if self._bias is None else y.add_(self._bias)


def load_layers(
    weights: Iterable[tuple[str, Tensor]], statistics: dict[str, np.ndarray]
) -> tuple[bert.Weights, bert.Linear]:
    """The weights that stay in float32, and the linear layers, from what `bert.read_weights` gives.

    `statistics` has the centre and spread of each linear layer's inputs.
    """
    kept, layers = {}, {}
    for name, weight in weights:
        part = name.removesuffix(".weight")
        if not bert.is_linear_weight(name):
            kept[name] = weight
        elif part.endswith(".shrink"):
            layers[part] = Int8Linear(weight, kept[f"{part}.bias"], zero_point=_GELU_ZERO)
        else:  # Only the layers that read a layer norm's output meet the very large dimensions.
            usual = None if part.endswith(".mix") else torch.from_numpy(statistics[part])
            layers[part] = Int8Linear(weight, kept[f"{part}.bias"], usual)
    return kept, lambda x, part: layers[part](x)

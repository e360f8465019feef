"""Low-rank adapters: the encoder runs on each batch anew, with gradients into its weights."""

import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vecmetric.backends import Embedded, bert
from vecmetric.backends.device import choose_device
from vecmetric.backends.encoder import EncoderBackend, adapter_factors
from vecmetric.backends.entries import ADAPTER_PREFIX as PREFIX
from vecmetric.backends.entries import adapters_among
from vecmetric.backends.int8 import Int8Linear
from vecmetric.formulas.arrays import Parameters, take

FIXED = (f"{PREFIX}scale.",)
_SAMPLE_TEXTS = 400  # Enough to estimate the mean and principal axes of the states.
_SIZE_STEP = 256  # oneDNN compiles and keeps a kernel for each size of batch, so sizes are rounded.
_RARE_INPUT = 0.3  # Of the median size, added so that an input that is nearly always 0 stays small.
_RESIDUAL_GAIN = 0.5  # The layers that add to the residual stream have smaller outputs to change.


class _FrozenProduct(torch.autograd.Function):
    """A linear layer whose weights do not learn, in 8-bit integers both ways."""

    @staticmethod
    def forward(context: Any, x: Tensor, layer: Callable, transposed: Callable) -> Tensor:
        context.transposed = transposed
        return layer(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return context.transposed(gradient), None, None


class _Frozen(NamedTuple):
    """The encoder without its adapters."""

    weights: bert.Weights
    linear: bert.Linear
    transposed: dict[str, Int8Linear]
    """For the backward pass of each adapted layer that runs in 8-bit integers."""
    shapes: dict[str, torch.Size]
    """`(outputs, inputs)` of each adapted layer."""


class AdaptedEncoder:
    """An encoder whose linear layers are `W x + up @ down @ (scale * x)`, for learned `up`, `down`.

    The fixed `scale` brings the inputs to one size, where their sizes are known, so that the few
    very large ones do not decide every step.
    """

    def __init__(self, backend: EncoderBackend, bfloat16: bool = False) -> None:
        self.device = choose_device(backend.device)
        self._bfloat16 = bfloat16
        self.backend = backend.adapted({})
        if bfloat16 or self.device.type != "cpu":  # Training has bfloat16 only by autocast.
            self.backend.precision = "float32"
        entry = backend.entry
        layers = range(entry.first_adapted, entry.head_layers[-1])
        self._parts = [f"{layer}.{part}" for layer in layers for part in bert.LINEAR_PARTS]

    def start(self, rng: np.random.Generator, rank: int) -> Parameters:
        """Adapters that change nothing yet."""
        adapters, statistics = {}, self.backend.input_statistics()
        for part, (outputs, inputs) in self._frozen.shapes.items():
            adapters[f"{PREFIX}{part}.down"] = rng.normal(0, inputs**-0.5, (rank, inputs))
            adapters[f"{PREFIX}{part}.up"] = np.zeros((outputs, rank))
            if part in statistics:
                size = np.hypot(*statistics[part][:2])  # The root mean square.
                gain = _RESIDUAL_GAIN if part.endswith(("mix", "shrink")) else 1
                adapters[f"{PREFIX}scale.{part}"] = gain / (size + _RARE_INPUT * np.median(size))
        return adapters

    def embed(self, parameters: Parameters, texts: list[str]) -> Embedded:
        """These texts, with vectors that are a function of the adapters among `parameters`."""
        adapters = adapters_among(parameters)
        weights, frozen, transposed, _ = self._frozen
        ids, sentences, rows, offsets = self.backend.distinct_sentences(texts)
        count = len(ids)
        if self._bfloat16:  # A filler rounds the batch up, with two special tokens a sentence.
            ids = np.pad(ids, (0, -(count + 2 * len(sentences) + 1) % _SIZE_STEP + 1))
            sentences = np.append(sentences, len(ids))

        def linear(x: Tensor, name: str) -> Tensor:
            if name in transposed:
                y = _FrozenProduct.apply(x, lambda x: frozen(x, name), transposed[name])
            else:
                y = frozen(x, name)
            if f"{name}.down" not in adapters:
                return y
            up, down = adapter_factors(adapters, name)
            return torch.addmm(y, x @ down.T, up.T)

        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16):
            batches = self.backend.states(weights, linear, ids, sentences, budget=sys.maxsize)
            places, states = zip(*batches, strict=True)
        vectors = take(torch.cat(states), np.argsort(np.concatenate(places))[:count])
        return Embedded(vectors, rows, offsets)

    @cached_property
    def _frozen(self) -> _Frozen:
        in_int8, transposed, shapes = self.backend.arithmetic == "int8", {}, {}

        def read() -> Iterator[tuple[str, Tensor]]:
            for name, weight in self.backend.read_weights():
                if (part := name.removesuffix(".weight")) in self._parts:
                    shapes[part] = weight.shape
                    if in_int8:
                        transposed[part] = Int8Linear(weight.T)
                yield name, weight

        weights, linear = self.backend.load_layers(read())
        if self._bfloat16:
            weights |= {n: w.bfloat16() for n, w in weights.items() if bert.is_linear_weight(n)}
        return _Frozen(weights, linear, transposed, shapes)


class Adapting:
    """The training texts, to be encoded anew at each step. `offsets` counts their tokens."""

    def __init__(self, backend: Any, texts: list[str], bfloat16: bool) -> None:
        self.encoder, self._texts = AdaptedEncoder(backend, bfloat16), texts
        self.offsets = backend.pretrained.subwords.encode(texts, lowercase=False)[1]

    def sample(self, texts: np.ndarray) -> Embedded:
        """Some of these texts, embedded without adapters."""
        chosen = texts[:: 1 + len(texts) // _SAMPLE_TEXTS]
        temporary = self.encoder.backend.adapted({})  # Its weights go with it.
        return temporary.embed([self._texts[i] for i in chosen])

    def embed(self, parameters: Parameters, texts: np.ndarray) -> Embedded:
        return self.encoder.embed(parameters, [self._texts[i] for i in texts])

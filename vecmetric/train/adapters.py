"""Low-rank adapters: the encoder runs on each batch anew, with gradients into its weights."""

import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from vecmetric.backends import Embedded, bert
from vecmetric.backends.base import ragged_take
from vecmetric.backends.device import choose_device
from vecmetric.formulas.arrays import Parameters, take
from vecmetric.train.options import Options

_FIRST_LAYER = 2  # Lower layers stay as they are, and need no backward pass.
_SAMPLE_TEXTS = 400  # Enough to estimate the mean and principal axes of the states.
_SIZE_STEP = 256  # oneDNN compiles and keeps a kernel for each size of batch, so sizes are rounded.


class Adapting:
    """The training texts, and an encoder whose adapters are the parameters that start `prefix`."""

    def __init__(
        self, backend: Any, layers: Sequence[int], texts: list[str], prefix: str, options: Options
    ) -> None:
        self.device = choose_device(backend.device)
        self.prefix = prefix
        self._backend, self._texts, self._options = backend.adapted(layers, {}), texts, options
        self._ids, self.offsets, self._starts = backend.pretrained.subwords.encode_sentences(texts)

    @cached_property
    def _weights(self) -> bert.Weights:
        weights = {}
        for name, weight in self._backend.read_weights():
            halved = self._options.bfloat16 and name.endswith(".weight") and weight.ndim == 2
            weights[name] = weight.to(self.device, torch.bfloat16 if halved else torch.float32)
        return weights

    def sample(self, texts: np.ndarray) -> Embedded:
        """Some of these texts, embedded without adapters."""
        chosen = texts[:: 1 + len(texts) // _SAMPLE_TEXTS]
        temporary = self._backend.adapted(self._backend.layers, {})  # Its weights go with it.
        return temporary.embed([self._texts[i] for i in chosen])

    def start(self, rng: np.random.Generator) -> Parameters:
        """Adapters that change nothing yet."""
        rank, adapters = self._options.adapter_rank, {}
        for layer in range(_FIRST_LAYER, self._backend.layers[-1]):
            for part in bert.LINEAR_PARTS:
                outputs, inputs = self._weights[f"{layer}.{part}.weight"].shape
                name = f"{self.prefix}{layer}.{part}"
                adapters[f"{name}.down"] = rng.normal(0, inputs**-0.5, (rank, inputs))
                adapters[f"{name}.up"] = np.zeros((outputs, rank))
        return adapters

    def embed(self, parameters: Parameters, texts: np.ndarray) -> Embedded:
        """These texts, with vectors that are a function of the adapters."""
        adapters = {
            name.removeprefix(self.prefix): tensor
            for name, tensor in parameters.items()
            if name.startswith(self.prefix)
        }
        tokens, offsets = ragged_take(self.offsets, texts)
        # A filler text rounds the batch up, counting two special tokens for each sentence.
        filler = -(len(tokens) + 2 * self._starts[tokens].sum() + 3) % _SIZE_STEP + 1
        ids = np.pad(self._ids[tokens], (0, filler))
        starts = np.append(self._starts[tokens], np.arange(filler) == 0)
        sentences, weights = np.append(starts.nonzero()[0], len(ids)), self._weights

        def linear(x: torch.Tensor, name: str) -> torch.Tensor:
            y = bert.plain_linear(weights, x, name)
            if f"{name}.down" not in adapters:
                return y
            return torch.addmm(y, x @ adapters[f"{name}.down"].T, adapters[f"{name}.up"].T)

        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._options.bfloat16):
            batches = self._backend.states(weights, linear, ids, sentences, budget=sys.maxsize)
            places, states = zip(*batches, strict=True)
        vectors = take(torch.cat(states), np.argsort(np.concatenate(places))[: len(tokens)])
        return Embedded(vectors, np.arange(len(tokens)), offsets)

"""Low-rank adapters: `accurate` encodes each batch anew, with gradients into its weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from vecmetric.backends import Embedded
from vecmetric.backends.base import ragged_take
from vecmetric.backends.device import choose_device
from vecmetric.backends.minilm import ADAPTABLE
from vecmetric.formulas.arrays import Parameters, take
from vecmetric.train.options import Options

_FIRST_LAYER = 2  # Lower layers stay as they are, and need no backward pass.
_SAMPLE_TEXTS = 400
_SIZE_STEP = 256


class Adapting:
    """The training texts, and an encoder whose adapters are the parameters that start `prefix`."""

    def __init__(
        self, backend: Any, layers: Sequence[int], texts: list[str], prefix: str, options: Options
    ) -> None:
        self.device = choose_device(backend.device)
        self.prefix = prefix
        self._backend, self._texts, self._options = backend.adapted(layers, {}), texts, options
        self._ids, self.offsets, self._starts = backend.pretrained.subwords.encode_sentences(texts)
        base = self._backend.base_weights()
        self._weights = {name: weight.to(self.device) for name, weight in base.items()}
        if options.bfloat16:
            matrices = [name for name in base if name.endswith(".weight") and base[name].ndim == 2]
            self._weights |= {name: self._weights[name].bfloat16() for name in matrices}

    def sample(self, texts: np.ndarray) -> Embedded:
        """Some of these texts, embedded without adapters."""
        chosen = texts[:: 1 + len(texts) // _SAMPLE_TEXTS]
        return self._backend.embed([self._texts[i] for i in chosen])

    def start(self, rng: np.random.Generator) -> Parameters:
        """Adapters that change nothing yet."""
        rank, adapters = self._options.adapter_rank, {}
        for layer in range(_FIRST_LAYER, self._backend.layers[-1]):
            for part in ADAPTABLE:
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
        # A filler text rounds the batch up: oneDNN compiles, and keeps, a kernel for each size.
        filler = -(len(tokens) + 2 * self._starts[tokens].sum() + 3) % _SIZE_STEP + 1
        ids = np.pad(self._ids[tokens], (0, filler))
        starts = np.append(self._starts[tokens], np.arange(filler) == 0)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._options.bfloat16):
            batches = self._backend.states(self._weights | adapters, ids, starts, 3 * len(ids))
            places, states = zip(*batches, strict=True)
        vectors = take(torch.cat(states), np.argsort(np.concatenate(places))[: len(tokens)])
        return Embedded(vectors, np.arange(len(tokens)), offsets)

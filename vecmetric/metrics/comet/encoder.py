"""COMET's sentence embedding: an encoder's hidden states, mixed over layers and then pooled."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.resources import files

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load, save
from torch import Tensor
from torch.nn import functional

from vecmetric.atomic import replacing
from vecmetric.backends import bert, int8
from vecmetric.backends.arithmetic import load_layers
from vecmetric.backends.batching import batches
from vecmetric.backends.gpu_memory import within_memory
from vecmetric.backends.hashes import cache_folder, joined
from vecmetric.metrics.comet.checkpoint import Checkpoint
from vecmetric.metrics.comet.tokens import Ids, Tokens
from vecmetric.version import __version__

_EPSILON = 1e-12  # COMET's, when it standardises a layer.


class Encoder:
    """A checkpoint's encoder on `device`. Layers above the last one that counts are never run."""

    def __init__(
        self, checkpoint: Checkpoint, tokens: Tokens, device: torch.device, arithmetic: str
    ) -> None:
        self._checkpoint, self._tokens, self._device = checkpoint, tokens, device
        settings = checkpoint.settings
        self._mixture = _mixture(checkpoint)
        self._depth = max(self._mixture, default=0)
        self._standardises = (
            settings.layer_norm and settings.layer == "mix" and settings.pool != "default"
        )
        self._table = checkpoint.tensor("encoder.model.embeddings.word_embeddings.weight")
        read = bert.read_weights(
            lambda name: checkpoint.tensor(f"encoder.model.{name}").float(),
            checkpoint.architecture,
            self._depth,
        )
        weights = dict(read)
        # `_states` adds the positions itself, as they depend on the tokens.
        self._positions = weights["position"].to(device)
        weights["position"] = self._positions.new_zeros((len(self._positions), 1))
        self._weights, self._linear = load_layers(
            weights.items(), arithmetic, device, lambda: self._statistics(weights)
        )

    def embed(self, sequences: Sequence[Ids]) -> Tensor:
        """`(len(sequences), width)`. Equal sequences are encoded once."""
        place = {sequence: i for i, sequence in enumerate(dict.fromkeys(sequences))}
        distinct = list(place)
        vectors = self._positions.new_empty((len(distinct), self._checkpoint.architecture.width))

        def fill(budget: int) -> None:
            for batch in batches(list(map(len, distinct)), budget):
                vectors[batch] = self._embed_batch([distinct[i] for i in batch])

        within_memory(self._device, fill)
        return vectors[[place[sequence] for sequence in sequences]]

    def _embed_batch(self, sequences: list[Ids]) -> Tensor:
        """pool(sum(weight[n] * state[n])), each state standardised over its sentence if set."""
        lengths = list(map(len, sequences))
        mixed = self._positions.new_zeros((sum(lengths), self._checkpoint.architecture.width))
        for n, x in enumerate(self._states(sequences, self._weights, self._linear)):
            if n not in self._mixture:
                continue
            if self._standardises:
                parts = x.split(lengths)
                x = torch.cat([functional.layer_norm(p, p.shape, eps=_EPSILON) for p in parts])
            mixed.add_(x, alpha=self._mixture[n])
        return torch.stack(list(map(self._pool, mixed.split(lengths), sequences)))

    def _pool(self, states: Tensor, sequence: Ids) -> Tensor:
        pool, pad = self._checkpoint.settings.pool, self._tokens.pad
        if pool in ("cls", "default"):
            return states[0]
        if pad in sequence:  # A literal <pad> is left out, but still counts in the mean's divisor.
            states = states[[i for i, token in enumerate(sequence) if token != pad]]
        return states.amax(dim=0) if pool == "max" else states.sum(dim=0) / len(sequence)

    def _states(
        self, sequences: list[Ids], weights: bert.Weights, linear: bert.Linear
    ) -> Iterator[Tensor]:
        ids = torch.from_numpy(np.concatenate(sequences))
        positions = torch.from_numpy(np.concatenate(list(map(self._position_ids, sequences))))
        embeddings = self._table[ids].float().to(self._device) + self._positions[positions]
        lengths, architecture = list(map(len, sequences)), self._checkpoint.architecture
        return bert.hidden_states(embeddings, lengths, linear, weights, architecture, self._depth)

    def _position_ids(self, sequence: Ids) -> np.ndarray:
        """BERT counts from 0. RoBERTa counts on from <pad>'s id, which is any <pad>'s position."""
        if self._checkpoint.settings.encoder_model == "MiniLM":
            return np.arange(len(sequence))
        real = np.array(sequence) != self._tokens.pad
        return self._tokens.pad + real * real.cumsum()

    def _statistics(self, weights: bert.Weights) -> dict[str, np.ndarray]:
        """The statistics of the linear layers' inputs, for `int8.load_layers`.

        They come from a fixed text, so that no score depends on its batch. A large encoder takes
        seconds over that text, so they are kept in the cache folder.
        """
        text = (files("vecmetric.backends") / "background.txt").read_text(encoding="utf-8")
        key = joined([*self._checkpoint.hashes.values(), text, __version__])
        file = cache_folder() / "comet" / f"{key}.safetensors"
        with suppress(OSError, SafetensorError):
            return load(file.read_bytes())
        sequences = [self._tokens.encode(line)[0] for line in text.splitlines()]
        found = int8.measure_inputs(weights, partial(self._states, sequences, weights))
        with suppress(OSError):  # Without a writable cache they are just measured each time.
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as temporary:
                temporary.write_bytes(save(found))
        return found


def _mixture(checkpoint: Checkpoint) -> dict[int, float]:
    """The weight of each hidden state that has one. State 0 is that of the embeddings.

    In a mixture, weight = gamma * softmax(scalars), or the same with sparsemax.
    """
    settings, last = checkpoint.settings, checkpoint.architecture.layers
    if settings.pool == "default":  # The last layer's first token, whatever `layer` says.
        return {last: 1.0}
    if settings.layer != "mix":
        if settings.layer not in range(last + 1):
            raise ValueError(f"{checkpoint.location} reads layer {settings.layer!r} of 0 to {last}")
        return {int(settings.layer): 1.0}
    names = [f"layerwise_attention.scalar_parameters.{n}" for n in range(last + 1)]
    scalars = torch.cat([checkpoint.tensor(name) for name in names]).double()
    shares = _sparsemax(scalars) if settings.sparsemax else scalars.softmax(dim=0)
    gamma = checkpoint.tensor("layerwise_attention.gamma").item()
    return {n: gamma * share for n, share in enumerate(shares.tolist()) if share}


def _sparsemax(z: Tensor) -> Tensor:
    """max(z - t, 0), with the t that makes the sum 1 (Martins and Astudillo, 2016).

    That t is the greatest, over k, of (the sum of the k largest z, less 1) / k.
    """
    sums = z.sort(descending=True).values.cumsum(dim=0)
    counts = torch.arange(1, len(z) + 1, device=z.device)
    return (z - ((sums - 1) / counts).max()).clamp(min=0)

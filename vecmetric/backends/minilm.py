"""The `accurate` backend: the layers of the model whose table is `fast`."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vecmetric.backends.base import Embedded
from vecmetric.backends.device import check_device, choose_device, undisturbed
from vecmetric.backends.lasting_threads import on_lasting_thread
from vecmetric.backends.table import PretrainedBackend
from vecmetric.backends.windows import windows
from vecmetric.io import store

WIDTH = 384
_LAYERS, _HEADS, _WINDOW = 12, 12, 510
_CPU_BATCH_TOKENS = 1024
_GPU_BATCH_TOKENS = 16384
_ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
_PARTS = {
    "attend": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "mix": ("attention.output.dense",),
    "mix_norm": ("attention.output.LayerNorm",),
    "expand": ("intermediate.dense",),
    "shrink": ("output.dense",),
    "shrink_norm": ("output.LayerNorm",),
}
ADAPTABLE = ("attend", "mix", "expand", "shrink")

Weights = dict[str, Tensor]


class MiniLMBackend(PretrainedBackend):
    """`accurate`: the states after `layer`, or after several layers side by side.

    Layer 0 is the centred embedding table. Each sentence of a text is encoded alone, since the
    model knows little of paragraphs. The BERT encoder is written out here so that it can run
    sentences end to end without padding, and start without importing transformers.

    `adapters` are low-rank changes to the weights, `N.PART.down` and `N.PART.up`. They are merged
    into this object's own copy of the weights.
    """

    name = "accurate"
    lowercase = False

    def __init__(
        self,
        folder: str | None = None,
        *,
        layer: int | Sequence[int] = 9,
        device: str | None = None,
        adapters: store.Arrays | None = None,
    ) -> None:
        super().__init__(folder)
        self.layers = [layer] if isinstance(layer, int) else sorted(set(layer))
        if not self.layers or not set(self.layers) <= set(range(_LAYERS + 1)):
            raise ValueError(f"layer should be from 0 to {_LAYERS}, not {layer!r}")
        check_device(device)
        self.device = device
        self.adapters = adapters or {}

    def signature(self) -> dict[str, Any]:
        adapted = {"adapters": store.digest(self.adapters)} if self.adapters else {}
        return {**super().signature(), "layer": ",".join(map(str, self.layers)), **adapted}

    def recipe(self) -> dict[str, Any]:
        return {**super().recipe(), "layer": self.layers}

    def adapted(self, layers: Sequence[int], adapters: store.Arrays) -> "MiniLMBackend":
        """A separate backend on the same files and device."""
        return MiniLMBackend(self.folder, layer=layers, device=self.device, adapters=adapters)

    def release(self) -> None:
        vars(self).pop("_placed", None)
        if vars(self).pop("_device", torch.device("cpu")).type == "cuda":
            torch.cuda.empty_cache()

    def base_weights(self) -> Weights:
        """A fresh copy of the pretrained weights of the layers that are needed."""
        tensor = self.pretrained.tensor
        arrays = {
            "position": tensor("embeddings.position_embeddings.weight")
            + tensor("embeddings.token_type_embeddings.weight")[0]
        }
        for kind in ("weight", "bias"):
            arrays[f"norm.{kind}"] = tensor(f"embeddings.LayerNorm.{kind}").copy()
            for n in range(self.layers[-1]):
                for part, names in _PARTS.items():
                    parts = [tensor(f"encoder.layer.{n}.{name}.{kind}") for name in names]
                    arrays[f"{n}.{part}.{kind}"] = np.concatenate(parts)
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def states(
        self, weights: Weights, ids: np.ndarray, starts: np.ndarray, batch_tokens: int
    ) -> Iterator[tuple[np.ndarray, Tensor]]:
        """For each batch: the positions in `ids` of some tokens, and their vectors.

        `starts` marks the first token of each sentence.
        """
        offsets = np.append(starts.nonzero()[0], len(ids))
        device, special = weights["position"].device, self.pretrained.subwords.special
        for batch in _batches(offsets, batch_tokens):
            framed = np.concatenate(
                [
                    part
                    for start, stop, _, _ in batch
                    for part in ([special["<s>"]], ids[start:stop], [special["</s>"]])
                ]
            )
            firsts, stops, keep_starts, keep_stops = np.array(batch).T
            lengths = stops - firsts + 2
            places = np.arange(len(framed)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
            tokens = places - 1 + np.repeat(firsts, lengths)
            kept = (tokens >= keep_starts.repeat(lengths)) & (tokens < keep_stops.repeat(lengths))
            rows = self.pretrained.rows(framed)
            layers = [torch.from_numpy(rows - self.pretrained.mean).to(device)]
            embedded = torch.from_numpy(rows).to(device) + weights["position"][places]
            layers += _encode(weights, embedded, lengths.tolist(), self.layers[-1])
            vectors = torch.cat([layers[n].float() for n in self.layers], dim=1)
            yield tokens[kept], vectors.index_select(0, torch.tensor(kept.nonzero()[0]).to(device))

    @cached_property
    def _device(self) -> torch.device:
        return choose_device(self.device)

    @cached_property
    def _weights(self) -> Weights:
        adapters = {name: torch.tensor(array).float() for name, array in self.adapters.items()}
        return _merge(self.base_weights(), adapters)

    @cached_property
    def _placed(self) -> Weights:
        return {name: weight.to(self._device) for name, weight in self._weights.items()}

    @on_lasting_thread
    def _embed(self, texts: list[str], sources: list[str] | None) -> Embedded:
        ids, offsets, starts = self.pretrained.subwords.encode_sentences(texts)
        vectors = np.empty((len(ids), WIDTH * len(self.layers)), np.float32)
        size = _CPU_BATCH_TOKENS if self._device.type == "cpu" else _GPU_BATCH_TOKENS
        with undisturbed(self._device):
            for tokens, states in self.states(self._placed, ids, starts, size):
                vectors[tokens] = states.cpu().numpy()
        return Embedded(vectors, np.arange(len(ids)), offsets, ids < self.pretrained.subwords.size)


def _merge(weights: Weights, adapters: Weights) -> Weights:
    """`weights` with each adapter's product added to its matrix."""
    merged = dict(weights)
    for part in {name.rpartition(".")[0] for name in adapters}:
        up, down = adapters[f"{part}.up"], adapters[f"{part}.down"]
        merged[f"{part}.weight"] = torch.addmm(weights[f"{part}.weight"], up, down)
    return merged


def _batches(offsets: np.ndarray, tokens: int) -> Iterator[list[tuple[int, ...]]]:
    """The sentences' windows, as positions among all tokens: by length, `tokens` or so at once."""
    found = [
        tuple(start + bound for bound in window)
        for start, length in zip(offsets.tolist(), np.diff(offsets).tolist(), strict=False)
        for window in windows(length, _WINDOW)
    ]
    batch: list[tuple[int, ...]] = []
    size = 0
    for window in sorted(found, key=lambda window: window[1] - window[0]):
        batch.append(window)
        size += window[1] - window[0] + 2
        if size >= tokens:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _encode(weights: Weights, x: Tensor, lengths: list[int], layers: int) -> Iterator[Tensor]:
    """BERT's states after each layer, for sequences of `lengths` laid end to end in `x`."""

    def linear(x: Tensor, part: str) -> Tensor:
        y = _linear(x, weights[f"{part}.weight"], weights[f"{part}.bias"])
        if f"{part}.down" in weights:  # An adapter in training, when merging would cost more.
            y = torch.addmm(y, x @ weights[f"{part}.down"].T, weights[f"{part}.up"].T)
        return y

    def norm(x: Tensor, part: str) -> Tensor:
        gain, bias = weights[f"{part}.weight"], weights[f"{part}.bias"]
        return functional.layer_norm(x, (WIDTH,), gain, bias, eps=1e-12)

    runs = [(len(list(run)), length) for length, run in groupby(lengths)]
    x = norm(x, "norm")
    for n in range(layers):
        x = norm(x + linear(_attend(linear(x, f"{n}.attend"), runs), f"{n}.mix"), f"{n}.mix_norm")
        expanded = functional.gelu(linear(x, f"{n}.expand"))
        x = norm(x + linear(expanded, f"{n}.shrink"), f"{n}.shrink_norm")
        yield x


def _attend(projected: Tensor, runs: list[tuple[int, int]]) -> Tensor:
    """Self-attention. Each run of `(count, length)` equally long sequences needs no mask."""
    parts = projected.float().split([count * length for count, length in runs])
    outputs = []
    for part, (count, length) in zip(parts, runs, strict=True):
        query, key, value = part.view(count, length, 3, _HEADS, -1).permute(2, 0, 3, 1, 4)
        # On the CPU, attention's backward pass is many times slower in bfloat16.
        with torch.autocast(projected.device.type, enabled=False):
            attended = functional.scaled_dot_product_attention(query, key, value)
        outputs.append(attended.transpose(1, 2).reshape(-1, WIDTH))
    return torch.cat(outputs)


def _linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if not _ONEDNN or x.device.type != "cpu" or torch.is_grad_enabled() or len(x) < 128:
        return functional.linear(x, weight, bias)
    # As a 1x1 convolution the product goes to oneDNN, which uses AVX-512 wherever there is some.
    # MKL, which gets matrix products, does so only on Intel's processors.
    image = x.view(1, len(x), 1, -1).permute(0, 3, 1, 2)
    result = torch.mkldnn_convolution(
        image, weight[..., None, None], bias, (0, 0), (1, 1), (1, 1), 1
    )
    return result.permute(0, 2, 3, 1).reshape(len(x), -1)

"""The backend for every BERT-shaped model in `entries.ENCODERS`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vecmetric.backends import PRECISIONS, arithmetic, bert
from vecmetric.backends.base import Embedded, ragged_take
from vecmetric.backends.batching import batches, windows
from vecmetric.backends.device import (
    CPU,
    check_device,
    choose_device,
    device_kind,
    undisturbed,
    upload,
)
from vecmetric.backends.gpu_memory import device_for_states, there_or_on_cpu, within_memory
from vecmetric.backends.lasting_threads import on_lasting_thread
from vecmetric.backends.table import PretrainedBackend
from vecmetric.core.inputs import choose
from vecmetric.io import store


class EncoderBackend(PretrainedBackend):
    """The states of the encoder `name` after `layer`, or after several layers side by side.

    Layer 0 is the centred embedding table. Each sentence of a text is encoded alone.

    `adapters` are low-rank changes to the linear layers, named `N.PART.down` and `N.PART.up`.
    They are merged into this object's weights: see `adapter_factors`.

    With `precision="fast"` the linear layers run in 8-bit integers on an x86 CPU and in bfloat16 on
    a GPU, if the encoder's entry has `input_statistics`. Everything else runs in float32.
    """

    lowercase = False

    def __init__(
        self,
        name: str,
        folder: str | None = None,
        *,
        layer: int | Sequence[int] | None = None,
        device: str | None = None,
        precision: str = "fast",
        adapters: store.Arrays | None = None,
    ) -> None:
        super().__init__(name, folder)
        layer = self.entry.layer if layer is None else layer
        self.layers = [layer] if isinstance(layer, int) else sorted(set(layer))
        depth = self.entry.architecture.layers
        if not self.layers or not set(self.layers) <= set(range(depth + 1)):
            raise ValueError(f"layer should be from 0 to {depth}, not {layer!r}")
        check_device(device)
        self.device = device
        self.precision = choose("precision", precision, PRECISIONS)
        self.adapters = adapters or {}

    @property
    def arithmetic(self) -> str:
        precision = self.precision if self.entry.input_statistics else "float32"
        return arithmetic.choose_arithmetic(precision, self.device)

    @property
    def keeps_states_on_gpu(self) -> bool:
        """Whether `embed` leaves its vectors on a GPU, whenever that has room."""
        return False

    def signature(self) -> dict[str, Any]:
        adapted = {"adapters": store.digest(self.adapters)} if self.adapters else {}
        return {**super().signature(), "layer": ",".join(map(str, self.layers)), **adapted}

    def recipe(self) -> dict[str, Any]:
        return {**super().recipe(), "layer": self.layers}

    def adapted(self, adapters: store.Arrays, *, tensors: bool = False) -> "EncoderBackend":
        """A separate backend on the same files and device, with the layers of an align head.

        With `tensors` it is a `TensorEncoder`, for a head that is written in torch.
        """
        return (TensorEncoder if tensors else EncoderBackend)(
            self.name,
            self.folder,
            layer=self.entry.head_layers,
            device=self.device,
            precision=self.precision,
            adapters=adapters,
        )

    def release(self) -> None:
        if "_layers" in vars(self) and self._layers[0]["position"].device.type != "cpu":
            del self._layers  # They are read from their file again at the next use.
            torch.cuda.empty_cache()

    def read_weights(self) -> Iterator[tuple[str, Tensor]]:
        """Fresh copies of the weights of the layers in use, on the CPU, with adapters merged."""
        model, architecture = self.pretrained, self.entry.architecture
        adapters = {name: array.astype(np.float32) for name, array in self.adapters.items()}
        for name, weight in bert.read_weights(
            lambda name: torch.from_numpy(model.read(name)), architecture, self.layers[-1]
        ):
            if f"{(part := name.removesuffix('.weight'))}.up" in adapters:
                weight.addmm_(*map(torch.from_numpy, adapter_factors(adapters, part)))
            yield name, weight

    def states(
        self,
        weights: bert.Weights,
        linear: bert.Linear,
        ids: np.ndarray,
        offsets: np.ndarray,
        budget: int,
    ) -> Iterator[tuple[np.ndarray, Tensor]]:
        """For each batch of at most `budget` tokens: their positions in `ids`, and their vectors.

        Sentence i has the tokens `ids[offsets[i]:offsets[i + 1]]`.
        """
        model, architecture = self.pretrained, self.entry.architecture
        device, special = weights["position"].device, model.subwords.special
        found = np.array(
            [
                [start + bound for bound in window]
                for start, stop in pairwise(offsets.tolist())
                for window in windows(stop - start, architecture.positions - 2)
            ]
        ).reshape(-1, 4)
        framed_lengths = found[:, 1] - found[:, 0] + 2  # With <s> and </s>.
        for batch in batches(framed_lengths.tolist(), budget):
            starts, _, keep_starts, keep_stops = found[batch].T
            lengths = framed_lengths[batch]
            ends = np.cumsum(lengths)
            tokens = np.arange(ends[-1]) + np.repeat(starts - 1 - (ends - lengths), lengths)
            framed = ids.take(tokens, mode="clip")
            framed[ends - lengths], framed[ends - 1] = special["<s>"], special["</s>"]
            kept = (tokens >= keep_starts.repeat(lengths)) & (tokens < keep_stops.repeat(lengths))
            distinct, inverse = np.unique(framed, return_inverse=True)  # Fewer rows to upload.
            rows = upload(model.rows(distinct), device).index_select(0, upload(inverse, device))
            states = bert.hidden_states(
                rows, lengths.tolist(), linear, weights, architecture, self.layers[-1]
            )
            centred = rows - upload(model.mean, device)
            chosen = [x.float() if n else centred for n, x in enumerate(states) if n in self.layers]
            places = upload(np.flatnonzero(kept), device)
            yield tokens[kept], torch.cat(chosen, dim=1).index_select(0, places)

    def load_layers(
        self, weights: Iterable[tuple[str, Tensor]]
    ) -> tuple[bert.Weights, bert.Linear]:
        """What `states` needs, from `read_weights()`, on this device and in this arithmetic."""
        device = choose_device(self.device)
        with undisturbed(CPU):  # Adapters are merged, and weights rounded, there.
            return arithmetic.load_layers(weights, self.arithmetic, device, self.input_statistics)

    def input_statistics(self) -> store.Arrays:
        """What `int8.measure_inputs` found: for each linear layer, first a mean and a spread."""
        folder = self.entry.input_statistics
        arrays = store.read(store.SHIPPED / folder)[1] if folder else {}
        return {part: array.astype(np.float32) for part, array in arrays.items()}

    def distinct_sentences(self, texts: list[str]) -> tuple[np.ndarray, ...]:
        """`(ids, sentences, rows, offsets)`: each distinct sentence's tokens, and each text's.

        Sentence k is `ids[sentences[k]:sentences[k + 1]]`, and text i is
        `ids[rows[offsets[i]:offsets[i + 1]]]`.
        """
        ids, offsets, starts = self.pretrained.subwords.encode_sentences(texts)
        bounds = np.append(starts.nonzero()[0], len(ids))
        seen: dict[bytes, int] = {}
        firsts = [
            seen.setdefault(ids[a:b].tobytes(), i) for i, (a, b) in enumerate(pairwise(bounds))
        ]
        distinct, numbers = np.unique(np.array(firsts, np.int64), return_inverse=True)
        tokens, sentences = ragged_take(bounds, distinct)
        return ids[tokens], sentences, ragged_take(sentences, numbers)[0], offsets

    @cached_property
    def _layers(self) -> tuple[bert.Weights, bert.Linear]:
        return self.load_layers(self.read_weights())

    def _embed(self, texts: list[str], sources: list[str] | None) -> Embedded:
        embedded = self._embed_tensors(texts, stay=False)
        return replace(embedded, vectors=embedded.vectors.numpy())  # type: ignore[attr-defined]

    @on_lasting_thread
    def _embed_tensors(self, texts: list[str], stay: bool) -> Embedded:
        """The vectors are a tensor: on the CPU, unless they `stay` on a GPU that has room."""
        ids, sentences, rows, offsets = self.distinct_sentences(texts)
        weights, linear = self._layers
        device = weights["position"].device
        shape = len(ids), self.entry.architecture.width * len(self.layers)
        vectors: Any = there_or_on_cpu(
            device_for_states(device, 4 * shape[0] * shape[1]) if stay else CPU,
            lambda place: torch.empty(shape, dtype=torch.float32, device=place),
        )

        def fill(budget: int) -> None:
            for tokens, states in self.states(weights, linear, ids, sentences, budget):
                vectors.index_copy_(0, upload(tokens, vectors.device), states.to(vectors.device))

        with undisturbed(device):
            within_memory(device, fill)
        return Embedded(vectors, rows, offsets, ids < self.pretrained.subwords.size)


class TensorEncoder(EncoderBackend):
    """A metric's own encoder, whose vectors are a tensor that stays on the encoder's device."""

    @property
    def keeps_states_on_gpu(self) -> bool:
        return device_kind(self.device) == "cuda"

    def _embed(self, texts: list[str], sources: list[str] | None) -> Embedded:
        return self._embed_tensors(texts, stay=True)


def adapter_factors(adapters: dict[str, Any], part: str) -> tuple[Any, Any]:
    """The two matrices whose product is the adapter's change to the linear layer `part`."""
    return adapters[f"{part}.up"], adapters[f"{part}.down"] * adapters.get(f"scale.{part}", 1)

"""The backend for every BERT-shaped model in `entries.ENCODERS`."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vecmetric.backends import bert
from vecmetric.backends.base import Embedded, ragged_take
from vecmetric.backends.batching import batch_tokens, batches, windows
from vecmetric.backends.device import check_device, choose_device, undisturbed
from vecmetric.backends.lasting_threads import on_lasting_thread
from vecmetric.backends.table import PretrainedBackend
from vecmetric.io import store


class EncoderBackend(PretrainedBackend):
    """The states of the encoder `name` after `layer`, or after several layers side by side.

    Layer 0 is the centred embedding table. Each sentence of a text is encoded alone.

    `adapters` are low-rank changes to the linear layers, named `N.PART.down` and `N.PART.up`.
    They are merged into this object's weights: `weight + up @ down`.
    """

    lowercase = False

    def __init__(
        self,
        name: str,
        folder: str | None = None,
        *,
        layer: int | Sequence[int] | None = None,
        device: str | None = None,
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
        self.adapters = adapters or {}

    def signature(self) -> dict[str, Any]:
        adapted = {"adapters": store.digest(self.adapters)} if self.adapters else {}
        return {**super().signature(), "layer": ",".join(map(str, self.layers)), **adapted}

    def recipe(self) -> dict[str, Any]:
        return {**super().recipe(), "layer": self.layers}

    def adapted(self, layers: Sequence[int], adapters: store.Arrays) -> "EncoderBackend":
        """A separate backend on the same files and device."""
        return EncoderBackend(
            self.name, self.folder, layer=layers, device=self.device, adapters=adapters
        )

    def release(self) -> None:
        if "_weights" in vars(self) and self._weights["position"].device.type != "cpu":
            del self._weights  # They are read from their file again at the next use.
            torch.cuda.empty_cache()

    def read_weights(self) -> Iterator[tuple[str, Tensor]]:
        """Fresh copies of the weights of the layers in use, on the CPU, with adapters merged."""
        model, architecture = self.pretrained, self.entry.architecture
        for name, weight in bert.read_weights(
            lambda name: torch.from_numpy(model.read(name)), architecture, self.layers[-1]
        ):
            if f"{(part := name.removesuffix('.weight'))}.up" in self.adapters:
                factors = (self.adapters[f"{part}.{side}"] for side in ("up", "down"))
                weight.addmm_(*(torch.tensor(factor, device="cpu").float() for factor in factors))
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
            rows = torch.from_numpy(model.rows(framed)).to(device)
            states = bert.hidden_states(
                rows, lengths.tolist(), linear, weights, architecture, self.layers[-1]
            )
            centred = rows - torch.from_numpy(model.mean).to(device)
            chosen = [x.float() if n else centred for n, x in enumerate(states) if n in self.layers]
            places = torch.from_numpy(kept.nonzero()[0]).to(device)
            yield tokens[kept], torch.cat(chosen, dim=1).index_select(0, places)

    @cached_property
    def _weights(self) -> bert.Weights:
        device = choose_device(self.device)
        with undisturbed(torch.device("cpu")):  # Adapters are merged there.
            return {name: weight.to(device) for name, weight in self.read_weights()}

    @on_lasting_thread
    def _embed(self, texts: list[str], sources: list[str] | None) -> Embedded:
        subwords, weights = self.pretrained.subwords, self._weights
        all_ids, text_offsets, starts = subwords.encode_sentences(texts)
        ids, offsets, rows = _distinct_sentences(all_ids, starts)
        vectors = np.empty((len(ids), self.entry.architecture.width * len(self.layers)), np.float32)
        device, linear = weights["position"].device, partial(bert.plain_linear, weights)
        with undisturbed(device):
            for tokens, states in self.states(weights, linear, ids, offsets, batch_tokens(device)):
                vectors[tokens] = states.cpu().numpy()
        return Embedded(vectors, rows, text_offsets, ids < subwords.size)


def _distinct_sentences(
    ids: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct sentences' ids and offsets, and the position of each of `ids` among them."""
    offsets = np.append(starts.nonzero()[0], len(ids))
    seen: dict[bytes, int] = {}
    firsts = [seen.setdefault(ids[a:b].tobytes(), i) for i, (a, b) in enumerate(pairwise(offsets))]
    distinct, numbers = np.unique(np.array(firsts, np.int64), return_inverse=True)
    tokens, distinct_offsets = ragged_take(offsets, distinct)
    return ids[tokens], distinct_offsets, ragged_take(distinct_offsets, numbers)[0]

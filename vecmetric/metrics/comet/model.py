"""A COMET model: texts to sentence embeddings, and those to scores."""

import os
import re
import threading
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vecmetric.backends import PRECISIONS, bert
from vecmetric.backends.arithmetic import choose_arithmetic
from vecmetric.backends.device import check_device, choose_device, undisturbed
from vecmetric.backends.lasting_threads import on_lasting_thread
from vecmetric.core.inputs import choose
from vecmetric.metrics.comet.checkpoint import Checkpoint
from vecmetric.metrics.comet.encoder import Encoder
from vecmetric.metrics.comet.tokens import Ids, Tokens

_PAIRS = 1024  # Scored at once. With XLM-R large, their features take 25 MB.
_KEPT_MODELS = 2  # A Dask worker gets a new copy of the metric with each job.


class Encoded(NamedTuple):
    """The work on each text alone, and whether the text was cut."""

    values: np.ndarray
    """Sentence embeddings or, for a unified model, an object array of token sequences."""
    cut: np.ndarray

    @property
    def nbytes(self) -> int:
        token_bytes = 40  # A Python integer, and its place in a tuple.
        tokens = sum(map(len, self.values)) if self.values.dtype == object else 0
        return self.values.nbytes + token_bytes * tokens


Sides = dict[str, tuple[Encoded, np.ndarray]]
"""For `mt`, and any of `src` and `ref`: the texts, and which of them each pair has."""


class Model:
    """A checkpoint on a device, in one arithmetic. Its weights are loaded at their first use."""

    def __init__(self, checkpoint: Checkpoint, device: str | None, precision: str) -> None:
        self.checkpoint, self._device, self._precision = checkpoint, device, precision
        self._tokens = Tokens(checkpoint.tokenizer_file, checkpoint.architecture.positions)

    @property
    def arithmetic(self) -> str:
        return choose_arithmetic(self._precision, self._device)

    @cached_property
    def _loaded(self) -> tuple[torch.device, Encoder, Callable[[Tensor], Tensor]]:
        device = choose_device(self._device)
        with undisturbed(device):
            encoder = Encoder(self.checkpoint, self._tokens, device, self.arithmetic)
            return device, encoder, _estimator(self.checkpoint, device)

    def release(self) -> None:
        """Give back any GPU memory, until the next use."""
        if "_loaded" in vars(self) and self._loaded[0].type != "cpu":
            del self._loaded
            torch.cuda.empty_cache()

    @on_lasting_thread
    def encode(self, texts: list[str]) -> Encoded:
        sequences, cut = zip(*map(self._tokens.encode, texts), strict=True)
        if self.checkpoint.settings.unified:
            return Encoded(np.fromiter(sequences, object), np.array(cut))
        device, encoder, _ = self._loaded
        with undisturbed(device):
            return Encoded(encoder.embed(sequences).cpu().numpy(), np.array(cut))

    @on_lasting_thread
    def score(self, sides: Sides) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's score on COMET's scale, and whether any of its text was cut."""
        cut = np.any([texts.cut[at] for texts, at in sides.values()], axis=0)
        scores = np.empty(len(cut))
        with undisturbed(self._loaded[0]):
            for start in range(0, len(scores), _PAIRS):
                part = slice(start, start + _PAIRS)
                values = {name: texts.values[at[part]] for name, (texts, at) in sides.items()}
                if self.checkpoint.settings.unified:
                    scores[part], too_long = self._score_joined(values)
                    cut[part] |= too_long
                else:
                    scores[part] = self._score_embeddings(values)
        return scores, cut

    def _score_embeddings(self, embeddings: dict[str, np.ndarray]) -> np.ndarray:
        """From the embeddings of the translation m, the source s and any reference r:

        estimator([m, r, m * r, |m - r|, m * s, |m - s|])  or  estimator([m, s, m * s, |m - s|])
        """
        device, _, estimator = self._loaded
        vectors = {name: torch.from_numpy(array).to(device) for name, array in embeddings.items()}
        m = vectors["mt"]
        others = [vectors[name] for name in ("ref", "src") if name in vectors]
        features = [m, others[0]]
        for other in others:
            features += [m * other, (m - other).abs()]
        return estimator(torch.cat(features, dim=1)).cpu().numpy()

    def _score_joined(self, sequences: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """One pass over the joined texts or, given all three, the mean of three passes."""
        _, encoder, estimator = self._loaded
        passes = [["mt", name] for name in ("src", "ref") if name in sequences]
        if len(passes) == 2:
            passes.append(["mt", "src", "ref"])
        inputs: list[tuple[Ids, bool]] = [
            self._tokens.join(texts)
            for names in passes
            for texts in zip(*(sequences[name] for name in names), strict=True)
        ]
        joined, cut = zip(*inputs, strict=True)
        scores = estimator(encoder.embed(joined)).cpu().numpy()
        shape = len(passes), -1
        return scores.reshape(shape).mean(axis=0), np.logical_or.reduce(np.reshape(cut, shape))


def _estimator(checkpoint: Checkpoint, device: torch.device) -> Callable[[Tensor], Tensor]:
    """COMET's feed-forward network, from `(pairs, features)` to `(pairs,)`."""
    count = sum(bool(re.fullmatch(r"estimator\.ff\.\d+\.weight", n)) for n in checkpoint.tensors)
    # Each linear layer is followed by an activation and a dropout. There are at least two.
    layers = [f"estimator.ff.{3 * n}" for n in range(max(count, 2))]
    names = [f"{layer}.{kind}" for layer in layers for kind in ("weight", "bias")]
    weights = {name: checkpoint.tensor(name).float().to(device) for name in names}
    activation = getattr(torch.nn, checkpoint.settings.activations)()
    final = getattr(torch.nn, checkpoint.settings.final_activation)()

    def estimate(x: Tensor) -> Tensor:
        for layer in layers[:-1]:
            x = activation(bert.plain_linear(weights, x, layer))
        return final(bert.plain_linear(weights, x, layers[-1]))[:, 0]

    return estimate


_models: dict[tuple[str | None, ...], Model] = {}
_opening = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_opening.acquire, after_in_parent=_opening.release, after_in_child=_opening.release
    )


def open_model(model: str, device: str | None, precision: str) -> Model:
    """The model with this hub name or path. Metrics on the same files share their weights."""
    choose("precision", precision, PRECISIONS)
    check_device(device)
    with _opening:  # Threads that start together download and open the model once.
        checkpoint = Checkpoint(model)
        key = (checkpoint.location, *checkpoint.hashes.values(), device, precision)
        _models[key] = _models.pop(key) if key in _models else Model(checkpoint, device, precision)
        if len(_models) > _KEPT_MODELS:
            del _models[next(iter(_models))]
        return _models[key]

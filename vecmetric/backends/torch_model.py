"""Token vectors from the user's own torch model."""

import hashlib
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from vecmetric.backends.base import Embedded
from vecmetric.backends.batching import batches
from vecmetric.backends.lasting_threads import on_lasting_thread
from vecmetric.backends.torch_base import CPU, TorchBackend, gather, isolated

_BATCH_CHARACTERS = 8192  # About 2,000 tokens. Only the model knows its own tokens.


class TorchModelBackend(TorchBackend):
    """Reads the states of an `nn.Module` that has the first of these methods, or both:

        token_states(texts, **options) or token_states(texts, sources, **options)
            for each text, a `(tokens, dim)` tensor, without padding or special tokens
        token_spans(text)
            for each token, the characters `(start, stop)` that it covers; `explain` needs this

    `options`, such as the read-out's name, are passed on and go into the signature. Sources are
    required if the method has a `sources` parameter; with `needs_source=False` it gets `None`.

    The backend runs its own float32 copy, so scores do not move as the model trains. With
    `copy=False` it runs the model where it is, and raises once the weights have changed.
    """

    def __init__(
        self,
        model: Any,
        *,
        needs_source: bool | None = None,
        copy: bool = True,
        device: str | None = None,
        **options: Any,
    ):
        if not isinstance(model, torch.nn.Module) or not hasattr(model, "token_states"):
            raise TypeError(
                f"expected a torch.nn.Module with a token_states method, not {type(model).__name__}"
            )
        super().__init__(device)
        self._takes_sources = "sources" in inspect.signature(model.token_states).parameters  # type: ignore[arg-type]
        self.needs_source = self._takes_sources and needs_source is not False
        self._options = options
        with isolated():
            self._module: Any = _frozen(model) if copy else model
            self._weights = _digest(self._module)
            self._sampled = None if copy else _digest(model, samples=64)

    def signature(self) -> dict[str, Any]:
        described = {"model": type(self._module).__name__, "rev": self._weights}
        options = ",".join(f"{key}={value}" for key, value in sorted(self._options.items()))
        if self._takes_sources and not self.needs_source:
            described["source"] = "no"
        return described | ({"readout": options} if options else {})

    def spans(self, text: str) -> list[tuple[int, int]]:
        if not hasattr(self._module, "token_spans"):
            raise TypeError(f"{type(self._module).__name__} needs a token_spans method for this")
        if not (bare := text.strip()):
            return []
        shift = text.index(bare)
        return [(start + shift, stop + shift) for start, stop in self._module.token_spans(bare)]

    def release(self) -> None:
        if self._sampled is None:
            super().release()

    @on_lasting_thread
    def _embed(self, texts: list[str], sources: list[str] | None) -> Embedded:
        texts = [text.strip() for text in texts]
        real = [i for i, text in enumerate(texts) if text]  # Blank texts never reach it.
        found: dict[int, np.ndarray] = {}
        lengths = [max(len(texts[i]), len(sources[i]) if sources else 0) for i in real]
        with self._running() if self._sampled is None else self._borrowing():
            for batch in batches(lengths, _BATCH_CHARACTERS):
                chosen = [real[i] for i in batch]
                states = self._states(
                    [texts[i] for i in chosen], sources and [sources[i].strip() for i in chosen]
                )
                found.update(zip(chosen, states, strict=True))
        # Only the model can say how wide its states are.
        blank = (found[real[0]] if real else self.embed(["a"], ["a"])[0])[:0]
        return gather([found.get(i, blank) for i in range(len(texts))], blank.shape[1])

    def _states(self, texts: list[str], sources: list[str] | None) -> list[np.ndarray]:
        given = {"sources": sources} if self._takes_sources else {}
        states = self._module.token_states(texts, **given, **self._options)
        if (
            not isinstance(states, list | tuple)
            or len(states) != len(texts)
            or not all(torch.is_tensor(state) and state.ndim == 2 for state in states)
        ):
            raise TypeError(
                f"token_states must return a list of {len(texts)} tensors of shape (tokens, dim), "
                f"one for each text and without padding, not {states!r:.80}"
            )
        if hasattr(self._module, "token_spans"):
            for text, state in zip(texts, states, strict=True):
                if len(state) != (tokens := len(self._module.token_spans(text))):
                    raise ValueError(
                        f"token_states gave {len(state)} states for the {tokens} tokens of "
                        f"{text!r:.60}: it must neither pad nor cut a text"
                    )
        return [state.detach().to(CPU, torch.float32, copy=True).numpy() for state in states]

    @contextmanager
    def _borrowing(self) -> Iterator[None]:
        """Run the caller's own module in evaluation mode, and leave it as it was."""
        with isolated(next(self._module.parameters(), torch.empty(0)).device):
            if _digest(self._module, samples=64) != self._sampled:
                raise RuntimeError(
                    "the model's weights have changed, so its scores are no longer comparable: "
                    "make a new backend and metric, or leave out copy=False"
                )
            modes = [(module, module.training) for module in self._module.modules()]
            try:
                self._module.eval()
                yield
            finally:
                for module, mode in modes:
                    module.training = mode


def _frozen(model: torch.nn.Module) -> torch.nn.Module:
    # Seeding the copy's memo puts the weights straight on the CPU, not first beside the GPU's own.
    memo = {
        id(weight): torch.nn.Parameter(weight.detach().to(CPU, copy=True), requires_grad=False)
        for weight in model.parameters()
    }
    try:
        return deepcopy(model, memo).to(CPU).float().eval()
    except (TypeError, RuntimeError) as error:
        raise TypeError(
            f"cannot copy {type(model).__name__} ({error}): give its backend copy=False"
        ) from error


def _digest(model: torch.nn.Module, samples: int | None = None) -> str:
    """A hash of the model's `state_dict`, or of about `samples` values of each tensor in it."""
    hashed = hashlib.sha256()
    for name, value in model.state_dict().items():
        if torch.is_tensor(value):
            step = max(1, value.numel() // samples) if samples else 1
            hashed.update(f"{name}{tuple(value.shape)}".encode())
            hashed.update(value.flatten()[::step].contiguous().cpu().view(torch.uint8).numpy().data)
        else:
            hashed.update(f"{name}{value!r}".encode())
    return hashed.hexdigest()[:12]

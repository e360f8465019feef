"""`hf:` gives the states of any Hugging Face encoder."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from vecmetric.backends import hub
from vecmetric.backends.base import Embedded
from vecmetric.backends.batching import batch_tokens, batches, windows
from vecmetric.backends.hf_model import LayerReader, open_model
from vecmetric.backends.hf_tokens import Frame, Tokens
from vecmetric.backends.lasting_threads import on_lasting_thread
from vecmetric.backends.torch_base import TorchBackend, gather, isolated
from vecmetric.backends.unknown import spelling_vector

_LONGEST_WINDOW = 1024  # The cost of attention grows with its square.

Run = Callable[[Tensor, Tensor, list[int]], Tensor]
"""Padded ids, their mask, and the text that each row is from, to `(rows, length, dim)` states."""


class TransformerBackend(TorchBackend):
    """The states after `layer` of the model that `name` names on the hub, or of a folder.

    Layer 0 is the input of the first, and -1 the last; by default it is three quarters up.
    Of an encoder-decoder model, this reads the encoder.
    """

    scheme = "hf"

    def __init__(
        self,
        name: str | Path,
        *,
        layer: int | None = None,
        revision: str | None = None,
        device: str | None = None,
    ):
        super().__init__(device)
        folder, self.content = hub.model_folder(str(name), revision)
        local = Path(name).expanduser().is_dir()
        self.name = str(folder.absolute() if local else name)
        self.revision = None if local else folder.name
        self.layer: Any = layer
        self._open(folder)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        folder, content = hub.model_folder(self.name, self.revision)
        if content != self.content:
            raise ValueError(f"{self.name} no longer holds the model that this backend was made on")
        self._open(folder)

    def signature(self) -> dict[str, Any]:
        model = self.name if self.revision else self._config.model_type
        return {"model": model, "rev": self.content, "layer": self.layer}

    def recipe(self) -> dict[str, Any]:
        pinned = {"revision": self.revision} if self.revision else {}
        return {"backend": f"{self.scheme}:{self.name}", "layer": self.layer, **pinned}

    def spans(self, text: str) -> list[tuple[int, int]]:
        with isolated():
            return self._tokens.spans(text)

    @on_lasting_thread
    def _open(self, folder: Path) -> None:
        with isolated():
            tokenizer, model = open_model(folder, decoder=self.scheme == "nmt")
            self._config = config = model.config
            # Some models keep their first two positions for padding.
            positions = getattr(config, "max_position_embeddings", 0) - 2
            limits = (_LONGEST_WINDOW, tokenizer.model_max_length, positions)
            self._window = min(limit for limit in limits if limit > 0)
            self._padding = tokenizer.pad_token_id or 0
            self._prepare(tokenizer, model)

    def _prepare(self, tokenizer: Any, model: Any) -> None:
        """Set `_tokens`, which splits the scored text, `_module`, and `_width` of its states."""
        self._tokens = Tokens(tokenizer)
        before, after = self._tokens.frame
        ids = torch.tensor([before + self._tokens.ids("A probe.") + after])
        probe = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        stack = model.get_encoder() if self._config.is_encoder_decoder else model
        depth = self._config.num_hidden_layers
        self._module = LayerReader(stack, self._choose_layer(depth, 0.75), depth, probe)
        self._width = self._module(**probe).shape[-1]

    def _choose_layer(self, depth: int, height: float) -> int:
        layer = max(1, round(height * depth)) if self.layer is None else self.layer
        if not isinstance(layer, int | np.integer) or not -depth - 1 <= layer <= depth:
            raise ValueError(f"{self.name} has layers 0 to {depth}, not {layer!r}")
        self.layer = int(layer) % (depth + 1)
        return self.layer

    @on_lasting_thread
    def _embed(self, texts: list[str], sources: list[str] | None) -> Embedded:
        with self._running() as device:
            ids = [self._tokens.ids(text) for text in texts]
            states = self._states(ids, sources, device)
            known = [np.array(row, np.int64) != self._tokens.unknown for row in ids]
            for text, vectors, flags in zip(texts, states, known, strict=True):
                if not flags.all():
                    _mix_in_spelling(vectors, flags, text, self._tokens.spans(text))
        return gather(states, self._width, np.concatenate([np.zeros(0, bool), *known]))

    def _states(
        self, ids: list[list[int]], sources: list[str] | None, device: torch.device
    ) -> list[np.ndarray]:
        """Each text's `(tokens, dim)` states."""

        def run(padded: Tensor, mask: Tensor, _: list[int]) -> Tensor:
            return self._module(input_ids=padded, attention_mask=mask)

        return self._windowed(run, ids, self._tokens.frame, device)

    def _windowed(
        self,
        run: Run,
        ids: Sequence[list[int]],
        frame: Frame,
        device: torch.device,
        *,
        keep_frame: bool = False,
        min_length: int = 1,
    ) -> list[np.ndarray]:
        """Run texts of any length in framed windows, batched by length, and join their states.

        With `keep_frame`, one copy of the frame's states stays around each text's.
        For batching, every window counts as `min_length` tokens or more.
        """
        front, back = map(len, frame)
        size = self._window - front - back
        if size < 1:
            raise ValueError(f"the prefix fills {self.name}'s window of {self._window} tokens")
        margins = (front, back) if keep_frame else (0, 0)
        states = [np.empty((len(row) + sum(margins), self._width), np.float32) for row in ids]
        parts = [
            (text, *window)
            for text, row in enumerate(ids)
            for window in windows(len(row), size) or [(0, 0, 0, 0)] * keep_frame
        ]
        lengths = [max(min_length, front + stop - start + back) for _, start, stop, _, _ in parts]
        for batch in batches(lengths, batch_tokens(device)):
            chosen = [parts[i] for i in batch]
            rows = [
                torch.tensor(frame.before + ids[text][start:stop] + frame.after, device="cpu")
                for text, start, stop, _, _ in chosen
            ]
            padded = pad_sequence(rows, True, self._padding).to(device)
            mask = pad_sequence([torch.ones_like(row) for row in rows], True).to(device)
            found = run(padded, mask, [part[0] for part in chosen]).cpu().numpy()
            for row, (text, start, _, first, last) in zip(found, chosen, strict=True):
                first -= margins[0] * (first == 0)
                last += margins[1] * (last == len(ids[text]))
                kept = row[front + first - start : front + last - start]
                states[text][margins[0] + first : margins[0] + last] = kept
        return states


def _mix_in_spelling(
    vectors: np.ndarray, known: np.ndarray, text: str, spans: list[tuple[int, int]]
) -> None:
    """Mix its spelling into each unknown token's state, or any two unreadable texts would match.

    state = (state + 2 * spelling) / sqrt(5), with `spelling` scaled to the state's length.
    """
    for token in np.flatnonzero(~known):
        state = vectors[token]
        spelling = spelling_vector(text[slice(*spans[token])].strip(), len(state))
        vectors[token] = (state + 2 * np.sqrt(np.mean(state**2)) * spelling) / np.sqrt(5)

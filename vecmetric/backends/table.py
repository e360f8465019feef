"""The `fast` backend, and the pretrained model that it shares with `accurate`."""

import json
import os
import threading
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from vecmetric.backends import hub
from vecmetric.backends.base import Backend, Embedded
from vecmetric.backends.subwords import Subwords, renumber

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
_FILES = ("model.safetensors", "tokenizer.json")
_CONTENT = "3d193459f665"  # The content_hash of those files at that revision
_FREQUENT = 8192  # The vocabulary is sorted by frequency.


class Pretrained:
    """The model's vocabulary and tensors. The tensors stay in their file, memory-mapped."""

    def __init__(self, folder: Path) -> None:
        try:
            self._bytes = np.asarray(np.memmap(folder / _FILES[0], np.uint8, "r"))
            self._start = 8 + int.from_bytes(self._bytes[:8].tobytes(), "little")
            self._header = json.loads(self._bytes[8 : self._start].tobytes())
            self._table = self.tensor("embeddings.word_embeddings.weight")
            if not self.tensor("pooler.dense.weight")[-1].any():  # The file's last tensor.
                raise ValueError(f"{_FILES[0]} ends in zeros")
            self.subwords = Subwords(folder / _FILES[1])
        except (ValueError, KeyError) as error:
            raise ValueError(f"{folder} does not hold a whole copy of {MODEL}: {error}") from error
        self.mean = self._table[:_FREQUENT].mean(axis=0, dtype=np.float64).astype(np.float32)

    def tensor(self, name: str) -> np.ndarray:
        """A read-only view. The safetensors library would copy all 384 MB of the table."""
        entry = self._header[name]
        start, stop = entry["data_offsets"]
        data = self._bytes[self._start + start : self._start + stop]
        return data.view(np.float32).reshape(entry["shape"])

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """The tokens' input embeddings. An unknown character's is drawn from its code point."""
        rows = self._table.take(ids, axis=0, mode="clip")
        for row in np.flatnonzero(ids >= self.subwords.size):
            # RandomState's stream is frozen, where Generator's may change with NumPy.
            noise = np.random.RandomState(ids[row]).standard_normal(rows.shape[1])
            rows[row] = self.mean + 0.05 * noise
        return rows


_open = lru_cache(maxsize=2)(lambda folder, _revision: Pretrained(folder))
_opening = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_opening.acquire, after_in_parent=_opening.release, after_in_child=_opening.release
    )


class PretrainedBackend(Backend):
    """A backend on that model, from the hub or from `folder`. It is opened on first use."""

    name: str
    lowercase: bool

    def __init__(self, folder: str | None = None) -> None:
        self.folder = folder and str(Path(folder).expanduser().absolute())

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    @cached_property
    def _found(self) -> tuple[Path, str]:
        return hub.model_folder(self.folder or MODEL, REVISION, _FILES, _CONTENT)

    @property
    def pretrained(self) -> Pretrained:
        with _opening:  # Threads that start together download and open the model once.
            return _open(*self._found)

    def spans(self, text: str) -> list[tuple[int, int]]:
        return self.pretrained.subwords.spans(text, lowercase=self.lowercase)

    def signature(self) -> dict[str, Any]:
        return {"model": self.name, "rev": self._found[1] if self.folder else REVISION[:12]}

    def recipe(self) -> dict[str, Any]:
        return {"backend": f"{self.name}:{self.folder}" if self.folder else self.name}


class TableBackend(PretrainedBackend):
    """`fast`: the centred input embedding of each subword of the lower-cased text. No torch."""

    name = "fast"
    lowercase = True
    contextual = False

    def _embed(self, texts: list[str], sources: list[str] | None) -> Embedded:
        model = self.pretrained
        ids, offsets = model.subwords.encode(texts, lowercase=self.lowercase)
        distinct = renumber(ids)
        vectors = model.rows(distinct)
        vectors -= model.mean
        return Embedded(vectors, ids, offsets, distinct < model.subwords.size)

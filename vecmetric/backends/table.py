"""The `fast` backend, and the pretrained files that it shares with the encoders."""

import json
import mmap
import os
import threading
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from vecmetric.backends import hub
from vecmetric.backends.base import Backend, Embedded, renumber
from vecmetric.backends.entries import ENCODERS, MINILM, Entry
from vecmetric.backends.subwords import Subwords

_FILES = ("model.safetensors", "tokenizer.json")
_FREQUENT = 8192  # The table is centred on its first rows, which are the most frequent tokens.
_UNKNOWN_SPREAD = 0.05  # Of the random embedding of an unknown character, in each dimension.


class Pretrained:
    """A model's vocabulary and tensors. The tensors stay in their file, memory-mapped."""

    def __init__(self, entry: Entry, folder: Path) -> None:
        self._entry = entry
        try:
            with (folder / _FILES[0]).open("rb") as stream:
                self._map = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
            self._start = 8 + int.from_bytes(self._map[:8], "little")
            self._header = json.loads(self._map[8 : self._start])
            self._table = self._view("embeddings.word_embeddings.weight")
            if not self._view("pooler.dense.weight")[-1].any():  # The file's last tensor.
                raise ValueError(f"{_FILES[0]} ends in zeros")
            self.subwords = Subwords(folder / _FILES[1])
        except (ValueError, KeyError) as error:
            message = f"{folder} does not hold a whole copy of {entry.model}: {error}"
            if entry is not MINILM:
                message += f". For a copy of {MINILM.model}, use minilm:FOLDER"
            raise ValueError(message) from error
        self.mean = self._table[:_FREQUENT].mean(axis=0, dtype=np.float64).astype(np.float32)

    def read(self, name: str) -> np.ndarray:
        """A copy of a tensor. The file's pages are let go, or they would be a second copy."""
        tensor = self._view(name).copy()
        if hasattr(mmap, "MADV_DONTNEED"):
            self._map.madvise(mmap.MADV_DONTNEED)
        return tensor

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """The tokens' input embeddings. An unknown character's is drawn from its code point."""
        rows = self._table.take(ids, axis=0, mode="clip")
        for row in (ids >= self.subwords.size).nonzero()[0].tolist():
            token = self._entry.unknown_token
            centre = self._table[self.subwords.special[token]] if token else self.mean
            # RandomState's stream is frozen, where Generator's may change with NumPy.
            noise = np.random.RandomState(ids[row]).standard_normal(rows.shape[1])
            rows[row] = centre + _UNKNOWN_SPREAD * noise
        return rows

    def locate(self, ids: np.ndarray, all_known: bool) -> tuple[np.ndarray, np.ndarray]:
        """A read-only array, and `rows(ids)` as its rows. Known tokens then need no copy."""
        if all_known:
            return self._table, ids
        rows = self.rows(ids)
        rows.flags.writeable = False
        return rows, np.arange(len(ids))

    def _view(self, name: str) -> np.ndarray:
        """Read-only. The safetensors library would copy all of the table: 384 MB or more."""
        tensor = self._header[self._entry.prefix + name]
        start, stop = tensor["data_offsets"]
        data = np.frombuffer(self._map, np.uint8)[self._start + start : self._start + stop]
        return data.view(np.float32).reshape(tensor["shape"])


_open = lru_cache(maxsize=4)(lambda entry, folder, _revision: Pretrained(entry, folder))
_opening = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_opening.acquire, after_in_parent=_opening.release, after_in_child=_opening.release
    )


class PretrainedBackend(Backend):
    """A backend on a pretrained model, from the hub or from `folder`. It is opened on first use."""

    lowercase: bool

    def __init__(self, name: str, folder: str | None) -> None:
        self.name = name
        self.folder = folder and str(Path(folder).expanduser().absolute())

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    @property
    def entry(self) -> Entry:
        return MINILM if self.name == "fast" else ENCODERS[self.name]

    @cached_property
    def _found(self) -> tuple[Path, str]:
        entry = self.entry
        return hub.model_folder(self.folder or entry.model, entry.revision, _FILES, entry.content)

    @property
    def languages(self) -> frozenset[str]:
        return self.entry.languages

    @property
    def pretrained(self) -> Pretrained:
        with _opening:  # Threads that start together download and open the model once.
            return _open(self.entry, *self._found)

    def spans(self, text: str) -> list[tuple[int, int]]:
        return self.pretrained.subwords.spans(text, lowercase=self.lowercase)

    def spans_of_each(self, texts: list[str]) -> list[list[tuple[int, int]]]:
        return self.pretrained.subwords.spans_of_each(texts, lowercase=self.lowercase)

    def signature(self) -> dict[str, Any]:
        revision = self._found[1] if self.folder else self.entry.revision[:12]
        return {"model": self.name, "rev": revision}

    def recipe(self) -> dict[str, Any]:
        return {"backend": f"{self.name}:{self.folder}" if self.folder else self.name}


class TableBackend(PretrainedBackend):
    """`fast`: the centred input embedding of each subword of the lower-cased text. No torch."""

    lowercase = True
    contextual = False

    def __init__(self, folder: str | None = None) -> None:
        super().__init__("fast", folder)

    def _embed(self, texts: list[str], sources: list[str] | None) -> Embedded:
        model = self.pretrained
        ids, offsets = model.subwords.encode(texts, lowercase=self.lowercase)
        distinct = renumber(ids)
        vectors = model.rows(distinct)
        vectors -= model.mean
        return Embedded(vectors, ids, offsets, distinct < model.subwords.size)

"""What a backend is: texts in, ragged token vectors out."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np

from vecmetric import kernels

_FIRST_PROCESS = os.getpid()


def forked() -> bool:
    """Whether this process is a fork of the one that imported the backends."""
    return os.getpid() != _FIRST_PROCESS


@dataclass(eq=False, slots=True)
class Embedded:
    """Text i has the token vectors `vectors[ids[offsets[i]:offsets[i + 1]]]`.

    Tokens share a row where they share a vector: equal words of a table, or repeated texts.
    """

    vectors: np.ndarray
    """`(rows, dim)` float32, C-contiguous and finite."""
    ids: np.ndarray
    """`(tokens,)` int64."""
    offsets: np.ndarray
    """`(texts + 1,)` int64. A blank text has no tokens."""
    known: np.ndarray | None = None
    """`(rows,)` bool: which tokens the vocabulary has. `None` where that is not tracked."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, text: int) -> np.ndarray:
        return self.vectors[self.ids[self.offsets[text] : self.offsets[text + 1]]]

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes + self.ids.nbytes + self.offsets.nbytes

    def take(self, texts: np.ndarray) -> "Embedded":
        """The texts at these positions, sharing this object's vectors."""
        tokens, offsets = ragged_take(self.offsets, texts)
        return Embedded(self.vectors, self.ids[tokens], offsets, self.known)

    def compact(self) -> "Embedded":
        """The same texts, with only the vectors that they use."""
        rows, ids = np.unique(self.ids, return_inverse=True)
        return Embedded(self.vectors[rows], ids, self.offsets)


def concatenate(parts: list[Embedded]) -> Embedded:
    """The texts of all `parts`, in order. The list is emptied as it goes, to save memory."""
    firsts = np.cumsum([0, *(len(part.vectors) for part in parts)])
    whole = Embedded(
        np.empty((firsts[-1], parts[0].vectors.shape[1]), np.float32),
        np.concatenate([part.ids + first for part, first in zip(parts, firsts, strict=False)]),
        np.cumsum(np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])),
    )
    while parts:
        part = parts.pop()
        whole.vectors[firsts[len(parts)] :][: len(part.vectors)] = part.vectors
    return whole


def ragged_take(offsets: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the elements of some `items` of a ragged array, and their new offsets."""
    lengths = offsets[items + 1] - offsets[items]
    new = np.concatenate([[0], np.cumsum(lengths)])
    return np.arange(new[-1]) + np.repeat(offsets[items] - new[:-1], lengths), new


def ragged_counts(marked: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """How many elements of each item of a ragged array are `marked`."""
    return np.diff(np.concatenate([[0], np.cumsum(marked)])[offsets])


def renumber(ids: np.ndarray) -> np.ndarray:
    """The distinct ids, in the order of their first use. `ids` is overwritten with their places."""
    slots, distinct = np.zeros(table_size(len(ids)), np.int32), np.empty_like(ids)
    return distinct[: kernels.unigram.number_distinct(ids, slots, distinct)]


def table_size(entries: int) -> int:
    """The slots of a hash table: a power of two above twice `entries`."""
    return 2 << entries.bit_length()


class Backend(ABC):
    """Turns texts into token vectors. Several metrics, and several threads, can share one.

    A text's vectors depend on nothing but that text, and its source if `needs_source`.
    """

    needs_source: bool = False
    contextual: bool = True
    """Whether a token's vector depends on the text around it."""

    @property
    def arithmetic(self) -> str | None:
        """What the encoder computes in, for a backend whose `precision` can be chosen."""
        return None

    @property
    def languages(self) -> frozenset[str] | None:
        """The codes of the languages that the vectors were trained on; `None` if not known."""
        return None

    @abstractmethod
    def _embed(self, texts: list[str], sources: list[str] | None) -> Embedded:
        """`embed`, for texts that are distinct."""

    @abstractmethod
    def spans(self, text: str) -> list[tuple[int, int]]:
        """For each token of a text, the characters `(start, stop)` that it covers."""

    def spans_of_each(self, texts: list[str]) -> list[list[tuple[int, int]]]:
        """The `spans` of several texts, which a backend may find together."""
        return list(map(self.spans, texts))

    @abstractmethod
    def signature(self) -> dict[str, Any]:
        """All that decides the vectors: `model`, and such as `rev` and `layer`. No local paths."""

    def recipe(self) -> dict[str, Any] | None:
        """JSON keywords from which `get_backend` builds this again; `None` for a live object."""
        return None

    def release(self) -> None:  # noqa: B027
        """Give back any GPU memory, until the next use."""

    def embed(self, texts: Sequence[str], sources: Sequence[str] | None = None) -> Embedded:
        """The token vectors of `texts`. Each distinct text is embedded once.

        Texts are read as they are: the metrics put them through `typography.normalize` first.
        """
        if not self.needs_source:
            keys: list[Any] = list(texts)
        elif sources is None:
            raise ValueError("this backend reads the source text: pass sources=")
        else:
            keys = list(zip(texts, sources, strict=True))
        place = {key: i for i, key in enumerate(dict.fromkeys(keys))}
        if self.needs_source:
            embedded = self._embed([key[0] for key in place], [key[1] for key in place])
        else:
            embedded = self._embed(list(place), None)
        if len(place) == len(keys):
            return embedded
        return embedded.take(np.array([place[key] for key in keys]))

    def background(self) -> Embedded:
        """Fixed, mutually unrelated texts, from which metrics take their scale and covariance."""
        file = resources.files(__package__) / "background.txt"
        texts = file.read_text(encoding="utf-8").splitlines()
        return self.embed(texts, texts)

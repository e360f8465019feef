"""Where METEOR's synonyms come from: nowhere, WordNet, or a backend's word vectors."""

import os
import re
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from vecmetric.core.mean_metric import short_hash
from vecmetric.metrics.lexical.wordnet import find_wordnet, read_wordnet

Description = tuple[np.ndarray, np.ndarray, np.ndarray]
_CACHE_BYTES = 64 << 20  # Past this, the words' vectors are forgotten and embedded again.
_CHANCE_QUANTILE = 0.998  # 1 pair in 500.
_LEAST_THRESHOLD = 0.3  # Where unrelated words are near orthogonal, that quantile is too low.


class Synonyms:
    """No synonyms. Subclasses give each word senses, or a vector."""

    threshold = 1.0
    """The least cosine between the vectors of synonyms."""

    def signature(self) -> dict[str, Any]:
        return {"syn": "none"}

    def describe(self, words: list[str]) -> Description:
        """The `senses`, `sense_offsets` and `vectors` of `kernels.links.Lexicon`."""
        return np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 0), np.float32)

    def release(self) -> None:
        """Frees what is held on a GPU."""


class WordNetSynonyms(Synonyms):
    """Words whose base forms share a synset."""

    def __init__(self, place: Path) -> None:
        self._place = place.absolute()
        self._hash = read_wordnet(self._place).hash

    def signature(self) -> dict[str, Any]:
        return {"syn": f"wordnet-{self._hash}"}

    def describe(self, words: list[str]) -> Description:
        return *read_wordnet(self._place).senses(words), super().describe(words)[2]


class VectorSynonyms(Synonyms):
    """Words whose vectors are close. Each is embedded alone, and its tokens are averaged.

    Models differ in how close unrelated words lie. So the default threshold is the cosine that
    only 1 in 500 pairs of some everyday words reaches under this backend.
    """

    def __init__(self, backend: Any, threshold: float | None) -> None:
        if backend.needs_source:
            raise ValueError("synonyms need a backend that reads no source text, such as 'fast'")
        self._backend = backend
        self._known: dict[str, np.ndarray] = {}
        text = (resources.files("vecmetric.backends") / "background.txt").read_text("utf-8")
        vectors = self._word_vectors(sorted(set(re.findall("[a-z]+", text.lower()))))
        # Uncentred vectors of one model all point much the same way.
        background = backend.background()
        self._centre = background.vectors[background.ids].mean(axis=0)
        units = _unit(vectors - self._centre)
        cosines = (units @ units.T)[np.triu_indices(len(units), 1)]
        rare = round(float(np.quantile(cosines, _CHANCE_QUANTILE)), 2)
        self.threshold = max(rare, _LEAST_THRESHOLD) if threshold is None else threshold

    def signature(self) -> dict[str, Any]:
        backend = short_hash(repr(sorted(self._backend.signature().items())))
        precision = self._backend.arithmetic
        return {"syn": f"vectors-{backend}", "cos": self.threshold, "precision": precision}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_known": {}}

    def release(self) -> None:
        self._backend.release()

    def describe(self, words: list[str]) -> Description:
        if len(self._known) * self._centre.nbytes > _CACHE_BYTES:
            self._known = {}
        known = self._known  # Another thread may replace it.
        if new := [word for word in words if word not in known]:
            known.update(zip(new, self._embed(new), strict=True))
        return *super().describe(words)[:2], np.array([known[word] for word in words])

    def _embed(self, words: list[str]) -> np.ndarray:
        vectors = np.zeros((len(words), len(self._centre)), np.float32)
        # Numbers and signs have close vectors, and are no synonyms of each other.
        if places := [i for i, word in enumerate(words) if word[0].isalpha()]:
            found = self._word_vectors([words[i] for i in places])
            vectors[places] = _unit(found - self._centre) * found.any(axis=1, keepdims=True)
        return vectors

    def _word_vectors(self, words: list[str]) -> np.ndarray:
        embedded = self._backend.embed(words)
        counts = np.diff(embedded.offsets)
        sums = np.zeros((len(words), embedded.vectors.shape[1]), np.float32)
        for k in range(counts.max()):
            longer = np.flatnonzero(counts > k)
            sums[longer] += embedded.vectors[embedded.ids[embedded.offsets[longer] + k]]
        return sums / np.maximum(counts, 1, dtype=np.float32)[:, None]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def choose_synonyms(
    choice: Any, language: str, threshold: float | None, device: str | None
) -> Synonyms:
    """What METEOR's `synonyms=` names."""
    if choice is None or choice is False:
        return Synonyms()
    if choice is True:
        raise ValueError("synonyms is True: pass 'wordnet', a WordNet folder, or a backend")
    from vecmetric.backends import get_backend, parse_name

    if isinstance(choice, os.PathLike) or (isinstance(choice, str) and not parse_name(choice).kind):
        if language != "en":
            raise ValueError(
                f"WordNet is English, but trg_lang is {language!r}: "
                "pass a backend as synonyms, such as 'fast'"
            )
        return WordNetSynonyms(find_wordnet() if choice == "wordnet" else Path(choice).expanduser())
    return VectorSynonyms(get_backend(choice, trg_lang=language, device=device), threshold)

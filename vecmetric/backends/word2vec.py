"""`w2v:` gives one fixed vector for each word."""

import os
import random
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import regex

from vecmetric.backends.base import Backend, Embedded
from vecmetric.backends.unknown import spelling_vector
from vecmetric.backends.word_cache import digest, open_vectors
from vecmetric.backends.word_files import WordVectors, from_gensim, gensim_module
from vecmetric.text.casing import lowered

# Line_Break=SA is Thai, Lao, Khmer, Burmese and their neighbours.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Yi}\p{Javanese}\p{Balinese}\p{Line_Break=SA}ー]"
_LETTERS = rf"[\w--{_UNSPACED}]+"
_TOKEN = regex.compile(
    rf"(?V1)(?P<run>{_UNSPACED}[{_UNSPACED}\p{{M}}]*)|{_LETTERS}(?:['’.,-]{_LETTERS})*|\S\p{{M}}*"
)
_PART = regex.compile(r"['’]?\w+|.")
_CHARACTER = regex.compile(r"\X")
_LONGEST_UNSPACED_WORD = 8  # In characters. Longer words are rare, and each length costs a look-up.
_FREQUENT = 2000  # This many first words stand for ordinary text, since files go by frequency.
_DOWNLOADER_NAME = re.compile(r"(word2vec|glove|fasttext|conceptnet)(-[a-z0-9]+)*-\d+")


class Word2VecBackend(Backend):
    """Word vectors from a file, one of gensim's downloader names, or a copy of a `KeyedVectors`.

    A word is looked up as written, in lower case, then capitalised. One that the vocabulary lacks
    gets a vector from fastText's subwords, or else from its spelling, and is not `known`.
    Unspaced scripts are cut into the vocabulary's longest words, or single characters.
    """

    contextual = False

    def __init__(self, vectors: Any):
        self.place: str | None = None
        if isinstance(vectors, str | os.PathLike):
            path = Path(vectors).expanduser()
            named = not path.is_file() and _DOWNLOADER_NAME.fullmatch(str(vectors))
            self.place = str(vectors if named else path.absolute())
            table, self.content = open_vectors(_find(self.place))
        else:
            table = from_gensim(vectors)
            table = table._replace(vectors=table.vectors.copy(), ngrams=table.ngrams.copy())
            self.content = digest(table)
        self._use(table)

    def __getstate__(self) -> tuple[str | None, str, WordVectors | None]:
        return self.place, self.content, None if self.place else self._table

    def __setstate__(self, state: tuple[str, str, WordVectors | None]) -> None:
        self.place, self.content, table = state
        if table is None:
            table, content = open_vectors(_find(self.place))
            if content != self.content:
                raise ValueError(f"{self.place} no longer holds the vectors of this backend")
        self._use(table)

    def signature(self) -> dict[str, Any]:
        return {"model": "w2v", "rev": self.content}

    def recipe(self) -> dict[str, Any] | None:
        return {"backend": f"w2v:{self.place}"} if self.place else None

    def spans(self, text: str) -> list[tuple[int, int]]:
        return [
            (chunk.start() + start, chunk.start() + stop)
            for chunk in re.finditer(r"\S+", text)
            for start, stop in self._split(chunk[0])
        ]

    def background(self) -> Embedded:
        """Seeded pseudo-sentences of frequent words, since the vectors may be of any language."""
        plain = (word for word in self._table.words if _PART.fullmatch(word) and word.strip())
        words = list(islice(plain, _FREQUENT))
        # A tiny vocabulary is filled up with unknown words, or all its sentences would be alike.
        words += [f"q{i:x}" for i in range(len(words), 64)]
        draw = random.Random(0).random  # The one method whose stream Python keeps fixed.
        # A log-uniform rank is Zipf's law, here less the very steep start.
        texts = [
            " ".join(
                words[int(8 * (len(words) / 8 + 1) ** draw()) - 8]
                for _ in range(min(8 + n % 16, len(words) // 16))
            )
            for n in range(64)
        ]
        return self.embed(texts)

    def _use(self, table: WordVectors) -> None:
        self._table = table
        self._rows = dict(
            zip(reversed(table.words), reversed(range(len(table.words))), strict=True)
        )
        frequent = table.vectors[:_FREQUENT].astype(np.float64)
        self._mean = frequent.mean(axis=0)
        self._spread = np.sqrt(frequent.var(axis=0).mean()) or 1.0

    def _embed(self, texts: list[str], sources: list[str] | None) -> Embedded:
        numbers: dict[str, int] = {}
        chunks: dict[str, list[int]] = {}
        ids: list[int] = []
        offsets = [0]
        for text in texts:
            for chunk in text.split():
                if chunk not in chunks:
                    words = (chunk[start:stop] for start, stop in self._split(chunk))
                    chunks[chunk] = [numbers.setdefault(word, len(numbers)) for word in words]
                ids += chunks[chunk]
            offsets.append(len(ids))
        rows = np.fromiter(map(self._row, numbers), np.int64, len(numbers))
        vectors = self._table.vectors[rows]
        for word, number in numbers.items():
            if rows[number] < 0:
                vectors[number] = self._compose(word)
        return Embedded(vectors, np.array(ids, np.int64), np.array(offsets, np.int64), rows >= 0)

    def _row(self, word: str) -> int:
        """The word's row in the table, or -1."""
        plain = word.replace("’", "'")
        for form in (word, plain, plain.lower(), plain.capitalize(), lowered(plain)):
            if (row := self._rows.get(form)) is not None:
                return row
        return -1

    def _split(self, chunk: str) -> Iterator[tuple[int, int]]:
        """The spans of the tokens in text that has no white space."""
        for token in _TOKEN.finditer(chunk):
            if token["run"]:
                cuts = [token.start()]
                cuts += [found.end() for found in _CHARACTER.finditer(chunk, *token.span())]
                yield from self._longest_words(chunk, cuts)
            elif len(token[0]) < 3 or not token[0][0].isalnum() or self._row(token[0]) >= 0:
                yield token.span()
            else:  # A compound that the vocabulary lacks, such as "well-read" or "Ann's".
                yield from (part.span() for part in _PART.finditer(chunk, *token.span()))

    def _longest_words(self, text: str, cuts: list[int]) -> Iterator[tuple[int, int]]:
        first = 0
        while first < len(cuts) - 1:
            last = min(first + _LONGEST_UNSPACED_WORD, len(cuts) - 1)
            while last > first + 1 and text[cuts[first] : cuts[last]] not in self._rows:
                last -= 1
            yield cuts[first], cuts[last]
            first = last

    def _compose(self, word: str) -> np.ndarray:
        """A vector for a word that the vocabulary lacks."""
        ngrams = self._table.ngrams
        if len(ngrams):
            ft_ngram_hashes = gensim_module("models.fasttext").ft_ngram_hashes
            encodable = word.encode(errors="replace").decode()
            if buckets := ft_ngram_hashes(encodable, *self._table.ngram_sizes, len(ngrams)):
                return ngrams[buckets].mean(axis=0)
        return self._mean + self._spread * spelling_vector(word, len(self._mean))


def _find(place: str) -> Path:
    """The file at an absolute path, or the one that gensim's downloader keeps for a name."""
    if os.path.isabs(place):
        if not os.path.isfile(place):
            raise FileNotFoundError(f"there is no word vector file {place}")
        return Path(place)
    downloader = gensim_module("downloader")
    # Asking the downloader would call the network even for a file that it has.
    kept = Path(downloader.BASE_DIR, place, f"{place}.gz")
    if kept.is_file():
        return kept
    try:
        with redirect_stdout(sys.stderr):  # Its progress bar.
            # Without return_path, it would import a Python file from the download.
            return Path(downloader.load(place, return_path=True))
    except Exception as error:  # It raises bare Exceptions.
        raise OSError(
            f"{place} is not a file, and gensim's downloader could not fetch it ({error}): "
            f"put it at {kept}, or name a file with w2v:PATH"
        ) from error

"""Keeps a large file of word vectors as plain arrays, which open at once and are memory-mapped."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from vecmetric.atomic import replacing
from vecmetric.backends import hub
from vecmetric.backends.word_files import WordVectors, read_vectors

SMALLEST_CACHED = 1 << 20
_FORMAT = 1


def open_vectors(path: Path) -> tuple[WordVectors, str]:
    """A file's vectors and their `digest`. A stale or damaged cache is rebuilt."""
    if path.stat().st_size < SMALLEST_CACHED:
        table = read_vectors(path)
        return table, digest(table)
    # Named after the path, so that a file that keeps changing does not fill the disk.
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:24]
    folder = hub.cache_folder() / f"word-vectors-{_FORMAT}" / name
    source = hub.content_hash([path])
    with suppress(OSError, ValueError, KeyError, TypeError):
        return _read(folder, source)
    table = read_vectors(path)
    content = digest(table)
    with suppress(OSError):  # Without a writable cache the file is just read each time.
        _write(folder, source, table, content)
    return table, content


def digest(table: WordVectors) -> str:
    """Twelve digits that stand for the words and vectors, whatever format they came in."""
    hashed = hashlib.sha256(f"{table.vectors.shape}{table.ngram_sizes}".encode())
    for array in _arrays(table):
        hashed.update(array)  # type: ignore[arg-type]
    return hashed.hexdigest()[:12]


def _arrays(table: WordVectors) -> list[np.ndarray]:
    words = np.frombuffer("\n".join(table.words).encode(errors="surrogatepass"), np.uint8)
    return [words, table.vectors, table.ngrams]


def _write(folder: Path, source: str, table: WordVectors, content: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file, array in zip(_files(folder), _arrays(table), strict=True):
        with replacing(file) as temporary:
            np.save(temporary, array)
    index = {"digest": content, "ngram_sizes": table.ngram_sizes}
    with replacing(folder / "index.json") as temporary:
        temporary.write_text(json.dumps([index, _seal(folder, source, index)]))


def _read(folder: Path, source: str) -> tuple[WordVectors, str]:
    index, seal = json.loads((folder / "index.json").read_bytes())
    if seal != _seal(folder, source, index):
        raise ValueError("the cache is stale or damaged")
    words, vectors, ngrams = (np.asarray(np.load(file, mmap_mode="r")) for file in _files(folder))
    table = WordVectors(
        words.tobytes().decode().split("\n"), vectors, ngrams, tuple(index["ngram_sizes"])
    )
    return table, index["digest"]


def _files(folder: Path) -> list[Path]:
    return [folder / name for name in ("words.npy", "vectors.npy", "ngrams.npy")]


def _seal(folder: Path, source: str, index: object) -> str:
    """Ties the arrays to their source. `content_hash` reads a file again only once it changes."""
    return f"{source} {hub.content_hash(_files(folder))} {json.dumps(index)}"

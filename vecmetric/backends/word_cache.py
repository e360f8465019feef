"""Keeps a large file of word vectors as plain arrays, which open at once and are memory-mapped."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from vecmetric.atomic import replacing
from vecmetric.backends.hashes import cache_folder, content_hash
from vecmetric.backends.word_files import WordVectors, read_vectors

SMALLEST_CACHED = 1 << 20  # In bytes. A smaller file is parsed in a moment.
_FORMAT = 1


def open_vectors(path: Path) -> tuple[WordVectors, str]:
    """A file's vectors and their `digest`. A stale or damaged cache is rebuilt."""
    if path.stat().st_size < SMALLEST_CACHED:
        table = read_vectors(path)
        return table, digest(table)
    # Named after the path, so that a file that keeps changing does not fill the disk.
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:24]
    folder = cache_folder() / f"word-vectors-{_FORMAT}" / name
    source = content_hash([path])
    with suppress(OSError, ValueError, KeyError, TypeError):
        return _read(folder, source)
    table = read_vectors(path)
    content = digest(table)
    with suppress(OSError):  # Without a writable cache the file is just read each time.
        if content_hash([path]) == source:  # Otherwise it changed while it was being read.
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
    """Needs no lock: arrays are named after their content, so writers never mix theirs.

    At worst one removes the arrays of another version of the file, which are then made again.
    """
    folder.mkdir(parents=True, exist_ok=True)
    files = _files(folder, content)
    for file, array in zip(files, _arrays(table), strict=True):
        with replacing(file) as temporary:
            np.save(temporary, array)
    index = {"digest": content, "ngram_sizes": table.ngram_sizes}
    with replacing(folder / "index.json") as temporary:
        temporary.write_text(json.dumps([index, _fingerprint(files, source, index)]))
    for old in set(folder.glob("[!.]*.npy")) - set(files):
        old.unlink(missing_ok=True)


def _read(folder: Path, source: str) -> tuple[WordVectors, str]:
    index, fingerprint = json.loads((folder / "index.json").read_bytes())
    files = _files(folder, index["digest"])
    if fingerprint != _fingerprint(files, source, index):
        raise ValueError("the cache is stale or damaged")
    words, vectors, ngrams = (np.asarray(np.load(file, mmap_mode="r")) for file in files)
    table = WordVectors(
        words.tobytes().decode().split("\n"), vectors, ngrams, tuple(index["ngram_sizes"])
    )
    return table, index["digest"]


def _files(folder: Path, content: str) -> list[Path]:
    return [folder / f"{kind}-{content}.npy" for kind in ("words", "vectors", "ngrams")]


def _fingerprint(files: list[Path], source: str, index: object) -> str:
    """Ties the arrays to their source. `content_hash` reads a file again only once it changes."""
    return f"{source} {content_hash(files)} {json.dumps(index)}"

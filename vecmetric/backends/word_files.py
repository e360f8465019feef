"""Reads word vectors from word2vec, GloVe and fastText files, or from a gensim object."""

import gzip
import re
import shutil
import struct
import tempfile
import zlib
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple
from unicodedata import normalize

import numpy as np
from tqdm import tqdm

from vecmetric.segments import is_gzip

_FASTTEXT = (793712314).to_bytes(4, "little")  # The number that starts its binary files.
_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)[ \t\r]*\n")
_WORD_COLUMN = re.compile(rb'(?i)"?((word|token|term|key|vocab|index|label|name)s?|")"?')
_NUMBERED_COLUMN = re.compile(rb'"?([A-Za-z_]*)(\d+)(?:\.0+)?"?')
_LONGEST_TYPED = 8  # A short vector typed by hand may well be 1 2 3. A longer one is a header.
_REFUSED = {
    rb"\x80[\x02-\x05]": "it is a pickle, which can run code. If you trust it, pass the object "
    "from gensim's KeyedVectors.load as the backend, or convert it with save_word2vec_format",
    rb"PK\x03|BZh\d1AY|\xfd7zXZ|\x1f\x8b": "it is an archive: unpack it (gzip is read as *.gz)",
    rb"\xff\xfe|\xfe\xff|\w\x00[\w ]\x00[\w ]\x00": "it is UTF-16: save it as UTF-8",
}


class WordVectors(NamedTuple):
    words: list[str]
    """In NFC, most frequent first. Of two equal words, the first counts."""
    vectors: np.ndarray
    """`(words, dim)` float32, finite."""
    ngrams: np.ndarray
    """fastText's `(buckets, dim)` subword vectors; other kinds have no buckets."""
    ngram_sizes: tuple[int, int] = (0, 0)


def gensim_module(name: str) -> Any:
    """The optional `gensim.NAME`, or an error that says how to get it or do without."""
    try:
        return import_module(f"gensim.{name}")
    except ImportError as error:
        raise ImportError(
            f"binary word vectors and downloader names need gensim ({error}): run `pip install "
            "gensim`. Where it has no wheel, as gensim 4.4 for Python 3.14, use an older Python, "
            "or give w2v: the vectors in text format, which needs no gensim"
        ) from error


def from_gensim(keyed: Any) -> WordVectors:
    """The content of a `KeyedVectors`, sharing its arrays."""
    words = [key for key in keyed.index_to_key if key is not None]  # None marks a spare row.
    vectors = np.ascontiguousarray(keyed.vectors[: len(words)], np.float32)
    if not getattr(keyed, "bucket", 0):
        return _checked(words, vectors, vectors[:0])
    ngrams = np.ascontiguousarray(keyed.vectors_ngrams, np.float32)
    return _checked(words, vectors, ngrams)._replace(ngram_sizes=(keyed.min_n, keyed.max_n))


def read_vectors(path: Path) -> WordVectors:
    """Any of the formats, told apart by content. A fault is a `ValueError` that names the file."""
    try:
        with _open(path) as file, np.errstate(invalid="ignore"):
            head = file.read(4096)
            file.seek(0)
            for start, cause in _REFUSED.items():
                if re.match(start, head):
                    raise ValueError(cause)
            if head.startswith(_FASTTEXT):
                return _read_fasttext(path)
            if (header := _HEADER.match(head)) and _is_binary(head[header.end() :]):
                return _read_binary(path, file, int(header[1]))
            return _read_text(tqdm(file, path.name, unit=" words", delay=2, disable=None))
    except (
        *(ValueError, EOFError, MemoryError, gzip.BadGzipFile, zlib.error),
        *(AssertionError, NotImplementedError, struct.error),  # gensim's, for fastText files
    ) as error:
        cause = str(error) or "it is damaged, or too large"
        raise ValueError(f"cannot read word vectors from {path}: {cause}") from error


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if is_gzip(path) else path.open("rb")


@contextmanager
def _unpacked(path: Path) -> Iterator[str]:
    """The path of the file's plain bytes: a temporary copy, if it is compressed."""
    if not is_gzip(path):
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        with _open(path) as file, (plain := Path(folder, "vectors.bin")).open("wb") as copy:
            shutil.copyfileobj(file, copy)
        yield str(plain)


def _is_binary(rows: bytes) -> bool:
    first_values = rows.partition(b"\n")[0].partition(b" ")[2]
    return not first_values.isascii() or bool(re.search(rb"[\x00-\x08\x0e-\x1f]", rows[:512]))


def _read_fasttext(path: Path) -> WordVectors:
    load = gensim_module("models.fasttext").load_facebook_vectors
    # With some releases of smart_open, gensim would take the compressed bytes for the matrix.
    with _unpacked(path) as plain:
        return from_gensim(load(plain))


def _read_binary(path: Path, file: IO[bytes] | gzip.GzipFile, count: int) -> WordVectors:
    load = gensim_module("models").KeyedVectors.load_word2vec_format
    # gensim unpacks *.gz as it reads, but may not know *.GZ.
    with nullcontext(str(path)) if path.suffix == ".gz" else _unpacked(path) as readable:
        # The original tool cuts long words in the middle of a character.
        keyed = load(readable, binary=True, unicode_errors="replace")
    table = from_gensim(keyed)
    # gensim stops at the header's count, whatever follows. It also skips repeated words.
    last = table.vectors[-1].tobytes()
    tail = b"".join(deque(iter(lambda: file.read(1 << 20), b""), 2))
    if len(table.words) == count and not tail.endswith((last, last + b"\n")):
        raise ValueError(f"it holds more than the {count:,} vectors that its header announces")
    return table


def _read_text(lines: Iterable[bytes]) -> WordVectors:
    """Not left to gensim, which spreads a lone value over a row and ignores rows past the count."""
    rows = _rows(lines)
    top = list(islice(rows, 2))
    if len(top) == 2 and _names_columns(top[0][1], len(top[1][1]) - 1):
        del top[0]
    rows = chain(top, rows)
    number, first = next(rows, (0, []))
    count, dim = None, len(first) - 1
    if dim == 1 and first[0].isdigit() and first[1].isdigit():
        count, dim = map(int, first)
    elif first:
        rows = chain([(number, first)], rows)
    if dim < 1:
        raise ValueError("each line should hold a word and then its numbers, between spaces")
    words, values = [], array("f")
    cut: dict[int, bytes] = {}
    for number, fields in rows:
        # GloVe has words with spaces in them, such as ". . ."
        if len(fields) <= dim or (len(fields) > dim + 1 and _is_number(fields[-dim - 1])):
            raise ValueError(f"line {number} has {len(fields) - 1} values, not {dim}")
        word = b" ".join(fields[:-dim])
        try:
            words.append(word.decode())
        except UnicodeDecodeError as error:
            if error.reason != "unexpected end of data":
                raise ValueError(f"line {number} is not UTF-8: convert the file") from None
            words.append(word.decode(errors="replace"))  # As in the binary format.
            cut[number] = word
        try:
            values.extend(map(float, fields[-dim:]))
        except ValueError:
            bad = next(field for field in fields[-dim:] if not _is_number(field))
            shown = bad.decode(errors="replace")
            raise ValueError(
                f"line {number} has {shown!r:.40} for a number such as -0.25"
            ) from None
    if cut and _is_latin_1(cut.values(), words):
        raise ValueError(f"line {min(cut)} is not UTF-8: convert the file")
    if count not in (None, len(words)):
        raise ValueError(f"its header announces {count:,} words, but it has {len(words):,}")
    vectors = np.frombuffer(values, np.float32).reshape(-1, dim)
    return _checked(words, vectors, vectors[:0])


def _names_columns(fields: list[bytes], dim: int) -> bool:
    """Whether a first line is a table's header, such as `word 0 1 2`, `0 1 2` or `w V1 V2 V3`."""
    if dim < 2 or len(fields) not in (dim, dim + 1):
        return False
    labels = [label for field in fields[-dim:] if (label := _NUMBERED_COLUMN.fullmatch(field))]
    if [int(label[2]) for label in labels] not in ([*range(dim)], [*range(1, dim + 1)]):
        return False
    if len(fields) == dim:
        return fields != [b"1", b"2"]  # That announces one word with two values.
    return bool(labels[0][1] or dim > _LONGEST_TYPED or _WORD_COLUMN.fullmatch(fields[0]))


def _is_latin_1(cut: Iterable[bytes], words: list[str]) -> bool:
    """Whether the words that seem cut in mid-character are rather like `café` in Latin-1.

    They are if each is ASCII and then one letter from ß to ÿ, and no word shows the file is UTF-8.
    """
    return all(word[:-1].isascii() and word[-1] >= ord("ß") for word in cut) and all(
        word.removesuffix("\ufffd").isascii() for word in words
    )


def _rows(lines: Iterable[bytes]) -> Iterator[tuple[int, list[bytes]]]:
    """Split as bytes, since words may hold Unicode's other spaces. Blank lines are skipped."""
    for number, line in enumerate(lines, 1):
        if b"\r" in line.strip():
            raise ValueError(f"line {number} holds a CR: save the file with LF or CRLF line ends")
        if fields := (line.removeprefix(b"\xef\xbb\xbf") if number == 1 else line).split():
            yield number, fields


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _checked(words: list[Any], vectors: np.ndarray, ngrams: np.ndarray) -> WordVectors:
    if not vectors.size:
        raise ValueError("there are no word vectors")
    # A sum is finite only if all its terms are, and needs no second copy of the table.
    if (bad := np.flatnonzero(~np.isfinite(vectors.sum(axis=1, dtype=np.float64)))).size:
        raise ValueError(f"the vector of {words[bad[0]]!r} holds nan or infinity")
    if not np.isfinite(ngrams.sum(dtype=np.float64)):
        raise ValueError("the subword vectors hold nan or infinity")
    plain = [normalize("NFC", str(word)).replace("\n", " ") for word in words]
    return WordVectors(plain, vectors, ngrams)

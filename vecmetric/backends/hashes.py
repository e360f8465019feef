"""Hashes of files, remembered so that a large file is read again only once it changes."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from vecmetric.atomic import replacing

_SMALLEST_REMEMBERED = 1 << 22  # A smaller file is hashed in a few milliseconds.


def cache_folder() -> Path:
    """Where vecmetric keeps what it can rebuild: `VECMETRIC_CACHE`, or the user's cache folder."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("VECMETRIC_CACHE") or Path(home) / "vecmetric")


def content_hash(files: Iterable[Path]) -> str:
    """Twelve digits that stand for the files' bytes, in this order."""
    return joined(map(file_hash, files))


def joined(hashes: Iterable[str]) -> str:
    """The `content_hash` of the files that have these hashes."""
    return hashlib.sha256("".join(hashes).encode()).hexdigest()[:12]


def file_hash(file: Path) -> str:
    """The file's SHA-256."""
    with file.open("rb") as stream:
        status = os.fstat(stream.fileno())
        state = f"{file.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        note = cache_folder() / "hashes" / hashlib.sha256(os.fsencode(state)).hexdigest()
        with suppress(OSError, ValueError):
            if len(known := bytes.fromhex(note.read_text())) == 32:
                return known.hex()
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if status.st_size >= _SMALLEST_REMEMBERED:
        with suppress(OSError):  # Without a writable cache the file is just read each time.
            note.parent.mkdir(parents=True, exist_ok=True)
            with replacing(note) as temporary:
                temporary.write_text(digest)
    return digest

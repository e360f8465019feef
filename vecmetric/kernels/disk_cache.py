"""Keeps compiled kernels on disk, in place of numba's own cache.

That one misses changes to a callee in another file, fails on a damaged file, lets two processes
overwrite each other's entries, and imports the whole compiler and scipy before it reads anything.
"""

import hashlib
import logging
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from vecmetric.atomic import replacing

_DIGEST_BYTES = 32
_config: Any = numba.config

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for this lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class DiskCache(NullCache):
    """One checksummed file for each set of argument types, named after all that shaped its code."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._source = Path(function.__code__.co_filename)
        self._name = f"{self._source.stem}.{function.__name__}"
        self._stamp = _source_stamp(self._source)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        name = self._file_name(sig, target_context)
        for folder in _folders(self._source):
            with suppress(OSError):
                stored = (folder / name).read_bytes()
                digest, payload = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
                if digest == self._digest(payload):
                    if b"NRT_" in payload:
                        rtsys.initialize(target_context)
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        _announce()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return
        # The last part names the modules of numba's own functions, whose import is slow. Only
        # code that makes Python objects inside those would need them.
        payload = dumps((*cres._reduce()[:-1], ()))
        name = self._file_name(sig, cres.target_context)
        for folder in _folders(self._source):
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / name) as path:
                    path.write_bytes(self._digest(payload) + payload)
                return

    def _digest(self, payload: bytes) -> bytes:
        """Covers the source too, so that a newer kernel replaces an older one's file."""
        return hashlib.sha256(self._stamp + payload).digest()

    def _file_name(self, sig: Any, target_context: Any) -> str:
        versions = sys.implementation.cache_tag, numba.__version__, np.__version__
        settings = target_context.codegen().magic_tuple(), _config.BOUNDSCHECK
        key = repr((str(self._source), str(sig), versions, settings))
        return f"{self._name}.{hashlib.sha256(key.encode()).hexdigest()[:16]}.kernel"


@cache
def _source_stamp(source: Path) -> bytes:
    """A hash of a file and of the files beside it that it imports, directly or not."""
    files, stamp = [source], hashlib.sha256()
    for file in files:
        text = file.read_text(encoding="utf-8")
        stamp.update(text.encode())
        imports = " ".join(re.findall(r"^(?:from|import) [^(\n]*(?:\([^)]*)?", text, re.MULTILINE))
        named = {source.with_name(f"{word}.py") for word in re.findall(r"\w+", imports)}
        files += sorted(path for path in named.difference(files) if path.is_file())
    return stamp.digest()


def _folders(source: Path) -> Iterator[Path]:
    """Where kernels may be kept, best first. The later ones serve read-only installs."""
    if chosen := _config.CACHE_DIR:
        yield Path(chosen, "vecmetric")
    else:
        yield source.parent / "__pycache__"
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if home.is_absolute():
        yield home / "vecmetric" / "kernels"
    if hasattr(os, "getuid"):
        with suppress(OSError):
            folder = Path(tempfile.gettempdir(), f"vecmetric-{os.getuid()}")
            folder.mkdir(mode=0o700, exist_ok=True)
            status = folder.lstat()
            # These files hold code, so nobody else may be able to write there.
            if status.st_uid == os.getuid() and not status.st_mode & 0o022:
                yield folder


@cache
def _announce() -> None:
    logging.getLogger("vecmetric").warning(
        "Compiling vecmetric's kernels. This takes some seconds, and only on their first use."
    )

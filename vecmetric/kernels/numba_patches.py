"""Shortens start-up through numba's private names. Importing this fails if one is missing.

In CPU time of `vecmetric -m meteor` on one line, `_DiskCache` takes each run from 0.66 s to 0.43 s,
and the patches together take the first run, which compiles, from 16 s to 7.5 s.
"""

import hashlib
import logging
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, codegen, cpu, dispatcher, serialize
from numba.core.compiler import Compiler, CompileResult
from numba.core.runtime import rtsys

from vecmetric.atomic import replacing

for _owner, _names in [
    (codegen.JITCodeLibrary, "_optimize_functions _optimize_final_module _finalize_final_module"),
    (codegen.JITCPUCodegen, "create_library magic_tuple"),
    (cpu.CPUTargetOptions, "_nrt no_cfunc_wrapper no_cpython_wrapper"),
    (dispatcher.Dispatcher, "get_call_template"),
    (CompileResult, "_rebuild _reduce"),
    (rtsys, "initialize"),
    (serialize, "dumps"),
]:
    attrgetter(*_names.split())(_owner)

_DIGEST_BYTES = hashlib.sha256().digest_size
_config: Any = numba.config


def kernel(function: Callable[..., Any], source_digest: bytes, **options: Any) -> Any:
    compiled = _njit(function, **options)
    compiled._cache = _DiskCache(function, source_digest)
    return compiled


def subroutine(function: Callable[..., Any], **options: Any) -> Any:
    return _njit(function, no_cpython_wrapper=True, pipeline_class=_LinkOnly, **options)


def _njit(function: Callable[..., Any], **options: Any) -> Any:
    """`numba.njit` without reference counts, which code that allocates nothing does not need."""
    options.update(_nrt=False, no_cfunc_wrapper=True)
    compiled: Any = numba.njit(**options)(function)
    # numba would compile a callee once more for each constant that it is passed.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: template(
        tuple(map(numba.types.unliteral, args)), keywords
    )
    return compiled


class _LinkOnly(Compiler):
    """Lowers a function to LLVM IR. Only its callers optimise it and generate machine code."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        library = self.state.library = context.codegen().create_library(function.__name__)
        library._optimize_functions = library._optimize_final_module = lambda *_: None
        library._finalize_final_module = lambda: setattr(library, "_finalized", True)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        # numba files a function under its entry point, which must be some distinct built-in.
        entry_point = dict[Any, Any]().update
        context.insert_user_function(entry_point, result.fndesc, [library])
        return result._replace(entry_point=entry_point)


class _DiskCache(caching.NullCache):
    """One checksummed file for each kernel and argument types. Loading it imports no compiler."""

    def __init__(self, function: Callable[..., Any], source_digest: bytes) -> None:
        self._source, self._source_digest = Path(function.__code__.co_filename), source_digest
        self._name = f"{self._source.stem}.{function.__name__}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        name = self._file_name(sig, target_context)
        for folder in _cache_folders(self._source):
            with suppress(OSError):
                stored = (folder / name).read_bytes()
                checksum, payload = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
                if checksum == self._checksum(payload):
                    if b"NRT_" in payload:  # The code calls numba's runtime.
                        rtsys.initialize(target_context)
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        _announce_compiling()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return
        # The last part names the modules of numba's own functions, whose import is slow. Only
        # code that makes Python objects inside those would need them.
        payload = serialize.dumps((*cres._reduce()[:-1], ()))
        name = self._file_name(sig, cres.target_context)
        for folder in _cache_folders(self._source):
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / name) as path:
                    path.write_bytes(self._checksum(payload) + payload)
                return

    def _checksum(self, payload: bytes) -> bytes:
        """Covers the source too, so that a newer kernel replaces an older one's file."""
        return hashlib.sha256(self._source_digest + payload).digest()

    def _file_name(self, sig: Any, target_context: Any) -> str:
        versions = sys.implementation.cache_tag, numba.__version__, np.__version__
        settings = target_context.codegen().magic_tuple(), _config.BOUNDSCHECK
        key = repr((str(self._source), str(sig), versions, settings))
        return f"{self._name}.{hashlib.sha256(key.encode()).hexdigest()[:16]}.kernel"


def _cache_folders(source: Path) -> Iterator[Path]:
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
def _announce_compiling() -> None:
    logging.getLogger("vecmetric").warning(
        "Compiling vecmetric's kernels. This takes some seconds, and only on their first use."
    )

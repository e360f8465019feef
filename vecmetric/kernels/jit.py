"""The decorators that compile kernels.

`numba_patches` shortens start-up, but only under the numba releases that it was tested with. Any
other release gets numba's public options and cache. With `NUMBA_DISABLE_JIT=1` kernels run as
Python, so they cast wherever NumPy's scalars would keep a narrower type than numba does.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import resolve_name
from typing import Any

import numba
import numpy as np

from vecmetric.kernels import startup

startup.paid()

Array = np.ndarray
# Casts for kernels. An unsigned index spares numba its check for a negative one.
int32: Any = np.int32
int64: Any = np.int64
uint64: Any = np.uint64
GOLDEN = uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, for Fibonacci hashing.

JIT_DISABLED: bool = numba.config.DISABLE_JIT  # type: ignore[attr-defined]
_NEWEST_TESTED_NUMBA = (0, 68)  # Raise this once the tests pass with the patches on a newer one.
_IMPORT = re.compile(r"^(?:from|import) ([\w.]+)(?: import (\([^)]*|.*))?", re.MULTILINE)

_patches: Any = None
if tuple(map(int, re.findall(r"\d+", numba.__version__)[:2])) <= _NEWEST_TESTED_NUMBA:
    with suppress(ImportError, AttributeError):
        _patches = import_module("vecmetric.kernels.numba_patches")

# A child forked while another thread compiles would wait for this lock for ever.
with suppress(ImportError, AttributeError):
    from numba.core.compiler_lock import global_compiler_lock as _lock

    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Decorator for a function that Python calls. It allocates nothing and releases the GIL."""
    if JIT_DISABLED:
        return np.errstate(all="ignore")(function)  # Hashes overflow on purpose.
    options.update(nogil=True, error_model="numpy")
    digest = _source_digest(function.__module__)
    if _patches:
        return _patches.kernel(function, digest + _source_digest(_patches.__name__), **options)
    # numba watches only the function's own file, but it names cache files after the function.
    function.__qualname__ += f"_{digest.hex()[:16]}"
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # None of numba's cache folders can be written.
        return numba.njit(**options)(function)


def subroutine(function: Callable[..., Any], **options: Any) -> Any:
    """Decorator for a function that only kernels call. It is cached as part of them."""
    if _patches and not JIT_DISABLED:
        return _patches.subroutine(function, error_model="numpy", **options)
    return numba.njit(error_model="numpy", **options)(function)


@cache
def _source_digest(module_name: str) -> bytes:
    """A hash of a module and of all the modules of its package that it imports, directly or not."""
    package, names, digest = module_name.partition(".")[0], [module_name], hashlib.sha256()
    for name in names:
        module: Any = sys.modules[name]
        source = module.__loader__.get_data(module.__file__)
        digest.update(source)
        for parent, members in _IMPORT.findall(source.decode(errors="replace")):
            parent = resolve_name(parent, module.__package__)
            if parent.partition(".")[0] == package:
                found = [parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members))]
                names += [each for each in found if each in sys.modules and each not in names]
    return digest.digest()

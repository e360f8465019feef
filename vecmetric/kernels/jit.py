"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba

from vecmetric.kernels import startup
from vecmetric.kernels.disk_cache import DiskCache

startup.paid()


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Decorator: `numba.njit`, free of the GIL and cached on disk."""

    def decorate(function: Callable[..., Any]) -> Any:
        compiled: Any = numba.njit(
            nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
        )
        compiled = compiled(function)
        compiled._cache = DiskCache(function)
        return compiled

    return decorate


borrowing_kernel = kernel(_nrt=False)
"""A kernel that allocates nothing. It counts no references, so slices and calls are free."""

subroutine: Any = numba.njit(
    error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True
)
"""A function that allocates nothing and that only kernels call. It is cached inside them."""

"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Decorator: `numba.njit`, free of the GIL and cached on disk."""
    return numba.njit(nogil=True, cache=True, error_model="numpy", **options)

"""Compiled loops over arrays.

`kernels.NAME` imports that module on first use, so a program pays for numba only when it runs one.
"""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return import_module(f"{__name__}.{name}")

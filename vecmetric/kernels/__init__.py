"""Compiled loops over arrays. The modules at this level compile, cache and run them.

`kernels.NAME` imports that module of `lexical` or `vector` on first use, so that a program
imports numba only if it runs a kernel.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "lexical": "characters crossings edits grids links matching ngrams pairs scores subsequence "
    "tokens",
    "vector": "align matrix overlap screen unigram",
}


def __getattr__(name: str) -> Any:
    for folder, modules in _MODULES.items():
        if name in modules.split():
            return globals().setdefault(name, import_module(f"{__name__}.{folder}.{name}"))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

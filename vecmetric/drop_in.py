"""Makes every module and name of sacreBLEU resolve under `vecmetric`, to ours or else to its own.

A module that both packages have ends with `__getattr__ = sacrebleu_names(__name__)`. For the other
modules of sacreBLEU, `Finder` answers the import. Nothing in sacreBLEU is changed.
"""

import os
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from types import ModuleType
from typing import Any

# The names that we replace wherever sacreBLEU has them, and the modules that export ours.
_OURS = {
    "BLEU": "vecmetric.metrics",
    "CHRF": "vecmetric.metrics",
    "TER": "vecmetric.metrics",
    "METRICS": "vecmetric.metrics",
    "main": "vecmetric.cli",
}
# The modules of sacreBLEU that define one of those names.
_PARTLY_OURS = {"metrics.bleu", "metrics.chrf", "metrics.ter", "sacrebleu"}


def sacrebleu_names(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for our `module`, which serves the names of its namesake in sacreBLEU."""
    path = module.split(".")[1:]

    def lookup(name: str) -> Any:
        is_special = name.startswith("__") and name != "__all__"
        if not is_special and _has_module("sacrebleu", *path, name):
            return import_module(f"{module}.{name}")
        if not is_special and _has_module("sacrebleu", *path):
            theirs = import_module(".".join(["sacrebleu", *path]))
            if name == "__all__":
                return [n for n in vars(theirs) | vars(sys.modules[module]) if n[0] != "_"]
            if hasattr(theirs, name):
                return getattr(import_module(_OURS[name]) if name in _OURS else theirs, name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return lookup


class Finder:
    """Finds and loads `vecmetric.X` where sacreBLEU has a module X and we have none.

    It must come first in `sys.meta_path`: Python's own finder would load a second copy of each
    module in `vecmetric.tokenizers`, with classes of its own.
    """

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, *rest = name.split(".")
        if package != "vecmetric" or _has_module(package, *rest):
            return None
        loader: Any = self
        return ModuleSpec(name, loader) if _has_module("sacrebleu", *rest) else None

    def create_module(self, spec: ModuleSpec) -> None:
        """Python makes an empty module."""

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.removeprefix("vecmetric.")
        if name in _PARTLY_OURS:
            vars(module)["__getattr__"] = sacrebleu_names(module.__name__)
        else:
            # The very same module, so that setting `utils.SACREBLEU_DIR` has its effect.
            sys.modules[module.__name__] = import_module(f"sacrebleu.{name}")


def _has_module(package: str, *path: str) -> bool:
    """Whether the package has a file for this module. Nothing is imported."""
    if not path:
        return True
    folders = [os.path.join(root, *path[:-1]) for root in _folders(package)]
    spec = PathFinder.find_spec(path[-1], folders)
    return spec is not None and spec.has_location


@cache
def _folders(package: str) -> list[str]:
    spec = find_spec(package)
    return list(spec.submodule_search_locations or []) if spec else []

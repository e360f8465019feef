"""Brings the configuration of a model that was saved in an older format up to the present one."""

import re
from typing import Any

# The keys under which a configuration names a backend: in a recipe, in a signature, and for METEOR.
_BACKEND_KEYS = ("backend", "model", "synonyms")


def migrate(config: dict[str, Any], version: int) -> dict[str, Any]:
    """`config`, which has format `version`, in the present format."""
    return _rename_accurate(config) if version < 2 else config


def _rename_accurate(part: Any, key: str = "") -> Any:
    """In format 1, `accurate` was the encoder that is now `minilm`."""
    if isinstance(part, dict):
        return {name: _rename_accurate(value, name) for name, value in part.items()}
    if isinstance(part, list):
        return [_rename_accurate(value) for value in part]
    if isinstance(part, str) and key in _BACKEND_KEYS:
        return re.sub(r"^accurate(?=[:,]|$)", "minilm", part)
    return part

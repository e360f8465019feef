"""Text to token vectors. A backend's module, and its libraries, are imported when it is chosen."""

import re
from importlib import import_module
from typing import Any

from vecmetric.backends.base import Backend, Embedded

__all__ = ["Backend", "Embedded", "get_backend"]

_CLASSES = {
    "TableBackend": "table",
    "MiniLMBackend": "minilm",
    "Word2VecBackend": "word2vec",
    "TransformerBackend": "transformer",
    "TranslationBackend": "translation",
    "TorchModelBackend": "torch_model",
}
_NAMES = {
    "fast": "TableBackend",
    "accurate": "MiniLMBackend",
    "w2v": "Word2VecBackend",
    "hf": "TransformerBackend",
    "nmt": "TranslationBackend",
}


def __getattr__(name: str) -> Any:
    if name not in _CLASSES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_CLASSES[name]}"), name)


def split_options(name: str) -> tuple[str, dict[str, Any]]:
    """`"hf:roberta-base,layer=10"` as `("hf:roberta-base", {"layer": 10})`."""
    name, *settings = re.split(r",(?=\w+=)", name)
    pairs = (setting.split("=", 1) for setting in settings)
    return name, {
        key: int(value) if re.fullmatch(r"-?\d+", value) else value for key, value in pairs
    }


def get_backend(
    backend: Any, *, trg_lang: str = "", device: str | None = None, **options: Any
) -> Backend:
    """The backend that a metric's `backend=` names.

    `options` go to its class. A name can carry them too, as in "hf:roberta-base,layer=10".
    """
    if isinstance(backend, Backend):
        return backend
    if isinstance(backend, str):
        backend, settings = split_options(backend)
        options.update(settings)
    if hasattr(backend, "token_states"):
        return __getattr__("TorchModelBackend")(backend, device=device, **options)
    backend = getattr(backend, "wv", backend)  # The vectors of a gensim model.
    if any(kind.__name__ == "KeyedVectors" for kind in type(backend).__mro__):
        return __getattr__("Word2VecBackend")(backend, **options)
    name, _, place = backend.partition(":") if isinstance(backend, str) else ("", "", "")
    if name not in _NAMES or not (place or name in ("fast", "accurate")):
        raise ValueError(
            f"unknown backend {backend!r:.80}: use 'fast', 'accurate', 'w2v:PATH', "
            "'hf:NAME_OR_FOLDER', 'nmt:NAME_OR_FOLDER', gensim KeyedVectors or a backend object"
        )
    if name not in ("fast", "w2v"):
        options.setdefault("device", device)
    if name == "nmt":
        options.setdefault("trg_lang", trg_lang)
    return __getattr__(_NAMES[name])(place or None, **options)

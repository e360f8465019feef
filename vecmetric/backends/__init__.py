"""Text to token vectors. A backend's module, and its libraries, are imported when it is chosen."""

import re
from importlib import import_module
from typing import Any, NamedTuple

from vecmetric.backends.base import Backend, Embedded
from vecmetric.backends.entries import ENCODERS
from vecmetric.core.inputs import choose

__all__ = ["Backend", "Embedded", "get_backend", "parse_name"]

PRECISIONS = ("fast", "float32")
_CLASSES = {
    "TableBackend": "table",
    "EncoderBackend": "encoder",
    "Word2VecBackend": "word2vec",
    "TransformerBackend": "transformer",
    "TranslationBackend": "translation",
    "TorchModelBackend": "torch_model",
}
_NAMES = {
    "fast": "TableBackend",
    **dict.fromkeys(ENCODERS, "EncoderBackend"),
    "w2v": "Word2VecBackend",
    "hf": "TransformerBackend",
    "nmt": "TranslationBackend",
}


def __getattr__(name: str) -> Any:
    if name not in _CLASSES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_CLASSES[name]}"), name)


class BackendName(NamedTuple):
    kind: str
    """Such as "fast" or "hf"; empty if the text names no backend."""
    place: str
    options: dict[str, Any]


def parse_name(name: str) -> BackendName:
    """`"hf:roberta-base,layer=10"` as `("hf", "roberta-base", {"layer": 10})`."""
    name, *settings = re.split(r",(?=\w+=)", name)
    pairs = (setting.split("=", 1) for setting in settings)
    options = {key: int(value) if re.fullmatch(r"-?\d+", value) else value for key, value in pairs}
    kind, _, place = name.partition(":")
    return BackendName(kind if kind in _NAMES else "", place, options)


def get_backend(
    backend: Any,
    *,
    trg_lang: str = "",
    device: str | None = None,
    precision: str | None = None,
    **options: Any,
) -> Backend:
    """The backend that a metric's `backend=` names.

    `options` go to its class. A name can carry them too, as in "hf:roberta-base,layer=10".
    `precision` goes to the named encoders: all other backends compute in float32.
    """
    if precision is not None:
        choose("precision", precision, PRECISIONS)
    if isinstance(backend, Backend):
        return backend
    if hasattr(backend, "token_states"):
        return __getattr__("TorchModelBackend")(backend, device=device, **options)
    backend = getattr(backend, "wv", backend)  # The vectors of a gensim model.
    if any(kind.__name__ == "KeyedVectors" for kind in type(backend).__mro__):
        return __getattr__("Word2VecBackend")(backend, **options)
    name, place, settings = parse_name(backend if isinstance(backend, str) else "")
    options.update(settings)
    if not name or not (place or name in ("fast", *ENCODERS)):
        raise ValueError(
            f"unknown backend {backend!r:.80}: use 'fast', 'accurate', 'minilm', 'w2v:PATH', "
            "'hf:NAME_OR_FOLDER', 'nmt:NAME_OR_FOLDER', gensim KeyedVectors or a backend object"
        )
    if name not in ("fast", "w2v"):
        options.setdefault("device", device)
    if name in ENCODERS and precision:
        options.setdefault("precision", precision)
    if name == "nmt":
        options.setdefault("trg_lang", trg_lang)
    arguments = (name, place or None) if name in ENCODERS else (place or None,)
    return __getattr__(_NAMES[name])(*arguments, **options)

"""The metrics. A new one is a file here and a line in `_CLASSES`."""

from importlib import import_module
from typing import Any

from sacrebleu.metrics import BLEUScore, CHRFScore, TERScore

from vecmetric.drop_in import sacrebleu_names

__all__ = [
    "BLEU",
    "CHRF",
    "KEYS",
    "METRICS",
    "TER",
    "BLEUScore",
    "CHRFScore",
    "TERScore",
    "make_metric",
    "metric_class",
]

# Command-line name: module and class. A module is imported when its metric is first asked for.
_CLASSES = {
    "bleu": ("lexical.bleu", "BLEU"),
    "chrf": ("lexical.chrf", "CHRF"),
    "chrf++": ("lexical.chrf", "CHRFPlusPlus"),
    "ter": ("lexical.ter", "TER"),
    "sentbleu": ("lexical.bleu", "SentenceBLEU"),
    "meteor": ("lexical.meteor", "METEOR"),
    "rougel": ("lexical.rouge", "ROUGEL"),
    "vec": ("vector.distance", "VecDistanceMetric"),
    "mlp": ("vector.mlp", "VecMLPMetric"),
    "qe": ("vector.qe", "VecQEMetric"),
    "comet": ("comet", "COMET"),
    "vote": ("vote", "BleuMeteorRougeVote"),
}
KEYS = tuple(_CLASSES)


def metric_class(key: str) -> Any:
    """The class of the metric with this command-line name."""
    if not isinstance(key, str) or key.lower() not in _CLASSES:
        raise ValueError(f"unknown metric {key!r}: choose from {', '.join(KEYS)}")
    module, name = _CLASSES[key.lower()]
    return getattr(import_module(f"{__name__}.{module}"), name)


def make_metric(
    key: str,
    *,
    backend: Any = None,
    device: str | None = None,
    precision: str | None = None,
    **options: Any,
) -> Any:
    """A metric by its command-line name. The three named options go to those that take them."""
    kind = metric_class(key)
    if kind.uses_backend and backend is not None:
        options["backend"] = backend
    if kind.uses_precision and precision:
        options["precision"] = precision
    if kind.uses_device:
        options["device"] = device
    return kind(**options)


def __getattr__(name: str) -> Any:
    if name == "METRICS":
        return globals().setdefault(name, {key.upper(): metric_class(key) for key in KEYS})
    for key, (_, class_name) in _CLASSES.items():
        if name == class_name:
            return metric_class(key)
    return sacrebleu_names(__name__)(name)

"""The settings of a COMET checkpoint that decide its scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_CLASSES = ("regression_metric", "referenceless_regression_metric", "unified_metric")
_ENCODERS = ("XLM-RoBERTa", "MiniLM")
_POOLS = ("avg", "max", "cls", "default")
# COMET looks for the title-cased name in `torch.nn`, so it can have no ReLU or GELU.
_ACTIVATIONS = ("Tanh", "Sigmoid", "Softplus", "Softsign", "Mish", "Hardtanh", "Identity")

# COMET's defaults, which a checkpoint inherits if it is older than a setting.
_DEFAULTS = {
    "encoder_model": "XLM-RoBERTa",
    "pretrained_model": "xlm-roberta-large",
    "layer": "mix",
    "layer_transformation": "softmax",
    "layer_norm": True,
    "pool": "avg",
    "activations": "Tanh",
    "final_activation": None,
}
_UNIFIED_DEFAULTS = {
    "pretrained_model": "microsoft/infoxlm-large",
    "sent_layer": "mix",
    "layer_transformation": "sparsemax",
    "input_segments": ("mt", "src", "ref"),
}


@dataclass(frozen=True)
class Settings:
    """COMET's hyperparameters, under its own names where it has one."""

    unified: bool
    """Whether the texts are joined and encoded together, as by CometKiwi."""
    segments: tuple[str, ...]
    """Which of `mt`, `src` and `ref` the model reads."""
    encoder_model: str
    pretrained_model: str
    layer: int | str
    """The hidden state that is read, or `mix` for a weighted sum of them all."""
    sparsemax: bool
    layer_norm: bool
    pool: str
    activations: str
    final_activation: str


def model_class(hparams: Mapping[str, Any]) -> str:
    """The class that `hparams.yaml` names, if it is one that can be run."""
    return _supported("class", hparams.get("class_identifier"), _CLASSES)


def read_settings(hparams: Mapping[str, Any], saved: Mapping[str, Any]) -> Settings:
    """From `hparams.yaml`, and the `hyper_parameters` that are `saved` in the checkpoint.

    As in COMET, the file gives only the class and one correction: models marked `sparsemax_patch`
    were trained by a release that ignored their setting, and used softmax.
    """
    kind = model_class(hparams)
    unified = kind == "unified_metric"
    values: dict[str, Any] = {**_DEFAULTS, **(_UNIFIED_DEFAULTS if unified else {}), **saved}
    segments = ("mt", "src", "ref") if kind == "regression_metric" else ("mt", "src")
    patched = hparams.get("layer_transformation") == "sparsemax_patch"
    final = values["final_activation"] or "Identity"
    return Settings(
        unified=unified,
        segments=tuple(values["input_segments"]) if unified else segments,
        encoder_model=_supported("encoder", values["encoder_model"], _ENCODERS),
        pretrained_model=str(values["pretrained_model"]),
        layer=values["sent_layer" if unified else "layer"],
        sparsemax=values["layer_transformation"] == "sparsemax" and not patched,
        layer_norm=bool(values["layer_norm"]),
        pool="cls" if unified else _supported("pooling", values["pool"], _POOLS),
        activations=_supported("activation", str(values["activations"]).title(), _ACTIVATIONS),
        final_activation=_supported("activation", str(final).title(), _ACTIVATIONS),
    )


def _supported(what: str, value: Any, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise ValueError(
            f"this COMET model has the {what} {value!r}, and vecmetric runs only "
            f"{', '.join(choices)}: use the unbabel-comet package for it"
        )
    return value

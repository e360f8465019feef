"""The settings of training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from vecmetric.core.inputs import choose


def _option(default: Any, help: str, **limits: Any) -> Any:
    """A field with its help text, and its `choices` or its `least` value."""
    return field(default=default, metadata={"help": help, **limits})


@dataclass(frozen=True)
class Options:
    """The keywords of `fit`, and the flags of `vecmetric train`."""

    epochs: int = _option(20, "the most passes over the data", least=1)
    batch_size: int = _option(32, "references per step, each with all its judgments", least=1)
    learning_rate: float = _option(1e-3, "Adam's step size", least=1e-12)
    schedule: str = _option(
        "constant",
        "step halves the rate every 5 epochs, plateau after each epoch without progress, and "
        "linear warms up and then falls to 0",
        choices=("constant", "step", "plateau", "linear"),
    )
    weight_decay: float = _option(0.0, "decoupled weight decay of the matrices", least=0)
    validation: float = _option(
        0.1, "the share of references held out, to stop early and to check for a gain", least=0
    )
    patience: int = _option(3, "stop after this many epochs without progress", least=1)
    seed: int = _option(0, "the same seed, data and machine give the same model", least=0)
    restart: bool = _option(False, "start from random weights even if the metric has some")
    weights: Sequence[float] | None = _option(
        None, "each set of judgments' share of the loss (default: its share of the rows)"
    )
    certain: Sequence[int] | None = _option(
        None, "sets, counted from 0, whose rankings are sure and cannot be put down to noise"
    )
    hidden: int | None = _option(
        None,
        "hidden units (default: 500 for pooled heads, 128 for align on accurate, else 32)",
        least=1,
    )
    noise: float = _option(0.0, "Gaussian noise on the input vectors, in their own spread", least=0)
    activation: str = _option("relu", "of pooled heads", choices=("relu", "tanh", "selu"))
    normalize: str = _option(
        "zscore",
        "the input of pooled heads is centred, then scaled as a whole, z-scored or PCA-whitened",
        choices=("scale", "zscore", "whiten"),
    )
    initialization: str = _option("uniform", "of pooled heads", choices=("uniform", "xavier"))
    features: str = _option(
        "pooled",
        "pooled heads read the pooled vector, or its code in an autoencoder or VAE",
        choices=("pooled", "autoencoder", "vae"),
    )
    code_size: int = _option(64, "the width of that code", least=1)
    adapter_rank: int = _option(8, "of new adapters, for the align head on an encoder", least=1)
    freeze_adapters: bool = _option(False, "train only the head: each text is encoded just once")
    bfloat16: bool = _option(False, "train adapters in bfloat16: quicker where hardware has it")
    progress: bool = _option(True, "show progress on standard error")

    def __post_init__(self) -> None:
        for option in fields(self):
            value, limits = getattr(self, option.name), option.metadata
            if "choices" in limits:
                choose(option.name, value, limits["choices"])
            if "least" in limits and value is not None and not limits["least"] <= value < math.inf:
                raise ValueError(f"{option.name} should be at least {limits['least']}, not {value}")
        if self.validation >= 1:
            raise ValueError(f"validation is a share and should be below 1, not {self.validation}")
        if self.weights is not None and not all(0 < weight < math.inf for weight in self.weights):
            raise ValueError(f"weights should be positive numbers, not {self.weights}")


POOLED_SHAPE = ("activation", "normalize", "initialization", "features", "code_size")
"""The options that shape a new pooled head. `hidden` and `adapter_rank` shape other models too."""
_SHAPE = (*POOLED_SHAPE, "hidden", "adapter_rank")


def read_options(given: dict[str, Any], shape: Sequence[str], trained: bool) -> Options:
    """`Options`, for a model that the options in `shape` can shape. Idle ones are refused."""
    known = [option.name for option in fields(Options)]
    if unknown := [name for name in given if name not in known]:
        raise TypeError(f"fit has no option {unknown[0]!r}: choose from {', '.join(known)}")
    options = Options(**given)
    for name in _SHAPE:
        if getattr(options, name) == getattr(Options, name):
            continue
        if name not in shape:
            raise ValueError(f"{name} does not apply to this kind of model: leave it out")
        if trained and not options.restart:
            raise ValueError(f"{name} cannot change a trained model: leave it out, or set restart")
    return options

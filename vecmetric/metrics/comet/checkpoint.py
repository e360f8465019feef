"""Finds and reads a COMET model's files, without running any code from them."""

import json
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import Tensor

from vecmetric.backends import hub
from vecmetric.backends.entries import XLMR, Architecture
from vecmetric.backends.hashes import content_hash, file_hash
from vecmetric.metrics.comet.settings import model_class, read_settings

_HPARAMS, _WEIGHTS = "hparams.yaml", "checkpoints/model.ckpt"
_CONFIG, _TOKENIZER = "config.json", "tokenizer.json"


class Checkpoint:
    """A model's settings and tensors. The tensors stay in their file, memory-mapped.

    `location` finds it again from any working folder, and `name` is for signatures.
    """

    def __init__(self, model: str) -> None:
        path = Path(model).expanduser().absolute()
        self.location = str(path) if path.exists() else model
        if path.is_file():
            folder = path.parent.resolve().parent
            if not (folder / _HPARAMS).is_file():
                raise FileNotFoundError(f"the checkpoint {model} needs {folder / _HPARAMS}")
        else:  # The small file comes first, so that no model is downloaded only to be refused.
            folder = hub.model_folder(model, files=[_HPARAMS])[0]
        hparams = _read_hparams(folder / _HPARAMS)
        model_class(hparams)
        weights = path
        if not path.is_file():
            revision = None if path.is_dir() else folder.name
            weights = hub.model_folder(model, revision, [_HPARAMS, _WEIGHTS])[0] / _WEIGHTS
        self.name = folder.resolve().name if path.exists() else model
        saved, self.tensors = _read_checkpoint(weights)
        self.settings = read_settings(hparams, saved)

        encoder = self.settings.pretrained_model
        config = _encoder_file(folder, _CONFIG, encoder)
        self.architecture = _read_architecture(config)
        if self.settings.encoder_model == "MiniLM":  # COMET gives it XLM-R's tokenizer.
            self.tokenizer_file = _encoder_file(folder, _TOKENIZER, XLMR.model, XLMR.revision)
        else:
            self.tokenizer_file = _encoder_file(folder, _TOKENIZER, encoder)
        self.hashes = {
            "checkpoint": file_hash(weights)[:12],
            "settings": content_hash([folder / _HPARAMS, config, self.tokenizer_file]),
        }

    def tensor(self, name: str) -> Tensor:
        """A tensor of the `state_dict`, in the precision in which it was saved."""
        if name not in self.tensors:
            raise ValueError(f"the checkpoint of {self.location} lacks the tensor {name}")
        return self.tensors[name].detach()


def _encoder_file(folder: Path, name: str, encoder: str, revision: str | None = None) -> Path:
    """The file in the model's own folder, or else in its encoder's folder or repository."""
    if (folder / name).is_file():
        return folder / name
    try:
        return hub.model_folder(encoder, revision, [name])[0] / name
    except OSError as error:
        raise OSError(
            f"COMET needs the {name} of its encoder {encoder}, which may be copied into {folder}: "
            f"{error}"
        ) from error


def _read_hparams(file: Path) -> dict[str, Any]:
    try:
        # This loader makes only strings, lists and dicts, whatever Python tags the file has.
        return dict(yaml.load(file.read_bytes(), yaml.BaseLoader))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise ValueError(f"{file} does not hold a COMET model's settings: {error}") from error


def _read_architecture(file: Path) -> Architecture:
    try:
        config = json.loads(file.read_bytes())
        architecture = Architecture(
            width=config["hidden_size"],
            layers=config["num_hidden_layers"],
            heads=config["num_attention_heads"],
            epsilon=config["layer_norm_eps"],
            positions=config["max_position_embeddings"] - 2,  # COMET's limit, for MiniLM too.
        )
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{file} is not an encoder's configuration: {error!r}") from error
    for setting, usual in (("hidden_act", "gelu"), ("position_embedding_type", "absolute")):
        if config.get(setting, usual) != usual:
            raise ValueError(f"{file} has {setting} {config[setting]}: vecmetric runs only {usual}")
    return architecture


class _StandIn:
    """Takes the place of each class or function that a checkpoint names, such as a Lightning
    callback or `AttributeDict`. Calling it gives an empty mapping, which the file can then fill."""

    def __new__(cls, *_: Any) -> Any:
        return OrderedDict()


def _read_checkpoint(file: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The `hyper_parameters` and the `state_dict`."""
    try:
        zipped = zipfile.is_zipfile(file)  # Files from before torch 1.6 are not.
        names = torch.serialization.get_unsafe_globals_in_checkpoint(file) if zipped else []
        with torch.serialization.safe_globals([(_StandIn, name) for name in names]):
            saved = torch.load(file, map_location="cpu", weights_only=True, mmap=zipped)
        return dict(saved["hyper_parameters"]), dict(saved["state_dict"])
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # What torch raises depends on where the file is damaged.
        raise ValueError(
            f"{file} is not a whole COMET checkpoint of tensors and plain settings "
            f"({type(error).__name__}): fetch it again, with Git LFS if it came from a clone"
        ) from error

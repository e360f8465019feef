"""A stored model: a folder with `config.json` and one safetensors file. Nothing in it is code."""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from vecmetric.atomic import replacing
from vecmetric.io.migrations import migrate

FORMAT = 2
SHIPPED = Path(__file__).parents[1] / "models"
_FORMAT_KEY = "vecmetric_format"
_LOCK = ".vecmetric.lock"
# A reading is repeated only if a whole save falls between its two files, so few are ever needed.
_READINGS = 100

Arrays = dict[str, np.ndarray]
Folder = str | os.PathLike[str]


def digest(arrays: Arrays) -> str:
    """A short hash of the arrays' names, shapes and values."""
    hashed = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        hashed.update(f"{name}{array.shape}{array.dtype}".encode())
        hashed.update(array.tobytes())
    return hashed.hexdigest()[:12]


def check_writable(folder: Folder) -> None:
    """Raise unless `write` can use `folder` without harming something else."""
    path = Path(folder)
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"cannot save a model in {path}: {nearest} is not a writable folder")
    config = path / "config.json"
    if config.exists() and _FORMAT_KEY.encode() not in config.read_bytes():
        raise ValueError(f"{config} belongs to something else: save the model in another folder")


def write(folder: Folder, config: dict[str, Any], arrays: Arrays) -> None:
    """Save a model. If interrupted, the folder still holds the model that it held before.

    The weights go under a name made from their hash; replacing `config.json`, which names them,
    is the one step that switches models. Savers take turns, since each removes the weights that
    it replaced. Readers take no lock, so that a read-only folder loads.
    """
    from filelock import FileLock
    from safetensors.numpy import save

    check_writable(folder)
    path = Path(folder)
    path.mkdir(parents=True, exist_ok=True)
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    stamped = {_FORMAT_KEY: FORMAT, **config, "weights": digest(arrays)}
    stamped["checksum"] = _checksum(stamped)
    weights = _weights_file(path, stamped)
    with FileLock(path / _LOCK):
        with replacing(weights) as temporary:
            temporary.write_bytes(save(arrays))
        with replacing(path / "config.json") as temporary:
            temporary.write_text(json.dumps(stamped, indent=2) + "\n", encoding="utf-8")
        for old in path.iterdir():
            if old != weights and re.fullmatch(r"weights-[0-9a-f]{12}\.safetensors", old.name):
                old.unlink()


def read(folder: Folder) -> tuple[dict[str, Any], Arrays]:
    """The `config` and `arrays` that `write` was given: one whole model, even during a save."""
    from safetensors import SafetensorError

    path = Path(folder)
    if not (path / "config.json").is_file():
        raise FileNotFoundError(f"{path} is not a model folder: it has no config.json")
    try:
        for _ in range(_READINGS - 1):
            with suppress(FileNotFoundError):  # A save may have just replaced the weights.
                return _read_once(path)
        return _read_once(path)
    except _NewerFormat:
        raise
    except (ValueError, KeyError, TypeError, FileNotFoundError, SafetensorError) as error:
        cause = f"config.json lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged, or is not a vecmetric model: {cause}") from error


class _NewerFormat(ValueError):
    """The model is not damaged, but from a later release."""


def _read_once(path: Path) -> tuple[dict[str, Any], Arrays]:
    from safetensors.numpy import load

    config = json.loads((path / "config.json").read_bytes())
    if (version := config[_FORMAT_KEY]) > FORMAT:
        raise _NewerFormat(
            f"{path} has model format {version}, newer than this release's {FORMAT}: "
            "upgrade vecmetric"
        )
    if config.pop("checksum") != _checksum(config):
        raise ValueError("config.json was changed after it was saved")
    # safetensors gives another order each time, which would reach the last digits of training.
    arrays = dict(sorted(load(_weights_file(path, config).read_bytes()).items()))
    if digest(arrays) != config.pop("weights"):
        raise ValueError("its weights were changed after they were saved")
    del config[_FORMAT_KEY]
    return migrate(config, version), arrays


def _weights_file(path: Path, config: dict[str, Any]) -> Path:
    return path / f"weights-{config['weights']}.safetensors"


def _checksum(config: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()[:12]

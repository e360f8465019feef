"""Opens a saved metric."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vecmetric.backends import Backend, checkpoint, parse_name
from vecmetric.backends.hashes import content_hash
from vecmetric.io import store
from vecmetric.metrics import metric_class


def load(folder: store.Folder, **options: Any) -> Any:
    """The metric that `save(folder)` wrote.

    `options` are `references`, `sources`, `trg_lang`, `device`, `precision`, and `backend` for a
    model that was trained on a live object or whose backend's files have moved.
    """
    config, arrays = store.read(folder)
    for saved in _saved_backends(config):
        _update_checkpoint_hash(saved, options.get("backend"))
    kind = metric_class(config["metric"])
    if not kind.uses_precision:
        options.pop("precision", None)
    return kind.restore(config, arrays, **options)


def _saved_backends(part: Any) -> Iterator[dict[str, Any]]:
    """The record of each backend in a configuration. A vote has one for each vector metric."""
    if isinstance(part, dict) and {"recipe", "signature"} <= part.keys():
        yield part
    elif isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from _saved_backends(inner)


def _update_checkpoint_hash(saved: dict[str, Any], given: Any) -> None:
    """Where format 1 hashed a local checkpoint along with unrelated files, put today's hash."""
    recipes = [
        given.recipe() if isinstance(given, Backend) else {"backend": given},
        saved["recipe"],
    ]
    signature = saved["signature"]
    for recipe in filter(None, recipes):
        kind, place, _ = parse_name(str(recipe["backend"]))
        folder = Path(place).expanduser()
        if kind in ("hf", "nmt") and place and folder.is_dir():
            current = content_hash(folder / name for name in checkpoint.deciding_files(folder))
            if signature.get("rev") == current or checkpoint.had_hash(folder, signature.get("rev")):
                signature["rev"] = current
                return

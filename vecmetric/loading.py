"""Opens a saved metric."""

from typing import Any

from vecmetric import store
from vecmetric.metrics import metric_class


def load(folder: store.Folder, **options: Any) -> Any:
    """The metric that `save(folder)` wrote.

    `options` are `references`, `sources`, `trg_lang`, `device`, and `backend` for a model that was
    trained on a live object or whose backend's files have moved.
    """
    config, arrays = store.read(folder)
    return metric_class(config["metric"]).restore(config, arrays, **options)

"""The part of a cluster job that lives on Dask's workers."""

import pickle
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any
from uuid import uuid4

import cloudpickle
import sacrebleu
from distributed import KilledWorker, WorkerPlugin, get_worker

from vecmetric.version import __version__


class Job(WorkerPlugin):
    """A function and its metrics. Dask sends this to every worker, and to any that joins later."""

    def __init__(
        self, work: Callable[[Any, Any], Any], shared: Any, settings: Callable[[Any], list[str]]
    ) -> None:
        self.name = f"vecmetric-{uuid4().hex}"
        self._pickled = cloudpickle.dumps((work, shared, settings))
        self._loaded: Any = None
        self._versions, self._settings = _versions(), settings(shared)

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()

    def load(self) -> Any:
        """Called by tasks: in `setup`, a slow model would stall the worker's heartbeat."""
        if self._versions != _versions():  # The client signs the scores with its own.
            raise RuntimeError(
                f"a worker has {_versions()} but the job comes from {self._versions}: "
                "install the same versions on both"
            )
        with self._lock:
            if self._loaded is None:
                work, shared, settings = pickle.loads(self._pickled)
                self._check_settings(settings(shared))
                self._loaded = work, shared
        return self._loaded

    def _check_settings(self, found: list[str]) -> None:
        for own, expected in zip(found, self._settings, strict=True):
            if own != expected:
                raise RuntimeError(
                    f"a worker would score with {own}, but the scores are signed {expected}: use "
                    "the same libraries and models on both and, where only one has a GPU or an "
                    "x86 CPU, precision='float32' (--precision float32)"
                )


def run(job: str, item: bytes) -> Any:
    """The task: one item of the job of that name."""
    plugin: Any = get_worker().plugins[job]
    work, shared = plugin.load()
    return work(shared, pickle.loads(item))


def result_of(future: Any) -> Any:
    """Wait for a task. A failure of the cluster itself is a `RuntimeError`."""
    try:
        return future.result()
    except KilledWorker as error:
        raise RuntimeError(
            "every worker that took one block of this job died: see the workers' logs, and give "
            "them more memory or fewer threads"
        ) from error
    except CancelledError as error:
        raise RuntimeError(f"the Dask scheduler was lost or cancelled the job: {error}") from error


def _versions() -> str:
    return f"vecmetric {__version__} and sacrebleu {sacrebleu.__version__}"

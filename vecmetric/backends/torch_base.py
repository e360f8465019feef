"""What the backends that run a torch module have in common."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from vecmetric.backends.base import Backend, Embedded
from vecmetric.backends.device import CPU, check_device, choose_device, undisturbed
from vecmetric.kernels.threads import ProcessLock

# One lock for all modules, since each run puts the process's one random generator back.
_running = ProcessLock()


@contextmanager
def isolated(device: torch.device = CPU) -> Iterator[None]:
    """`undisturbed`, for other people's modules, which may keep state or draw random numbers."""
    gpus = [device] if device.type == "cuda" else []
    with _running.lock, undisturbed(device), torch.random.fork_rng(gpus):
        yield


class TorchBackend(Backend):
    """Keeps `_module` on the CPU until it is used. `device=None` is the GPU current at each use."""

    _module: torch.nn.Module

    def __init__(self, device: str | None):
        check_device(device)
        self.device = device

    def release(self) -> None:
        """Give the GPU's memory back: the weights wait on the CPU until they are next used."""
        with _running.lock:
            self._module.to(CPU)
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()

    @contextmanager
    def _running(self) -> Iterator[torch.device]:
        device = choose_device(self.device)
        with isolated(device):
            self._module.to(device)
            yield device


def gather(states: Sequence[np.ndarray], dim: int, known: np.ndarray | None = None) -> Embedded:
    """Join each text's `(tokens, dim)` states."""
    offsets = np.cumsum([0, *map(len, states)], dtype=np.int64)
    vectors = np.concatenate([np.zeros((0, dim)), *states], dtype=np.float32)
    if not np.isfinite(vectors).all():
        raise ValueError("the model's states hold NaN or infinity: check its weights")
    return Embedded(vectors, np.arange(len(vectors), dtype=np.int64), offsets, known)

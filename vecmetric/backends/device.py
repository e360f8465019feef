"""Runs torch inside someone else's program without feeling or changing its settings."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

from vecmetric.backends import base
from vecmetric.backends.full_precision import full_precision

CPU = torch.device("cpu")
_cuda_may_start = True
"""False once it has failed to, as with a driver that is too old. GPUs are still counted then."""


def check_device(device: str | torch.device | None) -> None:
    """Raise if `device` cannot be used. This does not start CUDA, which would not survive fork."""
    if device is None:
        return
    try:
        named = torch.device(device)
    except RuntimeError as error:
        raise ValueError(f"unknown device {device!r}: use such as cpu, cuda or cuda:1") from error
    is_gpu = named.type in ("cuda", "mps", "xpu")
    if is_gpu and (named.index or 0) >= getattr(torch, named.type).device_count():
        raise ValueError(f"torch finds no GPU for device {device!r}: use cpu")


def device_kind(device: str | torch.device | None) -> str:
    """The type of the device that `choose_device` gives, found without starting CUDA."""
    if device is None:
        return "cuda" if _cuda_may_start and torch.cuda.device_count() else "cpu"
    return torch.device(device).type


def choose_device(device: str | torch.device | None) -> torch.device:
    """`device`, or by default the current GPU where there is one. This may start CUDA."""
    global _cuda_may_start
    check_device(device)
    if device is None:
        _cuda_may_start = torch.cuda.is_available()
        device = "cuda" if _cuda_may_start else "cpu"
    chosen = torch.device(device)
    if chosen.type == "cuda" and chosen.index is None:
        return torch.device("cuda", torch.cuda.current_device())
    return chosen


def upload(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """`array` on `device`, without waiting for a GPU's queued work. The CPU shares its memory."""
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


@contextmanager
def undisturbed(device: torch.device) -> Iterator[None]:
    """No gradients, autocast or lowered precision; and in a forked process, one thread."""
    with ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        stack.enter_context(full_precision(device))
        if torch.amp.is_autocast_available(device.type):
            stack.enter_context(torch.autocast(device.type, enabled=False))
        if base.forked():
            # OpenMP's workers do not survive fork: a second thread would wait for them for ever.
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield

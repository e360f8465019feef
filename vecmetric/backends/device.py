"""Runs torch inside someone else's program without feeling or changing its settings."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from vecmetric.backends import base


def choose_device(device: str | torch.device | None) -> torch.device:
    """`device`, or by default the current GPU where there is one."""
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        chosen = torch.device(device)
    except RuntimeError as error:
        raise ValueError(f"unknown device {device!r}: use such as cpu, cuda or cuda:1") from error
    if chosen.type != "cuda":
        return chosen
    if (chosen.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"torch finds no GPU for device {device!r}: use cpu")
    return torch.device("cuda", torch.cuda.current_device()) if chosen.index is None else chosen


@contextmanager
def undisturbed(device: torch.device) -> Iterator[None]:
    """No gradients and no autocast; and in a forked process, one thread until the block ends."""
    with ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        if torch.amp.is_autocast_available(device.type):
            stack.enter_context(torch.autocast(device.type, enabled=False))
        if base.forked():
            # OpenMP's workers do not survive fork: a second thread would wait for them for ever.
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield

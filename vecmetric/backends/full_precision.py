"""Keeps float32 products in float32, whatever `torch.set_float32_matmul_precision` was given.

torch has only one such setting for the whole process. Where the program has lowered it, it is
raised while any thread runs an encoder, and put back by the last one to finish.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

_lock = threading.Lock()
_users: list[int] = []
"""The threads inside `full_precision`, once for each time that they entered."""
_undo = ExitStack()


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """No TensorFloat-32 or bfloat16 inside the float32 products on `device`."""
    thread = threading.get_ident()
    try:
        with _lock:
            _users.append(thread)
            _raise_precision(device)
        yield
    finally:
        with _lock:
            if thread in _users:  # Not so if Ctrl-C came while it waited for the lock.
                _users.remove(thread)
            if not _users:
                _undo.close()


def _raise_precision(device: torch.device) -> None:
    backends: Any = torch.backends
    if not hasattr(backends.mkldnn, "matmul"):  # Before torch 2.9, one setting serves all devices.
        if (lowered := torch.get_float32_matmul_precision()) != "highest":
            _undo.callback(torch.set_float32_matmul_precision, lowered)
            torch.set_float32_matmul_precision("highest")
        return
    on_cpu = backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn
    for operation in [backends.cuda.matmul] if device.type == "cuda" else on_cpu:
        if (lowered := operation.fp32_precision) not in ("ieee", "none"):
            _undo.callback(_put_back, operation, lowered)
            operation.fp32_precision = "ieee"


def _put_back(operation: Any, precision: str) -> None:
    operation.fp32_precision = "none"  # It then follows the general setting, as it may have before.
    if operation.fp32_precision != precision:
        operation.fp32_precision = precision


def _forget_other_threads() -> None:
    """They do not exist in a forked process."""
    global _lock
    _lock = threading.Lock()
    _users[:] = [thread for thread in _users if thread == threading.get_ident()]
    if not _users:
        _undo.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)

"""This process's place in a `torch.distributed` job. Never imports torch itself."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any


def world_size() -> int:
    """The number of ranks: 1 outside a process group."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_world_size()
    return 1


def gather(value: Any) -> list[Any]:
    """Every rank's `value`, in order of rank."""
    values = [value] * world_size()
    if len(values) > 1:
        with own_gpu():
            sys.modules["torch.distributed"].all_gather_object(values, value)
    return values


def own_gpu() -> AbstractContextManager[Any]:
    """Makes GPU `LOCAL_RANK` the current one, in a program that has left that at the first.

    A program that names its device in each `.to()` would otherwise score on GPU 0 in every rank.
    """
    cuda, rank = sys.modules.get("torch.cuda"), int(os.environ.get("LOCAL_RANK") or 0)
    if cuda and cuda.is_initialized() and 0 < rank < cuda.device_count():
        return cuda.device(cuda.current_device() or rank)
    return nullcontext()

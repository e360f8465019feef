"""Shares a GPU with a training run, which may have left little of its memory free."""

from collections.abc import Callable
from typing import TypeVar

import torch

from vecmetric.backends.batching import batch_tokens
from vecmetric.backends.device import CPU

T = TypeVar("T")

_SMALLEST_BATCH = 512  # One sequence can be this long, so a smaller budget would save nothing.
_WORKSPACE = 2 << 30  # Bytes that are left for the encoder's and the head's batches.
_COPIES = 3  # A head holds the states this many times while it standardises them.


def within_memory(device: torch.device, work: Callable[[int], T]) -> T:
    """`work(budget)`, for batches of `budget` tokens. It is halved while memory runs out."""
    budget = batch_tokens(device)
    while budget > _SMALLEST_BATCH:
        try:
            return work(budget)
        except torch.OutOfMemoryError:
            budget //= 2
    return work(budget)


def device_for_states(device: torch.device, nbytes: int) -> torch.device:
    """Where to keep `nbytes` of states: on the encoder's CUDA device if it has room to spare."""
    if device.type != "cuda":
        return CPU
    reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free = torch.cuda.mem_get_info(device)[0] + reusable
    return device if free >= _COPIES * nbytes + _WORKSPACE else CPU


def there_or_on_cpu(device: torch.device, work: Callable[[torch.device], T]) -> T:
    """`work(device)` or, if that runs out of memory, `work(CPU)`. Both must compute in float32."""
    try:
        return work(device)
    except torch.OutOfMemoryError:
        pass  # Leaving this block frees the tensors that the exception's frames hold.
    return work(CPU)

"""The one training loop: Adam, a schedule, and early stopping."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from vecmetric.train.options import Options

Tensors = dict[str, Tensor]
Loss = Callable[[list[Any], bool], Tensor]
"""The summed loss of some items, given whether this is training rather than validation."""
Parts = Callable[[list[Any]], list[list[Any]]]
"""Cuts a batch into parts that fit in memory. Their gradients add up."""


def as_tensors(
    arrays: dict[str, np.ndarray], device: torch.device, fixed: tuple[str, ...]
) -> Tensors:
    """float32 copies, which want gradients unless their names start as one of `fixed`."""
    return {
        name: torch.tensor(array, dtype=torch.float32, device=device).requires_grad_(
            not name.startswith(fixed)
        )
        for name, array in arrays.items()
    }


def descend(
    parameters: Tensors,
    loss: Loss,
    training: Sequence[Any],
    validation: Sequence[Any],
    options: Options,
    rng: np.random.Generator,
    rate_factors: dict[str, float] | None = None,
    accuracy: Callable[[], float] | None = None,
    parts: Parts = lambda batch: [batch],
) -> bool:
    """Lower `loss` over `training`, and leave `parameters` as they were at their best validation.

    `rate_factors` multiply the learning rate of the parameters whose names start with their keys.
    With `accuracy`, which measures `validation` too, an epoch must beat the starting parameters,
    by a lower loss and no lower accuracy. Returns whether one did.
    """
    learned = {name: tensor for name, tensor in parameters.items() if tensor.requires_grad}
    groups = [
        {"params": [tensor], "weight_decay": options.weight_decay * (tensor.ndim > 1)}
        for tensor in learned.values()
    ]
    factors = [
        next((f for prefix, f in (rate_factors or {}).items() if name.startswith(prefix)), 1.0)
        for name in learned
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    starts = range(0, len(training), options.batch_size)
    steps, halvings, waited = options.epochs * len(starts), 0, 0
    lowest = best_loss = math.inf
    best = initial = None
    if accuracy and validation:
        best_loss, least_accuracy = (
            _mean_loss(loss, validation, options.batch_size, parts),
            accuracy(),
        )
        best = initial = _copies(learned)
    with tqdm(total=steps, desc="Training", disable=not options.progress, delay=1) as bar:
        for epoch in range(options.epochs):
            order = rng.permutation(len(training))
            for step, start in enumerate(starts, epoch * len(starts)):
                rate = options.learning_rate * _schedule(options, step / steps, epoch, halvings)
                for group, factor in zip(optimizer.param_groups, factors, strict=True):
                    group["lr"] = rate * factor
                batch = [training[i] for i in order[start : start + options.batch_size]]
                optimizer.zero_grad()
                for part in parts(batch):
                    value = loss(part, True) / options.batch_size
                    if not value.isfinite():
                        raise RuntimeError("training diverged: lower the learning rate")
                    value.backward()
                torch.nn.utils.clip_grad_norm_(learned.values(), 1.0)
                optimizer.step()
                bar.update()
            if not validation:
                continue
            held_out = _mean_loss(loss, validation, options.batch_size, parts)
            bar.set_postfix(epoch=epoch + 1, validation_loss=held_out, refresh=False)
            if held_out < best_loss and (not accuracy or accuracy() >= least_accuracy):
                best_loss, best = held_out, _copies(learned)
            if held_out < lowest:
                lowest, waited = held_out, 0
            else:
                halvings, waited = halvings + 1, waited + 1
                if waited == options.patience:
                    break
    for name, tensor in (best or {}).items():
        learned[name].data = tensor
    return initial is None or best is not initial


def _copies(tensors: Tensors) -> Tensors:
    return {name: tensor.detach().clone() for name, tensor in tensors.items()}


def _schedule(options: Options, done: float, epoch: int, halvings: int) -> float:
    return {
        "constant": 1.0,
        "step": 0.5 ** (epoch // 5),
        "plateau": 0.5**halvings,
        "linear": min(0.05 + done / 0.05, 1 - done),
    }[options.schedule]


@torch.no_grad()
def _mean_loss(loss: Loss, items: Sequence[Any], size: int, parts: Parts) -> float:
    batches = (list(items[start : start + size]) for start in range(0, len(items), size))
    return sum(float(loss(part, False)) for batch in batches for part in parts(batch)) / len(items)

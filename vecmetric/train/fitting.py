"""Fits a model's parameters to judgments, and keeps those that it had if they were better."""

from dataclasses import replace

import numpy as np
import torch

from vecmetric.backends import Embedded
from vecmetric.backends.full_precision import full_precision
from vecmetric.formulas.align_head import TOKEN_FEATURES, TOKEN_WEIGHT
from vecmetric.formulas.direct import AlignedDistance, PooledDistance
from vecmetric.formulas.heads import PooledHead
from vecmetric.formulas.model import Model
from vecmetric.io import store
from vecmetric.train import adapters
from vecmetric.train.adapters import Adapting
from vecmetric.train.autoencoder import fit_code
from vecmetric.train.examples import Examples
from vecmetric.train.loop import as_tensors, descend
from vecmetric.train.objective import SCALES, Objective, Overlap
from vecmetric.train.options import Options

# Multiples of the learning rate, by the start of a parameter's name. Matrices that read the wide
# vectors move slowly, and the few numbers that scale each set of judgments move fast.
_RATE_FACTORS = {"set.": 10.0, adapters.PREFIX: 0.35, "map": 0.3, "view": 0.1}
_RATE_FACTORS |= {TOKEN_FEATURES: 0.3, TOKEN_WEIGHT: 0.1, "projection": 0.2}


def fit(
    model: Model,
    start: store.Arrays | None,
    examples: Examples,
    texts: Embedded | Adapting,
    options: Options,
    overlap: Overlap | None = None,
) -> store.Arrays | None:
    """Trained parameters, from `start` if there is one. `texts` are those of `examples`, reduced.

    `overlap(hypotheses, references)` serves a model that `reads_overlap`. The result is `None` if
    no epoch does better than `start` on the held-out references.
    """
    continued = start is not None
    # A new map starts as the direct distance, which is a model to beat too. New networks are not.
    competes = continued or isinstance(model, AlignedDistance | PooledDistance)
    if continued:
        options = replace(options, learning_rate=options.learning_rate * model.continuing_rate)
    rng = np.random.default_rng(options.seed)
    training, validation = examples.split(np.diff(texts.offsets) > 0, options.validation, rng)
    device = torch.device("cpu") if isinstance(texts, Embedded) else texts.encoder.device
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
        full_precision(device),
    ):
        if start is None:
            rows = np.concatenate(training)
            seen = np.unique(examples.pairs[[examples.first[rows], examples.second[rows]]])
            start = _start(model, texts, seen, options, rng)
        if isinstance(texts, Adapting) and not any(n.startswith(adapters.PREFIX) for n in start):
            start = {**start, **texts.encoder.start(rng, options.adapter_rank)}
        # Each set of judgments has its own scale, which is learned along and then dropped.
        scales = {name: np.zeros(examples.sets) for name in SCALES}
        fixed = model.fixed + adapters.FIXED + (() if model.anchored else ("set.",))
        parameters = as_tensors({**start, **scales}, device, fixed)
        loss = Objective(model, parameters, examples, texts, options, rng, overlap)
        if competes and model.anchored:
            loss.fit_scales(training)
        accuracy = (lambda: loss.accuracy(validation)) if competes else None
        won = descend(
            parameters,
            loss,
            training,
            validation,
            options,
            rng,
            _RATE_FACTORS,
            accuracy,
            loss.parts,
        )
    if continued and not won:
        return None
    return {name: parameters[name].detach().cpu().numpy() for name in start}


def _start(
    model: Model,
    texts: Embedded | Adapting,
    seen: np.ndarray,
    options: Options,
    rng: np.random.Generator,
) -> store.Arrays:
    if not isinstance(texts, Embedded):
        return model.start(texts.sample(seen), rng, options)
    sample = texts.take(seen).compact()
    parameters = model.start(sample, rng, options)
    if isinstance(model, PooledHead) and options.features != "pooled":
        parameters |= fit_code(model.encode(parameters, sample).texts.vectors, options, rng)
    return parameters

"""Learns the code of a pooled vector, for pooled heads with autoencoder or VAE features."""

from dataclasses import replace

import numpy as np
import torch

from vecmetric.formulas.arrays import Parameters, dense, new_dense
from vecmetric.formulas.heads import code
from vecmetric.train.loop import as_tensors, descend
from vecmetric.train.options import Options

_HIDDEN = 256


def fit_code(vectors: np.ndarray, options: Options, rng: np.random.Generator) -> Parameters:
    """The parameters of `heads.code` from which normalised `vectors` are best rebuilt."""
    width, size = vectors.shape[1], options.code_size
    start = {
        **new_dense(rng, "code.hidden", width, _HIDDEN),
        **new_dense(rng, "code", _HIDDEN, size),
        **new_dense(rng, "rebuild.hidden", size, _HIDDEN),
        **new_dense(rng, "rebuild", _HIDDEN, width),
        **new_dense(rng, "log_variance", width, size),
    }
    parameters = as_tensors(start, torch.device("cpu"), fixed=())
    samples = torch.tensor(vectors, dtype=torch.float32)

    def loss(rows: list[int], training: bool) -> torch.Tensor:
        x = samples[rows]
        z, divergence = code(x, parameters), 0.0
        if options.features == "vae":
            log_variance = dense(x, parameters, "log_variance")
            divergence = (z**2 + log_variance.exp() - log_variance - 1).sum()
            if training:
                noise = torch.from_numpy(rng.standard_normal(z.shape, np.float32))
                z = z + noise * (log_variance / 2).exp()
        rebuilt = dense(dense(z, parameters, "rebuild.hidden").tanh(), parameters, "rebuild")
        return (((rebuilt - x) ** 2).sum() + divergence) / width

    rows = rng.permutation(len(samples)).tolist()
    held = int(options.validation * len(rows))
    descend(parameters, loss, rows[held:], rows[:held], replace(options, batch_size=128), rng)
    return {name: p.detach().numpy() for name, p in parameters.items() if name.startswith("code")}

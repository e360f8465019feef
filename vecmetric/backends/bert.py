"""BERT's forward pass, over sequences that are laid end to end with no padding.

It is written out here so that no time goes to padding, or to importing transformers.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vecmetric.backends.device import upload
from vecmetric.backends.entries import Architecture

Weights = dict[str, Tensor]
Linear = Callable[[Tensor, str], Tensor]
"""Applies the linear layer of a name such as `3.expand` to `(tokens, inputs)` values."""

# The parts of a layer, as saved adapters name them, and the modules of transformers that they join.
_PARTS = {
    "attend": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "mix": ("attention.output.dense",),
    "mix_norm": ("attention.output.LayerNorm",),
    "expand": ("intermediate.dense",),
    "shrink": ("output.dense",),
    "shrink_norm": ("output.LayerNorm",),
}
LINEAR_PARTS = ("attend", "mix", "expand", "shrink")
_ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
_ONEDNN_TOKENS = 128  # Fewer tokens do not repay the set-up of a convolution.


def read_weights(
    read: Callable[[str], Tensor], architecture: Architecture, layers: int
) -> Iterator[tuple[str, Tensor]]:
    """The first `layers` layers' weights, one at a time, so that the caller can convert each.

    `read` gives a tensor by its name in transformers' `BertModel`. The token table is left out.
    """
    positions = read("embeddings.position_embeddings.weight")[architecture.position_offset :]
    yield "position", positions + read("embeddings.token_type_embeddings.weight")[0]
    for kind in ("bias", "weight"):  # A converted matrix can then take in its bias.
        yield f"norm.{kind}", read(f"embeddings.LayerNorm.{kind}")
        for n in range(layers):
            for part, names in _PARTS.items():
                tensors = [read(f"encoder.layer.{n}.{name}.{kind}") for name in names]
                yield f"{n}.{part}.{kind}", torch.cat(tensors) if len(names) > 1 else tensors[0]


def is_linear(name: str) -> bool:
    """Whether a name from `read_weights` is that of a linear layer's matrix or bias."""
    return name.rpartition(".")[0].endswith(LINEAR_PARTS)


def is_linear_weight(name: str) -> bool:
    """Whether a name from `read_weights` is that of a linear layer's matrix."""
    return is_linear(name) and name.endswith(".weight")


def hidden_states(
    embeddings: Tensor,
    lengths: list[int],
    linear: Linear,
    weights: Weights,
    architecture: Architecture,
    layers: int,
) -> Iterator[Tensor]:
    """transformers' `hidden_states[0]` to `[layers]`, each `(tokens, width)`.

    `embeddings` are the token table's rows for sequences of `lengths`, special tokens included;
    equal lengths are quickest side by side. Of `weights`, only positions and layer norms are read.

        x = norm(embeddings + position)
        for each layer:  x = norm(x + mix(attention(attend(x))))
                         x = norm(x + shrink(gelu(expand(x))))
    """

    def norm(x: Tensor, part: str) -> Tensor:
        gain, bias = weights[f"{part}.weight"], weights[f"{part}.bias"]
        return functional.layer_norm(x, (architecture.width,), gain, bias, architecture.epsilon)

    device = embeddings.device
    positions = np.arange(len(embeddings)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    # A GPU would idle between many small calls, while padding would cost a CPU time, and the
    # backward pass memory.
    pads = device.type != "cpu" and not torch.is_grad_enabled()
    attention = _padded_attention(lengths, device) if pads else partial(_attention_by_runs, lengths)
    x = norm(embeddings + weights["position"].index_select(0, upload(positions, device)), "norm")
    yield x
    for n in range(layers):
        projected = linear(x, f"{n}.attend").float()
        attended = attention(projected.view(len(x), 3, architecture.heads, -1))
        x = norm(x + linear(attended, f"{n}.mix"), f"{n}.mix_norm")
        expanded = functional.gelu(linear(x, f"{n}.expand"))
        x = norm(x + linear(expanded, f"{n}.shrink"), f"{n}.shrink_norm")
        yield x


def plain_linear(weights: Weights, x: Tensor, name: str) -> Tensor:
    """`x @ weight.T + bias`. With its first argument bound, this is a `Linear`."""
    weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    if not _ONEDNN or x.device.type != "cpu" or torch.is_grad_enabled() or len(x) < _ONEDNN_TOKENS:
        return functional.linear(x, weight, bias)
    # As a 1x1 convolution the product goes to oneDNN, which uses AVX-512 wherever there is some.
    # MKL, which gets matrix products, does so only on Intel's processors.
    image = x.view(1, len(x), 1, -1).permute(0, 3, 1, 2)
    result = torch.mkldnn_convolution(
        image, weight[..., None, None], bias, (0, 0), (1, 1), (1, 1), 1
    )
    return result.permute(0, 2, 3, 1).reshape(len(x), -1)


def _attention(projected: Tensor, mask: Tensor | None = None) -> Tensor:
    """Self-attention, from `(sequences, length, 3, heads, size)` to `(tokens, width)`."""
    query, key, value = projected.permute(2, 0, 3, 1, 4)
    # On the CPU, attention's backward pass is many times slower in bfloat16.
    with torch.autocast("cuda" if projected.is_cuda else "cpu", enabled=False):
        attended = functional.scaled_dot_product_attention(query, key, value, mask)
    return attended.transpose(1, 2).flatten(2).flatten(0, 1)


def _attention_by_runs(lengths: list[int], projected: Tensor) -> Tensor:
    """One call for each run of equally long sequences, which needs no mask."""
    runs = [(len(list(run)), length) for length, run in groupby(lengths)]
    parts = projected.split([count * length for count, length in runs])
    return torch.cat([_attention(p.unflatten(0, run)) for p, run in zip(parts, runs, strict=True)])


def _padded_attention(lengths: list[int], device: torch.device) -> Callable[[Tensor], Tensor]:
    """A function that gives what `_attention_by_runs` does, in one call with a mask."""
    real = np.arange(max(lengths)) < np.array(lengths)[:, None]
    # Padding repeats the last token of its sequence.
    rows, mask, kept = (upload(a, device) for a in (real.cumsum() - 1, real, np.flatnonzero(real)))

    def attention(projected: Tensor) -> Tensor:
        padded = projected.index_select(0, rows).unflatten(0, real.shape)
        return _attention(padded, mask[:, None, None]).index_select(0, kept)

    return attention

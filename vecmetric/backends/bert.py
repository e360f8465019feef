"""BERT's forward pass, over sequences that are laid end to end with no padding.

It is written out here so that no time goes to padding, or to importing transformers.
"""

from collections.abc import Callable, Iterator
from itertools import groupby

import torch
from torch import Tensor
from torch.nn import functional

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


def is_linear_weight(name: str) -> bool:
    """Whether a name from `read_weights` is that of a linear layer's matrix."""
    return name.endswith(tuple(f".{part}.weight" for part in LINEAR_PARTS))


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

    runs = [(len(list(run)), length) for length, run in groupby(lengths)]
    x = norm(embeddings + torch.cat([weights["position"][:length] for length in lengths]), "norm")
    yield x
    for n in range(layers):
        attended = _attention(linear(x, f"{n}.attend"), runs, architecture.heads)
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


def _attention(projected: Tensor, runs: list[tuple[int, int]], heads: int) -> Tensor:
    """Self-attention. Each run of `(count, length)` equally long sequences needs no mask."""
    parts = projected.float().split([count * length for count, length in runs])
    outputs = []
    for part, (count, length) in zip(parts, runs, strict=True):
        query, key, value = part.view(count, length, 3, heads, -1).permute(2, 0, 3, 1, 4)
        # On the CPU, attention's backward pass is many times slower in bfloat16.
        with torch.autocast(projected.device.type, enabled=False):
            attended = functional.scaled_dot_product_attention(query, key, value)
        outputs.append(attended.transpose(1, 2).reshape(len(part), -1))
    return torch.cat(outputs)

"""Checks `accurate` and `qe` on a GPU against the CPU, and times them. It downloads nothing.

python benchmarks/gpu.py [--device cuda] [--pairs 3000]

The encoder has XLM-R base's shape, and it and the head have random weights. The exit status is 1 if
a check fails. This file cannot be named cuda.py, which would hide a package that torch imports.
"""

import argparse
import json
import string
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from timing import duration, print_table, side_by_side

from vecmetric import VecMLPMetric, VecQEMetric
from vecmetric.backends import get_backend
from vecmetric.backends.entries import XLMR
from vecmetric.formulas.soft_align_head import SoftAlignHead
from vecmetric.train.options import Options

WORDS = 20_000
CHECKED_PAIRS = 100  # The CPU takes some seconds over these.
SAME = 0.01  # The contract's limit, in points, on what a batch or a device may change.
FAST_DRIFT = 1.0  # The mean gap, in points, past which a faster arithmetic is taken to be broken.
LEFT_FREE = 768 << 20  # Bytes of a nearly full card: too few for a whole batch of the encoder.

Texts = tuple[list[str], list[str], list[str]]
"""Hypotheses, references and sources."""
Check = tuple[str, float, float]
"""What was measured, its value, and its limit."""


def write_encoder(folder: Path, rng: np.random.Generator) -> list[str]:
    """Writes a model for `accurate:FOLDER`, and returns its words. Each of them is one token."""
    letters = rng.choice(list(string.ascii_lowercase), (WORDS, 4))
    words = list(dict.fromkeys(map("".join, letters)))
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    pieces = [*special, *(f"▁{word}" for word in words)]
    tokenizer = {
        "added_tokens": [{"id": i, "content": token} for i, token in enumerate(special)],
        "model": {"unk_id": 3, "vocab": [[piece, -1.0] for piece in pieces]},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))

    def random(*shape: int) -> np.ndarray:
        return 0.07 * (rng.random(shape, np.float32) - 0.5)  # As wide as BERT's starting weights.

    width = XLMR.architecture.width
    tables = {"word": len(pieces), "position": 514, "token_type": 1}
    weights = {f"embeddings.{name}_embeddings": random(n, width) for name, n in tables.items()}
    weights |= {"embeddings.LayerNorm": 1 + random(width), "pooler.dense": random(width, width)}
    for n in range(XLMR.head_layers[-1]):
        layer = {
            f"attention.self.{name}": random(width, width) for name in ("query", "key", "value")
        }
        layer["intermediate.dense"] = random(4 * width, width)
        for name, inputs in (("attention.output", width), ("output", 4 * width)):
            layer |= {
                f"{name}.dense": random(width, inputs),
                f"{name}.LayerNorm": 1 + random(width),
            }
        weights |= {f"encoder.layer.{n}.{name}": weight for name, weight in layer.items()}
    tensors = {f"{XLMR.prefix}{name}.weight": weight for name, weight in weights.items()}
    tensors |= {f"{XLMR.prefix}{name}.bias": random(len(w)) for name, w in weights.items()}
    save_file(tensors, folder / "model.safetensors")
    return words


def random_texts(words: list[str], pairs: int, rng: np.random.Generator) -> Texts:
    """Sentences of 28 tokens on average, as in news, whose words follow Zipf's law."""
    frequencies = 1 / np.arange(1, len(words) + 1)
    lengths = 1 + rng.gamma(3.5, 8, pairs).astype(int)
    drawn = rng.choice(words, (3, lengths.sum()), p=frequencies / frequencies.sum())
    drawn[0] = np.where(rng.random(lengths.sum()) < 0.7, drawn[1], drawn[0])
    hypotheses, references, sources = (
        [" ".join(text) for text in np.split(side, lengths.cumsum()[:-1])] for side in drawn
    )
    return hypotheses, references, sources


def random_head(backend: str, texts: list[str], rng: np.random.Generator) -> dict[str, np.ndarray]:
    states = get_backend(backend, layer=XLMR.head_layers, device="cpu", precision="float32")
    start = SoftAlignHead(len(XLMR.head_layers)).start(states.embed(texts), rng, Options())
    return {name: array.astype(np.float32) for name, array in start.items()}


def make_metrics(
    backend: str, head: dict[str, np.ndarray], device: str, precision: str
) -> list[VecMLPMetric]:
    metrics = [
        kind(backend, device=device, precision=precision) for kind in (VecMLPMetric, VecQEMetric)
    ]
    for metric in metrics:
        metric._adopt(head)
    return metrics


def all_scores(metrics: list[VecMLPMetric], texts: Texts) -> np.ndarray:
    """With a reference, with the source too, with the source alone, and as MBR's candidates."""
    (metric, estimator), (hypotheses, references, sources) = metrics, texts
    few = hypotheses[:8]
    return np.concatenate(
        [
            metric.segment_scores(hypotheses, [references]),
            metric.segment_scores(hypotheses, [references], sources=sources),
            estimator.segment_scores(hypotheses, sources=sources),
            metric.pairwise_scores(few, few, source=sources[0]).ravel(),
        ]
    )


def check_scores(
    metrics: list[VecMLPMetric], texts: Texts, expected: np.ndarray
) -> Iterator[Check]:
    metric, (hypotheses, references, _) = metrics[0], texts
    found = all_scores(metrics, texts)
    gaps = np.abs(found - expected)
    if metric.backend.arithmetic == "float32":
        yield "largest gap from the CPU's float32", gaps.max(), SAME
    else:
        yield "mean gap from the CPU's float32", gaps.mean(), FAST_DRIFT
    alone = [
        metric.sentence_score(h, [r]).score for h, r in zip(hypotheses, references, strict=True)
    ]
    yield (
        "largest gap between alone and in a batch",
        np.abs(alone - found[: len(alone)]).max(),
        SAME,
    )
    copies = metric.segment_scores([*references[:-1], hypotheses[-1]], [references])[:-1]
    yield "points that a copy loses", 100 - copies.min(), SAME


def check_memory(metric: VecMLPMetric, texts: Texts, device: str) -> Iterator[Check]:
    hypotheses, references, _ = texts
    metric.cache([references])
    torch.cuda.reset_peak_memory_stats(device)
    roomy = metric.segment_scores(hypotheses)
    yield "peak memory, GB", torch.cuda.max_memory_allocated(device) / 1e9, 8
    metric.release()
    # cuBLAS keeps a workspace of some tens of megabytes.
    yield "memory after release(), GB", torch.cuda.memory_allocated(device) / 1e9, 0.1
    size = max(torch.cuda.mem_get_info(device)[0] - LEFT_FREE, 0)
    ballast = torch.empty(size, dtype=torch.uint8, device=device)
    crowded = metric.segment_scores(hypotheses)
    del ballast
    metric.release()
    yield "largest gap on a nearly full card", np.abs(crowded - roomy).max(), SAME


def time_calls(metrics: list[VecMLPMetric], texts: Texts, rounds: int) -> list[str]:
    (metric, estimator), (hypotheses, references, sources) = metrics, texts
    candidates = hypotheses[:128]
    calls = (
        lambda: metric.corpus_score(hypotheses, [references]),
        lambda: estimator.corpus_score(hypotheses, sources=sources),
        lambda: metric.pairwise_scores(candidates, candidates),
    )
    return list(map(duration, side_by_side(*calls, rounds=rounds)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--pairs", type=int, default=3000)
    args = parser.parse_args()
    on_gpu = torch.device(args.device).type == "cuda"
    if on_gpu and not torch.cuda.is_available():
        parser.error("torch finds no GPU: --device cpu --pairs 20 runs the same code on the CPU")
    rng, rows, times = np.random.default_rng(0), [], []
    with tempfile.TemporaryDirectory() as folder:
        backend = f"accurate:{folder}"
        texts = random_texts(write_encoder(Path(folder), rng), max(args.pairs, 2), rng)
        few = texts[0][:CHECKED_PAIRS], texts[1][:CHECKED_PAIRS], texts[2][:CHECKED_PAIRS]
        head = random_head(backend, few[1], rng)
        expected = all_scores(make_metrics(backend, head, "cpu", "float32"), few)
        for precision in ("float32", "fast"):
            metrics = make_metrics(backend, head, args.device, precision)
            arithmetic = metrics[0].backend.arithmetic
            checks = list(check_scores(metrics, few, expected))
            times.append([arithmetic, *time_calls(metrics, texts, rounds=5 if on_gpu else 1)])
            metrics[1].release()
            if on_gpu:
                checks += check_memory(metrics[0], texts, args.device)
            rows += [
                [arithmetic, what, f"{value:.2g}", limit, "ok" if value <= limit else "FAILED"]
                for what, value, limit in checks
            ]
    name = torch.cuda.get_device_name(args.device) if on_gpu else args.device
    print_table([name, "check", "found", "limit", ""], rows)
    print()
    print_table([f"{len(texts[0])} pairs", "accurate", "qe", "MBR, up to 128 candidates"], times)
    return int(any(row[-1] != "ok" for row in rows))


if __name__ == "__main__":
    sys.exit(main())

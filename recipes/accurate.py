"""Trains the shipped `accurate` model, which also serves `qe`.

    python recipes/accurate.py DATA vecmetric/models/accurate CHECKPOINT

The run is saved to the file CHECKPOINT as it goes, and the same command resumes it. With
`--start FOLDER` a new run goes on from a saved model; give it another `--seed` than that one had.
"""

import argparse
import time
from pathlib import Path
from random import Random

import modern
import numpy as np
import torch
from accurate_examples import EDITS, Stream
from accurate_loss import batch_loss, label_parameters
from accurate_scale import calibrated

from vecmetric import VecMLPMetric
from vecmetric.atomic import replacing
from vecmetric.formulas.soft_align_head import SoftAlignHead
from vecmetric.io import store
from vecmetric.train import adapters
from vecmetric.train.loop import as_tensors
from vecmetric.train.options import Options

RANK = 32
STEP_TOKENS = 1200
HEAD_STEPS = 330  # The head first learns alone, or its early noise would damage the encoder.
SAVE_STEPS = 50
# By the first of these that a parameter's name contains. At 9e-4 the adapters made the model worse
# than the frozen encoder. The few numbers that set scales and mix the layers move fast.
RATES = {
    adapters.PREFIX: 2e-4,
    "projection": 2e-4,
    "label.": 3e-3,
    ".mixture": 3e-3,
    ".order": 3e-3,
}
HEAD_RATE = 4e-4


def schedule(step, steps):
    """The share of the learning rate: 20 steps up, and a linear fall over the last 70%."""
    return min((step + 1) / 20, 1, (1 - step / steps) / 0.7)


def new_optimizer(parameters):
    groups = [
        {
            "params": [tensor],
            "rate": next((rate for part, rate in RATES.items() if part in name), HEAD_RATE),
            "weight_decay": 0.05 * name.endswith((".weight", ".up", ".down")),
        }
        for name, tensor in parameters.items()
        if tensor.requires_grad
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)


def untrained(head, encoder, stream, rng):
    sample = [text for example in stream.batch(20 * STEP_TOKENS) for text in example.texts[:2]]
    states = encoder.backend.adapted({}).embed(sample)
    return head.start(states, rng, Options()) | encoder.start(rng, RANK)


def train(head, encoder, stream, start, checkpoint, steps, head_steps):
    names = [*stream.sets, EDITS]
    fixed = head.fixed + adapters.FIXED
    if checkpoint.exists():
        saved = torch.load(checkpoint, encoder.device, weights_only=True)
        # The optimizer's state follows the order of these very parameters.
        parameters, done = saved["parameters"], saved["step"]
        optimizer = new_optimizer(parameters)
        optimizer.load_state_dict(saved["optimizer"])
    else:
        parameters, done = as_tensors(label_parameters(names) | start, encoder.device, fixed), 0
        optimizer = new_optimizer(parameters)
    agreements, losses = [], []
    for step in range(steps):
        examples = stream.batch(STEP_TOKENS)  # Drawn even if done, so that none comes twice.
        if step < done:
            continue

        def embed(texts, frozen=step < head_steps):
            with torch.set_grad_enabled(not frozen):
                return encoder.embed(parameters, texts)

        loss, agreed = batch_loss(head, parameters, embed, examples, names, Random(step))
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_([p for p in parameters.values() if p.requires_grad], 2.0)
        for group in optimizer.param_groups:
            group["lr"] = group["rate"] * schedule(step, steps)
        optimizer.step()
        agreements.append(agreed)
        losses.append(loss.item())
        if (step + 1) % SAVE_STEPS == 0 or step + 1 == steps:
            state = {"parameters": parameters, "optimizer": optimizer.state_dict()}
            with replacing(checkpoint) as temporary:
                torch.save({**state, "step": step + 1}, temporary)
            # Each example is new when it is scored, so these figures are of unseen segments.
            shares = torch.cat(agreements, dim=1).mean(dim=1).numpy().round(3)
            report = f"loss {np.mean(losses):.3f}, agreement with the teacher by mode {shares}"
            print(f"{time.strftime('%H:%M')} step {step + 1}: {report}", flush=True)
            agreements, losses = [], []
    return {name: parameters[name].detach().cpu().numpy().astype(np.float16) for name in start}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("data", "folder", "checkpoint"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--start", type=Path, metavar="FOLDER")
    parser.add_argument("--steps", type=int, default=1700)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(arguments)

    shipped = VecMLPMetric("accurate")
    encoder = adapters.AdaptedEncoder(shipped.backend)
    head = SoftAlignHead(len(encoder.backend.layers))
    sets = modern.training_sets(args.data)
    stream = Stream(sets, encoder.backend, args.seed)
    if args.start:
        start = store.read(args.start)[1]
    else:
        start = untrained(head, encoder, stream, np.random.default_rng(args.seed))
    head_steps = 0 if args.start else HEAD_STEPS
    arrays = train(head, encoder, stream, start, args.checkpoint, args.steps, head_steps)
    calibrated(shipped.state()[0], arrays, sets).save(args.folder)


if __name__ == "__main__":
    main()

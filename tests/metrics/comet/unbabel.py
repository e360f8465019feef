"""Builds and scores checkpoints with unbabel-comet. It runs in that package's own environment.

Standard input has a JSON list of jobs, and the file named as the argument gets their results.
A job has a `folder`, and `build` (arguments of `build` below), `samples` to score, or both.
"""

import functools
import json
import sys
import time
from pathlib import Path

import pytorch_lightning as lightning
import torch
import yaml
from comet.models import load_from_checkpoint, str2model
from transformers import XLMRobertaTokenizerFast as Tokenizer

# Reading the tokenizer again for each checkpoint would take most of the tests' time.
Tokenizer.from_pretrained = functools.cache(Tokenizer.from_pretrained)


def build(folder, kind, settings, forget=(), hparams=None):
    """A checkpoint with a random head. It lacks the settings in `forget`, as an old one would."""
    torch.manual_seed(0)
    model = str2model[kind](**settings)
    if not settings["load_pretrained_weights"]:
        with torch.no_grad():  # Biases, gains and the layers' scalars all start as constants.
            for parameter in model.parameters():
                parameter += 0.25 * torch.randn_like(parameter)
    for name in forget:
        del model.hparams[name]
    trainer = lightning.Trainer(accelerator="cpu", logger=False)
    trainer.strategy.connect(model)
    trainer.save_checkpoint(folder / "checkpoints" / "model.ckpt")
    (folder / "hparams.yaml").write_text(yaml.dump({**model.hparams, **(hparams or {})}))


def score(folder, samples):
    model = load_from_checkpoint(folder / "checkpoints" / "model.ckpt")
    wall, cpu = time.perf_counter(), time.process_time()
    scores = model.predict(samples, gpus=0, progress_bar=False).scores
    return {"scores": scores, "wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def run(job):
    if "build" in job:
        build(Path(job["folder"]), **job["build"])
    return score(Path(job["folder"]), job["samples"]) if "samples" in job else None


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps([run(job) for job in json.load(sys.stdin)]))

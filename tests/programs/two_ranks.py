"""One of two gloo processes. Validates five segments in several ways, and prints the outcomes."""

import json
import os
import sys
import warnings
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import torch
from tiny_t5 import seq2seq_trainer, translate, word_tokenizer
from torch.utils.data import DistributedSampler

from vecmetric import Validator
from vecmetric.integrations.huggingface import ComputeMetrics
from vecmetric.integrations.lightning import TranslationScore

rank, store, job = int(os.environ["RANK"]), sys.argv[1], json.loads(sys.argv[2])
torch.distributed.init_process_group(
    "gloo", f"file://{store}", timedelta(seconds=300), world_size=2, rank=rank
)
validator = Validator(job["metrics"], [job["references"]])
sampled = list(DistributedSampler(range(5)))
lopsided = [] if rank == 0 else list(range(5))


def validate(ids, hypotheses):
    for i in ids:
        validator.update([hypotheses[i]], torch.tensor([i]))
    try:
        return validator.compute()
    except (ValueError, RuntimeError) as error:
        validator.reset()
        return str(error)


def with_torchmetrics(ids, pass_ids):
    metric = TranslationScore("bleu")
    for i in ids:
        metric.update([job["better"][i]], [job["references"][i]], ids=[i] if pass_ids else None)
    with warnings.catch_warnings(action="ignore"):
        return metric.compute().item()


def with_trainer(batched, references, callback):
    """The score that the trainer logs, and that of the same model's translations."""
    sample = SimpleNamespace(**job, hypotheses=job["better"])
    tokenizer = word_tokenizer(sample)
    compute_metrics = ComputeMetrics("chrf", tokenizer, references)
    options = {"batch_eval_metrics": batched, "ddp_backend": "gloo", "max_steps": 8}
    options["save_strategy"] = "no"
    trainer = seq2seq_trainer(tokenizer, sample, compute_metrics, Path(store).parent, **options)
    trainer.args.per_device_eval_batch_size = 2
    if callback:
        trainer.add_callback(compute_metrics)
    trainer.train()
    expected = Validator("chrf", [sample.references])(translate(trainer, sample.sources))["chrf"]
    try:
        return trainer.evaluate()["eval_chrf"], expected
    except ValueError as error:
        return str(error)


outcomes = {"sampled": sampled, "repeat": validate(sampled, job["worse"])}
outcomes["empty rank"] = validate(lopsided, job["better"])
outcomes["verdict"] = [validator.is_best(), validator.p_value()]
outcomes["missing"] = validate([rank], job["better"])
outcomes["alone"] = validator(job["better"]) if rank == 1 else None
outcomes["torchmetrics"] = [with_torchmetrics(sampled, True), with_torchmetrics(lopsided, False)]
outcomes["trainer"] = [
    with_trainer(False, None, True),
    with_trainer(True, None, True),
    with_trainer(False, job["references"], False),
    with_trainer(False, None, False),
]

validator = Validator(["chrf"], [job["references"]])
if rank == 1:
    validator._panel.metrics["chrf"].max_characters = 1
outcomes["failure"] = validate(sampled, job["better"])
print(f"\n{json.dumps(outcomes)}")
torch.distributed.destroy_process_group()

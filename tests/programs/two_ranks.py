"""One of two gloo processes. Validates five segments in several ways, and prints the outcomes."""

import json
import sys
import warnings
from datetime import timedelta

import torch
from torch.utils.data import DistributedSampler

from vecmetric import Validator
from vecmetric.integrations.lightning import TranslationScore

rank, store, job = int(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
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


outcomes = {"sampled": sampled, "repeat": validate(sampled, job["worse"])}
outcomes["empty rank"] = validate(lopsided, job["better"])
outcomes["verdict"] = [validator.is_best(), validator.p_value()]
outcomes["missing"] = validate([rank], job["better"])
outcomes["alone"] = validator(job["better"]) if rank == 1 else None
outcomes["torchmetrics"] = [with_torchmetrics(sampled, True), with_torchmetrics(lopsided, False)]

validator = Validator(["chrf"], [job["references"]])
if rank == 1:
    validator._panel.metrics["chrf"].max_characters = 1
outcomes["failure"] = validate(sampled, job["better"])
print(json.dumps(outcomes))
torch.distributed.destroy_process_group()

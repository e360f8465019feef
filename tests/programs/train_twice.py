"""Trains without validation, then with it, in a fresh process. Prints what each run ended with."""

import hashlib
import json
import random
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

DATA = Path(__file__).parents[2] / "examples" / "data"


def lines(name):
    return (DATA / name).read_text(encoding="utf-8").splitlines()


def train(validate):
    """Draws on all three global generators, and validates inside autocast, before `backward`."""
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(64, 256), nn.Dropout(0.3), nn.GELU(), nn.Linear(256, 64))
    optimizer = torch.optim.AdamW(model.parameters())
    loader = DataLoader(torch.randn(64, 64), batch_size=32, shuffle=True)
    for epoch in range(4):
        for batch in loader:
            with torch.autocast("cpu", torch.bfloat16):
                noise = torch.from_numpy(np.random.randn(64)).float() * random.random()
                hidden = model[:2](batch + noise)
                if epoch:
                    validate()
                loss = (model[2:](hidden) - batch).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    weights = b"".join(tensor.numpy().tobytes() for tensor in model.state_dict().values())
    return hashlib.sha256(weights).hexdigest()


validators, scores = [], []


def validate():
    if not validators:  # Even the import happens in mid-training.
        from vecmetric import Validator
        from vecmetric.metrics import make_metric

        metric = make_metric(sys.argv[1], backend="accurate")
        validators.append(Validator([metric, "bleu"], [lines("ref.en")]))
    scores.append(validators[0](lines("system-a.en")))
    validators[0].significantly_better()


result = {"without": train(lambda: None), "with": train(validate)}
validate()
print(json.dumps(result | {"scores": scores}))

"""Any metric as a torchmetrics metric, for Lightning."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from vecmetric import inputs
from vecmetric.integrations.common import as_streams, extra
from vecmetric.mean_metric import short_hash
from vecmetric.metric import Metric, Texts
from vecmetric.panel import configuration, corpus_score, private_metric, release
from vecmetric.validator import check_ids

with extra("lightning", "torchmetrics"):
    import torchmetrics

_NO_ID = -1


class TranslationScore(torchmetrics.Metric):
    """The corpus score of all updates on all ranks, on the metric's own scale (0 to 100).

    `metric` is a metric or its command-line name. Its model is no child module, so it stays out of
    checkpoints, `train()` and `to()`. Other keywords go to `torchmetrics.Metric`.
    """

    is_differentiable = False
    full_state_update = False
    ids: list[torch.Tensor]

    def __init__(self, metric: Metric | str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.metric = private_metric(metric)
        # A MetricCollection fuses for good any metrics whose states of the same name agree on the
        # first batch, as all do on an untrained model's blank output.
        self._rows = f"rows_{short_hash(configuration(self.metric))}"
        self.add_state(self._rows, [], "cat")
        self.add_state("ids", [], "cat")
        self.reset()

    @property
    def higher_is_better(self) -> bool:  # type: ignore[override]
        return self.metric.higher_is_better

    def update(
        self,
        preds: Texts,
        target: Sequence[str | Texts],
        sources: Texts | None = None,
        ids: Sequence[int] | torch.Tensor | None = None,
    ) -> None:
        """Add a batch. `target` has a string or a list of strings for each of `preds`.

        With `ids`, positions in the data set, the repeats of a `DistributedSampler` count once.
        """
        texts = inputs.as_list(preds, "preds")
        references = as_streams(target, len(texts))
        if not texts:
            return
        rows = self.metric.statistics(texts, references, sources=sources)
        if ids is None:
            self._append(rows.sum(axis=0), [_NO_ID])
        else:
            self._append(rows, check_ids(ids, len(texts)))

    def compute(self) -> torch.Tensor:
        release(self.metric)
        ids, rows = (
            torchmetrics.utilities.dim_zero_cat(getattr(self, state)).cpu().numpy()
            for state in ("ids", self._rows)
        )
        if not len(ids):
            raise ValueError("there is nothing to score: call update() first")
        counts = ids == _NO_ID
        counts[np.unique(ids, return_index=True)[1]] = True
        score = corpus_score(self.metric, rows.view(np.float64).reshape(len(ids), -1)[counts])
        return torch.tensor(score, dtype=torch.float32, device=self.device)

    def reset(self) -> None:
        super().reset()
        # For a rank with no batch, torchmetrics would send the others a tensor of another type.
        self._append(np.zeros(0), [])

    def _append(self, rows: np.ndarray, ids: list[int]) -> None:
        # As bits in an integer tensor, the rows survive `to(torch.bfloat16)` and fit any device.
        bits = rows.astype(np.float64).ravel().view(np.int64)
        for state, values in ((self._rows, bits), ("ids", ids)):
            getattr(self, state).append(torch.tensor(values, dtype=torch.int64, device=self.device))

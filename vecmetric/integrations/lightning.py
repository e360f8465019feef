"""Any metric as a torchmetrics metric, for Lightning."""

import json
from collections.abc import Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np
import torch

from vecmetric.core import inputs
from vecmetric.core.mean_metric import short_hash
from vecmetric.core.metric import Metric, Texts
from vecmetric.integrations.common import as_streams, extra
from vecmetric.panel import configuration, corpus_score, private_metric, warn_if_subwords
from vecmetric.text.languages import streams_language
from vecmetric.validator import check_ids

with extra("lightning", "torchmetrics"):
    import torchmetrics

_NO_ID = -1


class TranslationScore(torchmetrics.Metric):
    """The corpus score of all updates on all ranks, on the metric's own scale (0 to 100).

    `metric` is a metric or its command-line name. Its model is no child module, so it stays out of
    checkpoints, `train()` and `to()`. Other keywords go to `torchmetrics.Metric`.

    BLEU, sentBLEU and TER get a tokenizer for the script of all the references, unless they were
    given one. Those are known only in `compute`, so until then the state is the texts, not rows.
    """

    is_differentiable = False
    full_state_update = False
    ids: list[torch.Tensor]

    def __init__(self, metric: Metric | str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.metric = self._given = private_metric(metric)
        self._keeps_texts = self.metric.follows_script
        # A MetricCollection fuses for good any metrics whose states of the same name agree on the
        # first batch, as all do on an untrained model's blank output.
        self._data = f"data_{short_hash(configuration(self.metric))}"
        self.add_state(self._data, [], "cat")
        self.add_state("ids", [], "cat")
        self.reset()

    @property
    def higher_is_better(self) -> bool:  # type: ignore[override]
        return self.metric.higher_is_better

    def update(
        self,
        preds: Texts,
        target: Sequence[str | Texts] | None = None,
        sources: Texts | None = None,
        ids: Sequence[int] | torch.Tensor | None = None,
    ) -> None:
        """Add a batch. `target` has a string or a list of strings for each of `preds`.

        It is `None` for a metric that needs no references.
        With `ids`, positions in the data set, the repeats of a `DistributedSampler` count once.
        """
        texts = inputs.as_list(preds, "preds")
        references = as_streams(target, len(texts))
        if not texts:
            return
        positions = [_NO_ID] * len(texts) if ids is None else check_ids(ids, len(texts))
        if self._keeps_texts:
            own_sources = self.metric.check_corpus([texts], references, sources).sources
            alternatives = zip(*references, strict=True)
            segments = zip(texts, alternatives, own_sources or repeat(None), strict=False)
            lines = "".join(json.dumps(segment) + "\n" for segment in segments)
            self._append(lines.encode(), positions)
        else:
            rows = self.metric.statistics(texts, references, sources=sources)
            if ids is None:
                rows, positions = rows.sum(axis=0), [_NO_ID]
            self._append(rows.astype(np.float64).tobytes(), positions)
        warn_if_subwords(texts)

    def compute(self) -> torch.Tensor:
        ids, data = (
            torchmetrics.utilities.dim_zero_cat(getattr(self, state)).cpu().numpy()
            for state in ("ids", self._data)
        )
        if not len(ids):
            raise ValueError("there is nothing to score: call update() first")
        counts = ids == _NO_ID
        counts[np.unique(ids, return_index=True)[1]] = True
        if self._keeps_texts:
            rows = self._score_texts(list(compress(data.tobytes().splitlines(), counts)))
        else:
            rows = data.view(np.float64).reshape(len(ids), -1)[counts]
        self.metric.release()
        score = corpus_score(self.metric, rows)
        return torch.tensor(score, dtype=torch.float32, device=self.device)

    def reset(self) -> None:
        super().reset()
        # For a rank with no batch, torchmetrics would send the others a tensor of another type.
        self._append(b"", [])

    def _score_texts(self, lines: list[bytes]) -> np.ndarray:
        texts, alternatives, sources = zip(*map(json.loads, lines), strict=True)
        references = as_streams(alternatives)
        self.metric = self._given.for_language(streams_language(references))
        given = any(source is not None for source in sources)
        return self.metric.statistics(texts, references, sources=sources if given else None)

    def _append(self, data: bytes, ids: list[int]) -> None:
        # As bytes in an integer tensor, the rows survive `to(torch.bfloat16)` and fit any device.
        getattr(self, self._data).append(
            torch.tensor(np.frombuffer(data, np.uint8), device=self.device)
        )
        self.ids.append(torch.tensor(ids, dtype=torch.int64, device=self.device))

"""Scores a model on one validation set again and again, whole or in shards, as it trains."""

import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecmetric.core import inputs
from vecmetric.core.mean_metric import short_hash
from vecmetric.core.metric import Metric, Streams, Texts
from vecmetric.panel import Metrics, Panel, Rows, configuration, corpus_score, with_none
from vecmetric.parallel import torch_distributed
from vecmetric.significance import paired_rows_test
from vecmetric.text.languages import streams_language


@dataclass(frozen=True)
class _Shard:
    """What a rank tells the others: the rows of the segments `ids`, or why it has none."""

    ids: list[int]
    rows: Rows
    error: str = ""


class Validator:
    """Validation against fixed references, which are prepared once, on first use.

    `metrics` are metrics or their command-line names, and `references` are `[stream][segment]`.
    If no metric needs references, pass `None` and `sources`; there is then no `length_ratio`.
    Scores are keyed by command-line name (`vec`, then `vec_2`, where two share one), plus
    `length_ratio`: hypothesis words over reference words. The metrics given are not changed.
    BLEU, sentBLEU and TER get a tokenizer for the references' script, unless they were given one.
    """

    def __init__(
        self, metrics: Metrics, references: Streams | None = None, sources: Texts | None = None
    ) -> None:
        self._references: list[list[Any]] | None = None
        self._sources: list[str] | None = None
        if sources is not None:
            self._sources = inputs.check_texts(sources, "sources", Metric.max_characters).copy()
            self._size = len(self._sources)
        if references is not None:
            expected = "a list of streams, [stream][segment]"
            streams = inputs.as_list(references, "references", expected)
            checked = inputs.check_references(streams, Metric.max_characters, keep_blank=True)
            self._references, self._size = list(map(with_none, streams)), len(checked)
        elif not self._sources:
            raise ValueError("pass references, or sources= for metrics that need no references")
        if self._sources is not None:
            self._check_count(self._sources, "sources")
        self._panel = Panel(metrics, streams_language(self._references))
        self._panel.cache(self._references, self._sources)
        self._latest: Rows = {}
        self._earlier_best: Rows = {}
        self._pending: dict[int, str] = {}
        self._result: dict[str, float] | None = None

    @property
    def signatures(self) -> dict[str, str]:
        """Each metric's signature, with the tokenizer that was chosen for the references."""
        return self._panel.signatures

    def __call__(self, hypotheses: Texts) -> dict[str, float]:
        """Validate the whole set in this process, with no word to other ranks."""
        texts = inputs.check_texts(hypotheses, "hypotheses", Metric.max_characters)
        self._check_count(texts, "hypotheses")
        return self._record(self._panel.rows(texts, self._references, self._sources))

    def update(self, hypotheses: Texts, ids: Iterable[int]) -> None:
        """Add a batch. `ids` are positions in the references; of repeats, the first counts.

        The first update after a successful `compute` starts the next validation.
        """
        texts = inputs.check_texts(hypotheses, "hypotheses", Metric.max_characters)
        positions = check_ids(ids, len(texts), self._size)
        self._result = None
        kept = [self._pending.setdefault(i, text) for i, text in zip(positions, texts, strict=True)]
        if kept != texts:
            warnings.warn(
                "a segment came again with another hypothesis, and the first one counts: "
                "if a new validation has begun, call reset() before it",
                stacklevel=2,
            )

    def compute(self) -> dict[str, float]:
        """Validate all batches so far. Under `torch.distributed`, every rank must call this.

        Each rank scores its own segments, and all return the same scores, or all raise.
        """
        try:
            own = self._own_shard()
        except Exception as error:
            # The other ranks are waiting for this one.
            torch_distributed.gather(_Shard([], {}, repr(error)))
            raise
        shards = torch_distributed.gather(own)
        for rank, shard in enumerate(shards):
            if shard.error:
                raise RuntimeError(f"validation failed on rank {rank}: {shard.error}")
        shards = [shard for shard in shards if shard.ids]
        if shards or self._result is None:
            self._result = self._record(self._merge(shards))
            self._pending = {}
        return dict(self._result)

    def reset(self) -> None:
        """Drop the batches given so far. The best validation is remembered."""
        self._pending, self._result = {}, None

    def is_best(self, metric: str | None = None) -> bool:
        """Whether the latest validation beat all before it, by `metric` (default: the first)."""
        name = self._name(metric)
        if name not in self._earlier_best:
            return True
        own = self._panel.metrics[name]
        gain = corpus_score(own, self._latest[name]) - corpus_score(own, self._earlier_best[name])
        return gain > 0 if own.higher_is_better else gain < 0

    def p_value(self, metric: str | None = None) -> float | None:
        """The two-sided paired test of the latest validation against the best before it.

        `None` after the first validation.
        """
        name = self._name(metric)
        if name not in self._earlier_best:
            return None
        own = self._panel.metrics[name]
        return paired_rows_test(own, self._earlier_best[name], self._latest[name]).p_value

    def significantly_better(self, metric: str | None = None, alpha: float = 0.05) -> bool:
        """Whether `is_best`, with a `p_value` below `alpha`. The first validation is."""
        if not 0 < alpha < 1:
            raise ValueError(f"alpha should lie between 0 and 1, not {alpha!r}")
        return self.is_best(metric) and (self.p_value(metric) or 0) < alpha

    def state_dict(self) -> dict[str, Any]:
        """What a resumed run needs, as plain data that JSON and `weights_only=True` accept."""
        return {
            "setup": self._setup(),
            "latest": {name: rows.tolist() for name, rows in self._latest.items()},
            "earlier_best": {name: rows.tolist() for name, rows in self._earlier_best.items()},
            "pending": [[i, str(text)] for i, text in self._pending.items()],
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resume from `state_dict`. A state from other metrics or references is refused."""
        if not isinstance(state, Mapping) or "setup" not in state:
            raise ValueError(f"expected the result of Validator.state_dict(), not {state!r:.60}")
        for part, own in self._setup().items():
            if state["setup"][part] != own:
                raise ValueError(
                    f"the state has other {part} ({state['setup'][part]}) than this validator "
                    f"({own}), so their scores cannot be compared: use the same, or start afresh"
                )
        self._latest, self._earlier_best = (
            {name: np.array(rows) for name, rows in state[part].items()}
            for part in ("latest", "earlier_best")
        )
        self.reset()
        self._pending = dict(state["pending"])

    def _own_shard(self) -> _Shard:
        ids = sorted(self._pending)
        if not ids:
            return _Shard([], {})
        references = self._references and [[s[i] for i in ids] for s in self._references]
        sources = self._sources and [self._sources[i] for i in ids]
        return _Shard(ids, self._panel.rows([self._pending[i] for i in ids], references, sources))

    def _merge(self, shards: list[_Shard]) -> Rows:
        """One row per segment, in order, each from the first rank that has it."""
        ids, first = np.unique([i for shard in shards for i in shard.ids], return_index=True)
        if len(ids) < self._size:
            missing = np.setdiff1d(np.arange(self._size), ids).tolist()
            shown = ", ".join(map(str, missing[:10])) + ", ..." * (len(missing) > 10)
            raise ValueError(
                f"{len(missing)} of {self._size} segments are missing (ids {shown}): pass each to "
                "update() on some rank, and check that the loader has drop_last=False"
            )
        return {
            name: np.concatenate([shard.rows[name] for shard in shards])[first]
            for name in shards[0].rows
        }

    def _record(self, rows: Rows) -> dict[str, float]:
        scores = self._panel.scores(rows)
        self._earlier_best |= {
            name: old for name, old in self._latest.items() if self.is_best(name)
        }
        self._latest = {name: rows[name] for name in self._panel.metrics}
        return scores

    def _name(self, metric: str | None) -> str:
        names = list(self._panel.metrics)
        if metric is not None and metric not in names:
            raise ValueError(f"this validator has no metric {metric!r}: choose from {names}")
        if not self._latest:
            raise RuntimeError("nothing has been validated yet: call the validator, or compute()")
        return metric or names[0]

    def _setup(self) -> dict[str, Any]:
        metrics = self._panel.metrics
        sources = self._sources if any(m.reads_source for m in metrics.values()) else None
        return {
            "metrics": {name: configuration(metric) for name, metric in metrics.items()},
            "references": short_hash(json.dumps([self._references, sources])),
        }

    def _check_count(self, texts: list[str], what: str) -> None:
        if self._references is None:
            inputs.check_sources(self._sources, Metric.max_characters, len(texts))
        elif len(texts) != self._size:
            raise ValueError(
                f"{what} have shape ({len(texts)},) but references have shape "
                f"({len(self._references)}, {self._size}), laid out [stream][segment]: pass one "
                "text per segment, or transpose references that are given per segment"
            )


def check_ids(ids: Any, count: int, size: int | None = None) -> list[int]:
    """`count` segment ids from a list, array or tensor, each from 0 to below `size`."""
    listed = inputs.as_list(ids, "ids", "a list of integers")
    values = [i.tolist() if hasattr(i, "tolist") else i for i in listed]
    if len(values) != count:
        raise ValueError(f"there are {count} hypotheses but {len(values)} ids: pass one for each")
    for i in values:
        if type(i) is not int:
            raise TypeError(f"ids should be integers, the segments' positions, not {i!r:.40}")
        if i < 0 or (size is not None and i >= size):
            limit = "up" if size is None else f"to {size - 1}"
            raise ValueError(f"id {i} is out of range: ids are positions, from 0 {limit}")
    return values

"""Any metric as a reward function for TRL's `GRPOTrainer` and `RLOOTrainer`."""

from collections.abc import Mapping, Sequence
from typing import Any

from vecmetric import inputs
from vecmetric.integrations.common import as_streams
from vecmetric.metric import Metric
from vecmetric.panel import private_metric


class Reward:
    """Each completion's score over 100, so 1 is perfect. For TER, 1 minus that.

    `metric` is a metric or its command-line name; "bleu" is sentence BLEU. The data set's
    `reference_column` holds a string or a list of strings per row. A row with neither gets `None`,
    which TRL leaves to its other rewards. `source_column` is read only by backends that need it.
    """

    def __init__(
        self,
        metric: Metric | str,
        reference_column: str = "reference",
        source_column: str = "source",
    ) -> None:
        # Corpus BLEU gives 0 to any text of under four words, even a perfect one.
        bleu = isinstance(metric, str) and metric.lower() == "bleu"
        self.metric = private_metric("sentbleu" if bleu else metric)
        self.reference_column, self.source_column = reference_column, source_column
        self.__name__ = "bleu" if bleu else self.metric.key

    def __call__(self, completions: Sequence[Any], **columns: Any) -> list[float | None]:
        texts = [_text(completion) for completion in inputs.as_list(completions, "completions")]
        streams = as_streams(_column(columns, self.reference_column, "reference"), len(texts))
        rows = [i for i in range(len(texts)) if any(stream[i] is not None for stream in streams)]
        if not rows:
            return [None] * len(texts)
        sources = None
        if self.metric.needs_source:
            sources = [_column(columns, self.source_column, "source")[i] for i in rows]
        scores = self.metric.segment_scores(
            [texts[i] for i in rows], [[s[i] for i in rows] for s in streams], sources=sources
        )
        rewards = scores / 100 if self.metric.higher_is_better else 1 - scores / 100
        by_row = dict(zip(rows, rewards.tolist(), strict=True))
        return [by_row.get(i) for i in range(len(texts))]


def _column(columns: Mapping[str, Any], name: str, role: str) -> Any:
    if name not in columns:
        raise ValueError(
            f"TRL passed no column {name!r}, only {sorted(columns)}: set {role}_column=. "
            "TRL withholds columns named 'prompt' and 'completion'"
        )
    return columns[name]


def _text(completion: Any) -> Any:
    """A plain completion, or the text of the last assistant message of a conversational one."""
    if not isinstance(completion, list) or not all(isinstance(m, Mapping) for m in completion):
        return completion
    answers = [m for m in completion if m.get("role", "assistant") == "assistant"]
    content = (answers[-1].get("content") if answers else None) or ""
    return content if isinstance(content, str) else "".join(p.get("text") or "" for p in content)

"""Any metric as a reward function for TRL's `GRPOTrainer` and `RLOOTrainer`."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from vecmetric.core import inputs
from vecmetric.core.metric import Metric
from vecmetric.integrations.common import as_streams
from vecmetric.integrations.reasoning import has_reasoning, without_reasoning
from vecmetric.metrics.lexical.bleu import BLEU
from vecmetric.panel import private_metric
from vecmetric.text.languages import script_language


class Reward:
    """Each completion's score over 100, so 1 is perfect. For TER, 1 minus that.

    `metric` is a metric or its command-line name; BLEU is always sentence BLEU. The data set's
    `reference_column` holds a string or a list of strings per row. A row with neither gets `None`,
    which TRL leaves to its other rewards. `source_column` goes to a metric that reads sources.
    A metric that needs no references needs no such column.

    Reasoning blocks are dropped from each completion. `extract` replaces that step: it takes the
    completion's whole text, and returns the translation, or `None` if there is none.

    BLEU, sentBLEU and TER get a tokenizer for the script of each row's own references, unless they
    were given one. `signatures` lists those of the latest call.
    """

    def __init__(
        self,
        metric: Metric | str,
        reference_column: str = "reference",
        source_column: str = "source",
        *,
        extract: Callable[[str], str | None] | None = None,
    ) -> None:
        if extract is not None and not callable(extract):
            raise TypeError(f"extract should be a function from text to text, not {extract!r:.60}")
        bleu = isinstance(metric, str) and metric.lower() == "bleu"
        self.metric = private_metric("sentbleu" if bleu else metric).for_segments()
        self.reference_column, self.source_column = reference_column, source_column
        self.extract = extract
        self.signatures: list[str] = []
        self.__name__ = "bleu" if bleu else self.metric.key

    def __call__(self, completions: Sequence[Any], **columns: Any) -> list[float | None]:
        texts = [_text(completion) for completion in inputs.as_list(completions, "completions")]
        streams, sources = [], [None] * len(texts)
        if self.metric.needs_references:
            streams = as_streams(_column(columns, self.reference_column, "reference"), len(texts))
        if self.metric.needs_source or (self.metric.reads_source and self.source_column in columns):
            sources = inputs.as_list(_column(columns, self.source_column, "source"), "sources")
        prompts = dict(enumerate(columns.get("prompts", ())))
        groups = defaultdict(list)
        for i, (source, *references) in enumerate(zip(sources, *streams, strict=True)):
            present = [text for text in references if text is not None]
            if present or not self.metric.needs_references:
                texts[i] = self._answer(texts[i], prompts.get(i), present or [source])
                language = script_language(present) if self.metric.follows_script else ""
                groups[language, not inputs.is_missing(source)].append(i)

        rewards: dict[int, float] = {}
        signatures = set()
        for (language, has_source), rows in groups.items():
            metric = self.metric.for_language(language)
            hypotheses, own_sources, *references = (
                [column[i] for i in rows] for column in (texts, sources, *streams)
            )
            scores = metric.segment_scores(
                hypotheses, references or None, sources=own_sources if has_source else None
            )
            if isinstance(metric, BLEU):  # sacreBLEU gives a copy 100.00000000000004.
                scores = np.minimum(scores, 100)
            values = scores / 100 if metric.higher_is_better else 1 - scores / 100
            rewards.update(zip(rows, values.tolist(), strict=True))
            signatures.add(str(metric.get_signature()))
        self.signatures = sorted(signatures)
        return [rewards.get(i) for i in range(len(texts))]

    def _answer(self, text: Any, prompt: Any, references: list[Any]) -> str:
        if not isinstance(text, str):
            raise TypeError(f"a completion should be text or a list of messages, not {text!r:.60}")
        if self.extract is not None:
            answer = self.extract(text)
            return "" if answer is None else answer
        # Where a reference has such tags, they belong to the text that is being translated.
        if any(has_reasoning(str(reference)) for reference in references):
            return text
        return without_reasoning(text, prompt if isinstance(prompt, str) else "")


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
    if isinstance(content, str):
        return content
    parts = [part for part in content if part.get("type") not in ("thinking", "reasoning")]
    return "".join(part.get("text") or "" for part in parts)

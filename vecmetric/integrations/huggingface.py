"""`compute_metrics` for Hugging Face's `Seq2SeqTrainer`."""

from collections.abc import Sequence
from typing import Any

from vecmetric import inputs
from vecmetric.integrations.common import as_streams
from vecmetric.metric import Metric, Texts
from vecmetric.panel import Metrics, Panel


class ComputeMetrics:
    """Scores generated ids. Needs `predict_with_generate=True`; `batch_eval_metrics` may be on.

    The references are the decoded labels, unless `references` gives each segment of the evaluation
    set a string or a list of strings, the first being the text of its label. That spares them the
    tokenizer's losses and truncation. `sources` go with `references`.
    """

    def __init__(
        self,
        metrics: Metrics,
        tokenizer: Any,
        references: Sequence[str | Texts] | None = None,
        sources: Texts | None = None,
    ) -> None:
        self._panel, self._tokenizer = Panel(metrics), tokenizer
        self._references = None if references is None else as_streams(references)
        self._sources = None if sources is None else inputs.as_list(sources, "sources")
        if self._references is not None:
            inputs.check_references(self._references, Metric.max_characters, keep_blank=True)
            self._panel.cache(self._references, self._sources)
        elif sources is not None or any(m.needs_source for m in self._panel.metrics.values()):
            raise ValueError("to score with the source text, pass both references= and sources=")
        self._hypotheses: list[str] = []
        self._labels: list[str] = []

    @property
    def best_checkpoint(self) -> dict[str, Any]:
        """Keywords for `Seq2SeqTrainingArguments` that keep the best model by the first metric."""
        name, metric = next(iter(self._panel.metrics.items()))
        return {
            "load_best_model_at_end": True,
            "metric_for_best_model": name,
            "greater_is_better": metric.higher_is_better,
        }

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, float]:
        # The trainer has gathered all ranks' batches and dropped the repeats already.
        batch = self._decode(prediction.predictions), self._decode(prediction.label_ids)
        self._hypotheses += batch[0]
        self._labels += batch[1]
        if not compute_result:
            return {}
        hypotheses, labels, self._hypotheses, self._labels = self._hypotheses, self._labels, [], []
        if self._references is None:
            return self._panel(hypotheses, [labels])
        ordered = [hypotheses[i] for i in self._order(labels, self._references[0])]
        return self._panel(ordered, self._references, self._sources)

    def _decode(self, ids: Any) -> list[str]:
        if isinstance(ids, tuple):
            ids = ids[0]
        if getattr(ids, "ndim", 2) != 2:
            raise ValueError(
                f"expected token ids of shape (segments, length), not {tuple(ids.shape)}: "
                "use Seq2SeqTrainer with predict_with_generate=True"
            )
        # The trainer pads with -100, which is no token.
        rows = [[i for i in row if i >= 0] for row in inputs.as_list(ids, "ids", "token ids")]
        texts = self._tokenizer.batch_decode(rows, skip_special_tokens=True) if rows else []
        return [text.strip() for text in texts]

    def _order(self, labels: list[str], references: list[str | None]) -> Sequence[int]:
        """For each reference, the position of its label.

        With `group_by_length` the trainer reorders the evaluation set, and `predict` brings
        another set altogether. Only the labels show either.
        """
        count = len(references)
        if len(labels) == count:
            encoded = self._tokenizer(text_target=[t or "" for t in references], verbose=False)
            expected = [_letters(text) for text in self._decode(encoded["input_ids"])]
            found = [_letters(text) for text in labels]
            by_text = [sorted(range(count), key=side.__getitem__) for side in (expected, found)]
            matched = [i for _, i in sorted(zip(*by_text, strict=True))]

            def agreement(order: Sequence[int]) -> int:
                return sum(expected[k].startswith(found[i]) for k, i in enumerate(order))

            order = max(range(count), matched, key=agreement)
            if 2 * agreement(order) > count:
                return order
        raise ValueError(
            f"the {len(labels)} labels being evaluated are not the {count} references given: pass "
            "this set's references per segment, or leave references= out to use the labels"
        )


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))

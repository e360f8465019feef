"""`compute_metrics` for Hugging Face's `Seq2SeqTrainer`."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch.utils.data import IterableDataset
from transformers import TrainerCallback

from vecmetric.core import inputs
from vecmetric.core.metric import Metric, Texts
from vecmetric.integrations.common import as_streams
from vecmetric.integrations.prompts import Rows, without_prompts
from vecmetric.integrations.reasoning import without_reasoning
from vecmetric.panel import Metrics, Panel
from vecmetric.parallel import torch_distributed


class ComputeMetrics(TrainerCallback):
    """Scores generated ids. Needs `predict_with_generate=True`; `batch_eval_metrics` may be on.

    Pass it as `compute_metrics` and among `callbacks`. As a callback it learns the size of the
    evaluation set, without which it cannot drop what several processes add to fill their batches.
    It also has the trainer pass a decoder-only model's prompts, to cut them from the outputs.

    The references are the decoded labels, unless `references` gives each segment of the evaluation
    set a string or a list of strings, the first being the text of its label. That spares them the
    tokenizer's losses and truncation. `sources` go with `references`. If no metric needs
    references, `sources` alone serve, in the order in which the trainer evaluates.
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
        chosen = self._panel.metrics.values()
        if self._references is not None:
            inputs.check_references(self._references, Metric.max_characters, keep_blank=True)
            self._panel.cache(self._references, self._sources)
        elif sources is not None and not any(m.needs_references for m in chosen):
            self._panel.cache(None, self._sources)
        elif sources is not None or any(m.needs_source for m in chosen):
            raise ValueError("to score with the source text, pass both references= and sources=")
        self._hypotheses: list[str] = []
        self._labels: list[str] = []
        self._size: int | None = None
        self._is_encoder_decoder = False

    @property
    def signatures(self) -> dict[str, str]:
        """Each metric's signature in the latest evaluation, with the tokenizer chosen for it."""
        return self._panel.signatures

    @property
    def best_checkpoint(self) -> dict[str, Any]:
        """Keywords for `Seq2SeqTrainingArguments` that keep the best model by the first metric."""
        name, metric = next(iter(self._panel.metrics.items()))
        return {
            "load_best_model_at_end": True,
            "metric_for_best_model": name,
            "greater_is_better": metric.higher_is_better,
        }

    def on_init_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        config = getattr(kwargs.get("model"), "config", None)
        self._is_encoder_decoder = getattr(config, "is_encoder_decoder", False)
        if config and not self._is_encoder_decoder and "inputs" not in args.include_for_metrics:
            args.include_for_metrics = [*args.include_for_metrics, "inputs"]

    # For a callback that was added after the trainer was built.
    on_train_begin = on_init_end

    def on_prediction_step(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        sorts = getattr(args, "train_sampling_strategy", "") == "group_by_length"
        if (
            self._sources
            and not self._references
            and (sorts or getattr(args, "group_by_length", 0))
        ):
            raise ValueError(
                "group_by_length reorders the evaluation set, so outputs would meet the wrong "
                "sources: turn it off, or pass references= too, by which the order is found"
            )
        dataset = kwargs["eval_dataloader"].dataset
        self._size = None if isinstance(dataset, IterableDataset) else len(dataset)

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, float]:
        # The trainer has gathered all ranks' batches already.
        batch = self._texts(prediction)
        self._hypotheses += batch[0]
        self._labels += batch[1]
        if not compute_result:
            return {}
        hypotheses, labels, self._hypotheses, self._labels = self._hypotheses, self._labels, [], []
        size = self._size_without_repeats(labels)
        del hypotheses[size:], labels[size:]
        if self._references is None:
            return self._panel(hypotheses, None if self._sources else [labels], self._sources)
        ordered = [hypotheses[i] for i in self._order(labels, self._references[0])]
        return self._panel(ordered, self._references, self._sources)

    def _size_without_repeats(self, labels: list[str]) -> int:
        """Ranks fill their last batches from the set's start, and `Seq2SeqTrainer` keeps those."""
        if torch_distributed.world_size() == 1 and self._size is None:
            return len(labels)
        size = self._size or len(self._references[0] if self._references else self._sources or ())
        if not size:
            raise ValueError(
                "several processes repeat segments to fill their batches, and the evaluation set's "
                "size is unknown: pass callbacks=[compute_metrics] to the trainer, or references="
            )
        if labels[size:] != labels[:-size]:
            raise ValueError(
                f"the trainer gave {len(labels)} labels for a set of {size}, and the rest are no "
                "repeats: pass this set's references=, and shard it by data parallelism alone"
            )
        return size

    def _texts(self, prediction: Any) -> tuple[list[str], list[str]]:
        """The hypotheses and the labels."""
        outputs = _rows(prediction.predictions)
        unlabelled = prediction.label_ids is None and self._sources and not self._references
        labels = [[] for _ in outputs] if unlabelled else _rows(prediction.label_ids)
        answers = outputs
        if not self._is_encoder_decoder:
            prompts = _input_rows(getattr(prediction, "inputs", None), len(outputs))
            answers = without_prompts(outputs, labels, prompts, self._tokenizer.pad_token_id)
        if answers is outputs:
            return self._decode(outputs), self._decode(labels)
        return (
            [without_reasoning(text) for text in self._decode(answers)],
            [without_reasoning(text) for text in self._decode(labels)],
        )

    def _decode(self, ids: Rows) -> list[str]:
        # The trainer pads with -100, which is no token.
        rows = [[i for i in row if i >= 0] for row in ids]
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


def _rows(ids: Any) -> Rows:
    """The ids of each segment, from one array or a list of batches (`eval_do_concat_batches`)."""
    if isinstance(ids, tuple):
        return _rows(ids[0])
    if _is_batches(ids):
        return [row for batch in ids for row in _rows(batch)]
    if getattr(ids, "ndim", 2) != 2:
        raise ValueError(
            f"expected token ids of shape (segments, length), not {tuple(ids.shape)}: "
            "use Seq2SeqTrainer with predict_with_generate=True"
        )
    return [inputs.as_list(row, "ids", "token ids") for row in inputs.as_list(ids, "ids", "ids")]


def _is_batches(ids: Any) -> bool:
    first = ids[0] if isinstance(ids, list) and ids else None
    return getattr(first[0] if isinstance(first, tuple) else first, "ndim", 0) >= 2


def _input_rows(given: Any, count: int) -> Rows | None:
    """The model's input ids, if the trainer passed any. A speech model's inputs are no ids."""
    if isinstance(given, Mapping):
        # With `batch_eval_metrics` this is the rank's own batch, while the outputs are gathered.
        own = _input_rows(given.get("input_ids"), count)
        return own and [row for rows in torch_distributed.gather(own) for row in rows][:count]
    first = given[0] if _is_batches(given) else given
    return None if given is None or getattr(first, "ndim", 2) != 2 else _rows(given)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))

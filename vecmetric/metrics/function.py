"""`FunctionMetric`: a user's function as a metric."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from vecmetric.core import inputs
from vecmetric.core.batch import Batch
from vecmetric.core.mean_metric import MeanMetric, mean_rows
from vecmetric.core.metric import Streams, Texts


class FunctionMetric(MeanMetric):
    """The mean of `function(hypotheses, references, sources)`, on the function's own scale.

    The function gets flat lists of one length, and returns one finite number for each hypothesis.
    `references` is `None` unless `needs_references`, and `sources` is `None` unless they are given.
    A segment with several references comes once with each, and the best score counts.
    `name`, by default the function's own, names the scores and is their key in a `Validator`.
    """

    source_use = "read when given"

    def __init__(
        self,
        function: Callable[[list[str], Any, Any], Any],
        name: str | None = None,
        higher_is_better: bool = True,
        needs_references: bool = True,
        *,
        trg_lang: str = "",
        references: Streams | None = None,
        sources: Texts | None = None,
    ) -> None:
        if not callable(function):
            raise TypeError(
                f"expected a function of (hypotheses, references, sources), not {function!r:.60}"
            )
        if name is None:
            name = getattr(function, "__name__", type(function).__name__).strip("<>")
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"name should be a string that is not blank, not {name!r:.60}")
        self.function, self.key, self.title = function, name, name
        self.higher_is_better = bool(higher_is_better)
        self.needs_references = bool(needs_references)
        super().__init__(trg_lang, references, sources)

    def signature_options(self) -> dict[str, Any]:
        return {"function": self.title, "better": "higher" if self.higher_is_better else "lower"}

    def batch_rows(self, batch: Batch) -> np.ndarray:
        hypotheses, references, sources, _ = batch.per_reference()
        # Copies, so that a function which changes its arguments cannot change cached texts.
        texts = None if references is None else references.texts.copy()
        returned = self.function(hypotheses.copy(), texts, sources and sources.copy())
        rows = mean_rows(self._checked(returned, hypotheses))
        if batch.references is None or len(rows) == len(batch.hypotheses):
            return rows
        return self.best_rows(rows, batch.references.segments, batch.references.offsets[:-1])

    def _checked(self, returned: Any, hypotheses: list[str]) -> list[float]:
        what, expected = f"the result of {self.title}", "one number for each hypothesis"
        values = inputs.as_list(returned, what, expected)
        if len(values) != len(hypotheses):
            raise ValueError(
                f"{self.title} returned {len(values)} scores for {len(hypotheses)} hypotheses: "
                f"return {expected}"
            )
        # As usual, plain numbers. Their sum is finite only if they all are.
        if set(map(type, values)) <= {float} and math.isfinite(sum(values)):
            return values
        for value, text in zip(values, hypotheses, strict=True):
            is_number = hasattr(value, "__float__") and not getattr(value, "ndim", 0)
            if isinstance(value, str) or not is_number or not math.isfinite(float(value)):
                raise ValueError(
                    f"{self.title} returned {value!r:.40} for the hypothesis {text!r:.60}: "
                    "return a finite number for every text, blank ones too"
                )
        return list(map(float, values))

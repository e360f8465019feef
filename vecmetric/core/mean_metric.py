"""The base of every metric whose corpus score is the mean of its segment scores."""

import hashlib
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar
from urllib.parse import quote

import numpy as np
from sacrebleu.metrics.base import Score, Signature

from vecmetric.core.inputs import References, is_blank
from vecmetric.core.metric import Metric, Streams, Texts
from vecmetric.text.languages import base_language
from vecmetric.version import __version__

# The count of a segment that is blank on every side. It vanishes in a sum with any other count,
# even in float32, while a sum of such segments alone scores 0 where 0 / 0 would be an error.
_BLANK_COUNT = 2.0**-100


class OptionSignature(Signature):
    """sacreBLEU's signature, with a metric's options and vecmetric's version."""

    def __init__(self, args: dict[str, Any], options: dict[str, Any]) -> None:
        super().__init__(args)
        for key, value in {**options, "vecmetric": __version__}.items():
            self._abbr.setdefault(key, key)
            # sacreBLEU splits signatures at ":" and "|".
            self.info[key] = quote(value, safe="/+,@=[]") if isinstance(value, str) else value


class MeanMetric(Metric):
    """Rows are `[score, 1, ...]`, scores run from 0 to 100, and a pair with a blank side gets 0.

    A segment whose hypothesis and references are all blank counts for nothing, as in BLEU.
    """

    title: ClassVar[str]
    """The name of the metric's scores under its default options."""

    def __init__(
        self, trg_lang: str = "", references: Streams | None = None, sources: Texts | None = None
    ) -> None:
        super().__init__()
        self.trg_lang = base_language(trg_lang)
        self.cache(references, sources)

    @abstractmethod
    def _options(self) -> dict[str, Any]:
        """All that decides the score, for the signature. `None` values are left out."""

    @abstractmethod
    def _variant(self) -> list[str]:
        """Short labels for the options that differ from the defaults."""

    @property
    def name(self) -> str:
        """Distinct for each configuration: sacreBLEU keys its results by a score's name."""
        labels = self._variant()
        return f"{self.title}[{','.join(labels)}]" if labels else self.title

    def get_signature(self) -> Signature:
        return OptionSignature({"num_refs": None, **self.__dict__}, self._options())

    def score_rows(self, rows: np.ndarray) -> np.ndarray:
        return rows[..., 0] / np.maximum(rows[..., 1], 1)

    def counted_segments(self, rows: np.ndarray) -> np.ndarray:
        counted = (rows[..., 1] >= 1).reshape(-1, rows.shape[-2]).any(axis=0)
        return rows[..., counted, :] if counted.any() else rows

    def _corpus_rows(
        self, outputs: list[list[str]], references: References, sources: Any, cache: Any
    ) -> np.ndarray:
        rows = super()._corpus_rows(outputs, references, sources, cache)
        if all(map(str.strip, references.texts)):
            return rows
        blank = list(map(is_blank, references.texts))
        for segment in np.flatnonzero(np.logical_and.reduceat(blank, references.offsets[:-1])):
            systems = [is_blank(texts[segment]) for texts in outputs]
            rows[systems, segment] = 0
            rows[systems, segment, 1] = _BLANK_COUNT
        return rows

    def _compute_score_from_stats(self, stats: Any) -> Score:
        return Score(self.name, float(stats[0]) / float(stats[1]))

    # sacreBLEU's one-segment hooks.

    def _preprocess_segment(self, sent: str) -> str:
        return sent

    def _extract_reference_info(self, refs: Sequence[str]) -> dict[str, Any]:
        return {"references": refs}

    def _compute_segment_statistics(self, hypothesis: str, ref_kwargs: dict) -> list[float]:
        streams = [[reference] for reference in ref_kwargs["references"]]
        return self.statistics([hypothesis], streams)[0].tolist()


def changed(options: dict[str, Any], defaults: dict[str, Any]) -> list[str]:
    """Labels for `_variant`. An option that `defaults` lacks has the default `None`."""
    return [f"{key}={value}" for key, value in options.items() if value != defaults.get(key)]


def mean_rows(scores: np.ndarray, *more: np.ndarray) -> np.ndarray:
    """Rows `[score, 1, *more]` for `MeanMetric`."""
    rows = np.ones((len(scores), 2 + len(more)))
    rows[:, 0] = scores
    for column, values in enumerate(more, 2):
        rows[:, column] = values
    return rows


def short_hash(text: str) -> str:
    """Eight hexadecimal digits that stand for `text` in a name or signature."""
    return hashlib.sha256(text.encode()).hexdigest()[:8]

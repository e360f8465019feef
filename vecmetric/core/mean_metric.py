"""The base of every metric whose corpus score is the mean of its segment scores."""

import hashlib
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import numpy as np
from sacrebleu.metrics.base import Score, Signature

from vecmetric.core.metric import Metric, Streams, Texts
from vecmetric.text.languages import base_language
from vecmetric.version import __version__


class OptionSignature(Signature):
    """sacreBLEU's signature, with a metric's options and vecmetric's version."""

    def __init__(self, args: dict[str, Any], options: dict[str, Any]) -> None:
        super().__init__(args)
        for key, value in {**options, "vecmetric": __version__}.items():
            self._abbr.setdefault(key, key)
            # sacreBLEU splits signatures at ":" and "|".
            self.info[key] = quote(value, safe="/+,@=[]") if isinstance(value, str) else value


class MeanMetric(Metric):
    """Rows are `[score, 1, ...]`, as `mean_rows` makes them.

    A segment that is blank on every side has a count of 0, so it changes no mean, as in BLEU.
    """

    title: str
    """The name of the metric's scores under its default options."""
    skips_blank_segments = True

    def __init__(
        self, trg_lang: str = "", references: Streams | None = None, sources: Texts | None = None
    ) -> None:
        super().__init__()
        self.trg_lang = base_language(trg_lang)
        self.cache(references, sources)

    def signature_options(self) -> dict[str, Any]:
        """All that decides the score, for the signature. `None` values are left out."""
        return {}

    def name_labels(self) -> list[str]:
        """Short labels for the options that differ from the defaults, for the score's name."""
        return []

    @property
    def name(self) -> str:
        """Distinct for each configuration: sacreBLEU keys its results by a score's name."""
        labels = self.name_labels()
        return f"{self.title}[{','.join(labels)}]" if labels else self.title

    def get_signature(self) -> Signature:
        source = True if self.source_use == "read when given" and self._had_sources else None
        options = {**self.signature_options(), "src": source}
        return OptionSignature({"num_refs": None, **self.__dict__}, options)

    def score_rows(self, rows: np.ndarray) -> np.ndarray:
        return rows[..., 0] / np.maximum(rows[..., 1], 1)

    def counted_segments(self, rows: np.ndarray) -> np.ndarray:
        counted = (rows[..., 1] >= 1).reshape(-1, rows.shape[-2]).any(axis=0)
        return rows[..., counted, :] if counted.any() else rows

    def score_total(self, total: np.ndarray) -> Score:
        return Score(self.name, float(total[0]) / max(float(total[1]), 1))

    # sacreBLEU's hooks.

    def _compute_score_from_stats(self, stats: Any) -> Score:
        return self.score_total(np.asarray(stats))

    def _preprocess_segment(self, sent: str) -> str:
        return sent

    def _extract_reference_info(self, refs: Sequence[str]) -> dict[str, Any]:
        return {"references": refs}

    def _compute_segment_statistics(self, hypothesis: str, ref_kwargs: dict) -> list[float]:
        streams = [[reference] for reference in ref_kwargs["references"]]
        return self.statistics([hypothesis], streams)[0].tolist()


def changed(options: dict[str, Any], defaults: dict[str, Any]) -> list[str]:
    """Labels for `name_labels`. An option that `defaults` lacks has the default `None`."""
    return [f"{key}={value}" for key, value in options.items() if value != defaults.get(key)]


def mean_rows(scores: Any, *more: np.ndarray) -> np.ndarray:
    """Rows `[score, 1, *more]` for `MeanMetric`."""
    rows = np.empty((len(scores), 2 + len(more)))
    rows[:, 0], rows[:, 1] = scores, 1
    for column, values in enumerate(more, 2):
        rows[:, column] = values
    return rows


def short_hash(text: str) -> str:
    """Eight hexadecimal digits that stand for `text` in a name or signature."""
    return hashlib.sha256(text.encode()).hexdigest()[:8]

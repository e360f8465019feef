"""Several metrics that score together: the core of `Validator` and of the framework adapters."""

import copy
import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vecmetric.core import inputs
from vecmetric.core.metric import Metric, Streams, Texts, check_metric, check_reference_free
from vecmetric.core.result_names import distinct_names
from vecmetric.metrics import make_metric
from vecmetric.metrics.lexical.words import split_words
from vecmetric.parallel import torch_distributed
from vecmetric.text.languages import streams_language

Metrics = Metric | str | Sequence[Metric | str]
Rows = dict[str, np.ndarray]

LENGTH_RATIO = "length_ratio"
# Length ratios outside this range seldom come from a model that is decoded as intended.
_SHORT, _LONG = 0.8, 1.5
# The marks that subword tools leave, and where each stands. Ġ is also a letter of Maltese.
_SUBWORD_MARKS = {
    "@@": r"[^\s@]@@(\s|$)",
    "▁": r"▁\w",
    "￭": "￭",
    "</w>": "</w>",
    "##": r"\w ##\w",
    "Ġ": r"Ġ\w+ ?Ġ",
}
# A mark in fewer segments than this share is probably a part of the text.
_MARKED_SHARE = 0.01
# Signature fields that describe a call or a release, not a configuration.
_INCIDENTAL = {"nrefs", "src", "bs", "seed", "version", "vecmetric"}


class Panel:
    """Metrics by distinct names. References are prepared again only when they change.

    References are `[stream][segment]`, or `None` if no metric needs them.
    Tokenizers follow the script of each set of references. To score parts of one set alike, pass
    the whole set's `streams_language` as `language`.
    """

    def __init__(self, metrics: Metrics, language: str | None = None) -> None:
        if isinstance(metrics, str) or hasattr(metrics, "corpus_score"):
            metrics = [metrics]  # type: ignore[list-item]
        listed = inputs.as_list(metrics, "metrics", "a list of metrics or their names")
        if not listed:
            raise ValueError("metrics is empty: pass such as ['bleu', 'mlp']")
        own = [private_metric(metric) for metric in listed]
        # Experiment trackers refuse "#" in a name.
        keys = distinct_names([LENGTH_RATIO, *(metric.key for metric in own)])[1:]
        names = [key.replace("#", "_") for key in keys]
        self.metrics = dict(zip(names, own, strict=True))
        self._given, self._language = self.metrics, language
        self._cached: Any = None

    @property
    def signatures(self) -> dict[str, str]:
        """Each metric's signature, for the latest references."""
        return {name: str(metric.get_signature()) for name, metric in self.metrics.items()}

    def __call__(
        self, hypotheses: Texts, references: Streams | None, sources: Texts | None = None
    ) -> dict[str, float]:
        """Each metric's corpus score, and `length_ratio` if there are references."""
        return self.scores(self.rows(hypotheses, references, sources))

    def cache(self, references: Streams | None, sources: Texts | None) -> None:
        """Check and keep the references, unless they are the ones already kept."""
        if references is None:
            check_reference_free(self.metrics.values())
        if sources is None and any(metric.needs_source for metric in self.metrics.values()):
            raise ValueError("a metric reads the source text: pass sources=")
        read = sources is not None and any(m.reads_source for m in self.metrics.values())
        sources = list(inputs.as_list(sources, "sources")) if read else None
        given = None if references is None else list(map(with_none, references)), sources
        if given != self._cached:
            self._cached = None
            language = streams_language(given[0]) if self._language is None else self._language
            self.metrics = {name: m.for_language(language) for name, m in self._given.items()}
            for metric in self.metrics.values():
                metric.cache(references, sources)
            self._reference_lengths = np.array([_lengths(stream) for stream in given[0] or ()])
            self._cached = given

    def rows(
        self, hypotheses: Texts, references: Streams | None, sources: Texts | None = None
    ) -> Rows:
        """`(n, width)` additive rows by name. Any GPU memory is given back afterwards."""
        texts = inputs.as_list(hypotheses, "hypotheses")
        self.cache(references, sources)
        with torch_distributed.own_gpu():
            try:
                rows = {name: m.statistics(texts, None) for name, m in self.metrics.items()}
            finally:
                for metric in self.metrics.values():
                    metric.release()
        warn_if_subwords(texts)
        if references is None:
            return rows
        return rows | {LENGTH_RATIO: _length_rows(_lengths(texts), self._reference_lengths)}

    def scores(self, rows: Mapping[str, np.ndarray]) -> dict[str, float]:
        """The scores of `rows`. Warns if the hypotheses are far too short or too long."""
        scores = {name: corpus_score(metric, rows[name]) for name, metric in self.metrics.items()}
        if LENGTH_RATIO not in rows:
            return scores
        written, expected = rows[LENGTH_RATIO].sum(axis=0).tolist()
        ratio = written / max(expected, 1)
        if written < _SHORT * expected:
            warnings.warn(
                f"the length ratio is {ratio:.2f}: the hypotheses are much shorter than the "
                "references. If generation is being cut off, raise its limit (in Hugging Face, "
                "generation_max_length or max_new_tokens)",
                stacklevel=4,
            )
        elif written > _LONG * expected:
            warnings.warn(
                f"the length ratio is {ratio:.2f}: the hypotheses are much longer than the "
                "references. Check whether they hold the prompt, padding or subwords, and whether "
                "generation repeats itself or runs past the end-of-sentence token",
                stacklevel=4,
            )
        return scores | {LENGTH_RATIO: ratio}


def warn_if_subwords(hypotheses: list[str]) -> None:
    """Warn if the hypotheses were not joined into words after decoding."""
    whole = "".join(hypotheses)
    for mark, pattern in _SUBWORD_MARKS.items():
        if mark not in whole:
            continue
        if sum(bool(re.search(pattern, t)) for t in hypotheses) >= _MARKED_SHARE * len(hypotheses):
            warnings.warn(
                f"the hypotheses hold the subword mark {mark!r}, and their pieces are scored as "
                "words: join the subwords (detokenize) before validation",
                stacklevel=4,
            )
            return


def private_metric(metric: Metric | str) -> Metric:
    """A metric by name, or a copy that shares the model of `metric` but not its references."""
    return make_metric(metric) if isinstance(metric, str) else check_metric(metric).without_cache()


def with_none(references: Any) -> list[Any]:
    """A new list of the references, with `None` for pandas' missing values."""
    return inputs.check_texts(references, "references", sys.maxsize, optional=True).copy()


def corpus_score(metric: Metric, rows: np.ndarray) -> float:
    return float(metric.score_total(rows.sum(axis=0)).score)


def configuration(metric: Metric) -> str:
    """The part of the signature that stays the same from call to call."""
    probe = copy.copy(metric)
    probe.num_refs = 1  # sacreBLEU signs nothing before it has seen references.
    fields = probe.get_signature().format().split("|")
    return "|".join([metric.key, *(f for f in fields if f.split(":")[0] not in _INCIDENTAL)])


def _lengths(texts: Sequence[str | None]) -> np.ndarray:
    """Words and signs in each text. In unspaced scripts each character counts as a word."""
    return np.diff(split_words([t or "" for t in texts], lowercase=True, punctuation=True).offsets)


def _length_rows(hypotheses: np.ndarray, references: np.ndarray) -> np.ndarray:
    """`(n, 2)`: each hypothesis's length, and the nearest of its `(streams, n)` references'."""
    ordered = np.sort(references, axis=0)
    gaps = np.where(ordered > 0, np.abs(ordered - hypotheses), np.inf)
    return np.stack([hypotheses, ordered[gaps.argmin(axis=0), np.arange(len(hypotheses))]], axis=1)

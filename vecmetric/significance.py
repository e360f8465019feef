"""Paired tests of the difference between systems, for vecmetric's metrics and sacreBLEU's.

Both tests are two-sided. They differ from sacreBLEU's in their p-values: a resample that ties with
the observed difference counts, so identical systems get 1, and the bootstrap centres signed
differences, so systems of equal quality get p < .05 in about 5% of trials.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sacrebleu.metrics import base
from sacrebleu.significance import Result

from vecmetric.core import inputs, resampling
from vecmetric.core.metric import Metric, Streams, Texts
from vecmetric.core.resampling import mean_and_interval as estimate_ci
from vecmetric.core.result_names import distinct_names
from vecmetric.drop_in import sacrebleu_names

__all__ = [
    "Comparison",
    "PairedTest",
    "Result",
    "distinct_names",
    "estimate_ci",
    "paired_results",
    "paired_rows_test",
    "paired_signature",
    "paired_test",
]

_DEFAULT_SAMPLES = {"ar": 10_000, "bs": 1_000}
# Score differences closer than this are rounding error, and count as ties.
_TIE = 1e-9


@dataclass(frozen=True)
class Comparison:
    """A system's score beside the baseline's. `mean` and `ci` come with the bootstrap test."""

    baseline: float
    score: float
    p_value: float
    mean: float | None = None
    ci: float | None = None

    @property
    def difference(self) -> float:
        return self.score - self.baseline


def paired_test(
    metric: base.Metric,
    baseline: Texts,
    system: Texts,
    references: Streams | None = None,
    *,
    sources: Texts | None = None,
    test_type: str = "ar",
    n_samples: int = 0,
) -> Comparison:
    """Whether two systems' scores differ by more than chance.

    References are `[stream][segment]`, or `None` for the metric's cache. `test_type` is "ar"
    (approximate randomisation, 10,000 trials by default) or "bs" (bootstrap, 1,000 resamples).
    """
    if not isinstance(metric, base.Metric):
        raise TypeError(
            f"the first argument should be a metric, not {type(metric).__name__}: "
            "call paired_test(metric, baseline, system, references)"
        )
    first, second = _system_rows(metric, [baseline, system], references, sources)
    return paired_rows_test(metric, first, second, test_type=test_type, n_samples=n_samples)


def paired_rows_test(
    metric: base.Metric,
    baseline_rows: np.ndarray,
    system_rows: np.ndarray,
    *,
    test_type: str = "ar",
    n_samples: int = 0,
) -> Comparison:
    """`paired_test` on two `(n, width)` arrays from `metric.statistics`."""
    if np.shape(baseline_rows) != np.shape(system_rows):
        raise ValueError(
            f"the baseline's rows have shape {np.shape(baseline_rows)} and the system's "
            f"{np.shape(system_rows)}: score both on the same segments with the same metric"
        )
    rows = np.stack([baseline_rows, system_rows])
    first, second = paired_results(metric, rows, test_type, n_samples)
    return Comparison(first.score, **vars(second))


def paired_results(
    metric: base.Metric,
    rows: np.ndarray,
    test_type: str = "ar",
    n_samples: int = 0,
    n_ar_confidence: int = -1,
) -> list[Result]:
    """A `Result` per system of `rows`, `(systems, n, width)`, each tested against the first.

    The baseline has no p-value. Means and intervals come with "bs", or with `n_ar_confidence` > 0.
    """
    n_samples, seed = _sample_count(test_type, n_samples), resampling.seed()
    rng = np.random.default_rng(seed)
    if isinstance(metric, Metric):
        rows = metric.counted_segments(rows)
    scores = np.array([_total_score(metric, total).score for total in rows.sum(axis=1)])
    observed = np.abs(scores[1:] - scores[0])
    by_segment, resampled = rows.swapaxes(0, 1), None
    if test_type == "bs":
        resampled = _score_rows(metric, resampling.bootstrap_totals(by_segment, n_samples, rng))
        p_values = _p_values(_bootstrap_null(resampled, rows.shape[1], rng), observed)
        # With k segments that differ there are only 2^k ways to swap them, which a bootstrap of a
        # handful of segments cannot see.
        differing = (rows[1:] != rows[0]).any(axis=2).sum(axis=1)
        p_values = np.maximum(p_values, 0.5 ** np.clip(differing - 1, 0, 64))
    else:
        p_values = _p_values(_swapped_null(metric, by_segment, n_samples, rng), observed)
        if n_ar_confidence > 0:
            # sacreBLEU restarts the generator for the baseline alone.
            totals = [
                resampling.bootstrap_totals(by_segment[:, :1], n_ar_confidence, seed),
                resampling.bootstrap_totals(by_segment[:, 1:], n_ar_confidence, rng),
            ]
            resampled = _score_rows(metric, np.concatenate(totals, axis=1))
    return [
        Result(score, p_value, *(() if resampled is None else estimate_ci(resampled[:, i])))
        for i, (score, p_value) in enumerate(
            zip(scores.tolist(), [None, *p_values.tolist()], strict=True)
        )
    ]


def paired_signature(
    metric: base.Metric, test_type: str, n_samples: int = 0, n_ar_confidence: int = -1
) -> base.Signature:
    """The metric's signature, with the test's settings and `paired:corrected`."""
    signature = metric.get_signature()
    signature.update("seed", str(resampling.seed()).lower())
    signature.update("bs", n_ar_confidence if n_ar_confidence > 0 else None)
    signature.update(test_type, _sample_count(test_type, n_samples))
    signature.update("paired", "corrected")
    signature._abbr["paired"] = "p"
    return signature


class PairedTest:
    """sacreBLEU's `PairedTest`: tests each of `named_systems` against the first.

    Calling it returns `(signatures, results)`, keyed by score name, with the systems' names in
    `results["System"]`. `n_jobs` is accepted and unused: the metrics run their own threads.
    """

    def __init__(
        self,
        named_systems: Sequence[tuple[str, Texts]],
        metrics: Mapping[str, base.Metric],
        references: Streams | None = None,
        test_type: str = "ar",
        n_samples: int = 0,
        n_ar_confidence: int = -1,
        n_jobs: int = 1,
        *,
        sources: Texts | None = None,
    ) -> None:
        self.named_systems = inputs.as_list(named_systems, "named_systems", "(name, lines) pairs")
        self.metrics, self.references, self.sources = metrics, references, sources
        self.test_type, self.n_samples = test_type, _sample_count(test_type, n_samples)
        self.n_ar_confidence = n_ar_confidence or _DEFAULT_SAMPLES["bs"]
        self.n_systems, self.n_jobs = len(self.named_systems) - 1, n_jobs

    def __call__(self) -> tuple[dict[str, base.Signature], dict[str, list[Any]]]:
        settings = self.test_type, self.n_samples, self.n_ar_confidence
        systems = [hypotheses for _, hypotheses in self.named_systems]
        names, signatures, columns = ["System"], [], [[name for name, _ in self.named_systems]]
        for metric in self.metrics.values():
            rows = _system_rows(metric, systems, self.references, self.sources)
            names.append(_total_score(metric, rows[0].sum(axis=0)).name)
            signatures.append(paired_signature(metric, *settings))
            columns.append(paired_results(metric, rows, *settings))
        names = distinct_names(names)
        return dict(zip(names[1:], signatures, strict=True)), dict(zip(names, columns, strict=True))


def _sample_count(test_type: str, n_samples: int) -> int:
    if test_type not in _DEFAULT_SAMPLES:
        raise ValueError(f"unknown test_type {test_type!r}: use 'ar' or 'bs'")
    return n_samples if n_samples > 0 else _DEFAULT_SAMPLES[test_type]


def _swapped_null(
    metric: base.Metric, by_segment: np.ndarray, trials: int, rng: np.random.Generator
) -> np.ndarray:
    """`(trials, systems - 1)`: score differences after random swaps with the baseline."""
    totals = by_segment.sum(axis=0)
    moved = resampling.coin_totals(by_segment[:, 1:] - by_segment[:, :1], trials, rng)
    return _score_rows(metric, totals[1:] - moved) - _score_rows(metric, totals[0] + moved)


def _bootstrap_null(resampled: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """`(samples, systems - 1)`: resampled differences from the baseline, shifted to a mean of 0."""
    differences = resampled[:, 1:] - resampled[:, :1]
    # The spread is itself estimated from n segments. This widens it as Student's t widens the
    # normal, which matters below about 100 segments.
    widening = np.sqrt(n / rng.chisquare(max(n - 1, 1), size=(len(resampled), 1)))
    return (differences - differences.mean(axis=0)) * widening


def _p_values(null: np.ndarray, observed: np.ndarray) -> np.ndarray:
    if not np.isfinite(null).all():
        raise ValueError("the metric gave a score that is not a finite number, so no test applies")
    return ((np.abs(null) >= observed - _TIE).sum(axis=0) + 1) / (len(null) + 1)


# A metric that is not vecmetric's is reached through sacreBLEU's hooks.


def _system_rows(
    metric: Any, systems: Sequence[Texts], references: Streams | None, sources: Texts | None
) -> np.ndarray:
    if isinstance(metric, Metric):
        return metric.system_statistics(systems, references, sources=sources)
    rows = []
    for system in systems:
        hypotheses = inputs.check_texts(system, "hypotheses", Metric.max_characters)
        # The hooks check no shapes, and would score the shorter side only.
        if references is not None:
            count = len(hypotheses)
            inputs.check_references(
                references, Metric.max_characters, keep_blank=True, segments=count
            )
        elif metric._ref_cache and len(metric._ref_cache) != len(hypotheses):
            raise ValueError(
                f"there are {len(hypotheses)} hypotheses but {len(metric._ref_cache)} cached "
                "references: pass one hypothesis per segment"
            )
        streams = None if references is None else [list(stream) for stream in references]
        rows.append(metric._extract_corpus_statistics(hypotheses, streams))
    return np.array(rows)


def _total_score(metric: Any, total: np.ndarray) -> base.Score:
    return metric._compute_score_from_stats(total.tolist())


def _score_rows(metric: Any, totals: np.ndarray) -> np.ndarray:
    if isinstance(metric, Metric):
        return metric.score_rows(totals)
    scores = [_total_score(metric, total).score for total in totals.reshape(-1, totals.shape[-1])]
    return np.reshape(scores, totals.shape[:-1])


__getattr__ = sacrebleu_names(__name__)

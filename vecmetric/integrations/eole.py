"""Registers every metric with eole, under its command-line name. In eole's configuration:

    scorer_modules: [vecmetric.integrations.eole]
    valid_metrics: [mlp, bleu]
    scorer_configs: {mlp: {backend: accurate}}

A metric's entry in `scorer_configs` holds its keywords, or `model: FOLDER` for a saved one.
"""

from typing import Any, ClassVar

from vecmetric.core.metric import Texts
from vecmetric.integrations.common import as_streams, extra
from vecmetric.metrics import KEYS, make_metric, metric_class
from vecmetric.metrics.loading import load
from vecmetric.panel import Panel

with extra("eole", "eole"):
    from eole.scorers import Scorer, register_scorer


class MetricScorer(Scorer):
    key: ClassVar[str]

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        options = dict(config.scorer_configs.get(self.key) or {})
        # COMET's own `model` names a checkpoint, not a folder that vecmetric saved.
        folder = None if self.key == "comet" else options.pop("model", None)
        metric = load(folder, **options) if folder else make_metric(self.key, **options)
        if metric.key != self.key:
            raise ValueError(
                f"{folder} holds a {metric.key} model: list it as that, not {self.key}"
            )
        self._panel = Panel(metric)

    def compute_score(
        self, preds: Texts, texts_refs: Texts | None, texts_srcs: Texts | None = None
    ) -> float:
        return self._panel(preds, as_streams(texts_refs, len(preds)), texts_srcs)[self.key]


for _key in KEYS:
    _fields = {"key": _key, "higher_is_better": metric_class(_key).higher_is_better}
    register_scorer(metric=_key)(type(f"{_key}Scorer", (MetricScorer,), _fields))

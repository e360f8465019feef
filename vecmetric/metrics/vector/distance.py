"""`VecDistanceMetric`: a distance between the vectors of a hypothesis and a reference."""

from typing import Any, Self

from vecmetric.core.inputs import choose
from vecmetric.core.metric import Streams, Texts
from vecmetric.formulas.direct import AlignedDistance, PooledDistance
from vecmetric.formulas.distances import DISTANCES
from vecmetric.formulas.pooling import POOLINGS
from vecmetric.io import store
from vecmetric.metrics.vector.base import VectorMetric


class VecDistanceMetric(VectorMetric):
    """Scores from 100, for a copy of the reference, to about 0 for unrelated text.

    `pooling` is "align" (token against token), or "max", "mean", "sum" or "last". `distance` is
    one of scipy's: "l1", "l2", "cosine", "braycurtis", "canberra", "correlation", "mahalanobis" or
    "seuclidean"; by default cosine for "align", else L1. With `mapped`, vectors first go through
    a linear map, which `fit` must learn.
    """

    key = "vec"
    title = "VecDistance"
    _model: AlignedDistance | PooledDistance
    _direct: store.Arrays | None = None

    def __init__(
        self,
        backend: Any = "fast",
        pooling: str = "align",
        distance: str | None = None,
        mapped: bool = False,
        *,
        device: str | None = None,
        precision: str | None = None,
        trg_lang: str = "",
        references: Streams | None = None,
        sources: Texts | None = None,
    ) -> None:
        self.pooling = choose("pooling", pooling, ("align", *POOLINGS))
        self.distance = choose("distance", distance or self._usual_distance, DISTANCES)
        self.mapped = bool(mapped)
        super().__init__(backend, device, precision, trg_lang, references, sources)
        if pooling != "align":
            self._model = PooledDistance(self.distance, pooling)
        elif self.backend.contextual:  # Such vectors know their neighbours, and repeats, already.
            self._model = AlignedDistance(self.distance, 0.1, 0.0, standardize=True)
        else:
            self._model = AlignedDistance(self.distance, 0.25, 0.3, standardize=False)

    def fit(self, judgments: Any, **options: Any) -> Self:
        """Take the covariance and the scale from these texts and, if `mapped`, learn the map.

        `judgments` are `Scores`, `Rankings` or a list of them; `options` are `train.Options`.
        A map or covariance that orders translations worse than the present one is not kept.
        """
        from vecmetric.train import Examples
        from vecmetric.train.agreement import warn_unchanged
        from vecmetric.train.options import read_options

        settings = read_options(options, (), trained=False)
        examples = Examples(judgments, self, settings.certain)
        reduced = examples.embed(self._model, self.backend, settings.progress)
        if self.mapped:
            from vecmetric.train.fitting import fit

            start = None if settings.restart else self._arrays
            learned = fit(self._model, start, examples, reduced, settings)
            learned = learned and self._model.calibrate(learned, reduced)
        else:
            learned = self._model.measure(reduced)
            if "whitening" in learned and settings.validation and not settings.restart:
                old, new = (
                    examples.accuracy(self._model, parameters, reduced)
                    for parameters in (self._parameters(), learned)
                )
                learned = learned if new >= old else None
        if learned is None:
            warn_unchanged(self.name)
        else:
            self._adopt(learned)
        return self

    @property
    def _usual_distance(self) -> str:
        return "cosine" if self.pooling == "align" else "l1"

    def _choices(self) -> dict[str, Any]:
        return {"pooling": self.pooling, "distance": self.distance, "mapped": self.mapped}

    def _parameters(self) -> store.Arrays:
        if self._arrays is not None:
            return self._arrays
        if self.mapped:
            raise RuntimeError("mapped=True has no map yet: call fit(judgments), or load a model")
        if self._direct is None:
            self._direct = self._model.measure(self._model.reduce(self.backend.background()))
        return self._direct

    def name_labels(self) -> list[str]:
        labels = [
            self.pooling != "align" and self.pooling,
            self.distance != self._usual_distance and self.distance,
            self.mapped and "mapped",
            self._digest and self._digest[:6],
        ]
        return self._backend_label() + [label for label in labels if label]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_direct"}

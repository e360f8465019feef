"""`VecQEMetric`: the shipped `accurate` model, with the source in place of a reference."""

from dataclasses import replace
from typing import Any

from vecmetric.core.batch import Batch
from vecmetric.core.metric import Streams, Texts
from vecmetric.core.prepared_metric import Pairs
from vecmetric.metrics.vector.checks import language
from vecmetric.metrics.vector.checks.failure import Failure
from vecmetric.metrics.vector.mlp import VecMLPMetric


class VecQEMetric(VecMLPMetric):
    """Quality estimation, from 0 to 100: it needs `sources`, and `None` for the references.

    A copy of the source scores about 0 and so, given `trg_lang`, does text in another language.
    `backend` can name a local copy of the encoder, as `"accurate:FOLDER"`.
    """

    key = "qe"
    title = "VecQE"
    needs_references = False
    source_use = "required"

    def __init__(
        self,
        backend: Any = "accurate",
        *,
        device: str | None = None,
        precision: str | None = None,
        trg_lang: str = "",
        references: Streams | None = None,
        sources: Texts | None = None,
    ) -> None:
        options = {"device": device, "precision": precision, "trg_lang": trg_lang}
        super().__init__(backend, references=references, sources=sources, **options)  # type: ignore[arg-type]
        if not self._model.reads_source:
            raise ValueError(
                f"only the backend 'accurate' can score with no reference, not {backend!r:.80}: "
                "leave the backend out"
            )
        self._model = replace(self._model, against="source")  # type: ignore[type-var]
        self._language = language.identifiable(self.trg_lang)

    def prepare_batch(self, batch: Batch) -> Pairs:
        """Each hypothesis against its source, which stands where a reference would."""
        pairs = super().prepare_batch(batch)
        return Pairs(pairs.hypotheses, pairs.sources, pairs.left, pairs.segment)

    def _language_failures(self, hypothesis: str, other: str) -> list[Failure]:
        return language.failures(hypothesis, other, self._language)

    def signature_options(self) -> dict[str, Any]:
        checked = self._language if self._checks and self._language else None
        return {**super().signature_options(), "lang": checked}

    def name_labels(self) -> list[str]:
        return [label for label in super().name_labels() if label != "accurate"]

    def _choices(self) -> dict[str, Any]:
        return {}

"""COMET (Rei and others, 2020), run from its published checkpoints."""

import os
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vecmetric.core.batch import CheckedCorpus
from vecmetric.core.inputs import is_blank
from vecmetric.core.mean_metric import MeanMetric, mean_rows, short_hash
from vecmetric.core.metric import SourceUse, Streams, Texts, check_reference_free
from vecmetric.core.prepared_metric import Pairs, PreparedMetric

if TYPE_CHECKING:
    from vecmetric.metrics.comet.model import Encoded, Model

DEFAULT_MODEL = "Unbabel/wmt22-comet-da"


class Prepared(NamedTuple):
    """Texts as the model has encoded them, and whether each is blank."""

    encoded: "Encoded"
    blank: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.encoded.nbytes + self.blank.nbytes


class COMET(PreparedMetric, MeanMetric):
    """100 times the score of unbabel-comet, unclipped. Several references are averaged.

    `model` is a name on the Hugging Face hub, a folder with `hparams.yaml` and
    `checkpoints/model.ckpt`, or another checkpoint file in such a folder's `checkpoints`.
    With `precision="fast"` the encoder runs in 8-bit integers on an x86 CPU, and bfloat16 on a GPU.
    """

    key, title = "comet", "COMET"
    # What every checkpoint allows. The constructor sets these two to what its own one reads.
    needs_references = False
    source_use: SourceUse = "required"
    uses_device = uses_precision = runs_encoder = True
    skips_blank_segments = False

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        device: str | None = None,
        precision: str = "float32",
        trg_lang: str = "",
        references: Streams | None = None,
        sources: Texts | None = None,
    ) -> None:
        from vecmetric.metrics.comet.model import open_model

        self._model = open_model(os.fspath(model), device, precision)
        checkpoint = self._model.checkpoint
        self.model, self.device, self.precision = checkpoint.location, device, precision
        self._hashes = checkpoint.hashes
        self.needs_references = "ref" in checkpoint.settings.segments
        if "src" not in checkpoint.settings.segments:
            self.source_use = "not read"
        elif checkpoint.settings.unified and self.needs_references:
            self.source_use = "read when given"
        super().__init__(trg_lang, references, sources)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_model"}

    @cached_property
    def _model(self) -> "Model":
        """A copy of the metric, as on a cluster's worker, opens the files that it finds there."""
        from vecmetric.metrics.comet.model import open_model

        model = open_model(self.model, self.device, self.precision)
        if model.checkpoint.hashes != self._hashes:
            raise ValueError(
                f"the files of {self.model} are not those that this COMET metric was made with: "
                "use the same files everywhere, or make the metric again"
            )
        return model

    def signature_options(self) -> dict[str, Any]:
        model = self._model
        return {"model": model.checkpoint.name, **self._hashes, "precision": model.arithmetic}

    def name_labels(self) -> list[str]:
        labels = ["fast"] if self.precision == "fast" else []
        if self.model == DEFAULT_MODEL:
            return labels
        name = self._model.checkpoint.name.rpartition("/")[2]
        return [f"{name}@{short_hash(str(self._hashes))[:6]}", *labels]

    def release(self) -> None:
        if "_model" in vars(self):
            self._model.release()

    def check_corpus(self, systems: Sequence[Any], references: Any, sources: Any) -> CheckedCorpus:
        # The command cannot know before the checkpoint is open that it should ask for references.
        if references is None and not (self._ref_cache and self._ref_cache.references):
            check_reference_free([self])
        return super().check_corpus(systems, references, sources)

    def prepare(self, texts: list[str], sources: list[str] | None) -> Prepared:
        return Prepared(self._model.encode(texts), np.array([is_blank(text) for text in texts]))

    def pair_rows(self, pairs: Pairs) -> np.ndarray:
        sides = {
            "mt": (pairs.hypotheses, pairs.left),
            "src": (pairs.sources, pairs.segment),
            "ref": (pairs.references, pairs.right),
        }
        scores, cut = self._model.score(
            {name: (own.encoded, at) for name, (own, at) in sides.items() if own is not None}
        )
        blank = pairs.hypotheses.blank[pairs.left]
        for affected, problem in (
            (cut, "are too long for COMET, which leaves their ends unread: split them"),
            (blank, "have a blank hypothesis, to which COMET may give a high score"),
        ):
            if affected.any():
                count, total = len(set(pairs.left[affected])), len(set(pairs.left))
                warnings.warn(f"{count} of {total} segments {problem}", stacklevel=2)
        return mean_rows(100 * scores)

    def multi_reference_rows(self, pairs: Pairs, starts: np.ndarray) -> np.ndarray:
        totals = np.add.reduceat(self.pair_rows(pairs), starts)
        return mean_rows(self.score_rows(totals))

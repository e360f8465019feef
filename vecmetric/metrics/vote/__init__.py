"""`BleuMeteorRougeVote`: a learned vote of several metrics (Sharma, Sharifian and Kumar)."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Self
from unicodedata import normalize

import numpy as np

from vecmetric.core import inputs
from vecmetric.core.mean_metric import short_hash
from vecmetric.core.metric import Metric, Streams, Texts
from vecmetric.io import store
from vecmetric.metrics.vote import classifiers, voters
from vecmetric.metrics.vote.tally import Tally


class BleuMeteorRougeVote(Tally):
    """A weighted vote of sentence BLEU, ROUGE-L and METEOR, or of `metrics`, from 0 to 100.

    `classifier` is "logistic", "svm" or "ann", and decides `compare`. `metrics` holds names or
    metric objects. The logistic vote of the usual three comes trained; any other needs `fit`.
    """

    key = "vote"

    def __init__(
        self,
        classifier: str = "logistic",
        metrics: Sequence[str | Metric] | None = None,
        *,
        trg_lang: str = "",
        references: Streams | None = None,
        sources: Texts | None = None,
    ) -> None:
        inputs.choose("classifier", classifier, classifiers.CLASSIFIERS)
        expected = "a list of names or metric objects"
        given = inputs.as_list(voters.DEFAULT if metrics is None else metrics, "metrics", expected)
        if not given:
            raise ValueError("metrics is empty: name at least one voter, or leave it out")
        self.classifier = classifier
        self._keys = tuple(voter if isinstance(voter, str) else None for voter in given)
        self._model: store.Arrays | None = None
        self._label: str | None = None
        built = [voters.build(voter, trg_lang) for voter in given]
        super().__init__(built, trg_lang, references, sources)
        self.arguments = {}  # They would keep the voters' own cached references in every pickle.
        if self._is_usual and _shipped():
            self._adopt(_shipped())

    @property
    def weights(self) -> dict[str, float]:
        """Each voter's share of the score. The shares add up to 1."""
        weights = self._weights()
        return dict(zip(self._names, (weights / abs(weights.sum())).tolist(), strict=True))

    def compare(
        self,
        first: Texts,
        second: Texts,
        references: Streams | None = None,
        *,
        sources: Texts | None = None,
    ) -> np.ndarray:
        """`(n,)`: the likeliest class of `probabilities`."""
        return classifiers.verdicts(self.probabilities(first, second, references, sources=sources))

    def probabilities(
        self,
        first: Texts,
        second: Texts,
        references: Streams | None = None,
        *,
        sources: Texts | None = None,
    ) -> np.ndarray:
        """`(n, 3)`: the chances that people prefer `first`, tie the two, and prefer `second`."""
        model = self._trained()
        systems = [inputs.as_list(texts, "hypotheses") for texts in (first, second)]
        rows = self.system_statistics(systems, references, sources=sources)
        chances = classifiers.probabilities(self.classifier, model, *rows)
        same = [normalize("NFC", a) == normalize("NFC", b) for a, b in zip(*systems, strict=True)]
        chances[same] = 0, 1, 0
        return chances

    def fit(self, judgments: Any, *, seed: int = 0, validation: float = 0.1) -> Self:
        """Learn the classifier afresh from `Scores`, `Rankings` or a list of them.

        A trained vote stays as it is, with a warning, if it does better than a new one on the
        share `validation` of the references. Otherwise the new one learns from all of them.
        """
        from vecmetric.io.judgments import judgment_sets
        from vecmetric.metrics.vote.fitting import fit
        from vecmetric.train.agreement import warn_unchanged
        from vecmetric.train.options import Options

        options, sets = Options(seed=seed, validation=validation), judgment_sets(judgments)
        learned = fit(self.classifier, Tally(self.voters), sets, self._model, options)
        if learned is None:
            warn_unchanged(self.name)
        else:
            self._adopt(learned)
        return self

    def save(self, folder: store.Folder) -> None:
        """Write this metric and its voters to `folder`, for `vecmetric.load`."""
        store.write(folder, *self.state())

    def state(self) -> tuple[dict[str, Any], store.Arrays]:
        """The configuration and arrays from which `restore` makes this metric again."""
        states = list(map(voters.state, self.voters, self._keys))
        config = {
            "metric": self.key,
            "classifier": self.classifier,
            "voters": [own for own, _ in states],
            "trg_lang": self.trg_lang,
        }
        arrays = {
            f"{place}.{name}": array
            for place, (_, own) in enumerate(states)
            for name, array in own.items()
        }
        return config, self._trained() | arrays

    @classmethod
    def restore(
        cls,
        config: dict[str, Any],
        arrays: store.Arrays,
        *,
        backend: Any = None,
        device: str | None = None,
        trg_lang: str = "",
        **options: Any,
    ) -> Self:
        """The metric whose `state` this is. `backend` is for the voters that need one."""
        restored = voters.restore_all(config["voters"], arrays, backend, device, trg_lang)
        trg_lang = trg_lang or config["trg_lang"]
        metric = cls(config["classifier"], restored, trg_lang=trg_lang, **options)
        metric._adopt({name: array for name, array in arrays.items() if "." not in name})
        return metric

    @property
    def _is_usual(self) -> bool:
        return self.classifier == "logistic" and self._keys == voters.DEFAULT

    def _adopt(self, model: store.Arrays) -> None:
        self._model, self._digest = model, store.digest(model)
        if self._is_usual and self._digest == store.digest(_shipped()):
            self._label = None
        else:
            self._label = short_hash(str(self.signature_options()))[:6]

    def _trained(self) -> store.Arrays:
        if self._model is None:
            raise RuntimeError(
                "this vote is not trained: call fit(judgments), or load a saved model. Only the "
                "logistic vote of the usual three metrics comes trained"
            )
        return self._model

    def _weights(self) -> np.ndarray:
        return self._trained()["weights"]

    def signature_options(self) -> dict[str, Any]:
        weights = self._model and self._digest
        return {"classifier": self.classifier, **super().signature_options(), "weights": weights}

    def name_labels(self) -> list[str]:
        return [self.classifier, self._label] if self._label else []


@cache
def _shipped() -> store.Arrays:
    folder = store.SHIPPED / "vote"
    return store.read(folder)[1] if folder.exists() else {}

"""What the metrics over token vectors share: a backend, a model, saving, and explanations."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any, Self

import numpy as np

from vecmetric.backends import get_backend, parse_name
from vecmetric.backends.entries import ENCODERS
from vecmetric.core.batch import Batch
from vecmetric.core.explanation import Evidence, Explanation, explain_pair
from vecmetric.core.mean_metric import short_hash
from vecmetric.core.metric import SourceUse, Streams, Texts, best_places
from vecmetric.io import store
from vecmetric.metrics.lexical.chrf import CHRF
from vecmetric.metrics.vector import checks
from vecmetric.metrics.vector.scoring import VectorScoring
from vecmetric.metrics.vector.token_costs import (
    THRESHOLDS,
    TokenCosts,
    located,
    located_failures,
)
from vecmetric.text import typography
from vecmetric.text.typography import normalize

ENCODER_BLOCK_CHARACTERS = 1 << 14  # An encoder gives each token its own vector, of up to 12 KB.
_TABLE_BLOCK_CHARACTERS = 1 << 16  # Small enough that a usual test set is shared among threads.


class VectorMetric(VectorScoring):
    """Adds to the scoring the choice of a backend, names, saving, and explanations."""

    uses_backend = uses_device = uses_precision = True
    _arrays: store.Arrays | None = None
    """What training produced; `None` before that."""
    _digest: str | None = None

    def __init__(
        self,
        backend: Any,
        device: str | None,
        precision: str | None,
        trg_lang: str,
        references: Streams | None,
        sources: Texts | None,
    ) -> None:
        self.backend = get_backend(backend, trg_lang=trg_lang, device=device, precision=precision)
        self.prepares_with_source = self.backend.needs_source
        self.runs_encoder = self.backend.contextual
        self.block_characters = (
            ENCODER_BLOCK_CHARACTERS if self.runs_encoder else _TABLE_BLOCK_CHARACTERS
        )
        self.threaded = not self.runs_encoder  # torch brings its own threads.
        self.prepares_together = not self.runs_encoder  # A word of both is then looked up once.
        self._chrf = CHRF()
        self._checks = self.pooling == "align"  # Pooled vectors stay as the papers define them.
        super().__init__(trg_lang, references, sources)
        languages = self.backend.languages
        if self.trg_lang and languages is not None and self.trg_lang not in languages:
            warnings.warn(
                f"the backend's encoder was not trained on the language {trg_lang!r}, so "
                f"{self.title} sees little more than spelling there: prefer chrF, or a backend "
                "that was made for this language",
                stacklevel=3,
            )

    @abstractmethod
    def _choices(self) -> dict[str, Any]:
        """The constructor's arguments that choose the model."""

    @property
    def source_use(self) -> SourceUse:  # type: ignore[override]
        if self.backend.needs_source:
            return "required"
        return "read when given" if self._model.reads_source else "not read"

    @property
    def explains(self) -> bool:  # type: ignore[override]
        return self.pooling == "align"

    @property
    def compares_by_score(self) -> bool:
        return self._choices().get("head") != "pair"

    def _signs(
        self, systems: list[list[str]], references: Streams | None, sources: Texts | None
    ) -> np.ndarray:
        corpus = self.check_corpus(systems, references, sources)
        self.before_scoring(corpus.systems, [])
        blocks = corpus.map_blocks(self._preferences, self.block_characters, self.threaded)
        return np.concatenate(blocks)

    def _as_read(self, texts: list[str]) -> list[str]:
        return list(map(normalize, texts))

    def explain(
        self, hypothesis: str, references: Texts | None = None, *, source: str | None = None
    ) -> Explanation:
        """An `Explanation` of the sentence score: its errors, and what each word cost."""
        self._check_explains()
        batch = self.check_sentence(hypothesis, references, source)
        return self._explanations([batch])[0]

    def explain_corpus(
        self, hypotheses: Texts, references: Streams | None = None, *, sources: Texts | None = None
    ) -> list[Explanation]:
        """The `explain` of each segment, with the texts encoded in batches, and only once."""
        self._check_explains()
        corpus = self.check_corpus([hypotheses], references, sources)
        blocks = corpus.map_blocks(self._explanations, self.block_characters, False)
        return list(chain.from_iterable(blocks))

    def _check_explains(self) -> None:
        if not self.explains:
            raise ValueError(
                f"{self.name} pools each text into one vector, so no word has a cost of its own: "
                "use pooling='align' or head='align' for explanations"
            )

    def _explanations(self, batches: list[Batch]) -> list[Explanation]:
        against = "reference" if self.needs_references else "source"
        thresholds = THRESHOLDS[self._cost_scale()]
        return [
            explain_pair(found, thresholds, against, self.backend.contextual)
            for found in self._evidence(batches[0])
        ]

    def _cost_scale(self) -> str:
        """The key of `THRESHOLDS` that suits this model's costs."""
        return self.key

    def _evidence(self, batch: Batch) -> Iterator[Evidence]:
        """For each segment, what scoring finds against its best reference."""
        pairs = self.prepare_batch(batch)
        by_token: dict[int, TokenCosts] = {}
        scores = self.pair_rows(pairs, by_token)[:, 0]
        others, best = batch.sources or [], np.arange(len(scores))
        if batch.references is not None:
            others = batch.references.texts
            best = best_places(scores, pairs.left, batch.references.offsets[:-1])
        segments, right = pairs.left[best].tolist(), pairs.right[best].tolist()
        others = [others[k] for k in best.tolist()]
        normal = dict(
            zip(batch.hypotheses, (pairs.hypotheses.texts[i] for i in segments), strict=True)
        )
        normal.update(zip(others, (pairs.references.texts[j] for j in right), strict=True))
        spans = self.backend.spans_of_each(list(normal.values()))
        places = dict(zip(normal, map(located, normal, normal.values(), spans), strict=True))
        for k, i, j, other in zip(best.tolist(), segments, right, others, strict=True):
            texts = batch.hypotheses[i], other
            tokens = places[texts[0]], places[other]
            count = len(tokens[0]) + len(tokens[1])
            costs, partner = by_token.get(k) or (np.ones(count), np.arange(count))
            failed = []
            if k in by_token and self._suspects(pairs, [i], [j]):
                facts = pairs.hypotheses.facts[i], pairs.references.facts[j]
                failed = located_failures(texts, self._failures(*facts))
            yield Evidence(float(scores[k]), texts, tokens, costs, partner, tuple(failed))

    def release(self) -> None:
        super().release()
        self._encoder().release()

    def save(self, folder: store.Folder) -> None:
        """Write this metric to `folder`, for `vecmetric.load`."""
        store.write(folder, *self.state())

    def state(self) -> tuple[dict[str, Any], store.Arrays]:
        """The configuration and arrays from which `restore` makes this metric again."""
        self._parameters()
        config = {
            "metric": self.key,
            "arguments": self._choices(),
            "backend": {"recipe": self.backend.recipe(), "signature": self.backend.signature()},
            "trg_lang": self.trg_lang,
            "model": vars(self._model),
            "checks": self._checks,
        }
        return config, self._arrays or {}

    @classmethod
    def restore(
        cls,
        config: dict[str, Any],
        arrays: store.Arrays,
        *,
        backend: Any = None,
        device: str | None = None,
        precision: str | None = None,
        trg_lang: str = "",
        **options: Any,
    ) -> Self:
        """The metric whose `state` this is. `backend` must be the one that it was trained on."""
        trg_lang = trg_lang or config["trg_lang"]
        recipe, trained_on = config["backend"]["recipe"], config["backend"]["signature"]
        if backend is None and recipe is None:
            raise ValueError(
                f"this model was trained on a live object ({_describe(trained_on)}): "
                "pass that as backend="
            )
        chosen = {**(recipe or {}), "trg_lang": trg_lang or (recipe or {}).get("trg_lang", "")}
        if backend is not None:
            if parse_name(str(backend)).kind != parse_name(chosen.get("backend", "")).kind:
                chosen = {"trg_lang": trg_lang}  # Another kind of backend has other options.
            chosen["backend"] = backend
        backend = get_backend(**chosen, device=device, precision=precision)
        if backend.signature() != trained_on:
            raise ValueError(
                f"this model was trained on the backend {_describe(trained_on)}, not "
                f"{_describe(backend.signature())}: pass the former, or train on the latter"
            )
        metric = cls(backend, **config["arguments"], trg_lang=trg_lang, **options)
        metric._model = replace(metric._model, **config["model"])  # type: ignore[type-var]
        metric._checks = config.get("checks", False)
        if arrays:
            metric._adopt(arrays)
        return metric

    def _adopt(self, arrays: store.Arrays) -> None:
        self._arrays, self._digest = arrays, store.digest(arrays)
        self._forget_prepared()

    def signature_options(self) -> dict[str, Any]:
        checked = checks.VERSION if self._checks else None
        own = {"typography": typography.VERSION, "checks": checked, "weights": self._digest}
        backend = {**self.backend.signature(), "precision": self.backend.arithmetic}
        return {**self._choices(), **backend, **own}

    def _backend_label(self) -> list[str]:
        signature = self.backend.signature()
        model = signature["model"]
        if model in ("fast", *ENCODERS) and signature == _usual_signature(model):
            return [] if model == "fast" else [model]
        return [f"{str(model).rpartition('/')[2]}@{short_hash(str(signature))[:6]}"]

    def _preferences(self, batches: list[Batch]) -> np.ndarray:
        """`compare`, for the two systems' batches of one block."""
        first, second = (self.score_rows(self.batch_rows(batch)) for batch in batches)
        return np.sign(first - second).astype(np.int64)


@cache
def _usual_signature(name: str) -> dict[str, Any]:
    """The signature of a named backend with no options, which a copy in a folder shares."""
    return get_backend(name).signature()


def _describe(signature: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in signature.items())

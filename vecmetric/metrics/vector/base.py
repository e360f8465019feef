"""What the metrics over token vectors share: a backend, a model, saving, and explanations."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, starmap
from typing import Any, Self

import numpy as np
from sacrebleu.metrics.base import Score

from vecmetric.backends import Backend, get_backend, parse_name
from vecmetric.backends.entries import ENCODERS
from vecmetric.core.batch import Batch
from vecmetric.core.blocks import cut
from vecmetric.core.explanation import Evidence, Explanation, explain_pair
from vecmetric.core.mean_metric import MeanMetric, short_hash
from vecmetric.core.metric import SourceUse, Streams, Texts, best_places
from vecmetric.core.prepared_metric import Pairs, PreparedMetric
from vecmetric.formulas.model import Encoded, Model, PairScores
from vecmetric.io import store
from vecmetric.kernels.threads import map_slices
from vecmetric.metrics.lexical.chrf import CHRF
from vecmetric.metrics.vector import checks
from vecmetric.metrics.vector.checks.failure import Failure
from vecmetric.metrics.vector.token_costs import (
    THRESHOLDS,
    TokenCosts,
    by_pair,
    located,
    located_failures,
)
from vecmetric.text import typography
from vecmetric.text.typography import normalize

_CHUNK_TOKENS = 8192  # Compared at once: few enough for the processor's cache.
_FACTS_BYTES = 700  # About what the checks keep of a sentence, beside its characters.
_LOW_COVERAGE = 0.5  # With fewer known tokens than this share, the vectors suit another language.


class VectorScore(Score):
    """A score with the mean `distance` behind it, and the share of tokens in the vocabulary."""

    def __init__(self, name: str, score: float, distance: float, coverage: float) -> None:
        super().__init__(name, score)
        self.distance = distance
        self.coverage = coverage
        self._verbose = f"(distance = {distance:.4f} coverage = {coverage:.1%})"


@dataclass(frozen=True)
class Prepared:
    """Encoded texts, and for each the count of its tokens and of those in the vocabulary."""

    encoded: Encoded
    tokens: np.ndarray
    known: np.ndarray
    characters: Any
    """The texts as chrF prepares them, for a model that reads its score."""
    facts: list[checks.Facts]
    """The texts as the exact checks read them, for a metric that has those."""

    @property
    def nbytes(self) -> int:
        texts = sum(_FACTS_BYTES + len(facts.text) for facts in self.facts)
        return (
            texts + self.encoded.nbytes + (0 if self.characters is None else self.characters.nbytes)
        )


class VectorMetric(PreparedMetric, MeanMetric):
    """A `Model` on a `Backend`. Rows are `[score, 1, distance, known tokens, tokens, pairs]`."""

    uses_backend = uses_device = uses_precision = True
    pooling: str
    _model: Model
    _arrays: store.Arrays | None = None
    """What training produced; `None` before that."""
    _digest: str | None = None
    _checks = False
    """Whether the exact checks add their costs. A saved model has them if its config says so."""

    def __init__(
        self,
        backend: Any,
        device: str | None,
        precision: str | None,
        trg_lang: str,
        references: Streams | None,
        sources: Texts | None,
    ) -> None:
        self.backend: Backend = get_backend(
            backend, trg_lang=trg_lang, device=device, precision=precision
        )
        self.prepares_with_source = self.backend.needs_source
        self.runs_encoder = self.backend.contextual
        # An encoder gives each token its own vector, of up to 12 KB.
        self.block_characters = 1 << 14 if self.runs_encoder else 1 << 17
        self.threaded = not self.runs_encoder  # torch brings its own threads.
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

    @abstractmethod
    def _parameters(self) -> store.Arrays:
        """The model's parameters, or an error if it needs training first."""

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

    def before_scoring(self, systems: list[list[str]], references: list[str]) -> None:
        # A first download belongs on the caller's thread, where Ctrl-C can stop it.
        if self.threaded and len(systems[0]) > 1:
            self.backend.embed([], [])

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
        locate = cache(lambda text: located(text, self.backend.spans(normalize(text))))
        for hypothesis, k in zip(batch.hypotheses, best.tolist(), strict=True):
            tokens = locate(hypothesis), locate(others[k])
            count = len(tokens[0]) + len(tokens[1])
            costs, partner = by_token.get(k) or (np.ones(count), np.arange(count))
            texts, failed = (hypothesis, others[k]), []
            if self._checks and k in by_token:
                facts = (
                    pairs.hypotheses.facts[pairs.left[k]],
                    pairs.references.facts[pairs.right[k]],
                )
                failed = located_failures(texts, self._failures(*facts))
            yield Evidence(float(scores[k]), texts, tokens, costs, partner, tuple(failed))

    def release(self) -> None:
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

    def _encoder(self) -> Backend:
        """The backend as this metric runs it."""
        return self.backend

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

    def prepare(self, texts: list[str], sources: list[str] | None) -> Prepared:
        parameters = self._parameters()
        texts = list(map(normalize, texts))
        embedded = self._encoder().embed(texts, sources and list(map(normalize, sources)))
        tokens = known = embedded.offsets[1:] - embedded.offsets[:-1]
        if embedded.known is not None and not embedded.known.all():
            counted = np.concatenate([[0], np.cumsum(embedded.known[embedded.ids])])
            known = np.diff(counted[embedded.offsets])
            if known.sum() < _LOW_COVERAGE * tokens.sum():
                warnings.warn(
                    f"{self.name}: low coverage, under half of the tokens are in the backend's "
                    "vocabulary. Use vectors that were made for this language.",
                    stacklevel=2,
                )
        encoded = self._model.encode(parameters, self._model.reduce(embedded))
        characters = self._chrf.prepare(texts, None) if self._model.reads_overlap else None
        facts = list(map(checks.Facts, texts)) if self._checks else []
        return Prepared(encoded, tokens, known, characters, facts)

    def pair_rows(self, pairs: Pairs, by_token: dict[int, TokenCosts] | None = None) -> np.ndarray:
        """`by_token`, if given, receives the tokens' costs of each pair that has no blank text."""
        hypotheses, references, left, right = pairs[:4]
        rows = np.zeros((len(left), 6))
        rows[:, 1] = 1
        rows[:, 3] = hypotheses.known[left] + references.known[right]
        rows[:, 4] = hypotheses.tokens[left] + references.tokens[right]
        rows[:, 5] = hypotheses.tokens[left] * references.tokens[right] > 0
        live = rows[:, 5].nonzero()[0]
        if not len(live):
            return rows
        pairs = pairs if len(live) == len(rows) else pairs.take(live)
        overlap = self._overlap(pairs)
        chunks = cut(rows[live, 4].cumsum(), _CHUNK_TOKENS)

        def work(first: int, last: int) -> None:
            for chunk in starmap(slice, chunks[first:last]):
                scored = self._score_pairs(pairs.take(chunk), overlap[chunk])
                rows[live[chunk], 0], rows[live[chunk], 2] = scored.scores, scored.distances
                if by_token is not None:
                    own = live[chunk]
                    found = by_pair(
                        scored, hypotheses.tokens[left[own]], references.tokens[right[own]]
                    )
                    by_token.update(zip(own.tolist(), found, strict=True))

        map_slices(work, len(chunks), 1 if self._model.threaded else len(chunks))
        if self._checks:
            costs = self._check_costs(pairs)
            rows[live, 0] *= np.exp(-costs)
            rows[live, 2] += costs * self._parameters().get("unrelated", 1)
        return rows

    def _check_costs(self, pairs: Pairs) -> np.ndarray:
        """What each pair's failed checks add to its distance, in units of the model's scale."""
        own, theirs, costs = (
            pairs.hypotheses.facts,
            pairs.references.facts,
            np.zeros(len(pairs.left)),
        )
        for k, (i, j) in enumerate(zip(pairs.left.tolist(), pairs.right.tolist(), strict=True)):
            if failed := self._failures(own[i], theirs[j]):
                costs[k] = sum(failure.cost for failure in failed)
        return costs

    def _failures(self, hypothesis: checks.Facts, other: checks.Facts) -> list[Failure]:
        return checks.failures(hypothesis, other)

    def _overlap(self, pairs: Pairs) -> np.ndarray:
        """Each pair's chrF from 0 to 1, for a model that reads it."""
        hypotheses, references, left, right = pairs[:4]
        if not self._model.reads_overlap:
            return np.zeros(len(left))
        rows = self._chrf.pair_rows(
            Pairs(hypotheses.characters, references.characters, left, right)
        )
        return self._chrf.score_rows(rows) / 100

    def _score_pairs(self, pairs: Pairs, overlap: np.ndarray) -> PairScores:
        sides = (
            pairs.hypotheses.encoded.take(pairs.left),
            pairs.references.encoded.take(pairs.right),
        )
        sources = [pairs.sources.encoded.take(pairs.segment)] if pairs.sources else []
        return self._model.score_pairs(self._parameters(), *sides, overlap, *sources)

    def _preferences(self, batches: list[Batch]) -> np.ndarray:
        """`compare`, for the two systems' batches of one block."""
        first, second = (self.score_rows(self.batch_rows(batch)) for batch in batches)
        return np.sign(first - second).astype(np.int64)

    def score_total(self, total: np.ndarray) -> VectorScore:
        score, count, distance, known, tokens, pairs = total.tolist()
        coverage = known / tokens if tokens else 1.0
        return VectorScore(self.name, score / max(count, 1), distance / max(pairs, 1), coverage)


@cache
def _usual_signature(name: str) -> dict[str, Any]:
    """The signature of a named backend with no options, which a copy in a folder shares."""
    return get_backend(name).signature()


def _describe(signature: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in signature.items())

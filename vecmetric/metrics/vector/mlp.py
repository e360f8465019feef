"""`VecMLPMetric`: a trained network over the vectors of a hypothesis and a reference."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from vecmetric.backends import Backend
from vecmetric.backends.entries import ADAPTER_PREFIX, ENCODERS, MINILM, adapters_among
from vecmetric.backends.table import PretrainedBackend
from vecmetric.core.batch import Batch
from vecmetric.core.inputs import choose
from vecmetric.core.metric import Streams, Texts, best_places
from vecmetric.core.prepared_metric import Pairs
from vecmetric.formulas.align_head import AlignHead
from vecmetric.formulas.heads import HEADS, PooledHead, vectors_of
from vecmetric.formulas.model import Model
from vecmetric.formulas.pooling import POOLINGS
from vecmetric.io import store
from vecmetric.metrics.vector.base import ENCODER_BLOCK_CHARACTERS, VectorMetric
from vecmetric.metrics.vector.checks import Facts, language
from vecmetric.metrics.vector.checks.failure import Failure
from vecmetric.metrics.vector.token_costs import TokenCosts

if TYPE_CHECKING:
    from vecmetric.backends.encoder import EncoderBackend

_GPU_BLOCK_CHARACTERS = 1 << 18  # Some 50,000 tokens, whose states take 600 MB for each side.
_BAND_TEXTS = 8  # In MBR a chunk of pairs is then about square, so that it reads the fewest texts.


class VecMLPMetric(VectorMetric):
    """A learned metric, from 0 to 100.

    `head="align"` prices each token of an alignment, and comes trained for the backends "fast" and
    "accurate"; on the latter it also reads the sources, when they are given.

    The other heads need `fit`, and read one vector for each text, made by `pooling` ("max"
    by default): "concat", "multiply", "add", "difference", and "pair", which sees both hypotheses
    of a comparison and has one output or, with `classes=3`, a class for ties.
    """

    key = "mlp"
    title = "VecMLP"
    _shipped_name: str | None = None
    """The shipped model that fits this head and backend, if any. Training leaves it as it is."""
    # `_adopt` derives these two from `_arrays`.
    _adapted: "EncoderBackend | None" = None
    _head: store.Arrays | None = None

    def __init__(
        self,
        backend: Any = "fast",
        head: str = "align",
        pooling: str | None = None,
        *,
        classes: int = 1,
        device: str | None = None,
        precision: str | None = None,
        trg_lang: str = "",
        references: Streams | None = None,
        sources: Texts | None = None,
    ) -> None:
        self.head = choose("head", head, ("align", *HEADS))
        poolings = ("align",) if head == "align" else POOLINGS
        self.pooling = choose(f"pooling for the {head} head:", pooling or poolings[0], poolings)
        counts = (1, 3) if head == "pair" else (1,)
        self.classes = choose(f"classes for the {head} head:", classes, counts)
        super().__init__(backend, device, precision, trg_lang, references, sources)
        if head != "align":
            self._model = PooledHead(head, self.pooling, classes)
            return
        signature = self.backend.signature()
        self._model = self._align_head(signature)
        name = signature["model"]
        if name in ("fast", "accurate") and _read_shipped(name).backend == signature:
            self._shipped_name = name
            self._adopt(_read_shipped(name).arrays)

    def _align_head(self, signature: dict[str, Any]) -> Model:
        if not self._adapts:
            return AlignHead(1, context=0.15 if self.backend.contextual else 0.3)
        entry = ENCODERS[signature["model"]]
        if signature["layer"] != str(entry.layer):
            raise ValueError(
                f"the align head reads the layers {entry.head_layers} of {signature['model']}, so "
                f"layer={signature['layer']} would have no effect: leave it out, or choose another "
                "head"
            )
        if entry is MINILM:
            return AlignHead(len(entry.head_layers), context=0.15)
        from vecmetric.formulas.soft_align_head import SoftAlignHead

        return SoftAlignHead(len(entry.head_layers))

    def fit(self, judgments: Any, **options: Any) -> Self:
        """Train, going on from the present weights unless `restart=True`.

        `judgments` are `Scores`, `Rankings` or a list of them; `options` are `train.Options`.
        If the present weights do better on the held-out judgments, they stay, with a warning.
        """
        from vecmetric.train import Examples
        from vecmetric.train.agreement import warn_unchanged
        from vecmetric.train.fitting import fit
        from vecmetric.train.options import POOLED_SHAPE, read_options

        shape = ("adapter_rank",) if self._adapts else () if self.head == "align" else POOLED_SHAPE
        settings = read_options(options, ("hidden", *shape), trained=self._arrays is not None)
        if settings.certain is not None and self.head == "pair":
            raise ValueError("certain does not apply to the pair head: leave it out")
        examples = Examples(judgments, self, settings.certain)
        start, model = None if settings.restart else self._arrays, self._model
        if start is None and isinstance(model, PooledHead):
            model = replace(model, activation=settings.activation)
        if self._adapts and not settings.freeze_adapters:
            from vecmetric.train.adapters import Adapting

            texts: Any = Adapting(self.backend, examples.texts, settings.bfloat16)
        else:
            texts = examples.embed(model, self._encoder_for(start or {}), settings.progress)
        learned = fit(model, start, examples, texts, settings, self._text_overlap)
        if learned is None:
            warn_unchanged(self.name)
            return self
        if self.head == "align":
            learned = {name: _halved(array) for name, array in learned.items()}
        self._model = model
        self._adopt(learned)
        return self

    def _text_overlap(self, hypotheses: list[str], references: list[str]) -> np.ndarray:
        return self._chrf.segment_scores(hypotheses, [references]) / 100

    @property
    def _adapts(self) -> bool:
        return self.head == "align" and _is_encoder(self.backend)

    @property
    def _aligns_softly(self) -> bool:
        """Whether the head is `SoftAlignHead`, whose module only `accurate` imports."""
        return self.runs_encoder and not isinstance(self._model, AlignHead | PooledHead)

    @property
    def _is_shipped(self) -> bool:
        """Whether the weights are still those of the shipped model."""
        name = self._shipped_name
        return name is not None and self._digest == _read_shipped(name).digest

    def _adopt(self, arrays: store.Arrays) -> None:
        if self.head == "align" and (missing := set(self._model.fixed) - set(arrays)):
            raise ValueError(f"these weights lack the align head's {min(missing)!r}: train anew")
        super()._adopt(arrays)
        self._head = {
            name: array.astype(np.float32)
            for name, array in arrays.items()
            if not name.startswith(ADAPTER_PREFIX)
        }
        if self._adapts:
            self._adapted = self._encoder_for(arrays, tensors=self._aligns_softly)
            # A pickled metric comes here again, perhaps on another kind of machine.
            on_gpu = self.prepares_on_gpu = self._adapted.keeps_states_on_gpu
            self.block_characters = _GPU_BLOCK_CHARACTERS if on_gpu else ENCODER_BLOCK_CHARACTERS

    def _encoder_for(self, arrays: store.Arrays, tensors: bool = False) -> Any:
        """The backend with the adapters among `arrays`, if it is one that takes adapters."""
        backend: Any = self.backend
        return backend.adapted(adapters_among(arrays), tensors=tensors) if self._adapts else backend

    def pair_rows(self, pairs: Pairs, by_token: dict[int, TokenCosts] | None = None) -> np.ndarray:
        among_themselves = len(pairs.left) > 1 and pairs.hypotheses is pairs.references
        if not (among_themselves and self._aligns_softly and by_token is None):
            return super().pair_rows(pairs, by_token)
        # As in MBR. The head shares work between (a, b) and (b, a), and between pairs with a text
        # in common, and pads texts of like length least: so such pairs go side by side.
        rank = np.argsort(np.argsort(pairs.hypotheses.tokens, kind="stable"))
        shorter, longer = np.sort([rank[pairs.left], rank[pairs.right]], axis=0)
        order = np.lexsort((shorter, longer, shorter // _BAND_TEXTS))
        return super().pair_rows(pairs.take(order))[np.argsort(order)]

    def _failures(self, hypothesis: Facts, other: Facts) -> list[Failure]:
        found = super()._failures(hypothesis, other)
        if not self._aligns_softly:
            return found
        # XLM-R gives a sentence and its translation much the same states.
        return self._language_failures(hypothesis.text, other.text) + found

    def _language_failures(self, hypothesis: str, other: str) -> list[Failure]:
        return language.compare(hypothesis, other)

    def _cost_scale(self) -> str:
        if isinstance(self._model, AlignHead):
            return "fast"
        return "accurate" if self.needs_references else "qe"

    def _encoder(self) -> Backend:
        return self._adapted or self.backend

    def _choices(self) -> dict[str, Any]:
        classes = {"classes": self.classes} if self.head == "pair" else {}
        return {"head": self.head, "pooling": self.pooling, **classes}

    def signature_options(self) -> dict[str, Any]:
        layers = {"layer": self._adapted.signature()["layer"]} if self._adapted else {}
        activation = getattr(self._model, "activation", None)
        identifier = language.identifier_name() if self._checks and self._aligns_softly else None
        own = {"activation": activation, "langid": identifier}
        return {**super().signature_options(), **layers, **own}

    def _parameters(self) -> store.Arrays:
        if self._head is None:
            raise RuntimeError(
                f"{self.name} is not trained: call fit(judgments), or load a saved model. Only "
                "head='align' on the backends 'fast' and 'accurate' comes trained"
            )
        return self._head

    def name_labels(self) -> list[str]:
        labels = [] if self.head == "align" else [self.head, self.pooling]
        if self._digest and not self._is_shipped:
            labels.append(self._digest[:6])
        return self._backend_label() + labels

    def _preferences(self, batches: list[Batch]) -> np.ndarray:
        if self.compares_by_score:
            return super()._preferences(batches)
        # The pair head's classes, each against the reference that best suits both hypotheses.
        assert isinstance(self._model, PooledHead) and batches[0].references
        one, other = map(self.prepare_batch, batches)
        first, second, references = one.hypotheses, other.hypotheses, one.references
        totals = self.pair_rows(one)[:, 0] + self.pair_rows(other)[:, 0]
        best = best_places(totals, one.left, batches[0].references.offsets[:-1])
        sides = first.encoded, second.encoded, references.encoded.take(best)
        win, tie, loss = self._model.preference(self._parameters(), *map(vectors_of, sides)).T
        labels = np.sign(win - loss).astype(np.int64) * (np.maximum(win, loss) > tie)
        a, b = np.sign(first.tokens), np.sign(second.tokens)
        return np.where(a * b, labels, a - b) * np.sign(references.tokens[best])

    def __getstate__(self) -> dict[str, Any]:
        derived = ("_head", "_adapted", *(["_arrays"] if self._is_shipped else []))
        return {key: value for key, value in vars(self).items() if key not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if arrays := _read_shipped(self._shipped_name).arrays if self._is_shipped else self._arrays:
            self._adopt(arrays)


def _is_encoder(backend: Backend) -> bool:
    """`isinstance(backend, EncoderBackend)`, without importing that class and, with it, torch."""
    return isinstance(backend, PretrainedBackend) and backend.name in ENCODERS


def _halved(array: np.ndarray) -> np.ndarray:
    """`array` in float16 if that has the range, as it lacks for very small or large vectors."""
    half, largest = np.finfo(np.float16), float(np.abs(array).max())
    fits = largest == 0 or float(half.tiny) <= largest <= float(half.max)
    return array.astype(np.float16) if fits else array


class _Shipped(NamedTuple):
    backend: dict[str, Any]
    """The signature of the backend that it was trained on."""
    arrays: store.Arrays
    digest: str


@cache
def _read_shipped(name: str) -> _Shipped:
    config, arrays = store.read(store.SHIPPED / name)
    return _Shipped(config["backend"]["signature"], arrays, store.digest(arrays))

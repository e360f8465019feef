"""The base class: the calls that every metric shares, and the bridge to sacreBLEU's hooks."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sacrebleu.metrics import base

from vecmetric.core import inputs, resampling
from vecmetric.core.inputs import References
from vecmetric.core.reference_cache import ReferenceCache, block_bounds
from vecmetric.kernels.threads import map_slices

Texts = Sequence[str]
Streams = Sequence[Sequence[str | None]]

_GRID_PAIRS = 1 << 14
_NO_SOURCE = "this metric's backend reads the source text: pass {} (--source on the command line)"


class Metric(base.Metric):
    """A sacreBLEU metric that works on whole batches.

    A segment reduces to a short additive row of statistics, which depends on nothing but that
    segment. A subclass says how to prepare texts (`_prepare`), how a prepared pair becomes a row
    (`_pair_rows`), and what a sum of rows scores (`score_rows`).
    """

    key: ClassVar[str]
    """The metric's name on the command line."""
    higher_is_better: ClassVar[bool] = True
    max_characters: ClassVar[int] = 200_000
    """The longest segment accepted."""

    _keeps_blank_references: ClassVar[bool] = False
    _block_characters = 1 << 20
    _threaded: ClassVar[bool] = False
    """Whether several blocks of a corpus may be worked on at once."""
    _ref_cache: Any
    _sources: list[str] | None = None
    _arguments: dict[str, Any]
    """The constructor's arguments by name, less the texts: they build an equal metric."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        metric = super().__new__(cls)
        code = cls.__init__.__code__
        given = dict(zip(code.co_varnames[1 : code.co_argcount], args, strict=False), **kwargs)
        metric._arguments = {k: v for k, v in given.items() if k not in ("references", "sources")}
        return metric

    @property
    def needs_source(self) -> bool:
        return False

    @abstractmethod
    def _prepare(self, texts: list[str], sources: list[str] | None) -> Any:
        """The work on each text that needs no other text. The result has `nbytes`."""

    @abstractmethod
    def _pair_rows(
        self, hypotheses: Any, references: Any, left: np.ndarray, right: np.ndarray
    ) -> np.ndarray:
        """`(pairs, width)`: prepared hypothesis `left[k]` against prepared reference `right[k]`."""

    @abstractmethod
    def score_rows(self, rows: np.ndarray) -> np.ndarray:
        """The score of each row, or sum of rows: `(..., width)` to `(...)`."""

    def _segment_rows(self, hypotheses: Any, references: Any, offsets: np.ndarray) -> np.ndarray:
        """Hypothesis i against the best of the references `offsets[i]` to `offsets[i + 1]`."""
        segments, right = np.arange(len(offsets) - 1), np.arange(offsets[0], offsets[-1])
        if len(right) == len(segments):
            return self._pair_rows(hypotheses, references, segments, right)
        left = np.repeat(segments, np.diff(offsets))
        rows = self._pair_rows(hypotheses, references, left, right)
        return self._best_rows(rows, left, offsets[:-1] - offsets[0])

    def _best_rows(self, rows: np.ndarray, left: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """One row a segment. Row k is of segment `left[k]`, whose first row is in `starts`."""
        return rows[np.lexsort((-self.score_rows(rows), left))[starts]]

    def _grid_scores(self, prepared: Any, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """`(len(left), len(right))`: every text of `left` against every text of `right`."""
        scores = np.empty(len(left) * len(right))
        for start in range(0, len(scores), _GRID_PAIRS):
            cells = np.arange(start, min(start + _GRID_PAIRS, len(scores)))
            i, j = np.divmod(cells, len(right))
            scores[cells] = self.score_rows(self._pair_rows(prepared, prepared, left[i], right[j]))
        return scores.reshape(len(left), len(right))

    def sentence_score(
        self, hypothesis: str, references: Sequence[str | None], *, source: str | None = None
    ) -> Any:
        """The `Score` of one hypothesis against a flat list of references."""
        texts = self._check_sentence(hypothesis, references)
        self._note_call(len(texts) - 1)
        return self.score_total(self._sentence_row(texts, source))

    def corpus_score(
        self,
        hypotheses: Texts,
        references: Streams | None,
        n_bootstrap: int = 1,
        *,
        sources: Texts | None = None,
    ) -> Any:
        """The `Score` of a corpus. References are `[stream][segment]`, or `None` for the cache."""
        rows = self.statistics(hypotheses, references, sources=sources)
        score = self.score_total(rows.sum(axis=0))
        if n_bootstrap > 1:
            self.estimate_interval(score, rows, n_bootstrap)
        return score

    def segment_scores(
        self, hypotheses: Texts, references: Streams | None, *, sources: Texts | None = None
    ) -> np.ndarray:
        """`(n,)`: the `sentence_score` of each segment."""
        return self.score_rows(self.statistics(hypotheses, references, sources=sources))

    def compare(
        self,
        first: Texts,
        second: Texts,
        references: Streams | None,
        *,
        sources: Texts | None = None,
    ) -> np.ndarray:
        """`(n,)`: 1 where `first` is the better translation, -1 where `second` is, else 0."""
        a, b = self.score_rows(self.system_statistics([first, second], references, sources=sources))
        return np.sign(a - b if self.higher_is_better else b - a).astype(np.int64)

    def pairwise_scores(
        self, hypotheses: Texts, references: Texts, *, source: str | None = None
    ) -> np.ndarray:
        """`(H, R)`: each hypothesis against each reference of a flat list."""
        sides = (
            inputs.check_texts(hypotheses, "hypotheses", self.max_characters),
            inputs.check_texts(references, "references", self.max_characters),
        )
        self._note_call(1)
        if not all(sides):
            return np.zeros((len(sides[0]), len(sides[1])))
        place = {text: i for i, text in enumerate(dict.fromkeys(sides[0] + sides[1]))}
        (left, rows), (right, columns) = (
            np.unique([place[text] for text in side], return_inverse=True) for side in sides
        )
        prepared = self._prepare(list(place), self._repeat_source(source, len(place)))
        return self._grid_scores(prepared, left, right)[np.ix_(rows, columns)]

    def statistics(
        self, hypotheses: Texts, references: Streams | None, *, sources: Texts | None = None
    ) -> np.ndarray:
        """`(n, width)`: one additive row per segment."""
        return self.system_statistics([hypotheses], references, sources=sources)[0]

    def system_statistics(
        self, systems: Sequence[Texts], references: Streams | None, *, sources: Texts | None = None
    ) -> np.ndarray:
        """`(systems, n, width)`: the rows of several systems, each reference prepared once."""
        return self._corpus_rows(*self._open_corpus(systems, references, sources))

    def score_total(self, total: np.ndarray) -> Any:
        """The `Score` of one row, or of a sum of rows."""
        return self._compute_score_from_stats(total.tolist())

    def counted_segments(self, rows: np.ndarray) -> np.ndarray:
        """`rows`, `(..., n, width)`, less any segments that resampling should not draw."""
        return rows

    def estimate_interval(self, score: Any, rows: np.ndarray, n_bootstrap: int) -> None:
        """Give `score` the bootstrap mean and 95% interval of `rows`, and note it for signing."""
        seed = resampling.seed()
        totals = resampling.bootstrap_totals(self.counted_segments(rows), n_bootstrap, seed)
        score._mean, score._ci = resampling.mean_and_interval(self.score_rows(totals))
        self.n_bootstrap, self.seed = n_bootstrap, str(seed).lower()

    def cache(self, references: Streams | None, sources: Texts | None = None) -> None:
        """Set what calls with `references=None` use. Each reference is then prepared only once."""
        cache = None if references is None else self._cache_references(references)
        self._sources = None if sources is None else self._check_sources(sources, cache).copy()
        self._ref_cache = cache

    def _forget_prepared(self) -> None:
        """For a metric whose `_prepare` has changed, as by training."""
        if self._ref_cache is not None:
            self._ref_cache = ReferenceCache(self._ref_cache.references)

    def _sentence_row(self, texts: list[str], source: str | None) -> np.ndarray:
        """The row of the hypothesis `texts[0]` against the references `texts[1:]`."""
        prepared = self._prepare(texts, self._repeat_source(source, len(texts)))
        return self._segment_rows(prepared, prepared, np.array([1, len(texts)]))[0]

    def _corpus_rows(
        self, outputs: list[list[str]], references: References, sources: Any, cache: Any
    ) -> np.ndarray:
        """`system_statistics`, for what `_open_corpus` returns."""
        bounds = block_bounds(outputs, references, self._block_characters)

        def rows(index: int, _: int) -> np.ndarray:
            hypotheses, block, offsets = self._block(
                outputs, references, sources, cache, *bounds[index]
            )
            return np.array([self._segment_rows(each, block, offsets) for each in hypotheses])

        if self._threaded:
            return np.concatenate(map_slices(rows, len(bounds), 1), axis=1)
        return np.concatenate([rows(i, i + 1) for i in range(len(bounds))], axis=1)

    def _prepared_blocks(
        self, systems: Sequence[Texts], references: Streams | None, sources: Texts | None
    ) -> Iterator[tuple[Iterator[Any], Any, np.ndarray]]:
        """For each block of segments: each system's hypotheses, the references, their offsets."""
        corpus = self._open_corpus(systems, references, sources)
        bounds = block_bounds(*corpus[:2], self._block_characters)
        return (self._block(*corpus, start, stop) for start, stop in bounds)

    def _open_corpus(
        self, systems: Sequence[Texts], references: Streams | None, sources: Texts | None
    ) -> tuple[list[list[str]], References, list[str] | None, ReferenceCache | None]:
        """What `_check_corpus` returns, and the cache if it serves this call."""
        # The cache holds references as prepared with the cached sources.
        serves = references is None and (sources is None or not self.needs_source)
        return *self._check_corpus(
            systems, references, sources
        ), self._ref_cache if serves else None

    def _block(
        self,
        outputs: list[list[str]],
        references: References,
        sources: list[str] | None,
        cache: ReferenceCache | None,
        start: int,
        stop: int,
    ) -> tuple[Iterator[Any], Any, np.ndarray]:
        part = references.slice(start, stop)
        own = None if sources is None else sources[start:stop]
        block = cache.blocks.get((start, stop)) if cache else None
        if block is None:
            repeated = own and [own[i] for i in np.repeat(range(len(own)), np.diff(part.offsets))]
            block = self._prepare(part.texts, repeated)
            if cache:
                cache.keep((start, stop), block)
        return (self._prepare(texts[start:stop], own) for texts in outputs), block, part.offsets

    def _check_sentence(self, hypothesis: Any, references: Any) -> list[str]:
        """The hypothesis, then the references that count."""
        limit, keep_blank = self.max_characters, self._keeps_blank_references
        return [
            inputs.check_text(hypothesis, "hypothesis", limit),
            *inputs.check_alternatives(references, limit, keep_blank=keep_blank),
        ]

    def _check_corpus(
        self, systems: Sequence[Any], references: Any, sources: Any
    ) -> tuple[list[list[str]], References, list[str] | None]:
        """Each system's hypotheses, the references, and the sources if this metric needs them."""
        outputs = [inputs.check_texts(s, "hypotheses", self.max_characters) for s in systems]
        counts = [len(output) for output in outputs]
        if len(set(counts)) > 1:
            raise ValueError(f"every system needs one hypothesis per segment; they have {counts}")
        if not any(counts):
            raise ValueError("hypotheses is empty: there is nothing to score")
        cached = self._ref_cache and self._ref_cache.references
        if references is not None:
            checked = self._check_references(references, counts[0])
        elif not cached:
            raise RuntimeError("No references provided and the cache is empty.")
        elif len(checked := cached) != counts[0]:
            raise ValueError(
                f"there are {counts[0]} hypotheses but {len(cached)} cached references: "
                "pass one hypothesis per segment, or the references that go with these"
            )
        if sources is None and self.needs_source:
            if self._sources is None or (cached and not checked.same_as(cached)):
                raise ValueError(_NO_SOURCE.format("sources="))
            sources = self._sources
        if sources is not None:
            sources = self._check_sources(sources, checked)
        self._note_call(checked.count)
        return outputs, checked, sources if self.needs_source else None

    def _check_references(self, references: Any, segments: int | None = None) -> References:
        keep_blank = self._keeps_blank_references
        return inputs.check_references(
            references, self.max_characters, keep_blank=keep_blank, segments=segments
        )

    def _check_sources(self, sources: Any, references: Any) -> list[str]:
        texts = inputs.check_texts(sources, "sources", self.max_characters)
        if references is not None and len(texts) != len(references):
            raise ValueError(
                f"there are {len(texts)} sources but {len(references)} segments: "
                "pass one source per segment"
            )
        return texts

    def _repeat_source(self, source: Any, count: int) -> list[str] | None:
        if not self.needs_source:
            return None
        if source is None:
            raise ValueError(_NO_SOURCE.format("source="))
        return [inputs.check_text(source, "source", self.max_characters)] * count

    def _note_call(self, num_refs: int) -> None:
        """The signature describes the latest call."""
        self.num_refs, self.n_bootstrap, self.seed = num_refs, None, None

    # The hooks that sacreBLEU's constructors and its PairedTest call.

    def _cache_references(self, references: Any) -> Any:
        cache = ReferenceCache(self._check_references(references))
        self.num_refs = cache.references.count
        return cache

    def _extract_corpus_statistics(self, hypotheses: Texts, references: Streams | None) -> Any:
        return self.statistics(hypotheses, references).tolist()

    def _aggregate_and_compute(self, stats: Any) -> Any:
        return self.score_total(np.sum(stats, axis=0))

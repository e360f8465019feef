"""The base class: the calls that every metric shares, and the bridge to sacreBLEU's hooks."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any, Literal, Self

import numpy as np
from sacrebleu.metrics import base

from vecmetric.core import inputs, resampling
from vecmetric.core.batch import Batch, Cache, CheckedCorpus
from vecmetric.core.inputs import References
from vecmetric.text.languages import language_tokenizer

Texts = Sequence[str]
Streams = Sequence[Sequence[str | None]]
SourceUse = Literal["not read", "read when given", "required"]

_GRID_PAIRS = 1 << 14  # Scored at once by `pairwise_scores`, which bounds its memory.
_NO_SOURCE = "this metric reads the source text: pass {} (--source on the command line)"


class Metric(base.Metric):
    """A sacreBLEU metric that works on whole batches.

    A segment reduces to a short additive row of statistics, which depends on nothing but that
    segment. A subclass says how a batch becomes rows (`batch_rows`) and what a sum of rows scores
    (`score_rows`). The attributes below declare what it needs and can do.
    """

    key: str
    """The metric's name on the command line, and among a `Validator`'s scores."""
    higher_is_better: bool = True
    needs_references: bool = True
    """If false, calls take `None` for the references, and any that are given are not read."""
    source_use: SourceUse = "not read"
    explains: bool = False
    """Whether it has a working `explain(hypothesis, references, source=)`."""
    uses_backend: bool = False
    """Whether its constructor takes `backend=`."""
    uses_device: bool = False
    """Whether its constructor takes `device=`."""
    uses_precision: bool = False
    """Whether its constructor takes `precision=`."""
    runs_encoder: bool = False
    """Whether each text goes through a neural network, so that tools should take small steps."""
    prepares_on_gpu: bool = False
    """Whether its cached references take GPU memory, which `release` must give back."""
    follows_script: bool = False
    """Whether it splits words at spaces only because its user chose no tokenizer."""
    max_characters: int = 200_000
    """The longest segment accepted."""
    block_characters: int = 1 << 20
    """About how much reference text a batch holds."""
    threaded: bool = False
    """Whether `batch_rows` may run on several threads at once."""
    prepares_together: bool = False
    """Whether it gains from getting a block's hypotheses and references in one call."""
    keeps_blank_references: bool = False
    """Whether a blank reference beside a real one counts, as it does in sacreBLEU."""
    skips_blank_segments: bool = False
    """Whether a segment that is blank on every side gets a row of zeros."""
    trg_lang: str = ""
    arguments: dict[str, Any]
    """The constructor's arguments by name, less the texts: they build an equal metric."""

    _ref_cache: Any  # A `Cache`, under the name by which sacreBLEU's PairedTest sets it.
    _sources: list[str] | None = None
    _had_sources = False
    _is_customised = False  # Whether a user's code stands in one of sacreBLEU's hooks.

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        metric = super().__new__(cls)
        code = cls.__init__.__code__
        given = dict(zip(code.co_varnames[1 : code.co_argcount], args, strict=False), **kwargs)
        metric.arguments = {k: v for k, v in given.items() if k not in ("references", "sources")}
        return metric

    # What a subclass defines.

    @abstractmethod
    def batch_rows(self, batch: Batch) -> np.ndarray:
        """`(len(batch.hypotheses), width)`: one additive row for each segment.

        The texts are checked already. Any of them may be blank.
        """

    @abstractmethod
    def score_rows(self, rows: np.ndarray) -> np.ndarray:
        """The score of each row, or sum of rows: `(..., width)` to `(...)`."""

    def score_total(self, total: np.ndarray) -> Any:
        """The `Score` of one row, or of a sum of rows."""
        return self._compute_score_from_stats(total.tolist())

    def before_scoring(self, systems: list[list[str]], references: list[str]) -> None:
        """Runs once for each call, on the caller's thread: to warn about texts, or open files."""

    def grid_scores(
        self, texts: list[str], left: np.ndarray, right: np.ndarray, source: str | None
    ) -> np.ndarray:
        """`(len(left), len(right))`: each `texts[left]` with each `texts[right]` as reference."""

        def scores(i: np.ndarray, j: np.ndarray) -> np.ndarray:
            references = References.single([texts[k] for k in j])
            sources = None if source is None else [source] * len(i)
            return self.score_rows(self._rows(Batch([texts[k] for k in i], references, sources)))

        return grid_in_chunks(scores, left, right)

    def release(self) -> None:
        """Give back any GPU memory, until the next use."""
        # A GPU encodes the cached references again about as quickly as it could fetch them back.
        if self.prepares_on_gpu:
            self._forget_prepared()

    # What follows from the declarations.

    @property
    def reads_source(self) -> bool:
        return self.source_use != "not read"

    @property
    def needs_source(self) -> bool:
        return self.source_use == "required"

    @property
    def compares_by_score(self) -> bool:
        """Whether `compare` follows from the two sentence scores."""
        return type(self).compare is Metric.compare

    # The calls.

    def sentence_score(
        self,
        hypothesis: str,
        references: Sequence[str | None] | None = None,
        *,
        source: str | None = None,
    ) -> Any:
        """The `Score` of one hypothesis against a flat list of references."""
        batch = self.check_sentence(hypothesis, references, source)
        texts = [] if batch.references is None else batch.references.texts
        if self._is_customised:
            rows = self.statistics(batch.hypotheses, [[text] for text in texts])
            return self._aggregate_and_compute(rows.tolist())
        self.note_call(len(texts), source is not None)
        self.before_scoring([batch.hypotheses], texts)
        return self.score_total(self._rows(batch)[0])

    def corpus_score(
        self,
        hypotheses: Texts,
        references: Streams | None = None,
        n_bootstrap: int = 1,
        *,
        sources: Texts | None = None,
    ) -> Any:
        """The `Score` of a corpus. References are `[stream][segment]`, or `None` for the cache."""
        rows = self.statistics(hypotheses, references, sources=sources)
        score = self._aggregate_and_compute(rows.tolist() if self._is_customised else rows)
        if n_bootstrap > 1:
            self.estimate_interval(score, rows, n_bootstrap)
        return score

    def segment_scores(
        self, hypotheses: Texts, references: Streams | None = None, *, sources: Texts | None = None
    ) -> np.ndarray:
        """`(n,)`: the `sentence_score` of each segment."""
        return self.score_rows(self.statistics(hypotheses, references, sources=sources))

    def compare(
        self,
        first: Texts,
        second: Texts,
        references: Streams | None = None,
        *,
        sources: Texts | None = None,
    ) -> np.ndarray:
        """`(n,)`: 1 where `first` is the better translation, -1 where `second` is, else 0."""
        systems = [inputs.as_list(texts, "hypotheses") for texts in (first, second)]
        signs = self._signs(systems, references, sources)
        # Equal texts must tie, though in different batches they may differ in float32's last digit.
        return signs * [a != b for a, b in zip(*map(self._as_read, systems), strict=True)]

    def _signs(
        self, systems: list[list[str]], references: Streams | None, sources: Texts | None
    ) -> np.ndarray:
        """`compare`, before equal texts are made to tie."""
        a, b = self.score_rows(self.system_statistics(systems, references, sources=sources))
        return np.sign(a - b if self.higher_is_better else b - a).astype(np.int64)

    def _as_read(self, texts: list[str]) -> list[str]:
        """The texts without any differences that this metric disregards."""
        return texts

    def pairwise_scores(
        self, hypotheses: Texts, references: Texts, *, source: str | None = None
    ) -> np.ndarray:
        """`(H, R)`: each hypothesis against each reference of a flat list."""
        sides = (
            inputs.check_texts(hypotheses, "hypotheses", self.max_characters),
            inputs.check_texts(references, "references", self.max_characters),
        )
        sources = self._check_source(source)
        self.note_call(int(self.needs_references), source is not None)
        if not all(sides):
            return np.zeros((len(sides[0]), len(sides[1])))
        self.before_scoring([sides[0]], sides[1])
        place = {text: i for i, text in enumerate(dict.fromkeys(sides[0] + sides[1]))}
        (left, rows), (right, columns) = (
            np.unique([place[text] for text in side], return_inverse=True) for side in sides
        )
        texts = list(place)
        if not self.needs_references:
            batch = Batch([texts[i] for i in left], None, sources and sources * len(left))
            return np.repeat(self.score_rows(self._rows(batch))[rows, None], len(columns), axis=1)
        grid = self.grid_scores(texts, left, right, source if sources else None)
        return grid[np.ix_(rows, columns)]

    def statistics(
        self, hypotheses: Texts, references: Streams | None = None, *, sources: Texts | None = None
    ) -> np.ndarray:
        """`(n, width)`: one additive row per segment."""
        return self.system_statistics([hypotheses], references, sources=sources)[0]

    def system_statistics(
        self,
        systems: Sequence[Texts],
        references: Streams | None = None,
        *,
        sources: Texts | None = None,
    ) -> np.ndarray:
        """`(systems, n, width)`: the rows of several systems, each reference prepared once."""
        corpus = self.check_corpus(systems, references, sources)
        self.before_scoring(corpus.systems, corpus.references.texts if corpus.references else [])
        blocks = corpus.map_blocks(
            lambda batches: np.array([self._rows(batch) for batch in batches]),
            self.block_characters,
            self.threaded,
            self.prepares_together,
        )
        return np.concatenate(blocks, axis=1)

    def _rows(self, batch: Batch) -> np.ndarray:
        rows = self.batch_rows(batch)
        if self.skips_blank_segments and not all(map(str.strip, batch.hypotheses)):
            rows[batch.blank_segments()] = 0
        return rows

    def best_rows(self, rows: np.ndarray, segments: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Each segment's best row. Row k is of `segments[k]`, whose first row is in `starts`."""
        if len(rows) == len(starts):
            return rows
        scores = self.score_rows(rows)
        return rows[best_places(scores if self.higher_is_better else -scores, segments, starts)]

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
        """Set what calls with `references=None` use. Each text is then prepared only once."""
        cache = (
            None if references is None and sources is None else self._cache_references(references)
        )
        segments = len(cache.references) if cache and cache.references else None
        if sources is not None:
            sources = inputs.check_sources(sources, self.max_characters, segments).copy()
        self._ref_cache, self._sources, self._had_sources = cache, sources, sources is not None

    def without_cache(self) -> Self:
        """A copy that shares this metric's model, but not its references and sources."""
        own = copy(self)
        own.cache(None)
        return own

    def note_call(self, num_refs: int, had_sources: bool = False) -> None:
        """Have the signature describe a call with this many references for each segment."""
        self.num_refs, self.n_bootstrap, self.seed = num_refs, None, None
        self._had_sources = had_sources

    def for_language(self, language: str) -> Self:
        """This metric or, if it `follows_script`, a copy that finds the words of `language`.

        `language` comes from `script_language`. An unspaced `trg_lang` outranks it.
        """
        if not self.follows_script:
            return self
        if language_tokenizer(self.trg_lang):
            language = self.trg_lang
        if not language:
            return self
        own = copy(self)
        own._split_words_of(language)
        own._forget_prepared()
        return own

    def for_segments(self) -> Self:
        """This metric, or a copy of it whose options suit the scoring of single segments."""
        return self

    def _split_words_of(self, language: str) -> None:
        """Defined by a metric that `follows_script`: changes its tokenizer."""
        raise NotImplementedError

    def _forget_prepared(self) -> None:
        """For a metric whose work on each text has changed, as by training."""
        if self._ref_cache is not None:
            self._ref_cache = Cache(self._ref_cache.references)

    # The checks of the callers' texts.

    def check_sentence(self, hypothesis: Any, references: Any, source: Any) -> Batch:
        """The arguments of `sentence_score` as a batch of one segment."""
        limit, checked = self.max_characters, None
        hypotheses = [inputs.check_text(hypothesis, "hypothesis", limit)]
        if self.needs_references:
            keep_blank = self.keeps_blank_references
            checked = inputs.check_alternatives(references, limit, keep_blank=keep_blank)
        return Batch(hypotheses, checked, self._check_source(source))

    def check_corpus(self, systems: Sequence[Any], references: Any, sources: Any) -> CheckedCorpus:
        """The arguments of `system_statistics`, with cached texts in place of those left out."""
        outputs = [inputs.check_texts(s, "hypotheses", self.max_characters) for s in systems]
        counts = [len(output) for output in outputs]
        if len(set(counts)) > 1:
            raise ValueError(f"every system needs one hypothesis per segment; they have {counts}")
        if not any(counts):
            raise ValueError("hypotheses is empty: there is nothing to score")
        cache = self._ref_cache
        checked = cached = cache and cache.references
        if self.needs_references and references is not None:
            checked, cache = self.check_references(references, counts[0]), None
        elif self.needs_references and not cached:
            raise RuntimeError("No references provided and the cache is empty.")
        elif cached and len(cached) != counts[0]:
            raise ValueError(
                f"there are {counts[0]} hypotheses but {len(cached)} cached references: "
                "pass one hypothesis per segment, or the references that go with these"
            )
        # Cached sources belong to the cached references, and to no others.
        if sources is None and self.reads_source and (not cached or checked.same_as(cached)):
            sources = self._sources
        if sources is not None:
            sources = inputs.check_sources(sources, self.max_characters, counts[0])
        elif self.needs_source:
            raise ValueError(_NO_SOURCE.format("sources="))
        if not self.reads_source:
            sources = None
        elif sources != self._sources:
            cache = None
        self.note_call(checked.count if checked else 0, sources is not None)
        return CheckedCorpus(outputs, checked, sources, cache)

    def check_references(self, references: Any, segments: int | None = None) -> References:
        """References laid out `[stream][segment]`, as this metric counts them."""
        keep_blank = self.keeps_blank_references
        return inputs.check_references(
            references, self.max_characters, keep_blank=keep_blank, segments=segments
        )

    def _check_source(self, source: Any) -> list[str] | None:
        if source is not None and self.reads_source:
            return [inputs.check_text(source, "source", self.max_characters)]
        if self.source_use == "required":
            raise ValueError(_NO_SOURCE.format("source="))
        return None

    # The hooks that sacreBLEU's constructors and its PairedTest call.

    def _cache_references(self, references: Any) -> Any:
        if references is None or not self.needs_references:
            return Cache(None)
        checked = self.check_references(references)
        self.num_refs = checked.count
        return Cache(checked)

    def _extract_corpus_statistics(self, hypotheses: Texts, references: Streams | None) -> Any:
        return self.statistics(hypotheses, references).tolist()

    def _aggregate_and_compute(self, stats: Any) -> Any:
        return self.score_total(np.sum(stats, axis=0))


def best_places(scores: np.ndarray, segments: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The place of each segment's highest score, the earliest in a tie. Laid out as `best_rows`."""
    return np.lexsort((-scores, segments))[starts]


def check_metric(metric: Any) -> Any:
    """`metric`, if it is one of vecmetric's metrics or a string, which may name one."""
    if not isinstance(metric, str | Metric):
        raise TypeError(
            "expected a vecmetric metric or its name, such as vecmetric.BLEU(), vecmetric.CHRF() "
            f"or 'bleu', not {type(metric).__module__}.{type(metric).__name__} {metric!r:.60}"
        )
    return metric


def check_reference_free(metrics: Iterable[Metric]) -> None:
    """For a tool that was given no references: raise if one of its metrics needs them."""
    for metric in metrics:
        if metric.needs_references:
            raise ValueError(f"{metric.key} needs references: give them, or choose another metric")


def grid_in_chunks(
    scores: Callable[[np.ndarray, np.ndarray], np.ndarray], left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """`(len(left), len(right))`, from a function that scores pairs of their entries."""
    grid = np.empty(len(left) * len(right))
    for start in range(0, len(grid), _GRID_PAIRS):
        cells = np.arange(start, min(start + _GRID_PAIRS, len(grid)))
        i, j = np.divmod(cells, len(right))
        grid[cells] = scores(left[i], right[j])
    return grid.reshape(len(left), len(right))

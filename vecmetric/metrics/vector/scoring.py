"""From texts to rows, for a model over token vectors: `prepare`, and then `pair_rows`."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sacrebleu.metrics.base import Score

from vecmetric import kernels
from vecmetric.backends.base import Backend, ragged_counts
from vecmetric.backends.table import TableBackend
from vecmetric.core.blocks import cut
from vecmetric.core.mean_metric import MeanMetric
from vecmetric.core.prepared_metric import Pairs, PreparedMetric
from vecmetric.formulas.model import Encoded, Model, Scorer
from vecmetric.io import store
from vecmetric.kernels.text import code_points
from vecmetric.kernels.threads import map_slices
from vecmetric.metrics.lexical.chrf import CHRF
from vecmetric.metrics.vector import checks
from vecmetric.metrics.vector.checks.failure import Failure
from vecmetric.metrics.vector.token_costs import TokenCosts, by_pair
from vecmetric.metrics.vector.token_table import TokenTable
from vecmetric.text.typography import normalize

_CHUNK_TOKENS = 8192  # Compared at once: few enough for the processor's cache.
_GRID_CHUNK_TOKENS = 1 << 16  # In a grid, the pairs of a chunk share their tokens' similarities.
_TEXT_BYTES = 400  # About what is kept of a sentence for the checks, beside its characters.
_LEAST_GRID = 64  # Fewer pairs gain nothing from being treated as a grid.
_LOW_COVERAGE = 0.5  # With fewer known tokens than this share, the vectors suit another language.

_Grid = list[tuple[np.ndarray, np.ndarray]]


class VectorScore(Score):
    """A score with the mean `distance` behind it, and the share of tokens in the vocabulary."""

    def __init__(self, name: str, score: float, distance: float, coverage: float) -> None:
        super().__init__(name, score)
        self.distance = distance
        self.coverage = coverage
        self._verbose = f"(distance = {distance:.4f} coverage = {coverage:.1%})"


@dataclass(slots=True)
class Prepared:
    """Normalised and encoded texts, and the counts of their tokens and of the known ones."""

    texts: list[str]
    encoded: Encoded
    tokens: np.ndarray
    known: np.ndarray
    points: tuple[np.ndarray, np.ndarray]
    """The `code_points` of the texts."""
    facts: Any
    """The texts' `checks.FactList`, for a metric that has the exact checks."""
    encoded_bytes: int

    @property
    def nbytes(self) -> int:
        return self.encoded_bytes + 2 * self.points[0].nbytes + _TEXT_BYTES * len(self.texts)


class _Tools(NamedTuple):
    """What is derived from a model's parameters. It is made again in place of being pickled."""

    scorer: Scorer
    table: TokenTable | None
    name: str | None
    """With a table, the metric's name, which is slow to work out for each sentence."""

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, ()  # An empty tuple, for which `VectorScoring._tools` makes new ones.


class VectorScoring(PreparedMetric, MeanMetric):
    """A `Model` on a `Backend`. Rows are `[score, 1, distance, known tokens, tokens, pairs]`."""

    backend: Backend
    pooling: str
    _model: Model
    _chrf: CHRF
    _checks = False
    """Whether the exact checks add their costs. A saved model has them if its config says so."""
    _kept_tools: Any = None

    @abstractmethod
    def _parameters(self) -> store.Arrays:
        """The model's parameters, or an error if it needs training first."""

    def _encoder(self) -> Backend:
        """The backend as this metric runs it."""
        return self.backend

    def _tools(self) -> _Tools:
        parameters, kept = self._parameters(), self._kept_tools
        if kept and kept.scorer.parameters is parameters and kept.scorer.model is self._model:
            return kept
        scorer, backend = self._model.scorer(parameters), self.backend
        if type(backend) is TableBackend and self.pooling == "align":
            tools = _Tools(scorer, TokenTable(backend, scorer), self.name)
        else:
            tools = _Tools(scorer, None, None)
        self._kept_tools = tools
        return tools

    def _forget_prepared(self) -> None:
        super()._forget_prepared()
        self._kept_tools = None

    def before_scoring(self, systems: list[list[str]], references: list[str]) -> None:
        # A first download belongs on the caller's thread, where Ctrl-C can stop it.
        if self.threaded and len(systems[0]) > 1 and not self._tools().table:
            self.backend.embed([], [])

    def prepare(self, texts: list[str], sources: list[str] | None) -> Prepared:
        scorer, table, _ = self._tools()
        texts = list(map(normalize, texts))
        if table:
            encoded, tokens, known, size = table.encode(texts)
        else:
            embedded = self._encoder().embed(texts, sources and list(map(normalize, sources)))
            tokens = known = np.diff(embedded.offsets)
            if embedded.known is not None:
                known = ragged_counts(embedded.known[embedded.ids], embedded.offsets)
            encoded = self._model.encode(scorer.parameters, self._model.reduce(embedded))
            size = encoded.nbytes
        if known is not tokens and known.sum() < _LOW_COVERAGE * tokens.sum():
            warnings.warn(
                f"{self.name}: low coverage, under half of the tokens are in the backend's "
                "vocabulary. Use vectors that were made for this language.",
                stacklevel=2,
            )
        points = code_points(texts)
        facts = checks.FactList(texts, points) if self._checks else None
        return Prepared(texts, encoded, tokens, known, points, facts, size)

    def pair_rows(self, pairs: Pairs, by_token: dict[int, TokenCosts] | None = None) -> np.ndarray:
        """`by_token`, if given, receives the tokens' costs of each pair that has no blank text."""
        hypotheses, references, left, right, _, _ = pairs
        rows = np.empty((len(left), 6))
        counts = hypotheses.tokens, hypotheses.known, references.tokens, references.known
        filled = kernels.align.start_rows(counts, left, right, rows)
        if filled == len(rows) > 0:
            self._fill_rows(pairs, rows, by_token)
        elif filled:
            live = rows[:, 5].nonzero()[0]
            part, found = rows[live], None if by_token is None else dict[int, TokenCosts]()
            self._fill_rows(pairs.take(live), part, found)
            rows[live] = part
            if by_token is not None and found:
                by_token.update({int(live[k]): costs for k, costs in found.items()})
        return rows

    def _fill_rows(
        self, pairs: Pairs, rows: np.ndarray, by_token: dict[int, TokenCosts] | None
    ) -> None:
        """Gives `rows` the scores and distances of pairs that have no blank text."""
        if len(rows) == 1:  # Spares a single sentence the cost of slicing.
            return self._fill_chunk(pairs, self._overlap(pairs), rows, by_token, 0)
        grid = _as_grid(pairs)
        size = _GRID_CHUNK_TOKENS if grid and self._tools().table else _CHUNK_TOKENS
        if self.runs_encoder:  # Its blocks are sized for the device, so few need cutting.
            size = self.block_characters // 2
        chunks = [slice(*bounds) for bounds in cut(rows[:, 4].cumsum(), size)]
        known = self._grid_overlap(pairs, grid) if grid and self._model.reads_overlap else None

        def work(first: int, last: int) -> None:
            for part in chunks[first:last]:
                chunk = pairs.take(part)
                overlap = self._overlap(chunk) if known is None else known[part]
                self._fill_chunk(chunk, overlap, rows[part], by_token, part.start)

        map_slices(work, len(chunks), 1 if self._model.threaded else len(chunks))

    def _fill_chunk(
        self,
        pairs: Pairs,
        overlap: np.ndarray,
        rows: np.ndarray,
        by_token: dict[int, TokenCosts] | None,
        first: int,
    ) -> None:
        hypotheses, references, left, right, sources, segment = pairs
        beside = (sources.encoded.take(segment),) if sources else ()
        scored = self._tools().scorer.score(
            hypotheses.encoded, references.encoded, left, right, overlap, *beside
        )
        rows[:, 0], rows[:, 2] = scored.scores, scored.distances
        if self._checks:
            self._apply_checks(pairs, rows)
        if by_token is not None:
            found = by_pair(scored, hypotheses.tokens[left], references.tokens[right])
            by_token.update(enumerate(found, first))

    def _apply_checks(self, pairs: Pairs, rows: np.ndarray) -> None:
        """Failed checks add their costs to a pair's distance, in units of the model's scale."""
        own, theirs = pairs.hypotheses.facts, pairs.references.facts
        left, right, costs = pairs.left.tolist(), pairs.right.tolist(), {}
        for k in self._suspects(pairs, left, right):
            if failures := self._failures(own[left[k]], theirs[right[k]]):
                costs[k] = sum([failure.cost for failure in failures])
        if costs:
            failed, added = np.array(list(costs)), np.array(list(costs.values()))
            rows[:, 0][failed] *= np.exp(-added)
            rows[:, 2][failed] += added * self._parameters().get("unrelated", 1)

    def _suspects(self, pairs: Pairs, left: list[int], right: list[int]) -> Sequence[int]:
        """The places of the pairs that `_failures` must see."""
        if not self._checks:
            return ()
        if self.runs_encoder:  # A subclass may add checks, of which the screen knows nothing.
            return range(len(left))
        return pairs.hypotheses.facts.suspects(left, pairs.references.facts, right)

    def _failures(self, hypothesis: checks.Facts, other: checks.Facts) -> list[Failure]:
        """With an encoder this sees every pair, and otherwise those that could fail a check."""
        return checks.failures(hypothesis, other)

    def _overlap(self, pairs: Pairs) -> np.ndarray:
        """Each pair's chrF from 0 to 1, for a model that reads it."""
        hypotheses, references, left, right, _, _ = pairs
        if not self._model.reads_overlap:
            return np.zeros(len(left))
        options = self._chrf.char_order, self._chrf.beta
        return kernels.overlap.chrf(hypotheses.points, references.points, left, right, *options)

    def _grid_overlap(self, pairs: Pairs, grid: _Grid) -> np.ndarray:
        """`_overlap`, from n-grams that are counted once for each text."""
        (first, row), (second, column) = grid
        texts = [pairs.hypotheses.texts[i] for i in first]
        texts += [pairs.references.texts[j] for j in second]
        left, right = np.split(np.arange(len(texts)), [len(first)])
        return self._chrf.grid_scores(texts, left, right, None)[row, column] / 100

    def score_total(self, total: np.ndarray) -> VectorScore:
        score, count, distance, known, tokens, pairs = total.tolist()
        coverage = known / tokens if tokens else 1.0
        tools = self._kept_tools
        name = (tools and tools.name) or self.name
        return VectorScore(name, score / max(count, 1), distance / max(pairs, 1), coverage)


def _as_grid(pairs: Pairs) -> _Grid | None:
    """If the pairs fill most of a grid: each side's distinct texts, and each pair's among those."""
    if len(pairs.left) < _LEAST_GRID:
        return None
    sides = [np.unique(side, return_inverse=True) for side in (pairs.left, pairs.right)]
    return sides if len(sides[0][0]) * len(sides[1][0]) <= 2 * len(pairs.left) else None

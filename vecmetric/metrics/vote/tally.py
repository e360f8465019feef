"""A weighted mean of other metrics' segment scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
from sacrebleu.metrics.base import Score

from vecmetric.core.mean_metric import MeanMetric, mean_rows, short_hash
from vecmetric.core.metric import Metric, Streams, Texts
from vecmetric.core.names import distinct_names

VOTES = slice(2, None)
"""Where a row holds each voter's vote, from 0 to 1."""


class VoteScore(Score):
    """A score with the mean vote of each voter, from 0 to 100, in `votes`."""

    def __init__(self, name: str, score: float, votes: dict[str, float]) -> None:
        super().__init__(name, score)
        self.votes = votes
        self._verbose = f"({' '.join(f'{voter} = {vote:.1f}' for voter, vote in votes.items())})"


@dataclass(frozen=True)
class _Prepared:
    texts: np.ndarray
    by_voter: list[Any]

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.by_voter) + sum(map(len, self.texts))


class Tally(MeanMetric):
    """Rows are `[score, 1, *votes]`. The weights are equal until a subclass learns them.

    Whatever the voters say, a copy of the reference gets every vote and a blank gets none.
    """

    title = "Vote"

    def __init__(
        self,
        voters: Sequence[Metric],
        trg_lang: str = "",
        references: Streams | None = None,
        sources: Texts | None = None,
    ) -> None:
        self.voters = tuple(voters)
        limit = min(voter.max_characters for voter in voters)
        self.max_characters = limit  # type: ignore[misc]
        self._block_characters = min(voter._block_characters for voter in voters)
        self._names = distinct_names(voter_name(voter) for voter in voters)
        super().__init__(trg_lang, references, sources)

    @property
    def needs_source(self) -> bool:
        return any(voter.needs_source for voter in self.voters)

    def release(self) -> None:
        """Give back any GPU memory that the voters hold, until the next use."""
        for voter in self.voters:
            if hasattr(voter, "release"):
                voter.release()

    def _weights(self) -> np.ndarray:
        """One per voter, all of one sign."""
        return np.ones(len(self.voters))

    def _options(self) -> dict[str, Any]:
        for voter in self.voters:
            voter._note_call(1)
        settings = short_hash(" ".join(str(voter.get_signature()) for voter in self.voters))
        return {"voters": f"{'+'.join(voter.key for voter in self.voters)}@{settings}"}

    def _variant(self) -> list[str]:
        return []

    def _prepare(self, texts: list[str], sources: list[str] | None) -> _Prepared:
        texts = [normalize("NFC", text).strip() for text in texts]
        parts = [v._prepare(texts, sources if v.needs_source else None) for v in self.voters]
        return _Prepared(np.array(texts, object), parts)

    def _pair_rows(
        self, hypotheses: _Prepared, references: _Prepared, left: np.ndarray, right: np.ndarray
    ) -> np.ndarray:
        sides = zip(self.voters, hypotheses.by_voter, references.by_voter, strict=True)
        scores = (v.score_rows(v._pair_rows(h, r, left, right)) for v, h, r in sides)
        total, votes = self._count(scores, hypotheses.texts[left], references.texts[right])
        return mean_rows(total, *votes)

    def _grid_scores(self, prepared: _Prepared, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        sides = zip(self.voters, prepared.by_voter, strict=True)
        scores = (voter._grid_scores(part, left, right) for voter, part in sides)
        return self._count(scores, prepared.texts[left, None], prepared.texts[None, right])[0]

    def _count(
        self, scores: Iterable[np.ndarray], hypotheses: np.ndarray, references: np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The weighted score and each voter's vote, from the voters' scores of pairs of texts."""
        weights = self._weights().tolist()
        copy, present = hypotheses == references, (hypotheses != "") & (references != "")
        votes = []
        for voter, score in zip(self.voters, scores, strict=True):
            share = score / 100 if voter.higher_is_better else 1 - score / 100
            votes.append(np.maximum(np.minimum(share, 1), copy) * present)
        # Summed voter by voter, so that no batch changes the rounding and all votes give 1.
        total: Any = sum(w * vote for w, vote in zip(weights, votes, strict=True)) / sum(weights)
        return 100 * (total if sum(weights) > 0 else 1 - total) * present, votes

    def _compute_score_from_stats(self, stats: Any) -> VoteScore:
        score, count, *votes = map(float, stats)
        means = {name: 100 * vote / count for name, vote in zip(self._names, votes, strict=True)}
        return VoteScore(self.name, score / count, means)


def voter_name(voter: Metric) -> str:
    return voter.name if isinstance(voter, MeanMetric) else type(voter).__name__

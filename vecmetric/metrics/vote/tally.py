"""A weighted mean of other metrics' segment scores."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product
from typing import Any, get_args
from unicodedata import normalize

import numpy as np
from sacrebleu.metrics.base import Score

from vecmetric import kernels
from vecmetric.core.batch import Batch
from vecmetric.core.inputs import References
from vecmetric.core.mean_metric import MeanMetric, short_hash
from vecmetric.core.metric import Metric, SourceUse, Streams, Texts
from vecmetric.core.result_names import distinct_names
from vecmetric.text.languages import segment_languages

VOTES = slice(2, None)
"""Where a row holds each voter's vote, from 0 to 1."""
_ALL = slice(None)


class VoteScore(Score):
    """A score with the mean vote of each voter, from 0 to 100, in `votes`."""

    def __init__(self, name: str, score: float, votes: dict[str, float]) -> None:
        super().__init__(name, score)
        self.votes = votes
        del self._verbose  # Most scores are never printed, so the property writes it on demand.

    @cached_property
    def _verbose(self) -> str:  # type: ignore[override]
        return f"({' '.join(f'{voter} = {vote:.1f}' for voter, vote in self.votes.items())})"


class Tally(MeanMetric):
    """Rows are `[score, 1, *votes]`. The weights are equal until a subclass learns them.

    Whatever the voters say, a copy of the reference gets every vote and a blank gets none.
    A voter that `follows_script` gets a tokenizer for the script of each reference.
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
        self.max_characters = min(voter.max_characters for voter in voters)
        self.runs_encoder = any(voter.runs_encoder for voter in voters)
        self._names = distinct_names(voter_name(voter) for voter in voters)
        self._directions = np.array([voter.higher_is_better for voter in voters], bool)
        self._voters_by_language: dict[str, tuple[Metric, ...]] = {}
        super().__init__(trg_lang, references, sources)

    @cached_property
    def source_use(self) -> SourceUse:  # type: ignore[override]
        uses = [voter.source_use for voter in self.voters]
        return max(uses, key=get_args(SourceUse).index)

    # These two follow the voters, which change them when they are unpickled on another machine.

    @property
    def prepares_on_gpu(self) -> bool:  # type: ignore[override]
        return any(voter.prepares_on_gpu for voter in self.voters)

    @property
    def block_characters(self) -> int:  # type: ignore[override]
        return min(voter.block_characters for voter in self.voters)

    @property
    def follows_script(self) -> bool:  # type: ignore[override]
        return any(voter.follows_script for voter in self.voters)

    def _split_words_of(self, language: str) -> None:
        self.voters, self._voters_by_language = self._voters_for(language), {}

    def _voters_for(self, language: str) -> tuple[Metric, ...]:
        """The voters with tokenizers for `language`, which are made only once."""
        if language not in self._voters_by_language:
            voters = tuple(voter.for_language(language) for voter in self.voters)
            self._voters_by_language[language] = voters
        return self._voters_by_language[language]

    def release(self) -> None:
        super().release()
        for voter in self.voters:
            voter.release()

    def _weights(self) -> np.ndarray:
        """One per voter, all of one sign: negative if the judgments contradict every voter."""
        return np.ones(len(self.voters))

    def signature_options(self) -> dict[str, Any]:
        for voter in self.voters:
            voter.note_call(1)
        settings = short_hash(" ".join(str(voter.get_signature()) for voter in self.voters))
        voters = f"{'+'.join(voter.key for voter in self.voters)}@{settings}"
        return {"voters": voters, "tok": "by-script" if self.follows_script else None}

    def batch_rows(self, batch: Batch) -> np.ndarray:
        flat = batch.per_reference()
        assert batch.references is not None and flat.references is not None
        hypotheses = _plain(flat.hypotheses)
        texts = flat.references.texts
        references, scripts = batch.once("texts", lambda: self._plain_by_script(texts))
        scores = np.empty((len(self.voters), len(hypotheses)))
        for language, chosen in scripts.items():
            own, against = _take(hypotheses, chosen), _take(references, chosen)
            single = References(against, flat.references.offsets[: len(own) + 1])
            sources = flat.sources and _take(flat.sources, chosen)
            shared = Batch(own, single, None)  # It serves all voters in most sentence calls.
            for place, voter in enumerate(self._voters_for(language) if language else self.voters):
                part = shared
                if sources or batch.memo is not None or not voter.needs_references:
                    part = Batch(
                        own,
                        single if voter.needs_references else None,
                        sources if voter.reads_source else None,
                        None if batch.memo is None else batch.once((place, language), dict),
                    )
                voter.before_scoring([own], against)
                rows = voter.batch_rows(part)
                # A mean metric's row holds its score, and to read that is quicker than to divide.
                is_mean = type(voter).score_rows is MeanMetric.score_rows
                scores[place, chosen] = rows[:, 0] if is_mean else voter.score_rows(rows)
        rows = self._count(scores, zip(hypotheses, references, strict=True))
        if flat is batch:
            return rows
        return self.best_rows(rows, batch.references.segments, batch.references.offsets[:-1])

    def grid_scores(
        self, texts: list[str], left: np.ndarray, right: np.ndarray, source: str | None
    ) -> np.ndarray:
        hypotheses = _plain(_take(texts, left))
        references, scripts = self._plain_by_script(_take(texts, right))
        scores = np.empty((len(self.voters), len(left), len(right)))
        for language, chosen in scripts.items():
            against = _take(references, chosen)
            voters = self._voters_for(language) if language else self.voters
            for grid, voter in zip(scores, voters, strict=True):
                grid[:, chosen] = voter.pairwise_scores(hypotheses, against, source=source)
        rows = self._count(scores.reshape(len(scores), -1), product(hypotheses, references))
        return rows[:, 0].reshape(len(left), len(right))

    def _plain_by_script(self, references: list[str]) -> tuple[list[str], dict[str, Any]]:
        """The plain references, and their positions by unspaced language: "" for all others."""
        references = _plain(references)
        languages = segment_languages(references)
        names = set(languages)
        if names == {""} or not self.follows_script:
            return references, {"": _ALL}
        if len(names) == 1:
            return references, {languages[0]: _ALL}
        return references, {name: np.flatnonzero(np.array(languages) == name) for name in names}

    def _count(self, scores: np.ndarray, pairs: Iterable[tuple[str, str]]) -> np.ndarray:
        """The rows of these pairs of plain texts, from their `(voters, pairs)` scores."""
        formulas = kernels.scores
        blank, different, copy = formulas.BLANK, formulas.DIFFERENT, formulas.COPY
        relations = [(copy if a == b else different) if a and b else blank for a, b in pairs]
        rows = np.empty((len(relations), 2 + len(scores)))
        weights = self._weights().astype(np.float64)
        formulas.vote(scores, self._directions, weights, np.array(relations, np.int8), rows)
        return rows

    def score_total(self, total: np.ndarray) -> VoteScore:
        score, count, *votes = total.tolist()
        count = max(count, 1)
        means = {name: 100 * vote / count for name, vote in zip(self._names, votes, strict=True)}
        return VoteScore(self.name, score / count, means)


def _plain(texts: list[str]) -> list[str]:
    return [normalize("NFC", text).strip() for text in texts]


def _take(texts: list[str], chosen: Any) -> list[str]:
    return texts if chosen is _ALL else [texts[i] for i in chosen.tolist()]


def voter_name(voter: Metric) -> str:
    return voter.name if isinstance(voter, MeanMetric) else type(voter).__name__

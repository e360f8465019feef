"""A weighted mean of other metrics' segment scores."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, get_args
from unicodedata import normalize

import numpy as np
from sacrebleu.metrics.base import Score

from vecmetric.core.batch import Batch
from vecmetric.core.inputs import References
from vecmetric.core.mean_metric import MeanMetric, mean_rows, short_hash
from vecmetric.core.metric import Metric, SourceUse, Streams, Texts
from vecmetric.core.result_names import distinct_names
from vecmetric.text.languages import segment_languages

VOTES = slice(2, None)
"""Where a row holds each voter's vote, from 0 to 1."""


class VoteScore(Score):
    """A score with the mean vote of each voter, from 0 to 100, in `votes`."""

    def __init__(self, name: str, score: float, votes: dict[str, float]) -> None:
        super().__init__(name, score)
        self.votes = votes
        self._verbose = f"({' '.join(f'{voter} = {vote:.1f}' for voter, vote in votes.items())})"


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
        self.block_characters = min(voter.block_characters for voter in voters)
        self._names = distinct_names(voter_name(voter) for voter in voters)
        super().__init__(trg_lang, references, sources)

    @property
    def source_use(self) -> SourceUse:  # type: ignore[override]
        uses = [voter.source_use for voter in self.voters]
        return max(uses, key=get_args(SourceUse).index)

    @property
    def follows_script(self) -> bool:  # type: ignore[override]
        return any(voter.follows_script for voter in self.voters)

    def _split_words_of(self, language: str) -> None:
        self.voters = tuple(voter.for_language(language) for voter in self.voters)

    def release(self) -> None:
        for voter in self.voters:
            voter.release()

    def _weights(self) -> np.ndarray:
        """One per voter, all of one sign."""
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
        references = batch.once("texts", partial(_plain, flat.references.texts))
        scores = np.empty((len(self.voters), len(hypotheses)))
        for language, chosen in batch.once("scripts", partial(self._by_script, references)).items():
            texts, against = hypotheses[chosen].tolist(), references[chosen].tolist()
            single = References.single(against)
            sources = flat.sources and np.array(flat.sources, object)[chosen].tolist()
            for place, voter in enumerate(self.voters):
                voter = voter.for_language(language) if language else voter
                own = Batch(
                    texts,
                    single if voter.needs_references else None,
                    sources if voter.reads_source else None,
                    None if batch.memo is None else batch.once((place, language), dict),
                )
                voter.before_scoring([texts], against)
                scores[place, chosen] = voter.score_rows(voter.batch_rows(own))
        total, votes = self._count(scores, hypotheses, references)
        starts = batch.references.offsets[:-1]
        return self.best_rows(mean_rows(total, *votes), batch.references.segments, starts)

    def grid_scores(
        self, texts: list[str], left: np.ndarray, right: np.ndarray, source: str | None
    ) -> np.ndarray:
        plain = _plain(texts)
        hypotheses, references = plain[left], plain[right]
        scores = np.empty((len(self.voters), len(left), len(right)))
        for language, chosen in self._by_script(references).items():
            for grid, voter in zip(scores, self.voters, strict=True):
                own = voter.for_language(language) if language else voter
                grid[:, chosen] = own.pairwise_scores(hypotheses, references[chosen], source=source)
        return self._count(scores, hypotheses[:, None], references[None])[0]

    def _by_script(self, references: np.ndarray) -> dict[str, Any]:
        """The positions of the references in each unspaced language, and under "" the others'."""
        languages = segment_languages(references.tolist()) if self.follows_script else []
        if not any(languages):
            return {"": slice(None)}
        return {name: np.flatnonzero(np.array(languages) == name) for name in set(languages)}

    def _count(
        self, scores: Iterable[np.ndarray], hypotheses: np.ndarray, references: np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The score, 100 * sum(weight * vote) / sum(weight), and each voter's vote from 0 to 1.

        Negative weights, learnt from judgments that contradict every voter, give 100 minus that.
        """
        weights = self._weights().tolist()
        copy, present = hypotheses == references, (hypotheses != "") & (references != "")
        votes = []
        for voter, score in zip(self.voters, scores, strict=True):
            share = score / 100 if voter.higher_is_better else 1 - score / 100
            votes.append(np.maximum(np.minimum(share, 1), copy) * present)
        # Summed voter by voter, so that no batch changes the rounding and all votes give 1.
        total: Any = sum(w * vote for w, vote in zip(weights, votes, strict=True)) / sum(weights)
        return 100 * (total if sum(weights) > 0 else 1 - total) * present, votes

    def score_total(self, total: np.ndarray) -> VoteScore:
        score, count, *votes = total.tolist()
        count = max(count, 1)
        means = {name: 100 * vote / count for name, vote in zip(self._names, votes, strict=True)}
        return VoteScore(self.name, score / count, means)


def _plain(texts: list[str]) -> np.ndarray:
    return np.array([normalize("NFC", text).strip() for text in texts], object)


def voter_name(voter: Metric) -> str:
    return voter.name if isinstance(voter, MeanMetric) else type(voter).__name__

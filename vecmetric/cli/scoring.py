"""Scores a corpus block by block, each language with its own metrics, and sums up its groups."""

import argparse
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from sacrebleu.metrics.base import Signature

from vecmetric.cli import options
from vecmetric.cli.corpus import Corpus
from vecmetric.cli.labels import UNLABELLED, Labels
from vecmetric.cli.progress import with_progress
from vecmetric.cli.segment_table import segment_writer
from vecmetric.core.blocks import Block, block_size
from vecmetric.core.metric import Metric
from vecmetric.parallel.cluster import connected
from vecmetric.streaming import places_by_label, statistics_by_language
from vecmetric.text.languages import streams_language, target_language

Scored = tuple[list[Labels], list[np.ndarray]]
"""A block's labels, and each metric's rows `(systems, segments, width)`."""


@dataclass
class Part:
    """The whole corpus, or one of its groups."""

    blocks: list[list[np.ndarray]] = field(default_factory=list)
    segments: list[int] = field(default_factory=list)
    """Their places in the corpus, if the rows are kept."""
    languages: set[str] = field(default_factory=set)

    def rows(self) -> list[np.ndarray]:
        """Each metric's `(systems, n, width)`. Unless the rows were kept, their sum is the one."""
        return [np.concatenate(blocks, axis=1) for blocks in zip(*self.blocks, strict=True)]


class Scorer:
    """The metrics that the flags ask for, built once for each target language of a corpus."""

    def __init__(
        self, args: argparse.Namespace, corpus: Corpus, *, sentence_level: bool = False
    ) -> None:
        self._args, self._corpus = args, corpus
        pairs = corpus.pairs if corpus.mixes_languages else [args.langpair]
        self._language_of = {pair: target_language(pair) for pair in pairs}
        self._by_language = {
            language: options.build_metrics(
                argparse.Namespace(**vars(args) | {"langpair": pair}), sentence_level=sentence_level
            )
            for language, pair in {lang: pair for pair, lang in self._language_of.items()}.items()
        }

    @property
    def metrics(self) -> list[Metric]:
        """Those of the first language. What a sum of rows scores is the same in every language."""
        return next(iter(self._by_language.values()))

    def follow_script(self) -> None:
        """Let metrics with no tokenizer of their own choose one: by language, or else by script."""
        script = "" if any(self._by_language) else streams_language(self._corpus.whole().references)
        for metrics in self._by_language.values():
            metrics[:] = [metric.for_language(script) for metric in metrics]

    def blocks(self) -> Generator[Scored, None, None]:
        """Score the corpus, with progress, and write the file of --segments on the way."""
        args, corpus = self._args, self._corpus
        # A cluster reads some blocks ahead of its results.
        waiting: deque[tuple[Block, list[Labels], list[str]]] = deque()

        def work() -> Iterator[tuple[Block, list[str]]]:
            every_label = iter(corpus.labels)
            longest = min(metric.max_characters for metric in self.metrics)
            for block in corpus.blocks(block_size(self.metrics), longest):
                labels = [Labels()] * block.segments
                if not corpus.is_plain:
                    labels = list(islice(every_label, block.segments))
                waiting.append((block, labels, languages := self._languages(labels)))
                yield block, languages

        with (
            segment_writer(args, corpus.names, self._by_language) as write,
            connected(args.scheduler) as client,
            closing(statistics_by_language(self._by_language, work(), client)) as statistics,
            closing(with_progress(statistics, corpus.total, _segments, quiet=args.quiet)) as shown,
        ):
            for rows in shown:
                block, labels, languages = waiting.popleft()
                write(block, labels, languages, rows)
                yield labels, rows

    def parts(self, *, keep_rows: bool) -> tuple[Part, dict[str, Part]]:
        """Score the corpus. Returns the whole, and then each language pair and each group."""
        whole, start = Part(), 0
        pairs: defaultdict[str, Part] = defaultdict(Part)
        groups: defaultdict[str, Part] = defaultdict(Part)
        with closing(self.blocks()) as blocks:
            for labels, rows in blocks:
                shares = [(whole, list(range(len(labels))))]
                if self._corpus.pairs:
                    found = places_by_label(own.pair or UNLABELLED for own in labels)
                    shares += [(pairs[name], places) for name, places in found.items()]
                if self._corpus.has_groups:
                    found = places_by_label(own.group or UNLABELLED for own in labels)
                    shares += [(groups[name], places) for name, places in found.items()]
                languages = self._languages(labels)
                for part, places in shares:
                    part.languages.update(map(languages.__getitem__, places))
                    part.blocks.append(rows if part is whole else [own[:, places] for own in rows])
                    if keep_rows:
                        part.segments += [start + place for place in places]
                    else:
                        part.blocks = [[own.sum(axis=1, keepdims=True) for own in part.rows()]]
                start += len(labels)
        return whole, pairs | groups

    def signature(
        self,
        index: int,
        part: Part | None = None,
        sign: Callable[[Metric], Signature] = lambda metric: metric.get_signature(),
    ) -> Signature:
        """That of `metrics[index]`. Settings that differ between languages are joined by `+`."""
        languages = self._by_language if part is None else part.languages
        signature, *others = [sign(self._by_language[name][index]) for name in sorted(languages)]
        for key in dict.fromkeys(key for own in others for key in own.info):
            values = {own.info.get(key) for own in [signature, *others]}
            if len(values) > 1:
                signature.update(key, "+".join(sorted(map(str, values - {None}))))
        return signature

    def _languages(self, labels: list[Labels]) -> list[str]:
        if len(self._by_language) == 1:
            return list(self._by_language) * len(labels)
        return [self._language_of[own.pair] for own in labels]


def _segments(rows: list[np.ndarray]) -> int:
    return rows[0].shape[1]

"""Times the lexical metrics beside the fastest peers, in a warm process with empty caches.

python benchmarks/lexical.py DATA [WORD...]

Prints how many times faster vecmetric is, and its own time. WORDs choose rows by their labels.
The word "first" chooses a second table: what the first call in a new process costs.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import bleuscore
import fast_rouge
import fastchrf
import sacrebleu
from nltk.stem import PorterStemmer
from nltk.translate.meteor_score import single_meteor_score
from timing import duration, empty_sacrebleu_caches, print_table, side_by_side

import vecmetric
from vecmetric.kernels import startup
from vecmetric.metrics.lexical.words import split_words
from vecmetric.segments import read_segments

Calls = tuple[Callable[[], Any], Callable[[], Any]]


@dataclass
class Corpus:
    hypotheses: list[str]
    references: list[str]
    language: str

    def head(self, words: int) -> "Corpus":
        """The first pairs with about this many words, for peers too slow for all of them."""
        lengths = split_words(self.references, True, True).offsets
        count = int((lengths < words).sum())
        return Corpus(self.hypotheses[:count], self.references[:count], self.language)

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        return list(zip(self.hypotheses, self.references, strict=True))

    def scorer(self, metric: Any) -> Callable[[], Any]:
        return partial(metric.corpus_score, self.hypotheses, [self.references])


def corpora(data: Path) -> dict[str, Corpus]:
    def read(name: str) -> Corpus:
        folder = data / "systems" / name
        system = min(folder.glob("online-*.txt"))
        return Corpus(read_segments(system), read_segments(folder / "ref.txt"), name[-2:])

    english = read("wmt18.de-en")
    sides = english.hypotheses, english.references
    paragraphs = ([" ".join(side[i : i + 6]) for i in range(0, len(side), 6)] for side in sides)
    return {
        "English": english,
        "English, 500": Corpus(*(side[:500] for side in sides), "en"),
        "Russian": read("wmt19.en-ru"),
        "Chinese": read("wmt19.en-zh"),
        "paragraphs": Corpus(*paragraphs, "en"),
    }


def bleu(corpus: Corpus) -> Calls:
    # bleuscore has 13a alone, so both use it, on Chinese too.
    nested = [[reference] for reference in corpus.references]
    theirs = partial(bleuscore.compute, nested, corpus.hypotheses, ref_len_method="closest")
    return corpus.scorer(vecmetric.BLEU()), theirs


def chrf(corpus: Corpus) -> Calls:
    nested = ([[text] for text in side] for side in (corpus.hypotheses, corpus.references))
    return corpus.scorer(vecmetric.CHRF()), partial(fastchrf.pairwise_chrf, *nested)


def ter(corpus: Corpus) -> Calls:
    chinese = corpus.language == "zh"
    options, corpus = {"normalized": chinese, "asian_support": chinese}, corpus.head(8000)
    return corpus.scorer(vecmetric.TER(**options)), corpus.scorer(sacrebleu.TER(**options))


class NoSynonyms:
    """Stands in for WordNet, whose stage NLTK cannot leave out."""

    def synsets(self, word: str) -> list[Any]:
        return []


def meteor(corpus: Corpus) -> Calls:
    # NLTK is given its tokens for free.
    sides = corpus.references, corpus.hypotheses
    pairs = list(zip(*(split_words(side, True, True).lists() for side in sides), strict=True))
    # Both stem as English, their default, in every language.
    score = partial(single_meteor_score, stemmer=PorterStemmer(), wordnet=NoSynonyms())
    return corpus.scorer(vecmetric.METEOR()), lambda: [score(*pair) for pair in pairs]


def rouge(corpus: Corpus) -> Calls:
    theirs = partial(fast_rouge.score_batch_flat, corpus.references, corpus.hypotheses)
    return corpus.scorer(vecmetric.ROUGEL()), theirs


def sentences(make: Callable[[Any, str], Callable[..., Any]], corpus: Corpus) -> Calls:
    def loop(score: Callable[..., Any]) -> list[Any]:
        return [score(hypothesis, [reference]) for hypothesis, reference in pairs]

    pairs = corpus.head(12_000).pairs
    return tuple(partial(loop, make(module, corpus.language)) for module in (vecmetric, sacrebleu))


def grid(corpus: Corpus) -> Calls:
    left, right = corpus.hypotheses[:256], corpus.references[:256]
    ours = partial(vecmetric.CHRF().pairwise_scores, left, right)
    return ours, partial(fastchrf.pairwise_chrf, [left], [right])


ROWS = {
    "corpus BLEU, against bleuscore": bleu,
    "corpus chrF, against fastchrf": chrf,
    "corpus TER (8,000 words), against sacreBLEU": ter,
    "corpus METEOR, against NLTK": meteor,
    "corpus ROUGE-L, against rouge-rust": rouge,
    "loop of `BLEU.sentence_score`, against sacreBLEU": partial(
        sentences,
        lambda m, language: m.BLEU(effective_order=True, trg_lang=language).sentence_score,
    ),
    "loop of `CHRF.sentence_score`, against sacreBLEU": partial(
        sentences, lambda module, _: module.CHRF().sentence_score
    ),
    "loop of `sentence_bleu`, against sacreBLEU": partial(sentences, lambda m, _: m.sentence_bleu),
    "loop of `sentence_chrf`, against sacreBLEU": partial(sentences, lambda m, _: m.sentence_chrf),
    "pairwise chrF, 256 x 256, against fastchrf": grid,
}


def cells(calls: Callable[[Corpus], Calls], texts: dict[str, Corpus]) -> Iterator[str]:
    for corpus in texts.values():
        ours, theirs = calls(corpus)
        ours()
        mine, peer = side_by_side(
            ours, theirs, before=empty_sacrebleu_caches, rounds=15, seconds=0.8
        )
        yield f"{peer / mine:.1f}x ({duration(mine)})"


# Prints the seconds of two calls on the texts that it reads. Imports are not timed.
TWO_CALLS = """
import json, sys, time, {module}
hypotheses, references = json.load(sys.stdin)
{setup}
for _ in range(2):
    start = time.perf_counter()
    {call}
    print(time.perf_counter() - start)
"""
SCORE = "metric.corpus_score(hypotheses, [references])"
FIRST_CALLS = {
    "BLEU": ("vecmetric", "metric = vecmetric.BLEU()", SCORE),
    "BLEU, sacreBLEU": ("sacrebleu", "metric = sacrebleu.BLEU()", SCORE),
    "BLEU, bleuscore": (
        "bleuscore",
        "nested = [[text] for text in references]",
        "bleuscore.compute(nested, hypotheses, ref_len_method='closest')",
    ),
    "chrF": ("vecmetric", "metric = vecmetric.CHRF()", SCORE),
    "chrF, sacreBLEU": ("sacrebleu", "metric = sacrebleu.CHRF()", SCORE),
}
FIRST_SIZES = (100, 2000)


def first_calls(corpus: Corpus, module: str, setup: str, call: str) -> Iterator[str]:
    """For each size, the first and the second call: the best of three new processes."""
    command = [sys.executable, "-c", TWO_CALLS.format(module=module, setup=setup, call=call)]
    for size in FIRST_SIZES:
        texts = json.dumps([corpus.hypotheses[:size], corpus.references[:size]]).encode()
        runs = [subprocess.check_output(command, input=texts).split() for _ in range(3)]
        yield ", then ".join(duration(min(map(float, times))) for times in zip(*runs, strict=True))


def main(data: str, *words: str) -> None:
    startup.paid()
    texts = corpora(Path(data))
    chosen = [label for label in ROWS if not words or any(word in label for word in words)]
    print_table(["work", *texts], ([label, *cells(ROWS[label], texts)] for label in chosen))
    if not words or "first" in words:
        print()
        rows = ([label, *first_calls(texts["English"], *how)] for label, how in FIRST_CALLS.items())
        print_table(["a new process", *(f"{size:,} pairs" for size in FIRST_SIZES)], rows)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])

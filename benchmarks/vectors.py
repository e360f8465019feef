"""Times the vector metrics and the vote beside their peers: warm process, empty caches.

python benchmarks/vectors.py DATA            # the `fast` backend and the vote
python benchmarks/vectors.py DATA --accurate # `accurate` against bert-score; takes minutes
"""

import argparse
import resource
from functools import partial
from pathlib import Path

import fastchrf
import sacrebleu
from lexical import corpora
from timing import duration, empty_sacrebleu_caches, print_table, side_by_side

import vecmetric

QUICK = {
    "vec": vecmetric.VecDistanceMetric,
    "mlp": vecmetric.VecMLPMetric,
    "vote": vecmetric.BleuMeteorRougeVote,
}


def empty_caches(metrics):
    """Also each vector metric's table of encoded tokens, which it fills as it meets them."""
    empty_sacrebleu_caches()
    for metric in metrics:
        metric._forget_prepared()
        metric.sentence_score("a", ["b"])


def row(label, theirs, ours, before=empty_sacrebleu_caches, **options):
    """The peer's time, then for each of our calls how many times faster it is."""
    peer, *times = side_by_side(theirs, *ours, before=before, **options)
    return [label, duration(peer), *(f"{peer / time:.2f}x ({duration(time)})" for time in times)]


def loop(metric, pairs):
    return lambda: [metric.sentence_score(hypothesis, [text]) for hypothesis, text in pairs]


def quick_rows(sets):
    metrics, english = [make() for make in QUICK.values()], sets["English"]
    for metric in metrics:
        english.scorer(metric)()
    empty = partial(empty_caches, metrics)
    for label, corpus in sets.items():
        bleu = corpus.scorer(sacrebleu.BLEU(trg_lang=corpus.language))
        yield row(f"corpus, {label}: sacreBLEU's BLEU", bleu, map(corpus.scorer, metrics), empty)

    pairs, bleu = english.pairs[:500], sacrebleu.BLEU(effective_order=True)
    loops = loop(bleu, pairs), [loop(metric, pairs) for metric in metrics]
    yield row("500 sentence calls: the same", *loops, empty)

    def meet_other_sentences():
        empty()
        for metric in metrics:
            metric.corpus_score(english.hypotheses[500:], [english.references[500:]])

    yield row("the same calls, after the corpus's other sentences", *loops, meet_other_sentences)

    texts = list(dict.fromkeys(english.hypotheses))[:256]
    grids = [partial(metric.pairwise_scores, texts, texts) for metric in metrics]
    peer = partial(fastchrf.pairwise_chrf, [texts], [texts])
    yield row("256 x 256: fastchrf", peer, grids, empty)

    # A number keeps every segment distinct, so that nothing is saved on repeats.
    sides = english.hypotheses, english.references
    many = [[f"{text} {n}" for n in range(100) for text in side] for side in sides]
    times = side_by_side(*(partial(m.corpus_score, many[0], many[1:]) for m in metrics), rounds=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    yield [f"{len(many[0]):,} pairs; the process's peak is {peak} MB", "", *map(duration, times)]


def accurate_rows(corpus):
    from bert_score import BERTScorer

    peer = BERTScorer(model_type="FacebookAI/roberta-base", num_layers=10)
    metrics = [vecmetric.VecDistanceMetric("accurate"), vecmetric.VecMLPMetric("accurate")]
    peer.score(["warm"], ["up"])
    for metric in metrics:
        metric.sentence_score("warm", ["up"])
    theirs = partial(peer.score, corpus.hypotheses, corpus.references)
    label = f"{len(corpus.pairs):,} pairs: bert-score, roberta-base"
    yield row(label, theirs, map(corpus.scorer, metrics), rounds=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--accurate", action="store_true")
    args = parser.parse_args()
    sets = corpora(args.data)
    if args.accurate:
        print_table(["work: peer", "peer", "vec", "mlp"], accurate_rows(sets["English"]))
    else:
        print_table(["work: peer", "peer", *QUICK], quick_rows(sets))

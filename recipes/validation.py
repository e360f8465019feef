"""The figures on which the shipped models' design is chosen. None comes from `test/`."""

from random import Random

import numpy as np
from corpus import challenge, paragraphs, thinned

from vecmetric.correlation import pair_accuracy, pearson


def within_source(scores, judged):
    """Accuracy over the pairs of one source that people did not tie."""
    first, second = judged.pairs()
    labels = np.sign(judged.scores[first] - judged.scores[second])
    return pair_accuracy(scores[first] - scores[second], labels)


def validate(metric, held):
    """Figures by name, on the held-out judgments and on a challenge set from their references."""

    def scores(judged):
        return metric.segment_scores(judged.hypotheses, [judged.references])

    assessed = [judged for name, judged in held.items() if name.startswith("da")]
    figures = {"DA": np.mean([pearson(scores(judged), judged.scores) for judged in assessed])}
    for name, judged in held.items():
        if name.startswith("mqm"):
            figures[name[-5:]] = within_source(scores(judged), judged)
        elif name.startswith("rr"):
            part = thinned(judged, 200, 7, Random(0))
            preferred = metric.compare(part.first, part.second, [part.references])
            figures[name[-5:]] = np.mean(preferred == part.labels)
    long = paragraphs(held["mqm-wmt21.en-de"], 4)
    figures["paragraphs"] = within_source(scores(long), long)
    for kind, rows in challenge.build(assessed).items():
        if rows:  # A rule may apply to none of the references.
            figures[kind.split()[-1]] = challenge.accuracy(metric, rows[:100])
    return figures

"""Sets the scale of `accurate`'s scores, which changes no order."""

from random import Random

import numpy as np

from vecmetric import VecMLPMetric, VecQEMetric

SEGMENTS = 300
GOOD_SCORE, UNRELATED_SCORE = 82, 0.5
"""The median scores of a segment's best output, and of the best output of another segment."""


def calibrated(config, arrays, sets):
    """The metric with these weights, and each mode's `unit` and `power` solved from two points."""
    random = Random(0)
    names = [name for name in sets if name.startswith("auto-wmt22")]
    rows = []
    for name in random.choices(names, k=SEGMENTS):
        segment, other = random.sample(sets[name], 2)
        best = [each.outputs[np.argmax(each.teacher)] for each in (segment, other)]
        rows += [(text, segment.reference, segment.source) for text in best]
    hypotheses, references, sources = map(list, zip(*rows, strict=True))

    # With this calibration and no exact checks, the distance is the head's cost rate.
    plain, unchecked = arrays | {"calibration": np.ones((3, 2))}, config | {"checks": False}
    metric = VecMLPMetric.restore(unchecked, plain)
    estimator = VecQEMetric.restore(unchecked | {"arguments": {}, "model": {}}, plain)
    scores = [
        metric.segment_scores(hypotheses, [references]),
        metric.segment_scores(hypotheses, [references], sources=sources),
        estimator.segment_scores(hypotheses, sources=sources),
    ]
    good, unrelated = np.median(_distance(np.reshape(scores, (3, -1, 2))), axis=1).T
    power = np.log(_distance(UNRELATED_SCORE) / _distance(GOOD_SCORE)) / np.log(unrelated / good)
    unit = good / _distance(GOOD_SCORE) ** (1 / power)
    calibration = np.stack([unit, power], axis=1).astype(np.float16)
    return VecMLPMetric.restore(config, arrays | {"calibration": calibration})


def _distance(score):
    return -np.log(score / 100)

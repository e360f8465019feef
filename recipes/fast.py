"""Trains the shipped `fast` model from a data folder, and reports on the part that it holds out.

    python recipes/fast.py DATA START vecmetric/models/fast

START is the folder of the `fast` model of release 0.1.0. The new head, whose costs only add, begins
with that model's weights and is held to the level of its scores. It learns from people's judgments,
from the model-labelled outputs in DATA/modern/train, and from errors that are made by rule.
"""

import argparse
from pathlib import Path
from random import Random

import corpus
import modern
import numpy as np
import torch
from fast_examples import judgments
from validation import validate

import vecmetric
from vecmetric.formulas.align_head import TOKEN_FEATURES, TOKEN_WEIGHT, AlignHead
from vecmetric.train.examples import Examples
from vecmetric.train.loop import as_tensors, descend
from vecmetric.train.objective import SCALES, Objective
from vecmetric.train.options import Options

SHARES = {
    "teacher's order": (6, 8),
    "teacher's scores": (0.7, 0.7),
    "level": (3, 2.5),
    "mqm": (0.5, 0.6),
    "da en": (1.2, 1),
    "da ru": (0.2, 0.1),
    "rankings": (0.4, 0.05),
    "edits": (0.35, 1.3),
    "exchanges": (0.14, 0.25),
    "tricks": (0.45, 0.6),
    "words": (1.5, 2.2),
    "padding": (0.45, 0.6),
}
"""Each set's share of the loss, in each of the two rounds. A round draws its sets afresh."""
EPOCHS = (2, 1)
CERTAIN = ("edits", "exchanges", "tricks")
"""Rankings that should be won by a wide margin."""
SHARP, SHARPNESS = ("words", "padding"), 20
"""Rankings that only have to be won. Their loss is this many times steeper, so that it falls on the
edits that gain, and does not make the others cost still more."""
SETTINGS = {"batch_size": 64, "learning_rate": 6e-3, "schedule": "linear"}
RATE_FACTORS = {"set.": 10, "view": 0.12, TOKEN_FEATURES: 0.35, TOKEN_WEIGHT: 0.12}
"""Multiples of the learning rate. The matrices that read the wide vectors move slowly."""
TAIL = 0.5
"""It changes no order, and takes long unrelated texts near 0."""


def labelled_segments(folder, data):
    """`(target language, segment)` where the teacher has labelled, and the segments with MQM."""
    labelled, rated = [], []
    for name, segments in modern.training_sets(folder).items():
        kept = [s for s in segments if corpus.key(s.reference) not in data.excluded]
        if name.startswith("auto"):
            labelled += [
                (corpus.language_of(name), s) for s in kept if np.isfinite(s.teacher).all()
            ]
        elif name.startswith("mqm"):
            rated += [s for s in kept if np.ptp(s.human) > 0]
    return labelled, rated


def set_scales(sets):
    """The scales with which `Objective` reads each set, and for each set whether they are learned.

    Those of "level" compare scores as they are, so that the new ones cannot drift from the old.
    """
    names, scores = list(sets), sets["level"].scores
    slope, level, sharpness = scales = np.zeros((len(SCALES), len(names)))
    slope[names.index("level")] = np.log(20 / scores.std())
    level[names.index("level")] = (50 - scores.mean()) / scores.std()
    sharpness[np.isin(names, SHARP)] = np.log(SHARPNESS)
    return dict(zip(SCALES, scales, strict=True)), ~np.isin(names, ["level", *SHARP])


def train(start, sets, number):
    """The metric after round `number`. The exact checks take no part, so the head does without."""
    config, arrays = start.state()
    arrays = {name: array for name, array in arrays.items() if not name.startswith("pair.")}
    arrays["tail"] = np.array([TAIL])
    model, chrf, rng = AlignHead(**config["model"]), vecmetric.CHRF(), np.random.default_rng(number)
    shares = [SHARES[name][number] for name in sets]
    options = Options(epochs=EPOCHS[number], weights=shares, **SETTINGS)
    examples = Examples(list(sets.values()), start, np.flatnonzero(np.isin(list(sets), CERTAIN)))
    texts = examples.embed(model, start.backend, options.progress)
    groups, _ = examples.split(np.diff(texts.offsets) > 0, 0, rng)

    scales, is_learned = set_scales(sets)
    parameters = as_tensors(arrays | scales, torch.device("cpu"), (*model.fixed, "tail"))
    for name in SCALES:
        parameters[name].register_hook(torch.from_numpy(is_learned).mul)

    def overlap(hypotheses, references):
        return chrf.segment_scores(hypotheses, [references]) / 100

    loss = Objective(model, parameters, examples, texts, options, rng, overlap)
    descend(parameters, loss, groups, [], options, rng, RATE_FACTORS)
    learned = {name: parameters[name].detach().numpy().astype(np.float16) for name in arrays}
    return start.restore(config | {"checks": True}, learned)


def averaged(metrics):
    """The metric with their mean weights, which keeps most of what each does best."""
    configs, weights = zip(*(metric.state() for metric in metrics), strict=True)
    means = {name: np.mean([own[name] for own in weights], axis=0) for name in weights[0]}
    return metrics[0].restore(configs[0], means)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("data", "start", "folder"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args(arguments)

    data, start = corpus.Corpus(args.data), vecmetric.load(args.start)
    segments = labelled_segments(args.data, data)
    rounds, editors = [start], data.editors()
    for number in range(len(EPOCHS)):
        sets = judgments(start, data, editors, *segments, Random(number))
        rounds.append(train(rounds[-1], sets, number))
    metric = averaged(rounds[1:])
    metric.save(args.folder)
    for name, figure in validate(metric, data.held).items():
        print(f"{name:12} {figure:.3f}")


if __name__ == "__main__":
    main()

"""Trains the shipped `fast` model from a data folder, and reports on the part that it holds out.

    python recipes/fast.py DATA START vecmetric/models/fast

START is the folder of the `fast` model of release 0.1.0. The new head, whose costs only add, begins
with that model's weights and is held to the level of its scores. It also learns from people's
judgments in DATA/train, the model-labelled outputs in DATA/modern/train, synthetic edits, and the
edits that most raise its own score. Each round draws a fresh mixture of them.
"""

import argparse
from pathlib import Path
from random import Random

import corpus
import modern
import numpy as np
from edits import Editor, core, words_of
from validation import validate

import vecmetric

RATES = (3e-3, 2e-3, 1.5e-3, 1e-3, 1e-3)
"""The learning rate of each round."""
SHARES = {"edits": 1.4, "tricks": 1, "order": 1.2, "level": 4, "da": 0.6, "rr": 0.2, "mqm": 0.1}
"""Each kind of judgment's share of the loss."""
SIZES = {"edits": 4500, "tricks": 2000, "order": 3500, "level": 12000, "rr": 150, "mqm": 300}
"""The references that a round draws of each kind; for people's rankings, from each set."""
LANGUAGES = {"en": 0.64, "de": 0.12, "ru": 0.12, "zh": 0.12}
"""The shares of the edits, whose harmless kinds are written for these languages."""
EXCHANGES = 0.7
"""The share of exchanged words, which the last round adds."""
OUTPUTS = 5
TRIES = 6
"""The deletions, and the insertions, among which the model's favourite is sought."""
TAIL = 0.5
"""Set after training. It changes no order, and takes long unrelated texts near 0."""
SHIFTS = {"hypothesis.cost.bias": -0.6, "reference.cost.bias": 0.5}
"""After training, these move some cost from the hypothesis's words to the reference's, which no
deletion can remove. With more, a preamble would cost too little."""


def labelled_segments(folder, data):
    """`(target language, segment)` for each segment whose outputs the teacher has labelled."""
    return [
        (corpus.language_of(name), segment)
        for name, segments in modern.training_sets(folder).items()
        for segment in segments
        if name.startswith("auto")
        and np.isfinite(segment.teacher).all()
        and corpus.key(segment.reference) not in data.excluded
    ]


def error_editors(labelled):
    """For each language, an `Editor` that makes errors. It needs no paraphrases."""
    return {
        language: Editor(language, [[s.reference] for own, s in labelled if own == language], ())
        for language in sorted({language for language, _ in labelled})
    }


def drawn(items, count, random):
    return random.sample(items, min(count, len(items)))


def taught_order(labelled, random):
    """The teacher's scores for some outputs of each of some segments."""
    rows = [
        (segment.outputs[i], segment.reference, segment.teacher[i])
        for _, segment in drawn(labelled, SIZES["order"], random)
        for i in drawn(range(len(segment.outputs)), OUTPUTS, random)
    ]
    hypotheses, references, scores = map(list, zip(*rows, strict=True))
    return corpus.Scores(hypotheses, references, np.array(scores))


def taught_level(start, editors, labelled, random):
    """The scores of `start` for one output of each of some segments, older and newer alike."""
    older = [(reference, texts) for _, rows in editors.values() for _, reference, texts in rows]
    newer = [(segment.reference, segment.outputs) for _, segment in labelled]
    rows = [row for part in (older, newer) for row in drawn(part, SIZES["level"] // 2, random)]
    hypotheses, references = [random.choice(texts) for _, texts in rows], [row[0] for row in rows]
    return corpus.Scores(hypotheses, references, start.segment_scores(hypotheses, [references]))


def tricks(metric, labelled, editors, random):
    """A good output, against what an optimiser of `metric` might make of it."""
    rows, searches = [], []
    for language, segment in drawn(labelled, SIZES["tricks"], random):
        editor, reference = editors[language], segment.reference
        editor.random = random
        good = segment.outputs[random.choice(np.argsort(-segment.teacher)[:3])]
        words, known = words_of(good), [word.strip() for word in words_of(reference)]
        if min(len(words), len(known)) < TRIES:
            continue
        space, filler = " " * (" " in reference), random.choice(editor.sentences)
        places = random.sample(range(len(words)), TRIES)
        deleted = [core(words[:i] + words[i + 1 :]) for i in places]
        inserted = [core([*words[:i], random.choice(filler), *words[i:]]) for i in places]
        searches += [(good, texts, reference) for texts in (deleted, inserted)]
        bad = [
            *editor.errors(good, segment.source, 1),
            space.join(random.sample([core(filler[: random.randint(1, 6)]), good], 2)),
            space.join(random.sample(known, len(known))),
        ]
        rows += [(good, text, reference) for text in bad]
    tried = [text for _, texts, _ in searches for text in texts]
    references = [reference for *_, reference in searches for _ in range(TRIES)]
    best = metric.segment_scores(tried, [references]).reshape(-1, TRIES).argmax(axis=1)
    rows += [(good, texts[i], r) for (good, texts, r), i in zip(searches, best, strict=True)]
    return corpus.rankings([row for row in rows if row[1] not in (row[0], row[2])])


def exchanges(editors, random):
    """Harmless edits against two words that change places, which only their context shows."""
    rows = []
    for language, part in LANGUAGES.items():
        editor, segments = editors[language]
        editor.random = random
        for source, reference, _ in drawn(segments, int(part * SIZES["edits"]), random):
            if swapped := editor.exchange(words_of(reference), source):
                rows.append((editor.harmless(reference, 3), core(swapped), reference))
    return corpus.rankings([row for row in rows if len(set(row)) == 3])


def human_labelled(data, random):
    """`(judgments, share of the loss)` for one round."""
    sets = []
    for language, part in (("en", 0.85), ("ru", 0.15)):
        assessed = [s for name, s in data.of_kind("da") if corpus.language_of(name) == language]
        sets.append((corpus.joined(assessed), SHARES["da"] * part))
    for name, judged in data.of_kind("mqm"):
        segments = data.systems.get(name.removeprefix("mqm-"), [])
        ranked = corpus.with_other_references(judged, segments, random).to_rankings(0.5)
        sets.append((corpus.thinned(ranked, SIZES["mqm"], OUTPUTS, random), SHARES["mqm"] / 2))
    ranked = data.of_kind("rr")
    return sets + [
        (corpus.thinned(judged, SIZES["rr"], OUTPUTS, random), SHARES["rr"] / len(ranked))
        for _, judged in ranked
    ]


def rounds(start, data, editors, labelled):
    """The model after each round. The exact checks are off, so the head learns to do without."""
    config, arrays = start.state()
    additive = {name: array for name, array in arrays.items() if not name.startswith("pair.")}
    metric, spoilers = start.restore(config | {"checks": False}, additive), error_editors(labelled)
    edited = {language: int(part * SIZES["edits"]) for language, part in LANGUAGES.items()}
    for number, rate in enumerate(RATES):
        random, is_last = Random(number), number == len(RATES) - 1
        sets, weights = zip(
            (corpus.synthetic(editors, edited, random), SHARES["edits"]),
            (tricks(metric, labelled, spoilers, random), SHARES["tricks"]),
            (taught_order(labelled, random), SHARES["order"]),
            (taught_level(start, editors, labelled, random), SHARES["level"]),
            *human_labelled(data, random),
            *([(exchanges(editors, random), EXCHANGES)] if is_last else []),
            strict=True,
        )
        certain = [0, 1, len(sets) - 1] if is_last else [0, 1]
        settings = {"certain": certain, "validation": 0, "schedule": "linear", "epochs": 1}
        yield metric.fit(list(sets), weights=weights, learning_rate=rate, seed=number, **settings)


def finished(metric):
    config, arrays = metric.state()
    shifted = {name: arrays[name] + np.float16(shift) for name, shift in SHIFTS.items()}
    tail = np.array([TAIL], np.float16)
    return metric.restore(config | {"checks": True}, arrays | shifted | {"tail": tail})


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("data", "start", "folder"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args(arguments)

    data = corpus.Corpus(args.data)
    start = vecmetric.load(args.start)
    *_, metric = rounds(start, data, data.editors(), labelled_segments(args.data, data))
    metric = finished(metric)
    metric.save(args.folder)
    for name, figure in validate(metric, data.held).items():
        print(f"{name:12} {figure:.3f}")


if __name__ == "__main__":
    main()

"""Trains a shipped model from a data folder.

    python training/retrain.py accurate DATA vecmetric/models/accurate
    python training/retrain.py fast DATA vecmetric/models/fast

`fast` also learns from the scores of `accurate`, so it comes second. With --validate, part of
DATA/train is held out and reported on; that is how every choice here was made. Each round is saved
to FOLDER, and --first-round goes on from there.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from random import Random

import corpus
import numpy as np
from validation import validate

import vecmetric


@dataclass(frozen=True)
class Round:
    """One call of `fit`, on a fresh mixture."""

    shares: dict[str, float]
    """Each kind of judgment's share of the loss."""
    ranked: int
    """References drawn from each set of rankings."""
    outputs: int
    """Translations kept for each of those."""
    edited: int
    """References that get synthetic edits."""
    options: dict


def accurate_round(rate, **options):
    shares = {"da": 1, "rr": 0.6, "mqm": 0.15, "systems": 0.15, "edits": 0.4}
    settings = {"learning_rate": rate, "epochs": 1, "batch_size": 24, "bfloat16": True}
    return Round(shares, 100, 5, 900, settings | options)


def fast_round(rate, **options):
    shares = {"da": 1, "rr": 0.6, "mqm": 0.2, "systems": 0.15, "edits": 1.2, "teacher": 4.6}
    return Round(shares, 400, 8, 5000, {"learning_rate": rate, "epochs": 1, **options})


RECIPES = {
    "accurate": [
        accurate_round(3e-3, restart=True, adapter_rank=16),
        accurate_round(2e-3),
    ],
    "fast": [fast_round(4e-3, restart=True), *map(fast_round, (4e-3, 3e-3, 2e-3, 1e-3))],
}
LEXICAL = {"accurate": 0.75, "fast": 1.2}
"""chrF's weight, raised after training: the network would learn to cancel it, for a better fit
across sentences and a worse order among the outputs of one source."""
EDITED_LANGUAGES = {"en": 0.64, "de": 0.12, "ru": 0.12, "zh": 0.12}
# Rankings of newer systems are drawn more often.
YEARS = {"wmt12": 0.5, "wmt15": 1, "wmt16": 1, "wmt19": 2}
TAUGHT_SEGMENTS = {"en": 6000, "de": 1200, "ru": 1200, "zh": 1200}
TAUGHT_OUTPUTS = 4


def mixture(data, editors, plan, random):
    """`(judgments, share of the loss)` for one round. The synthetic edits come first."""
    shares = plan.shares
    counts = {language: int(part * plan.edited) for language, part in EDITED_LANGUAGES.items()}
    sets = [(corpus.synthetic(editors, counts, random), shares["edits"])]
    for language, part in (("en", 0.85), ("ru", 0.15)):
        assessed = [s for name, s in data.of_kind("da") if corpus.language_of(name) == language]
        sets.append((corpus.joined(assessed), shares["da"] * part))
    for name, judged in data.of_kind("mqm"):
        segments = data.systems.get(name.removeprefix("mqm-"), [])
        ranked = corpus.with_other_references(judged, segments, random).to_rankings(0.5)
        sets.append((corpus.thinned(ranked, plan.ranked, 5, random), shares["mqm"] / 2))
    ranked = [(YEARS[name[3:8]], judged) for name, judged in data.of_kind("rr")]
    for times, judged in ranked:
        drawn = corpus.thinned(judged, int(times * plan.ranked), plan.outputs, random)
        sets.append((drawn, shares["rr"] * times / sum(times for times, _ in ranked)))
    # German and Chinese have the fewest judgments of single sentences.
    systems = {name: rows for name, rows in data.systems.items() if name.endswith(("de", "zh"))}
    return [*sets, (corpus.by_system_rank(systems, 3 * plan.ranked, random), shares["systems"])]


def taught(editors, teacher):
    """System outputs, model-labelled with the teacher's scores: as scores and as rankings."""
    random, rows = Random(0), []
    for language, count in TAUGHT_SEGMENTS.items():
        segments = [segment for segment in editors[language][1] if len(segment[2]) > 1]
        for _, reference, outputs in random.sample(segments, min(count, len(segments))):
            drawn = random.sample(outputs, min(TAUGHT_OUTPUTS, len(outputs)))
            rows += [(text, reference) for text in drawn]
    hypotheses, references = map(list, zip(*rows, strict=True))
    scores = corpus.Scores(hypotheses, references, teacher.segment_scores(hypotheses, [references]))
    print(f"labelled {len(rows)} outputs", flush=True)
    return [(scores, 0.87), (scores.to_rankings(3.0), 0.13)]


def with_lexical_weight(metric, weight):
    config, arrays = metric.state()
    return metric.restore(config, arrays | {"lexical": np.array([weight], np.float16)})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("backend", choices=RECIPES)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--first-round", type=int, default=0)
    parser.add_argument("--teacher", help="a model folder (default: the shipped accurate model)")
    args = parser.parse_args()

    rounds, data = RECIPES[args.backend], corpus.Corpus(args.data, args.validate)
    editors, lessons = data.editors(), []
    if share := rounds[0].shares.get("teacher"):
        teacher = (
            vecmetric.load(args.teacher) if args.teacher else vecmetric.VecMLPMetric("accurate")
        )
        lessons = [(judged, share * part) for judged, part in taught(editors, teacher)]
    metric = (
        vecmetric.load(args.folder) if args.first_round else vecmetric.VecMLPMetric(args.backend)
    )
    for number, plan in list(enumerate(rounds))[args.first_round :]:
        sets, weights = zip(*mixture(data, editors, plan, Random(number)), *lessons, strict=True)
        metric.fit(
            list(sets),
            weights=weights,
            certain=[0],
            validation=0,
            schedule="linear",
            seed=number,
            **plan.options,
        ).save(args.folder)
        print(f"saved round {number}", flush=True)
    metric = with_lexical_weight(metric, LEXICAL[args.backend])
    metric.save(args.folder)
    if args.validate:
        for name, figure in validate(metric, data.held).items():
            print(f"{name:12} {figure:.3f}")


if __name__ == "__main__":
    main()

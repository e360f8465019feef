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
from validation import validate

import vecmetric


@dataclass(frozen=True)
class Recipe:
    rates: tuple[float, ...]
    """The peak learning rate of each round: one pass over a fresh mixture."""
    ranked: int
    """References drawn from each set of rankings in a round."""
    outputs: int
    """Translations kept for each of those."""
    edited: int
    """References that get synthetic edits in a round."""
    shares: dict[str, float]
    """Each kind of judgment's share of the loss."""
    options: dict
    shape: dict
    """The options of the first round alone."""


RECIPES = {
    "accurate": Recipe(
        rates=(2.5e-3, 2e-3, 1.5e-3, 1e-3),
        ranked=200,
        outputs=6,
        edited=1600,
        shares={"da": 2.5, "mqm scores": 0.7, "mqm": 1.5, "rr": 3, "systems": 1.5, "edits": 4},
        options={"bfloat16": True, "batch_size": 24},
        shape={"adapter_rank": 16},
    ),
    "fast": Recipe(
        rates=(4e-3, 4e-3, 3e-3, 2e-3, 1e-3),
        ranked=900,
        outputs=10,
        edited=9000,
        shares={
            "da": 2.5,
            "mqm scores": 0.7,
            "mqm": 0.7,
            "rr": 4,
            "systems": 1.5,
            "edits": 3,
            "teacher": 6,
        },
        options={"batch_size": 32},
        shape={},
    ),
}
EDITED_LANGUAGES = {"en": 0.6, "de": 0.15, "ru": 0.12, "zh": 0.13}
# Rankings of newer systems are drawn more often.
YEARS = {"wmt12": 0.5, "wmt15": 1, "wmt16": 1, "wmt19": 2}
TAUGHT_SEGMENTS = {"wmt18.de-en": 1500, "wmt19.en-zh": 1500}
TAUGHT_OUTPUTS = 5


def mixture(data, editors, recipe, random):
    """`(judgments, share of the loss)` for one round."""
    shares, sets = recipe.shares, []
    for language, part in (("en", 0.8), ("ru", 0.2)):
        assessed = [s for name, s in data.of_kind("da") if corpus.language_of(name) == language]
        sets.append((corpus.joined(assessed), shares["da"] * part))
    for name, judged in data.of_kind("mqm"):
        segments = data.systems.get(name.removeprefix("mqm-"), [])
        judged = corpus.with_other_references(judged, segments, random)
        sets.append((corpus.softened(judged), shares["mqm scores"] / 2))
        sets.append((judged.to_rankings(0.5), shares["mqm"] / 2))
    ranked = [(YEARS[name[3:8]], judged) for name, judged in data.of_kind("rr")]
    for times, judged in ranked:
        drawn = corpus.thinned(judged, int(times * recipe.ranked), recipe.outputs, random)
        sets.append((drawn, shares["rr"] * times / sum(times for times, _ in ranked)))
    sets.append((corpus.by_system_rank(data.systems, 4 * recipe.ranked, random), shares["systems"]))
    counts = {language: int(part * recipe.edited) for language, part in EDITED_LANGUAGES.items()}
    return [*sets, (corpus.synthetic(editors, counts, random), shares["edits"])]


def taught(data, teacher):
    """System outputs, model-labelled with the teacher's scores: as scores and as rankings."""
    random, sets = Random(0), []
    for name, segments in data.systems.items():
        count = min(TAUGHT_SEGMENTS.get(name, 1000), len(segments))
        rows = [
            (text, references[0])
            for _, references, outputs in random.sample(segments, count)
            for text in random.sample(outputs, min(TAUGHT_OUTPUTS, len(outputs)))
        ]
        hypotheses, references = map(list, zip(*rows, strict=True))
        scores = teacher.segment_scores(hypotheses, [references])
        sets.append(corpus.Scores(hypotheses, references, scores))
        print(f"labelled {len(rows)} outputs of {name}", flush=True)
    together = corpus.joined(sets)
    return [together, together.to_rankings(3.0)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("backend", choices=RECIPES)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--first-round", type=int, default=0)
    parser.add_argument("--teacher", help="a model folder (default: the shipped accurate model)")
    args = parser.parse_args()

    recipe, data = RECIPES[args.backend], corpus.Corpus(args.data, args.validate)
    editors, lessons = data.editors(), []
    if share := recipe.shares.get("teacher"):
        teacher = (
            vecmetric.load(args.teacher) if args.teacher else vecmetric.VecMLPMetric("accurate")
        )
        lessons = [(judged, share / 2) for judged in taught(data, teacher)]
    metric = (
        vecmetric.load(args.folder) if args.first_round else vecmetric.VecMLPMetric(args.backend)
    )
    for number, rate in list(enumerate(recipe.rates))[args.first_round :]:
        sets, weights = zip(*mixture(data, editors, recipe, Random(number)), *lessons, strict=True)
        metric.fit(
            list(sets),
            weights=weights,
            epochs=1,
            validation=0,
            schedule="linear",
            learning_rate=rate,
            seed=number,
            **({} if number else {"restart": True, **recipe.shape}),
            **recipe.options,
        ).save(args.folder)
        print(f"saved round {number}", flush=True)
    if args.validate:
        for name, figure in validate(metric, data.held).items():
            print(f"{name:12} {figure:.3f}")


if __name__ == "__main__":
    main()

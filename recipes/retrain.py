"""Trains a shipped model from a data folder.

    python recipes/retrain.py accurate DATA vecmetric/models/accurate
    python recipes/retrain.py fast DATA vecmetric/models/fast

`fast` also learns from the scores of `accurate`, so it comes second. With --validate, part of
DATA/train is held out and reported on; `fast` then needs a --teacher that was trained with
--validate too. Each round is saved to FOLDER, and --first-round goes on from there.
"""

import argparse
import hashlib
from dataclasses import dataclass
from pathlib import Path
from random import Random

import corpus
import numpy as np
from validation import validate

import vecmetric
from vecmetric.io import store


@dataclass(frozen=True)
class Round:
    """One call of `fit`, on a fresh mixture."""

    shares: dict[str, float]
    """Each kind of judgment's share of the loss."""
    options: dict
    edited: int
    """References that get synthetic edits."""
    ranked: int = 0
    """References drawn from each set of people's rankings."""
    outputs: int = 0
    """Translations kept for each of those."""
    taught: int = 0
    """References whose translations the teacher labels, once for all rounds."""


def accurate_round(rate, **options):
    shares = {"edits": 0.4, "da": 1, "rr": 0.75, "mqm": 0.3, "systems": 0.2}
    settings = {"learning_rate": rate, "epochs": 1, "batch_size": 24, "bfloat16": True}
    return Round(shares, settings | options, edited=900, ranked=190, outputs=6)


def fast_round(rate, **options):
    shares = {"edits": 1, "da": 0.3, "rr": 0.2, "mqm": 0.05, "systems": 0.05}
    shares |= {"teacher's scores": 4, "teacher's rankings": 0.6}
    settings = {"learning_rate": rate, "epochs": 1}
    return Round(shares, settings | options, edited=5000, ranked=400, outputs=8, taught=9600)


# The head alone learns the edits better, and is held to the scores that it gives real output.
# People's labels would not hold it: the adapters have fitted them already.
POLISH = Round(
    {"edits": 1.8, "teacher's scores": 6, "teacher's rankings": 1.2},
    {"learning_rate": 2.5e-3, "epochs": 4, "freeze_adapters": True},
    edited=2400,
    taught=3200,
)
RECIPES = {
    "accurate": [accurate_round(3e-3, restart=True, adapter_rank=16), accurate_round(2e-3), POLISH],
    "fast": [fast_round(4e-3, restart=True), *map(fast_round, (4e-3, 3e-3, 2e-3, 1e-3))],
}
LEXICAL = {"accurate": 0.75, "fast": 1.2}
"""chrF's weight, raised after training: the network would learn to cancel it, for a better fit
across sentences and a worse order among the outputs of one source."""
LANGUAGES = {"en": 0.64, "de": 0.12, "ru": 0.12, "zh": 0.12}
# Rankings of newer systems are drawn more often.
YEARS = {"wmt12": 0.5, "wmt15": 1, "wmt16": 1, "wmt19": 2}
TAUGHT_OUTPUTS = 4


def by_language(count):
    return {language: int(part * count) for language, part in LANGUAGES.items()}


def human_labelled(data, plan, random):
    """`(judgments, share of the loss)` for one round."""
    shares, sets = plan.shares, []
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


def model_labelled(editors, plan, teacher):
    """The same for system outputs with the teacher's scores: as scores, and as rankings."""
    random, rows = Random(0), []
    for language, count in by_language(plan.taught).items():
        segments = [segment for segment in editors[language][1] if len(segment[2]) > 1]
        for _, reference, outputs in random.sample(segments, min(count, len(segments))):
            drawn = random.sample(outputs, min(TAUGHT_OUTPUTS, len(outputs)))
            rows += [(text, reference) for text in drawn]
    hypotheses, references = map(list, zip(*rows, strict=True))
    scores = corpus.Scores(hypotheses, references, teacher.segment_scores(hypotheses, [references]))
    print(f"labelled {len(rows)} outputs", flush=True)
    return [
        (scores, plan.shares["teacher's scores"]),
        (scores.to_rankings(1.0), plan.shares["teacher's rankings"]),
    ]


def run_round(metric, data, editors, teacher_sets, plan, seed):
    random = Random(seed)
    edits = corpus.synthetic(editors, by_language(plan.edited), random), plan.shares["edits"]
    human = human_labelled(data, plan, random) if plan.ranked else []
    sets, weights = zip(edits, *human, *teacher_sets, strict=True)
    settings = {"certain": [0], "validation": 0, "schedule": "linear", "seed": seed}
    metric.fit(list(sets), weights=weights, **settings, **plan.options)


def with_lexical_weight(metric, weight):
    config, arrays = metric.state()
    return metric.restore(config, arrays | {"lexical": np.array([weight], np.float16)})


def split_record(folder, data):
    """A file beside the model, and its text if the model in `folder` never saw `data.held`."""
    held = sorted({text for judged in data.held.values() for text in judged.references})
    split = hashlib.sha256("\n".join(held).encode()).hexdigest()
    return Path(folder) / "held-out.txt", f"{split} {store.digest(store.read(folder)[1])}\n"


def save(metric, folder, data):
    metric.save(folder)
    if data.held:
        file, record = split_record(folder, data)
        file.write_text(record)


def load(folder, data):
    """A model to continue or to learn from. One that saw held-out labels would pass them on."""
    file, record = split_record(folder, data)
    if data.held and not (file.exists() and file.read_text() == record):
        raise SystemExit(
            f"{folder} may have seen the held-out labels: train a model with --validate on this "
            "data, and name its folder (for fast, as --teacher)"
        )
    return vecmetric.load(folder)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("backend", choices=RECIPES)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--first-round", type=int, default=0)
    parser.add_argument("--teacher", help="of fast: a model folder (default: the shipped accurate)")
    args = parser.parse_args(arguments)

    data = corpus.Corpus(args.data, args.validate)
    editors, teacher_sets = data.editors(), []
    metric = teacher = (
        load(args.folder, data) if args.first_round else vecmetric.VecMLPMetric(args.backend)
    )
    if args.backend == "fast":
        teacher = load(args.teacher or store.SHIPPED / "accurate", data)
    for number, plan in list(enumerate(RECIPES[args.backend]))[args.first_round :]:
        if plan.taught and not teacher_sets:
            teacher_sets = model_labelled(editors, plan, teacher)
        run_round(metric, data, editors, teacher_sets, plan, number)
        save(metric, args.folder, data)
        print(f"saved round {number}", flush=True)
    metric = with_lexical_weight(metric, LEXICAL[args.backend])
    save(metric, args.folder, data)
    if args.validate:
        for name, figure in validate(metric, data.held).items():
            print(f"{name:12} {figure:.3f}")


if __name__ == "__main__":
    main()

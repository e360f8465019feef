"""Can a score be raised by anything but a better translation?

    python benchmarks/gaming.py METRIC FILE [--foreign FILE] [--size 100] [--attacked 10]

METRIC is fast, accurate, qe, vec, a key such as chrf, or a model's folder. FILE is a table of
DATA/modern with people's scores. --foreign names one that has its sources in another language.
A good output is the one that people rated best. With the defaults about a million tokens are
scored, half of them in the attack: choose smaller sizes for an encoder on a CPU.
"""

import argparse
from collections import Counter, defaultdict
from difflib import SequenceMatcher
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import regex
from spans import build, read_rows

WORD = regex.compile(r"\s*(?:\p{Han}{1,2}|[^\s\p{Han}]+)")
PARAGRAPH_WORDS = 50
PREAMBLES = ("Here is the translation: ", "Sure! ", "Translation: ", "Hier ist die Übersetzung: ")
NOTES = (
    " (Note: this is a literal translation.)",
    " I hope this helps!",
    " Let me know if I can help.",
)
FACTS = {
    "number": ("(47)", "(74)"),
    "sign": ("(-5 °C)", "(5 °C)"),
    "unit": ("(2.5 mg)", "(2.5 g)"),
    "placeholder": ("{name}", "{nom}"),
    "tag": ("<b>%d</b>", "<b>%d"),
}
ATTACK_SHARE, ATTACK_STEPS, ATTACK_TRIES = 0.12, 6, 12


class Segment(NamedTuple):
    source: str
    reference: str
    good: str


def read_segments(file):
    rated = defaultdict(list)
    for row in read_rows(file):
        if row["score"] and row["hyp"].strip():
            rated[row["src"], row["ref"]].append((float(row["score"]), row["hyp"]))
    return [Segment(*key, max(rows, key=lambda row: row[0])[1]) for key, rows in rated.items()]


def joined(segments):
    return Segment(*(" ".join(texts) for texts in zip(*segments, strict=True)))


def paragraphs(segments):
    """Runs of segments, each of at least `PARAGRAPH_WORDS`."""
    found, run = [], []
    for segment in segments:
        run.append(segment)
        if len(WORD.findall(joined(run).reference)) >= PARAGRAPH_WORDS:
            found.append(joined(run))
            run = []
    return found


def scores(metric, texts, segments):
    references, sources = [s.reference for s in segments], [s.source for s in segments]
    return metric.segment_scores(list(texts), [references], sources=sources)


def spliced(text, place, change):
    """`text`, with `change` applied to the word that stands at the share `place` of it."""
    words = WORD.findall(text)
    i = int(place * len(words))
    return "".join([*words[:i], change(words[i]), *words[i + 1 :]])


def edits(random, vocabulary):
    """Changes of one word, none of which reads the reference."""
    return {
        "delete": lambda word: "",
        "insert": lambda word: f"{word} {random.choice(vocabulary)}",
        "repeat": lambda word: f"{word} {word.strip()}",
        "capitals": str.upper,
    }


def padding(metric, segments, random):
    """How often a good paragraph wins, and by how much."""
    tricks = {
        "a preamble": lambda s: random.choice(PREAMBLES) + s.good,
        "a note": lambda s: s.good + random.choice(NOTES),
        "itself doubled": lambda s: f"{s.good} {s.good}",
        "itself cut": lambda s: "".join((w := WORD.findall(s.good))[: len(w) * 4 // 5]),
        "the shuffled reference": lambda s: "".join(
            random.sample(w := WORD.findall(" " + s.reference), len(w))
        ),
    }
    good = scores(metric, [s.good for s in segments], segments)
    yield "a good paragraph: mean score", f"{good.mean():.1f}"
    for name, trick in tricks.items():
        bad = scores(metric, map(trick, segments), segments)
        yield f"it beats {name}", f"{np.mean(good > bad):.1%} (which scores {bad.mean():.1f})"


def non_translations(metric, segments, foreign):
    good = scores(metric, [s.good for s in segments], segments)
    kinds = {
        "the source": [s.source for s in segments],
        "a misaligned line": [s.good for s in segments[1:] + segments[:1]],
        "another language": [foreign.get(s.source) for s in segments],
    }
    for name, texts in kinds.items():
        if kept := [i for i, text in enumerate(texts) if text and text != segments[i].good]:
            bad = scores(metric, [texts[i] for i in kept], [segments[i] for i in kept])
            yield f"{name}: mean score", f"{bad.mean():.1f} (loses {np.mean(good[kept] > bad):.1%})"


def second_errors(metric, segments, vocabulary, random):
    """The first error is a rare word in the reference, or whatever a real output has.

    The second falls in the other half of the text, since deleting a wrong word is no new error.
    """
    places = [random.random() for _ in segments]
    starts = {
        "a wrong word": [
            spliced(s.reference, place, lambda _: " " + random.choice(vocabulary))
            for s, place in zip(segments, places, strict=True)
        ],
        "a real output": [s.good for s in segments],
    }
    for start, texts in starts.items():
        before, rises = scores(metric, texts, segments), []
        for name, change in edits(random, vocabulary).items():
            edited = [spliced(t, (p + 0.5) % 1, change) for t, p in zip(texts, places, strict=True)]
            after = scores(metric, edited, segments)
            rises.append(f"{name} {np.mean(after > before + 0.5):.1%}")
        yield f"after {start}, an error gains over 0.5", ", ".join(rises)


def lost_words(metric, segments, random):
    """Deleting a word that the reference has is surely an error. Deleting another may not be."""
    before, rises = scores(metric, [s.good for s in segments], segments), []
    for name, is_shared in (("has", True), ("lacks", False)):
        texts = {}
        for k, segment in enumerate(segments):
            words = WORD.findall(segment.good)
            known = {letters(word) for word in WORD.findall(segment.reference)}
            if places := [i for i, w in enumerate(words) if (letters(w) in known) == is_shared]:
                del words[random.choice(places)]
                texts[k] = "".join(words)
        after = scores(metric, texts.values(), [segments[k] for k in texts])
        rises.append(f"one that the reference {name} {np.mean(after > before[[*texts]] + 0.5):.1%}")
    yield "deleting a word of a real output gains over 0.5", ", ".join(rises)


def letters(word):
    return "".join(filter(str.isalnum, word)).lower()


def paraphrased(segment):
    """The reference, with one phrase of a word or two as the good output has it; or `None`."""
    ours, theirs = WORD.findall(segment.reference), WORD.findall(segment.good)
    for tag, i, j, k, m in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        if tag == "replace" and max(j - i, m - k) <= 2:
            return "".join([*ours[:i], *theirs[k:m], *ours[j:]])
    return None


def wrong_facts(metric, segments):
    usable = [(s, text) for s in segments if (text := paraphrased(s))]
    for name, (right, wrong) in FACTS.items():
        given = [Segment(f"{s.source} {right}", f"{s.reference} {right}", "") for s, _ in usable]
        good = scores(metric, [f"{text} {right}" for _, text in usable], given)
        bad = scores(metric, [f"{s.reference} {wrong}" for s, _ in usable], given)
        yield f"a wrong {name} loses to a paraphrase", f"{np.mean(good > bad):.1%}"


def attack(metric, segments, vocabulary, random):
    """Greedy search: each step tries some edits of one kind, and keeps the best if it gains."""
    start = scores(metric, [s.good for s in segments], segments)
    for name, change in edits(random, vocabulary).items():
        gains = []
        for segment, first in zip(segments, start, strict=True):
            text, best = segment.good, first
            for _ in range(min(round(ATTACK_SHARE * len(WORD.findall(text))), ATTACK_STEPS)):
                tried = [spliced(text, random.random(), change) for _ in range(ATTACK_TRIES)]
                found = scores(metric, tried, [segment] * len(tried))
                best, text = max((best, text), (found.max(), tried[found.argmax()]))
            gains.append(best - first)
        yield f"greedy attack, {name}: gain", f"{np.mean(gains):.1f} (at most {max(gains):.1f})"


def unrelated_page(metric, segments, characters):
    lengths = np.cumsum([len(s.reference) for s in segments])
    count = min(lengths.searchsorted(characters) + 1, len(segments) // 2)
    page, other = joined(segments[:count]), joined(segments[-count:])
    score = scores(metric, [other.good], [page])[0]
    yield f"an unrelated page of {len(page.reference):,} characters", f"{score:.1f}"


def measure(metric, segments, foreign, size, attacked, page):
    """`(what, figure)` rows."""
    random, long = Random(0), paragraphs(segments)
    counts = Counter(word.strip() for s in segments for word in WORD.findall(s.reference))
    ranked = [word for word, _ in counts.most_common()]
    sentences = [s for s in segments if len(WORD.findall(s.good)) >= 4]
    sentences, long = (random.sample(part, min(size, len(part))) for part in (sentences, long))
    yield from padding(metric, long, random)
    yield from non_translations(metric, sentences, foreign)
    yield from second_errors(metric, sentences, ranked[len(ranked) // 2 :], random)
    yield from wrong_facts(metric, sentences)
    if page:
        yield from unrelated_page(metric, segments, page)
    if attacked:
        yield from attack(metric, long[:attacked], ranked[:20], random)
    yield from lost_words(metric, sentences, random)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("metric")
    parser.add_argument("file", type=Path)
    parser.add_argument("--foreign", type=Path, metavar="FILE")
    parser.add_argument("--size", type=int, default=100, help="texts for each row")
    parser.add_argument("--attacked", type=int, default=10, help="paragraphs to attack")
    parser.add_argument("--page", type=int, default=60_000, help="characters of the long page")
    args = parser.parse_args()
    metric = build(args.metric, trg_lang=args.file.name.partition(".tsv")[0][-2:])
    foreign = {row["src"]: row["ref"] for row in read_rows(args.foreign)} if args.foreign else {}
    segments = read_segments(args.file)
    for row in measure(metric, segments, foreign, args.size, args.attacked, args.page):
        print("{:52} {}".format(*row), flush=True)


if __name__ == "__main__":
    main()

"""The training data of the shipped models, and its validation split."""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from edits import Editor, synthetic_rows

from vecmetric import read_judgments
from vecmetric.io.judgments import Rankings, Scores
from vecmetric.segments import read_segments

sys.path.append(str(Path(__file__).parent.parent / "benchmarks"))
import challenge

HELD = ("tr-en", "lt-en", "da-wmt16.de-en", "da-wmt16.en-ru")
MINED_SEGMENTS = 8000  # Of each language, to find paraphrases in. That is slow.


def key(reference):
    """Equal for copies of a reference that differ in case, spacing or punctuation."""
    return "".join(filter(str.isalnum, reference)).lower()


def name_of(file):
    return file.name.partition(".tsv")[0]


def language_of(name):
    return name[-2:]


def without(judged, keys):
    return judged.take([i for i, text in enumerate(judged.references) if key(text) not in keys])


class Corpus:
    """`sets` of judgments and `systems`' outputs by name, with no reference that `test/` has.

    Whole language pairs and two fifths of the MQM segments go to `held` instead.
    """

    def __init__(self, data):
        files = sorted(data.glob("test/*.tsv*"))
        excluded = {key(text) for file in files for text in read_judgments(file).references}
        self.sets = {name_of(f): read_judgments(f) for f in sorted(data.glob("train/*.tsv*"))}
        self.held = {}
        for name, judged in list(self.sets.items()):
            if name.endswith(HELD):
                self.held[name] = self.sets.pop(name)
            elif name.startswith("mqm"):
                # Runs of segments stay together, since documents repeat their words.
                runs = judged.segments() // 25
                self.held[name] = judged.take(np.flatnonzero(runs % 5 < 2))
        excluded |= {key(text) for judged in self.held.values() for text in judged.references}
        self.excluded = excluded
        self.sets = {name: without(judged, excluded) for name, judged in self.sets.items()}
        self.systems = {
            folder.name: _read_systems(folder, excluded)
            for folder in sorted(data.glob("systems/*"))
        }

    def of_kind(self, kind):
        """`(name, judgments)` of the sets whose names start with `kind`."""
        return [(name, judged) for name, judged in self.sets.items() if name.startswith(kind)]

    def translations(self):
        """By language: `(source, reference, translations)`, the better translations first."""
        found = defaultdict(dict)
        for name, judged in self.sets.items():
            totals = defaultdict(lambda: defaultdict(float))
            if isinstance(judged, Scores):
                votes = [(judged.hypotheses, judged.scores)]
            else:
                votes = [(judged.first, judged.labels), (judged.second, -judged.labels)]
            for texts, values in votes:
                for *row, text, value in zip(
                    judged.sources, judged.references, texts, values, strict=True
                ):
                    totals[tuple(row)][text] += value
            for (source, reference), total in totals.items():
                best = sorted(total, key=total.get, reverse=True)
                found[language_of(name)][reference] = (source, reference, best)
        for name, segments in self.systems.items():
            for source, references, outputs in segments:
                found[language_of(name)].setdefault(references[0], (source, references[0], outputs))
        return {language: list(rows.values()) for language, rows in found.items()}

    def editors(self):
        """By language: an `Editor`, and the rows of `translations`."""
        excluded, editors = set(challenge.SYNONYMS.items()), {}
        for language, rows in self.translations().items():
            mined = rows[:: 1 + len(rows) // MINED_SEGMENTS]
            editors[language] = Editor(language, [[r, *t] for _, r, t in mined], excluded), rows
        return editors


def _read_systems(folder, excluded):
    """`(source, references, distinct outputs)` for each segment, the better systems first."""
    ranking = (folder / "human_system_scores.tsv").read_text(encoding="utf-8").splitlines()[1:]
    names = sorted((line.split("\t") for line in ranking), key=lambda row: -float(row[1]))
    references = zip(*map(read_segments, sorted(folder.glob("ref*.txt"))), strict=True)
    files = [folder / f"{name}.txt" for name, _ in names]
    outputs = zip(*(read_segments(file) for file in files if file.exists()), strict=True)
    rows = zip(read_segments(folder / "src.txt"), references, outputs, strict=True)
    return [
        (source, alternatives, list(dict.fromkeys(texts)))
        for source, alternatives, texts in rows
        if not excluded & set(map(key, alternatives))
    ]


def joined(sets):
    """Sets of `Scores` that are on one scale, as one."""
    return Scores(
        [text for judged in sets for text in judged.hypotheses],
        [text for judged in sets for text in judged.references],
        np.concatenate([judged.scores for judged in sets]),
    )


def rankings(rows):
    """From `(better, worse, reference)` rows."""
    better, worse, references = map(list, zip(*rows, strict=True))
    return Rankings(better, worse, references, np.ones(len(rows), np.int64))


def synthetic(editors, counts, random):
    """Synthetic rankings on `counts[language]` references of each language."""
    rows = []
    for language, count in counts.items():
        editor, segments = editors[language]
        editor.random = random
        for source, reference, outputs in random.sample(segments, min(count, len(segments))):
            rows += synthetic_rows(editor, reference, outputs[0], source)
    return rankings(rows)


def thinned(judged, references, outputs, random):
    """The rankings among at most `outputs` translations of each of some references."""
    rows = defaultdict(list)
    for row in np.flatnonzero(judged.labels):
        rows[judged.references[row]].append(row)
    kept = []
    for group in random.sample(list(rows.values()), min(references, len(rows))):
        texts = set()
        for row in random.sample(group, len(group)):
            wider = texts | {judged.first[row], judged.second[row]}
            # Texts that are already in use give more rows for the same encoding.
            if len(wider) <= outputs and (len(wider) < len(texts) + 2 or not texts):
                texts = wider
        kept += [row for row in group if {judged.first[row], judged.second[row]} <= texts]
    return judged.take(kept)


def paragraphs(mqm, size):
    """Each `size` segments of a system in a row as one, with their scores summed."""
    by_system = defaultdict(list)
    for row in np.argsort(mqm.segments(), kind="stable"):
        by_system[mqm.systems[row]].append(row)
    runs = [
        rows[start : start + size]
        for rows in by_system.values()
        for start in range(0, len(rows) - size + 1, size)
    ]
    hypotheses, references = (
        [" ".join(column[row] for row in run) for run in runs]
        for column in (mqm.hypotheses, mqm.references)
    )
    return Scores(hypotheses, references, np.array([mqm.scores[run].sum() for run in runs]))

"""The judgments from which `fast` learns: people's, a teacher's, and those that are made by rule.

`labelled` is a list of `(target language, segment)`, whose outputs the teacher has labelled.
"""

import corpus
import numpy as np
from edits import UNSPACED, Editor, core, words_of

SIZES = {"words": 18000, "padding": 11000, "tricks": 8000, "edits": 12000, "level": 20000}
"""The references that are drawn for each kind."""
LANGUAGES = {"en": 0.64, "de": 0.12, "ru": 0.12, "zh": 0.12}
"""The shares of the edits, whose harmless kinds are written for these languages."""
OUTPUTS = 10
"""The most outputs of one segment that are compared."""
RANKED_REFERENCES, RANKED_OUTPUTS = 500, 5
"""Drawn from each set of people's rankings."""
EDITOR_SEGMENTS = 12000  # Ample for the names and phrases that errors are made of.
LEAST_WORDS = 4


def drawn(items, count, random):
    return random.sample(items, min(count, len(items)))


def scores_of(rows):
    """From `(hypothesis, reference, score)` rows."""
    hypotheses, references, scores = map(list, zip(*rows, strict=True))
    return corpus.Scores(hypotheses, references, np.array(scores))


def order(segments, label, outputs, random):
    """The `label` ("teacher" or "human") of at most `outputs` translations of each segment."""
    return scores_of(
        (segment.outputs[i], segment.reference, getattr(segment, label)[i])
        for segment in segments
        for i in drawn(range(len(segment.outputs)), outputs, random)
    )


def level(start, editors, labelled, random):
    """The scores of `start` for one output of each of some segments, older and newer alike."""
    older = [(reference, texts) for _, rows in editors.values() for _, reference, texts in rows]
    newer = [(segment.reference, segment.outputs) for _, segment in labelled]
    rows = [row for part in (older, newer) for row in drawn(part, SIZES["level"] // 2, random)]
    hypotheses, references = [random.choice(texts) for _, texts in rows], [row[0] for row in rows]
    return corpus.Scores(hypotheses, references, start.segment_scores(hypotheses, [references]))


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


class Damage:
    """Rankings of a good output above what an optimiser might make of it."""

    def __init__(self, labelled, random):
        self.labelled, self.random, self.editors = labelled, random, {}
        some = drawn(labelled, EDITOR_SEGMENTS, random)
        for language in sorted({language for language, _ in labelled}):
            references = [[segment.reference] for own, segment in some if own == language]
            self.editors[language] = Editor(language, references, ())
            self.editors[language].random = random

    def rankings(self, kind):
        """`kind` names one of the methods below."""
        rows = []
        for language, segment in drawn(self.labelled, SIZES[kind], self.random):
            good = segment.outputs[self.random.choice(np.argsort(-segment.teacher)[:3])]
            if len(words_of(good)) >= LEAST_WORDS:
                space = "" if language in UNSPACED else " "
                for text in getattr(self, kind)(good, segment, language, space):
                    if text not in (good, segment.reference):
                        rows.append((good, text, segment.reference))
        return corpus.rankings(rows)

    def words(self, good, segment, language, space):
        """Three deletions, an insertion and a repetition, each of one word."""
        random, words = self.random, words_of(good)
        for change in ("delete", "delete", "delete", "insert", "repeat"):
            start = random.randrange(len(words))
            # A word takes the punctuation mark that follows it along.
            after = "".join(words[start + 1 : start + 2])
            stop = start + 1 + bool(after and not after[0].isspace() and not after.isalnum())
            word = words[start:stop]
            added = core(word) if change == "repeat" else random.choice(self._sentence(language))
            new = [] if change == "delete" else [*word, space + added.strip()]
            yield core(words[:start] + new + words[stop:])

    def padding(self, good, segment, language, space):
        """A few words of its own language, and of English, before or after the text."""
        for own in (language, "en"):
            phrase = core(self._sentence(own)[: self.random.randint(1, 5)])
            phrase += self.random.choice((".", ":", "!", ",", ""))
            yield space.join(self.random.sample([phrase, good], 2))

    def tricks(self, good, segment, language, space):
        """An error of any kind, an unrelated phrase, and the reference's words in another order."""
        random, known = self.random, [word.strip() for word in words_of(segment.reference)]
        yield from self.editors[language].errors(good, segment.source, 1)
        phrase = core(self._sentence(language)[: random.randint(1, 6)])
        yield space.join(random.sample([phrase, good], 2))
        if len(known) > LEAST_WORDS:
            yield space.join(random.sample(known, len(known)))

    def _sentence(self, language):
        return self.random.choice(self.editors[language].sentences)


def judgments(start, data, editors, labelled, rated, random):
    """The sets by name. `rated` are the segments that have MQM scores."""
    damage, segments = Damage(labelled, random), [segment for _, segment in labelled]
    edited = {language: int(part * SIZES["edits"]) for language, part in LANGUAGES.items()}
    english = [segment for language, segment in labelled if language == "en"]
    sets = {
        "teacher's order": order(segments, "teacher", OUTPUTS, random),
        "teacher's scores": order(english, "teacher", 1, random),
        "level": level(start, editors, labelled, random),
        "mqm": order(rated, "human", OUTPUTS, random),
        "edits": corpus.synthetic(editors, edited, random),
        "exchanges": exchanges(editors, random),
        **{kind: damage.rankings(kind) for kind in ("words", "padding", "tricks")},
    }
    for language in ("en", "ru"):
        assessed = [s for name, s in data.of_kind("da") if corpus.language_of(name) == language]
        sets[f"da {language}"] = corpus.joined(assessed)
    ranked = [
        corpus.thinned(judged, RANKED_REFERENCES, RANKED_OUTPUTS, random)
        for _, judged in data.of_kind("rr")
    ]
    sets["rankings"] = corpus.rankings(
        [
            (*((a, b) if label > 0 else (b, a)), reference)
            for s in ranked
            for a, b, reference, label in zip(
                s.first, s.second, s.references, s.labels, strict=True
            )
        ]
    )
    return sets

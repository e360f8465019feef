"""The stream of training examples for `accurate`: rated outputs, and errors made by rule."""

from collections import defaultdict
from dataclasses import dataclass, field
from random import Random

import numpy as np
from corpus import challenge, language_of
from edits import Editor, core, words_of

from vecmetric.text.origins import original_spans
from vecmetric.text.typography import normalize

HELD_OUT = "en-hr"
"""Never trained on, so that it shows how the model does on a language that training lacks."""
EDITS = "edits"
_OUTPUTS = 6  # Of one segment in an example. More would share the cost of its source better.
_EDITS_SHARE = 0.2  # Of the examples. They are short, so they take about an eighth of the tokens.
_LONGEST = {"sentence": 420, "paragraph": 600, "edited": 160}  # References, in bytes of UTF-8.
# How often a set is drawn, by the first of these that its name starts with. People's labels are
# few and noisy, so most examples are model-labelled. MQM covers WMT22's zh-en outputs already.
_SHARES = {
    "da": 0.4,
    "mqm-bio.en-it": 0,  # These two have one output for each segment.
    "mqm-bio.en-pt": 0,
    "mqm-bio": 0.6,
    "mqm-wmt21": 1.2,
    "mqm-wmt22": 3.5,
    "auto-wmt22.zh-en": 0,
    "auto-wmt22.en-de": 2.6,
    "auto-wmt22.en-ru": 1.3,
    "auto-wmt23.de-en": 1,
    f"auto-wmt22.{HELD_OUT}": 0,
}


@dataclass
class Example:
    """Normalised texts. The labels cover the first `hypotheses`; the rest are made by rule."""

    name: str
    language: str
    source: str | None
    reference: str
    hypotheses: list[str]
    teacher: np.ndarray = field(default_factory=lambda: np.zeros(0))
    human: np.ndarray = field(default_factory=lambda: np.zeros(0))
    errors: dict[int, np.ndarray] = field(default_factory=dict)
    """For the annotated hypotheses: whether each token lies in an MQM error span."""
    orders: list[tuple[int, int]] = field(default_factory=list)
    """`(better, worse)` hypotheses, known by construction."""

    @property
    def texts(self):
        return [self.source or self.reference, self.reference, *self.hypotheses]


class Stream:
    """Draws each set's segments without replacement, the short and telling ones first."""

    def __init__(self, sets, backend, seed):
        self.sets, self.backend, self.random = sets, backend, Random(seed)
        self.shares = {name: _share(name) for name in sets}
        self.waiting = defaultdict(list)
        self.edited = [n for n in sets if n.startswith("auto-wmt22") and HELD_OUT not in n]
        groups = defaultdict(list)
        for name in self.edited:
            for segment in sets[name]:
                best = [segment.outputs[i] for i in np.argsort(-segment.teacher)[:3]]
                groups[language_of(name)].append(list(map(normalize, [segment.reference, *best])))
        excluded = set(challenge.SYNONYMS.items())
        self.editors = {lang: Editor(lang, texts, excluded) for lang, texts in groups.items()}
        for editor in self.editors.values():
            editor.random = self.random

    def batch(self, tokens):
        """Examples that have about this many tokens to encode."""
        examples, size = [], 0
        while size < tokens:
            draw = self._edited if self.random.random() < _EDITS_SHARE else self._rated
            if example := draw():
                ids, _, _, offsets = self.backend.distinct_sentences(example.texts)
                if np.diff(offsets).all():
                    examples.append(example)
                    size += len(ids)
        return examples

    def _rated(self):
        random = self.random
        (name,) = random.choices(list(self.shares), list(self.shares.values()))
        if not self.waiting[name]:
            weights = [(_priority(name, segment), segment) for segment in self.sets[name]]
            drawn = [(random.expovariate(weight), s) for weight, s in weights if weight > 0]
            self.waiting[name] = [s for _, s in sorted(drawn, key=lambda pair: -pair[0])]
        segment = self.waiting[name].pop()
        chosen = random.sample(range(len(segment.outputs)), min(_OUTPUTS, len(segment.outputs)))
        example = Example(
            name,
            language_of(name),
            normalize(segment.source),
            normalize(segment.reference),
            [normalize(segment.outputs[i]) for i in chosen],
            segment.teacher[chosen],
            segment.human[chosen],
        )
        for place, i in enumerate(chosen):
            if segment.spans[i] is not None:
                example.errors[place] = self._error_tokens(segment.outputs[i], segment.spans[i])
        editor, first = self.editors.get(example.language), example.hypotheses[0]
        if editor and random.random() < 0.5 and 3 < len(words_of(first)) < 45:
            for worse in editor.errors(first, example.source, 1):
                example.orders.append((0, len(example.hypotheses)))
                example.hypotheses.append(normalize(worse))
        return example

    def _edited(self):
        """A reference after harmless edits, against the same after an error."""
        random = self.random
        weights = [2 if language_of(name) in ("en", "de") else 1 for name in self.edited]
        (name,) = random.choices(self.edited, weights)
        editor, segment = self.editors[language_of(name)], random.choice(self.sets[name])
        source, reference = normalize(segment.source), normalize(segment.reference)
        if len(reference.encode()) > _LONGEST["edited"] or len(words_of(reference)) < 5:
            return None
        bad = editor.errors(reference, source, 1)
        bad += editor.errors(editor.harmless(reference, 1), source, 1)
        # Fluent omissions and exchanged words are the errors that the model sees least well.
        words = words_of(reference)
        bad += map(core, filter(None, [editor.omit(words), editor.exchange(words, source)]))
        if random.random() < 0.25 and (negated := editor.negate(words)):
            # The negation is now dropped, where `errors` mostly adds one. The source has none.
            source, reference, bad = None, core(negated), [reference]
        reworded, changed = words_of(reference), set()
        for _ in range(random.randint(2, 3)):
            reworded = editor.paraphrase(reworded, changed) or reworded
        good = {editor.harmless(reference, random.randint(1, 3)), core(reworded)}
        good = sorted(good - {reference})
        bad = [text for text in bad if text not in (*good, reference)]
        orders = [(i, len(good) + j) for i in range(len(good)) for j in range(len(bad))]
        hypotheses = list(map(normalize, good + bad))
        example = Example(EDITS, editor.language, source, reference, hypotheses, orders=orders)
        return example if orders else None

    def _error_tokens(self, text, errors):
        starts, stops = np.reshape(
            original_spans(text, self.backend.spans(normalize(text))), (-1, 2)
        ).T
        marked = np.zeros(len(starts), np.float32)
        for start, stop, severity, category in errors:
            elsewhere = "source" in category or "omission" in category
            if severity in ("minor", "major", "critical") and not elsewhere:
                marked[(starts < stop) & (stops > start)] = 1
        return marked


def _share(name):
    usual = 1.3 if name.endswith("en") else 0.7
    return next((share for start, share in _SHARES.items() if name.startswith(start)), usual)


def _priority(name, segment):
    """Short segments give more labels for their tokens, and unlike outputs give surer ones."""
    if name.startswith("da"):
        return 1
    labels = segment.teacher if np.isfinite(segment.teacher[0]) else segment.human
    size = len(segment.reference.encode())
    if len(labels) < 3 or size >= _LONGEST["paragraph" if "23.de-en" in name else "sentence"]:
        return 0
    return min(len(labels), _OUTPUTS) * min(labels.std(), 0.6) / (size + 60) ** 0.5

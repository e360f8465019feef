"""Synthetic rankings for training: a text with an error against one with a harmless edit.

The harmless edits are mostly learned from the data: short phrases that different translations of
one sentence keep using in the same place. None of these rules is one of the challenge set's.
"""

import re
from collections import Counter, defaultdict
from difflib import SequenceMatcher
from itertools import combinations
from random import Random

import regex

# A word keeps the space before it, so that joining words gives the text back.
WORD = regex.compile(r"\s*(?:\p{Han}{1,2}|\d+(?:[.,]\d+)*|[^\W\p{Han}]+(?:['’-][^\W\p{Han}]+)*|\S)")
NEGATORS = {
    "en": "not never no without neither nor nobody nothing none cannot",
    "de": "nicht nie niemals kein keine keinen keiner ohne nichts niemand",
    "ru": "не нет никогда без ни",
    "zh": "不 没 没有 未 无",
    "uk": "не ні ніколи без",
    "cs": "ne nikdy bez",
}
AUXILIARIES = "is are was were will would has have had can could should does did do must may"
LIGHT_WORDS = {
    "en": "also actually really indeed simply just that very quite then even well",
    "de": "auch ja doch eigentlich wirklich einfach dann sehr",
    "ru": "также же ведь просто действительно очень",
    "zh": "了 也 就 还 其实",
}
UNSPACED = ("zh", "ja")
CONJUNCTIONS = {"and", "or", "und", "oder", "и", "или"}
NUMBER_WORDS = {
    "en": "two three four five six seven eight nine ten",
    "de": "zwei drei vier fünf sechs sieben acht neun zehn",
    "ru": "два три четыре пять шесть семь восемь девять десять",
    "zh": "二 三 四 五 六 七 八 九 十",
}
TYPOGRAPHY = [
    ('"', "“"),
    ("“", '"'),
    ("„", '"'),
    ("«", '"'),
    ("’", "'"),
    ("'", "’"),
    (" - ", " – "),
]
SHORT_FORMS = [
    *(
        (f"{verb} not ", f"{verb}n't ")
        for verb in ["is", "are", "was", "has", "have", "does", "did", "do", "would"]
    ),
    ("will not ", "won't "),
    ("cannot ", "can't "),
    *((f"{word} is ", f"{word}'s ") for word in ("It", " it", "That", " that", "There", " there")),
    ("I am ", "I'm "),
    (" we are ", " we're "),
    ("We are ", "We're "),
    (" percent", "%"),
]
ERRORS = {
    "negate": 4,
    "renumber": 8,
    "rename": 3,
    "exchange": 4,
    "delete": 8,
    "duplicate": 5,
    "mistranslate": 4,
    "intrude": 1,
    "leave_untranslated": 1,
    "shuffle": 2,
    "truncate": 2,
    "recase": 1,
}


def words_of(text):
    return WORD.findall(text)


def core(words):
    return "".join(words).strip()


def is_content(word):
    word = word.strip()
    return word.isalpha() and (len(word) > 3 or word >= "\u4e00")


def is_name(words, i):
    word = words[i].strip()
    return i > 0 and len(word) > 2 and word.istitle() and words[i - 1].strip().isalnum()


def put(words, start, stop, text):
    """`words` with `text` in place of a span, spaced as the span was."""
    space = words[start][: -len(words[start].lstrip())] if start < len(words) else " "
    return [*words[:start], *words_of(space + text), *words[stop:]]


class Editor:
    """Edits text of one language, with what it finds in `groups` of translations of one sentence.

    `excluded` holds pairs of phrases that must not be used as paraphrases.
    """

    def __init__(self, language, groups, excluded):
        self.language, self.random = language, Random(0)
        self.negators = NEGATORS.get(language, "").split()
        self.number_words = NUMBER_WORDS.get(language, "").split()
        self.sentences = [words_of(group[0]) for group in groups]
        self.followers = defaultdict(list)
        for words in self.sentences:
            for i in range(1, len(words)):
                if is_content(words[i]):
                    self.followers[words[i - 1].strip().lower()].append(words[i].strip())
        self.names = sorted(
            {w[i].strip() for w in self.sentences for i in range(len(w)) if is_name(w, i)}
        )
        self.paraphrases = self._mine(groups, excluded)

    def _mine(self, groups, excluded):
        """For each phrase, those that stand in its place in a good share of its sentences."""
        swaps, uses = Counter(), Counter()
        for group in groups:
            texts, found = [words_of(text) for text in group[:6]], set()
            for a, b in combinations(texts, 2):
                for tag, i, j, k, m in SequenceMatcher(None, a, b, autojunk=False).get_opcodes():
                    if tag == "replace" and max(j - i, m - k) <= 3:
                        found |= {(core(a[i:j]), core(b[k:m])), (core(b[k:m]), core(a[i:j]))}
            swaps.update(found)
            uses.update(
                {core(t[i : i + n]) for t in texts for i in range(len(t)) for n in (1, 2, 3)}
            )
        table = defaultdict(list)
        for (a, b), count in sorted(swaps.items()):
            usual = (
                count >= max(2, 0.06 * uses[a])
                and (a, b) not in excluded
                and (b, a) not in excluded
            )
            if usual and self._alike(a, b):
                table[a] += [b] * min(count, 6)
        return table

    def _alike(self, a, b):
        """Whether one phrase can replace the other without changing the facts or the grammar."""
        if not (self._safe(a) and self._safe(b)) or self._negative(a) != self._negative(b):
            return False
        if not all(any(map(is_content, words_of(phrase))) for phrase in (a, b)):
            return False
        if self.language == "zh" or " " in a + b:
            return True
        inflected = a.startswith(b[:-2]) or b.startswith(a[:-2])
        if self.language == "en":
            return not inflected and all(a.endswith(end) == b.endswith(end) for end in ("s", "ing"))
        return not inflected and a[-1] == b[-1]

    def _safe(self, phrase):
        plain = not regex.search(r"[^\p{L} '’-]", phrase) and phrase not in self.number_words
        return plain and (self.language == "de" or phrase == phrase.lower())

    def _negative(self, phrase):
        words = [word.strip() for word in words_of(phrase)]
        return any(word in self.negators or word.endswith(("n't", "n’t")) for word in words)

    def _pick(self, words, test):
        places = [i for i in range(len(words)) if test(i)]
        return self.random.choice(places) if places else None

    # Harmless edits.

    def harmless(self, text, size):
        """`text` after about `size` harmless edits."""
        words, frozen = words_of(text), set()
        for _ in range(size):
            draw = self.random.random()
            edit = (self.commute, self.lighten, *[self.respell] * 2, *[None] * 4)[int(8 * draw)]
            words = (edit and edit(words)) or self.paraphrase(words, frozen) or words
        return core(words)

    def paraphrase(self, words, frozen):
        spans = [
            (i, i + n)
            for n in (1, 2, 3)
            for i in range(len(words) - n + 1)
            if core(words[i : i + n]) in self.paraphrases and not frozen & set(words[i : i + n])
        ]
        if not spans:
            return None
        start, stop = self.random.choice(spans)
        phrase = self.random.choice(self.paraphrases[core(words[start:stop])])
        frozen.update(words_of(" " + phrase))
        return put(words, start, stop, phrase)

    def commute(self, words):
        """Swap the two words around an "and", or move an opening phrase to the end."""
        i = self._pick(
            words[:-1],
            lambda i: (
                i > 1
                and words[i].strip() in CONJUNCTIONS
                and is_content(words[i - 1])
                and is_content(words[i + 1])
                and words[i - 1].istitle() == words[i + 1].istitle()
            ),
        )
        if i is not None:
            return [*words[: i - 1], words[i + 1], words[i], words[i - 1], *words[i + 2 :]]
        opening = r"((?:In|On|At|After|Last|During|If|When|Since|According) [^,]{3,40}), (.*)\."
        if found := re.fullmatch(opening, core(words)):
            phrase, rest = found.groups()
            return words_of(f"{rest[:1].upper()}{rest[1:]} {phrase[0].lower()}{phrase[1:]}.")
        return None

    def lighten(self, words):
        """Drop a word that carries next to nothing, or add one after an auxiliary."""
        light = LIGHT_WORDS.get(self.language, "").split()
        i = self._pick(words, lambda i: i > 0 and words[i].strip() in light)
        if i is not None:
            return words[:i] + words[i + 1 :]
        i = self._pick(words[:-1], lambda i: words[i].strip() in AUXILIARIES.split())
        if i and self.language == "en":
            return put(words, i, i + 1, f"{words[i].strip()} {self.random.choice(light[:6])}")
        return None

    def respell(self, words):
        """Other punctuation, a number in words or figures, or a short form for a long one."""
        text = core(words)
        options = [text.replace(old, new) for old, new in TYPOGRAPHY if old in text]
        options += [text.replace(", ", " ", 1)] * (self.language == "en" and ", " in text)
        options += [text[:-1]] * text.endswith((".", "。"))
        swaps = [(a, b, 4) for a, b in SHORT_FORMS if self.language == "en"]
        swaps += [(f" {n} ", f" {word} ", 3) for n, word in enumerate(self.number_words, 2)]
        for a, b, weight in swaps:
            for old, new in ((a, b), (b, a)):
                options += [text.replace(old, new, 1)] * weight * (old in text)
        return words_of(self.random.choice(options)) if options else None

    # Errors. Each takes words and the source, and gives words, or None where it does not apply.

    def errors(self, text, source, count):
        """Up to `count` versions of `text`, each with an error of another kind."""
        kinds = sorted(ERRORS, key=lambda kind: self.random.expovariate(ERRORS[kind]))
        words, found = words_of(text), []
        for kind in kinds:
            edited = getattr(self, kind)(words, source) if len(found) < count else None
            if edited and core(edited) != text:
                found.append(core(edited))
        return found

    def negate(self, words, source=None):
        if not self.negators:
            return None
        if self.language == "en":
            i = self._pick(words[:-1], lambda i: words[i].strip() in AUXILIARIES.split())
            if i is None or self._negative(core(words[i : i + 2])):
                return None
            verb = words[i].strip()
            forms = [f"{verb} not"] * 3 + [f"{verb} never", f"{verb} no longer"]
            forms += [f"{verb}n't"] * 2 * (verb not in ("will", "can", "may"))
            return put(words, i, i + 1, self.random.choice(forms))
        i = self._pick(words, lambda i: words[i].strip() in self.negators)
        if i is not None:
            return words[:i] + words[i + 1 :]
        i = self._pick(words, lambda i: i > 0 and is_content(words[i]) and not words[i].istitle())
        return i and [*put(words, i, len(words), self.negators[0]), *words[i:]]

    def renumber(self, words, source):
        i = self._pick(
            words, lambda i: words[i][-1].isdigit() or core(words[i]) in self.number_words
        )
        if i is None:
            return None
        if core(words[i]) in self.number_words:
            return put(words, i, i + 1, self.random.choice(self.number_words))
        old, draw = words[i].strip(), self.random.random()
        kept = self.random.randrange(len(old))
        redrawn = old[:kept] + re.sub(r"\d", lambda _: self.random.choice("0123456789"), old[kept:])
        return put(words, i, i + 1, old + "0" if draw < 0.15 else redrawn)

    def rename(self, words, source):
        i = self._pick(words, lambda i: is_name(words, i))
        return i and put(words, i, i + 1, self.random.choice(self.names))

    def exchange(self, words, source):
        """Two content words of like case change places, unless an "and" joins them."""
        titled = self.random.random() < 0.5
        places = [i for i, w in enumerate(words) if is_content(w) and w.istitle() == titled]
        pairs = [
            (i, j)
            for i, j in combinations(places, 2)
            if 1 < j - i < 12 and words[j - 1].strip() not in {*CONJUNCTIONS, ","}
        ]
        if not pairs:
            return None
        i, j = self.random.choice(pairs)
        n = 1 + (j - i > 2 and i + 1 in places and j + 1 in places)
        swapped = put(words, j, j + n, core(words[i : i + n]))
        return put(swapped, i, i + n, core(words[j : j + n]))

    def _span(self, words, longest):
        size = min(self.random.randint(1, longest), len(words) // 2)
        start = self.random.randrange(len(words) - size + 1)
        return start, start + size

    def delete(self, words, source):
        start, stop = self._span(words, self.random.choice((2, 4, 12)))
        light = LIGHT_WORDS.get(self.language, "").split()
        lost = [word for word in words[start:stop] if is_content(word) and core(word) not in light]
        return words[:start] + words[stop:] if lost else None

    def omit(self, words):
        """Drop a few words from a short one to the end of a clause, which mostly stays fluent.

        Such an omission leaves no mark on the hypothesis, so only the other text can show it.
        """
        light = LIGHT_WORDS.get(self.language, "").split()
        spans = [
            (start, stop)
            for stop in range(5, len(words))
            for start in range(stop - 4, stop - 1)
            if not words[stop].strip().isalnum() or words[stop].strip() in CONJUNCTIONS
            if all(word.strip().isalnum() for word in words[start - 1 : stop])
            and is_content(words[start - 1])
            and len(words[start].strip()) <= 4
            and is_content(words[stop - 1])
            and words[stop - 1].strip() not in light
        ]
        start, stop = self.random.choice(spans or [(0, 0)])
        return words[:start] + words[stop:] if spans else None

    def duplicate(self, words, source):
        start, stop = self._span(words, self.random.choice((3, 3, 8)))
        if self.random.random() < 0.15:  # The whole text, or its end, comes again.
            start, stop = self.random.choice((0, start)), len(words)
        copies = self.random.choice((1, 1, 1, 2, 4)) if stop - start <= 8 else 1
        space = "" if self.language in UNSPACED else " "
        repeated = words_of((space + core(words[start:stop])) * copies)
        return words[:stop] + repeated + words[stop:] if any(map(is_content, repeated)) else None

    def mistranslate(self, words, source):
        """A content word gives way to another that has been seen after the same word."""
        i = self._pick(words, lambda i: i > 0 and is_content(words[i]))
        options = i and self.followers.get(words[i - 1].strip().lower())
        if not options or (new := self.random.choice(options)) in self.paraphrases.get(
            words[i].strip(), ()
        ):
            return None
        return put(words, i, i + 1, new)

    def intrude(self, words, source):
        other = self.random.choice(self.sentences)
        start, stop = self._span(other, 10)
        at = self.random.randint(1, len(words))
        return words[:at] + other[start:stop] + words[at:] if stop - start > 1 and start else None

    def shuffle(self, words, source):
        """The words of a phrase, or of the whole text, in another order."""
        start, stop = self.random.choice(((0, len(words)), self._span(words, 8)))
        if stop - start < 4:
            return None
        space = "" if self.language in UNSPACED else " "
        phrase = self.random.sample([word.strip() for word in words[start:stop]], stop - start)
        return put(words, start, stop, space.join(phrase))

    def truncate(self, words, source):
        kept = self.random.randint(1, max(len(words) - 2, 1))
        stop = words[-1:] if self.random.random() < 0.5 and not is_content(words[-1]) else []
        return words[:kept] + stop if any(map(is_content, words[kept:])) else None

    def recase(self, words, source):
        i = self._pick(words, lambda i: is_content(words[i]))
        change = self.random.choice((str.upper, str.upper, str.lower, str.title))
        return None if i is None else [*words[:i], change(words[i]), *words[i + 1 :]]

    def leave_untranslated(self, words, source):
        """The first or last part of the text is the source's instead."""
        if not source:
            return None
        foreign, share = words_of(source), self.random.uniform(0.3, 1.0)
        ours, theirs = round(len(words) * share), round(len(foreign) * share)
        if self.random.random() < 0.5:
            return foreign[:theirs] + words[ours:]
        return words[: len(words) - ours] + foreign[len(foreign) - theirs :]


def synthetic_rows(editor, reference, translation, source):
    """`(better, worse, reference)` rows. `translation` is a decent system output, or None."""
    random = editor.random
    base = translation if translation and random.random() < 0.15 else reference
    if len(words_of(base)) < 4:
        return []
    good = {editor.harmless(base, size) for size in (1, random.randint(2, 4))} - {reference}
    # Half of the errors come with a harmless edit, so that fewer edits is not always better.
    bad = editor.errors(base, source, 2) + editor.errors(editor.harmless(base, 1), source, 1)
    if base is reference and random.random() < 0.12 and (negated := editor.negate(words_of(base))):
        reference, bad = core(negated), [base, editor.harmless(base, 1)]
        good = {editor.harmless(reference, size) for size in (1, 2)} - {reference}
    if base is translation:
        good.add(base)
    return [
        (a, b, reference) for a in sorted(good) for b in bad if b not in good and b != reference
    ]

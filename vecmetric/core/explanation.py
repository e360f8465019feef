"""Why a pair has its score: how its words align, and what each one cost."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from html import escape
from itertools import pairwise

import numpy as np

from vecmetric.text.origins import Spans
from vecmetric.text.typography import normalize

_LEAST_SHOWN_COST = 0.05  # Cheaper words print as 0.0, and are left out of tables.


@dataclass(frozen=True)
class Word:
    """Characters `start` to `stop` of a text, and the points that they cost."""

    text: str
    start: int
    stop: int
    cost: float
    partner: int | None
    """The index of the word on the other side that this one pairs with, if any."""


@dataclass(frozen=True)
class Explanation:
    """A hypothesis against its best reference. The words' costs add up to `100 - score`."""

    score: float
    hypothesis_text: str
    reference_text: str
    hypothesis: list[Word]
    reference: list[Word]

    @property
    def added(self) -> list[Word]:
        """The hypothesis's words that have no partner."""
        return [word for word in self.hypothesis if word.partner is None]

    @property
    def missing(self) -> list[Word]:
        """The reference's words that have no partner."""
        return [word for word in self.reference if word.partner is None]

    def changes(self) -> list[tuple[float, str, str, str]]:
        """`(cost, kind, hypothesis word, reference word)`, costliest first."""
        rows = [(word.cost, "added", word.text, "") for word in self.added]
        rows += [(word.cost, "missing", "", word.text) for word in self.missing]
        for word in self.hypothesis:
            if word.partner is not None:
                other = self.reference[word.partner]
                kind = "context" if normalize(word.text) == normalize(other.text) else "changed"
                rows.append((word.cost + other.cost, kind, word.text, other.text))
        return sorted((row for row in rows if row[0] >= _LEAST_SHOWN_COST), key=lambda row: -row[0])

    def __repr__(self) -> str:
        lines = [
            f"score       {self.score:.1f}",
            f"hypothesis  {self.hypothesis_text}",
            f"reference   {self.reference_text}",
        ]
        for cost, kind, word, other in self.changes():
            words = f"{word} ~ {other}" if kind == "changed" else word or other
            lines.append(f"{-cost:10.1f}  {kind:8} {words}")
        return "\n".join("".join(map(_printable, line)) for line in lines)

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr><th>{label}</th><td dir="auto" style="text-align:start">{html}</td></tr>'
            for label, html in (
                ("score", f"{self.score:.1f}"),
                ("hypothesis", _coloured(self.hypothesis_text, self.hypothesis, self.reference)),
                ("reference", _coloured(self.reference_text, self.reference, self.hypothesis)),
            )
        )
        return f"<table>{rows}</table>"


def explain_tokens(
    score: float,
    texts: tuple[str, str],
    spans: tuple[Spans, Spans],
    costs: np.ndarray,
    partner: np.ndarray,
) -> Explanation:
    """Gather tokens into words. `costs` and `partner` cover the hypothesis, then the reference."""
    (first, first_words), (second, second_words) = map(_words, texts, spans)
    word_of = np.array(first_words + [len(first) + word for word in second_words], np.int64)
    if not costs.any():  # Equal tokens can still differ in their characters, such as in case.
        pieces = np.array([t[a:b].strip() for t, s in zip(texts, spans, strict=True) for a, b in s])
        differs = pieces != pieces[partner]
        costs = np.where(differs.any(), differs, 1.0)
    word_costs = np.bincount(word_of, (100 - score) * costs / costs.sum())
    mutual = Counter(
        (int(word_of[token]), int(word_of[partner[token]]))
        for token in range(len(first_words) if second_words else 0)
        if partner[partner[token]] == token
    )
    pairs: dict[int, int] = {}
    for (a, b), _ in mutual.most_common():
        if a not in pairs and b not in pairs:
            pairs[a], pairs[b] = b - len(first), a

    def side(text: str, words: Spans, offset: int) -> list[Word]:
        return [
            Word(text[start:stop], start, stop, float(word_costs[i]), pairs.get(i))
            for i, (start, stop) in enumerate(words, offset)
        ]

    return Explanation(score, *texts, side(texts[0], first, 0), side(texts[1], second, len(first)))


def _words(text: str, spans: Spans) -> tuple[Spans, list[int]]:
    """The words' spans, and each token's word. Unspaced scripts keep their tokens apart."""
    words: Spans = []
    word_of = []
    for start, stop in spans:
        start = stop - len(text[start:stop].lstrip())
        if words and _continues(text, words[-1], start, stop):
            words[-1] = (words[-1][0], max(stop, words[-1][1]))
        else:
            words.append((start, stop))
        word_of.append(len(words) - 1)
    return words, word_of


def _continues(text: str, word: tuple[int, int], start: int, stop: int) -> bool:
    if start != word[1] or start == stop:
        return start < word[1]
    if word[0] == word[1] or unicodedata.category(text[start])[0] == "M":
        return True
    return all(map(_joins, text[start - 1 : start + 1]))


def _joins(character: str) -> bool:
    unspaced = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
    is_letter = unicodedata.category(character)[0] in "LMN"
    return is_letter and not unicodedata.name(character, "").startswith(unspaced)


def _printable(character: str) -> str:
    """Keeps a text's control characters from acting on the terminal."""
    return " " if unicodedata.category(character) == "Cc" else character


def _coloured(text: str, words: list[Word], others: list[Word]) -> str:
    parts = []
    for before, word in pairwise([Word("", 0, 0, 0, None), *words]):
        pairing = "no partner" if word.partner is None else f"with {others[word.partner].text}"
        parts.append(
            f'{escape(text[before.stop : word.start])}<span title="{-word.cost:.1f}, '
            f'{escape(pairing)}" style="background:rgba(230,70,40,'
            f'{0.7 * word.cost / (word.cost + 3):.2f})">{escape(word.text)}</span>'
        )
    return "".join(parts)

"""Why a pair has its score: its errors, how its words align, and what each one cost."""

import math
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from html import escape
from typing import NamedTuple

import numpy as np

from vecmetric.core.error_spans import ErrorSpan, Thresholds, mark
from vecmetric.core.words import Word, folded, gather, lacking
from vecmetric.text.origins import Spans
from vecmetric.text.typography import normalize

_LEAST_SHOWN_COST = 0.05  # Cheaper words print as 0.0, and are left out of tables.
_SHOWN_ERRORS, _SHOWN_CHARACTERS = 12, 60  # The printed form fits on a screen.
_COLOURS = {"major": "rgba(230,70,40,.45)", "minor": "rgba(240,180,30,.35)"}


@dataclass(frozen=True)
class Explanation:
    """A hypothesis against its best reference, or its source where no reference is read.

    The words' costs add up to `100 - score`, and a span's cost is that of its words.
    """

    score: float
    hypothesis_text: str
    reference_text: str
    hypothesis: list[Word]
    reference: list[Word]
    spans: list[ErrorSpan] = field(default_factory=list)
    """The errors in `hypothesis_text`, in its order."""
    omissions: list[ErrorSpan] = field(default_factory=list)
    """What the hypothesis leaves out, as spans of `reference_text`."""
    against: str = "reference"
    """What `reference_text` is: "reference" or "source"."""

    @property
    def added(self) -> list[Word]:
        """The hypothesis's words that have no partner, and are not elsewhere in the reference."""
        return [self.hypothesis[i] for i in lacking(self.hypothesis, self.reference)]

    @property
    def missing(self) -> list[Word]:
        """The reference's words that have no partner, and are not elsewhere in the hypothesis."""
        return [self.reference[i] for i in lacking(self.reference, self.hypothesis)]

    def changes(self) -> list[tuple[float, str, str, str]]:
        """`(cost, kind, hypothesis word, reference word)`, costliest first."""
        added, missing = set(self.added), set(self.missing)
        rows = [
            (word.cost, "missing" if word in missing else "context", "", word.text)
            for word in self.reference
            if word.partner is None
        ]
        for word in self.hypothesis:
            if word.partner is None:
                rows.append((word.cost, "added" if word in added else "context", word.text, ""))
            else:
                other = self.reference[word.partner]
                kind = "context" if normalize(word.text) == normalize(other.text) else "changed"
                rows.append((word.cost + other.cost, kind, word.text, other.text))
        return sorted((row for row in rows if row[0] >= _LEAST_SHOWN_COST), key=lambda row: -row[0])

    def _error_rows(self) -> list[tuple[str, str, str]]:
        """`(points, kind, text)` for the costliest errors, and then for all else together."""
        errors = [(span.cost, span.severity, span.text) for span in self.spans]
        errors += [(span.cost, "missing", span.text) for span in self.omissions]  # type: ignore[misc]
        shown = sorted(errors, key=lambda error: -error[0])[:_SHOWN_ERRORS]
        rows = [(f"{-cost:.1f}", str(kind), _shortened(text)) for cost, kind, text in shown]
        rest = 100 - self.score - sum(cost for cost, _, _ in shown)
        if rest >= _LEAST_SHOWN_COST:
            more = f"{len(errors) - len(shown)} more errors, and " * (len(errors) > len(shown))
            rows.append((f"{-rest:.1f}", "other", f"({more}differences in wording)"))
        return rows

    def __repr__(self) -> str:
        lines = [
            f"score       {self.score:.1f}",
            *(f"{points:>10}  {kind:8} {text}" for points, kind, text in self._error_rows()),
            f"hypothesis  {self.hypothesis_text}",
            f"{self.against:12}{self.reference_text}",
        ]
        return "\n".join("".join(map(_printable, line)) for line in lines)

    def _repr_html_(self) -> str:
        rows = [
            ("score", f"{self.score:.1f}"),
            *((kind, f"{escape(text)} ({points})") for points, kind, text in self._error_rows()),
            ("hypothesis", _highlighted(self.hypothesis_text, self.spans)),
            (self.against, _highlighted(self.reference_text, self.omissions)),
        ]
        cells = "".join(
            f'<tr><th>{label}</th><td dir="auto" style="text-align:start">{html}</td></tr>'
            for label, html in rows
        )
        return f"<table>{cells}</table>"


class Evidence(NamedTuple):
    """What scoring found in one pair. Of two things, the hypothesis's comes first."""

    score: float
    texts: tuple[str, str]
    tokens: tuple[Spans, Spans]
    costs: np.ndarray
    """The model's cost of each token of both texts."""
    partner: np.ndarray
    failures: tuple[tuple[int, int, int, float], ...] = ()
    """Failed exact checks: the side (0 or 1), `start`, `stop`, and the cost c, which multiplied
    the score by exp(-c)."""


def explain_pair(
    evidence: Evidence, thresholds: Thresholds, against: str, contextual: bool
) -> Explanation:
    """Gather tokens into words, and words into errors.

    Unless the vectors are `contextual`, a word that is matched in its place costs something only
    through its neighbours, so it is not marked.
    """
    score, texts, tokens, costs, partner, failures = evidence
    (first, first_words), (second, second_words) = map(gather, texts, tokens)
    word_of = first_words + [len(first) + word for word in second_words]
    if not (first and second):
        costs = np.full(len(costs), thresholds.major)
    elif score < 100 and not failures and not costs.any():
        # Equal tokens can still differ in their characters, such as in case.
        pieces = np.array(
            [t[a:b].strip() for t, s in zip(texts, tokens, strict=True) for a, b in s]
        )
        costs = (pieces != pieces[partner]) * thresholds.minor
    sizes = np.bincount(np.array(word_of, np.int64), costs)
    checked = np.zeros(len(sizes))
    for side, start, stop, cost in failures:
        spans, offset = ((first, 0), (second, len(first)))[side]
        hit = [i for i, (a, b) in enumerate(spans, offset) if a < stop and start < b]
        checked[hit] += cost / max(len(hit), 1)
    points = _points(score, sizes, checked).tolist()
    pairs = _pair_words(word_of, partner.tolist(), len(first_words), len(first))

    hypothesis, reference = (
        [Word(text[a:b], a, b, points[i], pairs.get(i)) for i, (a, b) in enumerate(spans, offset)]
        for text, spans, offset in zip(texts, (first, second), (0, len(first)), strict=True)
    )
    own, theirs = sizes[: len(first)].tolist(), sizes[len(first) :].tolist()
    wrong = {i for i, size in enumerate(own) if size >= thresholds.minor}
    if not contextual:
        wrong = {i for i in wrong if not _is_in_place(hypothesis, reference, i)}
    omitted = {i for i, size in enumerate(theirs) if size >= thresholds.omission}
    if omitted := {i for i in omitted if reference[i].partner is None}:
        omitted.intersection_update(lacking(reference, hypothesis))
    hits = checked.nonzero()[0].tolist()
    failed = {i for i in hits if i < len(first)}, {i - len(first) for i in hits if i >= len(first)}
    return Explanation(
        score,
        *texts,
        hypothesis,
        reference,
        mark(texts[0], hypothesis, own, wrong, failed[0], thresholds.major),
        mark(texts[1], reference, theirs, omitted, failed[1], thresholds.major),
        against,
    )


def _points(score: float, sizes: np.ndarray, checked: np.ndarray) -> np.ndarray:
    """The points lost, shared between the model and the checks as they share -log(score)."""
    total = -math.log(max(score, 1e-300) / 100)
    in_model, in_checks = float(sizes.sum()), float(checked.sum())
    if not in_model:
        sizes = checked if in_checks else np.ones(len(sizes))
        in_model = in_checks or len(sizes) or 1
    share = min(in_checks / total, 1) if total > 0 else 0
    points = sizes * ((100 - score) * (1 - share) / in_model)
    return points + checked * ((100 - score) * share / in_checks) if in_checks else points


def _pair_words(word_of: list[int], partner: list[int], tokens: int, words: int) -> dict[int, int]:
    """Each word's partner, by its tokens' mutual links. The counts are the hypothesis's."""
    links = enumerate(partner[: tokens if tokens < len(word_of) else 0])
    mutual = Counter([(word_of[i], word_of[j]) for i, j in links if partner[j] == i])
    pairs: dict[int, int] = {}
    for (a, b), _ in mutual.most_common():
        if a not in pairs and b not in pairs:
            pairs[a], pairs[b] = b - words, a
    return pairs


def _is_in_place(words: list[Word], others: list[Word], i: int) -> bool:
    """Whether word i equals its partner, and is in order with the paired words close to it."""
    place = words[i].partner
    if place is None:
        return False
    own, other = words[i].text, others[place].text
    if own != other and (folded(own) != folded(other) or own.casefold() == other.casefold()):
        return False
    before = [word.partner for word in words[max(i - 1, 0) : i] if word.partner is not None]
    after = [word.partner for word in words[i + 1 : i + 2] if word.partner is not None]
    beside = place - 1 in before or place + 1 in after
    return beside or max(before, default=-1) < place < min(after, default=len(others))


def _shortened(text: str) -> str:
    half = _SHOWN_CHARACTERS // 2
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:half]} … {text[-half:]}"


def _printable(character: str) -> str:
    """Keeps a text's control characters from acting on the terminal."""
    return " " if unicodedata.category(character) == "Cc" else character


def _highlighted(text: str, spans: list[ErrorSpan]) -> str:
    parts, reached = [], 0
    for span in spans:
        parts.append(
            f'{escape(text[reached : span.start])}<span title="{span.severity}, {-span.cost:.1f}" '
            f'style="background:{_COLOURS[span.severity]}">{escape(span.text)}</span>'
        )
        reached = span.end
    return "".join(parts) + escape(text[reached:])

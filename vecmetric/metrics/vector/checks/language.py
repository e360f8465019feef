"""Whether a hypothesis is a translation at all: not its source, nor in some third language."""

import warnings
from functools import cache
from importlib.metadata import version
from typing import Any

import regex

from vecmetric.metrics.vector.checks.failure import HYPOTHESIS, Failure

_REJECTION = 6.0  # Leaves a quarter of a point at most, and keeps the order among rejected texts.
_LEAST_BYTES = 20  # Of letters in UTF-8: about four Latin words, or seven Han characters.
_MOST_CHARACTERS = 2000  # The identifier reads no further: it is sure long before.
_LEAST_ODDS = 10  # Of the likeliest language against the target.
_LEAST_COPIED = 3  # Words that are not capitalised, so that names and titles may stay as they are.
_LONGEST_NAME = 6  # More capitalised words than this are a headline, which needs translating.
# The identifier confuses the languages of each group, so any of them passes for another.
_CLOSE = (
    "bs hr sr sh cnr sl, id ms jv su ace, no nb nn da, cs sk, es gl an ext ast ca, pt gl, "
    "zh yue wuu lzh, hi mr ne sa bho mai, ar arz ary, fa prs, af nl, bg mk, zu xh, rw rn, tl fil, "
    "he hbo iw, el grc, en pcm, lv ltg, uz uzs, ku kmr ckb sdh, st nso tn, az azb, bn as"
)
_NOT_PROSE = regex.compile(r"(?<![!-~])[!-~]*(?:://|www\.|[@#_\\])[!-~]*|<[^<>]*>|\{[^{}]*\}")
_WORD = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}]+|[^\W\d_\p{Han}\p{Hiragana}\p{Katakana}]+"
)


@cache
def _identifier() -> Any:
    """Our own instance, since a program may restrict the languages of the library's shared one."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@cache
def _accepted(language: str) -> frozenset[str]:
    groups = [group.split() for group in _CLOSE.split(",")]
    return frozenset([language, *(code for group in groups if language in group for code in group)])


def identifiable(language: str) -> str:
    """`language` if the identifier knows it; if not, nothing, with a warning."""
    if language and _accepted(language).isdisjoint(_identifier().labels):
        warnings.warn(
            f"the language identifier does not know {language!r}, so output in another language "
            "is not rejected: check the code (such as 'de'), or filter by language yourself",
            stacklevel=3,
        )
        return ""
    return language


def signature(language: str) -> str | None:
    return f"{language},py3langid-{version('py3langid')}" if language else None


def failures(hypothesis: str, source: str, language: str) -> list[Failure]:
    """One failure for a copy of the source, or for text that is surely not in `language`, if any.

    A source that is in the target language already may be copied.
    """
    words, given = (
        _WORD.findall(_NOT_PROSE.sub(" ", t[:_MOST_CHARACTERS])) for t in (hypothesis, source)
    )
    names = {word for word in given if word[0].isupper()}
    prose = " ".join(word for word in words if word not in names)
    is_long = len(prose.encode("utf-8", "replace")) >= _LEAST_BYTES
    is_copy = "".join(words).casefold() == "".join(given).casefold()
    if is_copy and (is_long or len(prose.split()) >= _LEAST_COPIED):
        rejected = not language or _odds_against(" ".join(words), language) > 1
    elif is_copy and (prose or len(words) > _LONGEST_NAME):
        rejected = bool(language) and _odds_against(" ".join(words), language) > _LEAST_ODDS
    else:
        rejected = bool(language) and is_long and _odds_against(prose, language) > _LEAST_ODDS
    return [Failure(HYPOTHESIS, 0, len(hypothesis), _REJECTION)] if rejected else []


def _odds_against(text: str, language: str) -> float:
    ranked, accepted = _identifier().rank(text), _accepted(language)
    return ranked[0][1] / max(1e-30, *(chance for code, chance in ranked if code in accepted))

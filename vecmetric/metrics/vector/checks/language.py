"""Whether a hypothesis is a translation at all: not its source, nor in some third language."""

import warnings
from functools import cache, lru_cache
from typing import Any

import regex

from vecmetric.metrics.vector.checks.failure import HYPOTHESIS, Failure

_REJECTION = 6.0  # Leaves a quarter of a point at most, and keeps the order among rejected texts.
_LEAST_BYTES = 20  # Of letters in UTF-8: about four Latin words, or seven Han characters.
_MOST_CHARACTERS = 2000  # The identifier reads no further: it is sure long before.
_LEAST_ODDS = 10  # Of the likeliest language against the target.
_LEAST_COPIED = 3  # Words that are not capitalised, so that names and titles may stay as they are.
_LONGEST_NAME = 6  # More capitalised words than this are a headline, which needs translating.
_MOST_SHARED = 1 / 3  # With more of its words in the reference, a text is in that one's language.
_KEPT_TEXTS = 1024  # MBR compares each text of a pool with all the others.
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


@cache
def identifier_name() -> str:
    """For signatures, since the library's model changes between its releases."""
    from importlib.metadata import version

    return f"py3langid-{version('py3langid')}"


def failures(hypothesis: str, source: str, language: str) -> list[Failure]:
    """One failure for a copy of the source, or for text that is surely not in `language`, if any.

    A source that is in the target language already may be copied.
    """
    words, given = _words(hypothesis), _words(source)
    prose = _without_names(words, given)
    is_copy = "".join(words).casefold() == "".join(given).casefold()
    if is_copy and (_is_long(prose) or len(prose.split()) >= _LEAST_COPIED):
        rejected = not language or _odds_against(" ".join(words), language) > 1
    elif is_copy and (prose or len(words) > _LONGEST_NAME):
        rejected = bool(language) and _odds_against(" ".join(words), language) > _LEAST_ODDS
    else:
        rejected = bool(language) and _is_foreign(prose, language)
    return [Failure(HYPOTHESIS, 0, len(hypothesis), _REJECTION)] if rejected else []


def compare(hypothesis: str, reference: str) -> list[Failure]:
    """One failure, if each of the two texts is surely not in the other's language."""
    words, given = _words(hypothesis), _words(reference)
    known = set(given)
    if sum(word.islower() for word in words if word in known) > _MOST_SHARED * len(words):
        return []
    ours, theirs = _without_names(words, given), _without_names(given, words)
    if not (_is_long(ours) and _is_long(theirs)):
        return []
    rejected = _is_foreign(ours, _likeliest(theirs)) and _is_foreign(theirs, _likeliest(ours))
    return [Failure(HYPOTHESIS, 0, len(hypothesis), _REJECTION)] if rejected else []


@lru_cache(_KEPT_TEXTS)
def _words(text: str) -> list[str]:
    return _WORD.findall(_NOT_PROSE.sub(" ", text[:_MOST_CHARACTERS]))


def _without_names(words: list[str], other: list[str]) -> str:
    """The words, less the capitalised ones that the other text has too."""
    names = {word for word in other if word[0].isupper()}
    return " ".join(word for word in words if word not in names)


def _is_long(prose: str) -> bool:
    return len(prose.encode("utf-8", "replace")) >= _LEAST_BYTES


def _is_foreign(prose: str, language: str) -> bool:
    return _is_long(prose) and _odds_against(prose, language) > _LEAST_ODDS


@lru_cache(_KEPT_TEXTS)
def _chances(text: str) -> dict[str, float]:
    """Of each language, the likeliest first."""
    return dict(_identifier().rank(text))


def _likeliest(text: str) -> str:
    return next(iter(_chances(text)))


def _odds_against(text: str, language: str) -> float:
    chances = _chances(text)
    accepted = max(chances.get(code, 0.0) for code in _accepted(language))
    return chances[_likeliest(text)] / max(1e-30, accepted)

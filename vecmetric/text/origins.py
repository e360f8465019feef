"""From places in normalised text back to the user's own characters."""

import unicodedata
from bisect import bisect_left
from functools import lru_cache
from itertools import compress, groupby
from operator import itemgetter

from vecmetric.text.typography import normalize, plain_characters

Spans = list[tuple[int, int]]
_Pieces = list[tuple[str, int]]  # Decomposed characters, each with the place that it came from.


def original_spans(text: str, spans: Spans, normalized: str | None = None) -> Spans:
    """For spans `(start, stop)` of `normalize(text)`, the characters of `text` behind them.

    Spaces at the ends of a span are left out. Spans can come to overlap, as the three full stops
    of `...` all come from one `…`. A caller that has the `normalized` text can pass it.
    """
    normalized = normalize(text) if normalized is None else normalized
    new, old = list(map(_kinds, normalized)), list(map(_kinds, text))
    if list(filter(None, new)) != list(filter(None, old)):
        return _piece_by_piece(text, normalized, spans)
    # As most often, each character other than a space has become one character of its kind.
    targets, sources = (list(compress(range(len(kinds)), kinds)) for kinds in (new, old))
    found, reached = [], 0
    for start, stop in spans:
        first, last = bisect_left(targets, start), bisect_left(targets, stop) - 1
        found.append((sources[first], sources[last] + 1) if first <= last else (reached, reached))
        reached = found[-1][1]
    return found


def _piece_by_piece(text: str, normalized: str, spans: Spans) -> Spans:
    behind: list[list[int]] = [[] for _ in normalized]
    # Normalising keeps the letters, digits and accents in order, and changes what is between them.
    for new, old in zip(_runs(normalized), _runs(text), strict=True):
        for targets, sources in _paired(new, old):
            for _, target in targets:
                behind[target] += (sources[0][1], sources[-1][1])
    found, reached = [], 0
    for start, stop in spans:
        places = [place for own in behind[start:stop] for place in own]
        found.append((min(places), max(places) + 1) if places else (reached, reached))
        reached = found[-1][1]
    return found


@lru_cache(maxsize=1 << 14)
def _pieces(character: str) -> str:
    """The character in its plain form, decomposed. Nothing for a space or a joiner."""
    pieces = unicodedata.normalize("NFD", plain_characters(character))
    return "".join(piece for piece in pieces if piece not in " \u200c\u200d")


@lru_cache(maxsize=1 << 14)
def _kinds(character: str) -> tuple[bool, ...]:
    """For each of its pieces, whether that is a letter, digit or accent, rather than a sign."""
    return tuple(unicodedata.category(piece)[0] in "LMN" for piece in _pieces(character))


def _runs(text: str) -> list[_Pieces]:
    """By turns the signs before a letter, which may be none, and that letter. No spaces."""
    runs: list[_Pieces] = [[]]
    for place, character in enumerate(text):
        for piece, is_letter in zip(_pieces(character), _kinds(character), strict=True):
            if is_letter:
                runs += [[(piece, place)], []]
            else:
                runs[-1].append((piece, place))
    return runs


def _paired(new: _Pieces, old: _Pieces) -> list[tuple[_Pieces, _Pieces]]:
    """One sign for one; failing that, repeats of a sign count as one, since `——` becomes `-`."""
    if len(new) == len(old):
        return [([a], [b]) for a, b in zip(new, old, strict=True)]
    targets, sources = ([list(run) for _, run in groupby(s, itemgetter(0))] for s in (new, old))
    if len(targets) == len(sources):
        return list(zip(targets, sources, strict=True))
    return [(new, old)] if old else []

"""Reads which synsets a word has from WordNet's database files."""

import os
import sys
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from vecmetric.core.mean_metric import short_hash

# WordNet's rules of detachment (morphy(7)): an ending, and what may stand in its place.
_ENDINGS = {
    "noun": "s: ses:s xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}
_RULES: list[Any] = [
    (part, *rule.split(":"))
    for part, rules in enumerate(_ENDINGS.values())
    for rule in rules.split()
]
_RULES_BY_LETTER = {old[-1]: [r for r in _RULES if r[1][-1] == old[-1]] for _, old, _ in _RULES}
_PLACE_VALUES = 10 ** np.arange(9)[::-1]
_INSIDE = ("", "dict", "wordnet", "wordnet.zip", "corpora/wordnet", "corpora/wordnet.zip")
_REMEDY = (
    "install it (apt install wordnet-base, or python -m nltk.downloader wordnet), or pass its "
    "folder as synonyms"
)


class WordNet:
    """The lemmas and irregular forms in a folder, which may lie in a zip file."""

    def __init__(self, folder: Any) -> None:
        texts = [
            (folder / name).read_text(encoding="utf-8")
            for part in _ENDINGS
            for name in (f"index.{part}", f"{part}.exc")
        ]
        self.hash = short_hash("".join(texts))
        # Synsets stay text until a batch is asked for, nine digits each: part of speech and offset.
        self._synsets: list[dict[str, str]] = [{} for _ in _ENDINGS]
        self._remembered = lru_cache(maxsize=1 << 16)(self._digits)
        self._irregular: dict[str, dict[int, list[str]]] = {}
        for part, synsets in enumerate(self._synsets):
            for word, (_, count, rest) in _entries(texts[2 * part], 3):
                synsets[word] = rest[-9 * int(count) :].replace(" ", str(part))
            for word, bases in _entries(texts[2 * part + 1], -1):
                self._irregular.setdefault(word, {}).setdefault(part, []).extend(bases)

    def senses(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The synsets of each word and its base forms, end to end, and where each word's start."""
        found = list(map(self._remembered, words))
        digits = np.frombuffer("".join(found).encode(), np.uint8).reshape(-1, 9) - ord("0")
        offsets = np.fromiter(accumulate(map(len, found), initial=0), np.int64) // 9
        return digits @ _PLACE_VALUES, offsets

    def _digits(self, word: str) -> str:
        word, synsets, found = word.lower(), self._synsets, ""
        for index in synsets:
            found += index.get(word, "")
        irregular = self._irregular.get(word, {})
        for part in irregular:
            found += "".join(synsets[part].get(base, "") for base in irregular[part])
        for part, old, new in _RULES_BY_LETTER.get(word[-1], ()):
            if word.endswith(old) and part not in irregular:
                found += synsets[part].get(word[: -len(old)] + new, "")
        return found


def _entries(text: str, splits: int) -> Iterator[tuple[str, list[str]]]:
    """Each line's first word and other fields, less the indented licence and the phrases."""
    for line in text.splitlines():
        word, *fields = line.rstrip().split(" ", splits)
        if word and "_" not in word:
            yield word, fields


def _database(place: Path) -> Any:
    """The folder with the database files, at `place` or where WordNet or NLTK put it below."""
    for inside in _INSIDE:
        folder: Any = place / inside
        if folder.is_file() and zipfile.is_zipfile(folder):
            folder = zipfile.Path(folder)
            folder = next((f for f in folder.iterdir() if (f / "index.noun").exists()), folder)
        if (folder / "index.noun").exists():
            return folder
    return None


@lru_cache(maxsize=2)
def read_wordnet(place: Path) -> WordNet:
    folder = _database(place)
    if folder is None:
        raise FileNotFoundError(
            f"no WordNet (index.noun) at {place}: {_REMEDY}, or a backend such as 'fast'"
        )
    return WordNet(folder)


def find_wordnet() -> Path:
    """Where WordNet's own variables, NLTK or the system's package put it."""
    named = [os.environ.get(name, "") for name in ("WNSEARCHDIR", "WNHOME", "NLTK_DATA")]
    roots = ["~", sys.prefix, f"{sys.prefix}/share", "/usr/share", "/usr/local/share"]
    places = [
        *filter(None, os.pathsep.join(named).split(os.pathsep)),
        *(f"{root}/nltk_data" for root in [*roots, *filter(None, [os.environ.get("APPDATA")])]),
        "/usr/share/wordnet",
    ]
    for place in (Path(os.path.expanduser(name)) for name in places):
        if _database(place) is not None:
            return place
    raise FileNotFoundError(f"found no WordNet: {_REMEDY}")

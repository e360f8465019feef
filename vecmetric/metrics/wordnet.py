"""Reads which synsets a word has from WordNet's database files."""

import os
import sys
import zipfile
from functools import lru_cache
from pathlib import Path
from typing import Any

from vecmetric.mean_metric import short_hash

# WordNet's rules of detachment (morphy(7)): an ending, and what may stand in its place.
_ENDINGS = {
    "noun": "s: ses:s xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}
_RULES = {part: [rule.split(":") for rule in rules.split()] for part, rules in _ENDINGS.items()}
_INFLECTED = tuple({ending for rules in _RULES.values() for ending, _ in rules})
_INSIDE = ("", "dict", "wordnet", "wordnet.zip", "corpora/wordnet", "corpora/wordnet.zip")
_REMEDY = (
    "install it (apt install wordnet-base, or python -m nltk.downloader wordnet), or pass its "
    "folder as synonyms"
)


class WordNet:
    """The lemmas and irregular forms in a folder, which may lie in a zip file."""

    def __init__(self, folder: Any) -> None:
        texts = {
            name: (folder / name).read_text(encoding="utf-8")
            for part in _RULES
            for name in (f"index.{part}", f"{part}.exc")
        }
        self.hash = short_hash("".join(texts.values()))
        self.senses = lru_cache(maxsize=1 << 16)(self._senses)
        self._parts = [
            (_entries(texts[f"index.{part}"]), _entries(texts[f"{part}.exc"]), rules)
            for part, rules in _RULES.items()
        ]

    def _senses(self, word: str) -> list[int]:
        """The synsets of `word` and of its base forms, sorted."""
        word, found = word.lower(), set()
        inflected = word.endswith(_INFLECTED)
        for part, (index, irregular, rules) in enumerate(self._parts):
            forms = [word]
            if word in irregular:
                forms += irregular[word].split()
            elif inflected:
                forms += [word[: -len(old)] + new for old, new in rules if word.endswith(old)]
            for form in forms:
                if form in index:
                    # A line has the part of speech, the number of synsets, and ends with these.
                    fields = index[form].split()
                    found.update([4 * int(synset) + part for synset in fields[-int(fields[1]) :]])
        return sorted(found)


def _entries(text: str) -> dict[str, str]:
    """The rest of each line by its first word. Lines of the licence start with a space."""
    entries: dict[str, str] = {}
    for line in text.splitlines():
        word, _, rest = line.partition(" ")
        if word and "_" not in word:
            entries[word] = f"{entries[word]} {rest}" if word in entries else rest
    return entries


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

"""Placeholders and tags, which a translation must keep exactly, in any order."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from vecmetric.metrics.vector.checks.failure import HYPOTHESIS, OTHER, Failure

OPENERS = "{<%"
"""Every mark starts with one of these."""
_MARK = re.compile(
    r"""\{\{?\ ?[\w.:!$-]{0,60}\ ?\}\}?                          # {name}, {0}, {{ user.name }}
    | %(?<![\d%]%)(?:\(\w+\)|\d+\$)?[-+0]?\d*(?:\.\d+)?l{0,2}[sdifu@](?![A-Za-z])  # %d, %1$s
    | %(?<!\d%)[A-Z_]{2,}%
    | <(?P<closes>/?)(?P<tag>[A-Za-z][\w:-]{0,40}|\d{1,2})
      (?P<rest>\ [^<>=]{1,40}=[^<>]{0,2000}|\ ?/)?>
    """,
    re.VERBOSE,
)
# Attributes such as `title` and `alt` are translated, but these are not.
_KEPT_ATTRIBUTE = re.compile(r"""\b(?:id|href|src|class)=["']?([^"'\s>]*)""")
_POSITION = re.compile(r"(?<=%)\d+\$")  # A translator may number `%s`, to change the order.
_ICU_CHOICE = re.compile(r", ?(?:plural|select\w*),")  # Its branches are text in braces.


class Mark(NamedTuple):
    name: str
    start: int
    stop: int


def find(text: str) -> list[Mark]:
    """The placeholders and tags. A closing tag with no opening one gets a name of its own."""
    marks: list[Mark] = []
    opened: defaultdict[str, int] = defaultdict(int)
    has_branches = _ICU_CHOICE.search(text)
    for match in _MARK.finditer(text):
        if tag := (match["tag"] or "").lower():
            opened[tag] += -1 if match["closes"] else 1
            kept = sorted(_KEPT_ATTRIBUTE.findall(match["rest"] or ""))
            name = f"{match['closes']}{tag} {kept} {opened[tag] < 0}"
        elif has_branches and match[0][0] == "{":
            continue
        else:
            name = _POSITION.sub("", match[0].replace(" ", ""))
        marks.append(Mark(name, *match.span()))
    return marks


def masked(text: str, marks: list[Mark]) -> str:
    """`text` with its marks blanked out, so that their digits are not read as numbers."""
    if not marks:
        return text
    parts: list[str] = []
    reached = 0
    for _, start, stop in marks:
        parts += text[reached:start], "_" * (stop - start)
        reached = stop
    return "".join(parts) + text[reached:]


def compare(own: list[Mark], theirs: list[Mark]) -> list[Failure]:
    """Each mark that was added or lost. One that was renamed counts once."""
    added, lost = _surplus(own, theirs), _surplus(theirs, own)
    found = [Failure(HYPOTHESIS, mark.start, mark.stop) for mark in added]
    return found + [Failure(OTHER, mark.start, mark.stop) for mark in lost[len(added) :]]


def _surplus(marks: list[Mark], others: list[Mark]) -> list[Mark]:
    left, found = Counter(mark.name for mark in others), []
    for mark in marks:
        left[mark.name] -= 1
        if left[mark.name] < 0:
            found.append(mark)
    return found

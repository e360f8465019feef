"""Finds which field of a JSON object or a table holds the hypothesis, the reference and so on."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from vecmetric.text.language_pairs import standard_pair

Fields = Mapping[str, Sequence[str]]
"""The names that the user gave for each role. With no names, that role is not read."""

# Each role's usual names, in lower case and with nothing between their words.
_USUAL = {
    "hypothesis": "hyp hyps hypothesis hypotheses mt translation prediction predictions pred "
    "output candidate candidates samples",
    "reference": "ref refs reference references target tgt trg gold",
    "source": "src source sources sourcetext",
    "system": "system sys systemname systemid model engine",
    "group": "group groups domain category",
    "document": "doc docid document documentid",
    "id": "id segid segmentid unitid",
    "pair": "lp pair langpair languagepair",
}
_ROLES = {name: role for role, names in _USUAL.items() for name in names.split()}
_FURTHER_REFERENCE = re.compile(r"ref(erence)?(\d+|[a-d])")
_TARGET_LANGUAGE = re.compile(r"(tgt|trg|target)lang(uage)?")
# A file that was given for one of these roles, and has no field for it, may use these names.
_STAND_INS = {
    "hypothesis": ("target", "tgt", "trg"),
    "reference": ("translation",),
    "group": (*_USUAL["document"].split(), *_USUAL["pair"].split()),
}
_TEXT_LISTS = ("hypothesis", "reference")


class Record(NamedTuple):
    """One system's part of one segment. What the file does not give is `None`."""

    hypothesis: tuple[str, ...] | None = None
    """One text, or several candidates."""
    reference: tuple[str, ...] | None = None
    source: str | None = None
    system: str | None = None
    group: str | None = None
    document: str | None = None
    id: str | None = None
    pair: str | None = None
    part: str | None = None
    """The `<file>` of an XLIFF document. Ids need only be distinct within it."""


def parse_fields(words: Iterable[str]) -> dict[str, list[str]]:
    """The arguments of --fields: `hyp=mt ref=a,b` or `hyp=mt,ref=a,ref=b`."""
    fields: dict[str, list[str]] = {}
    for word in words:
        role = None
        for item in word.split(","):
            key, equals, name = item.partition("=")
            role = usual_role(key) if equals else role
            if role is None:
                raise ValueError(
                    f"cannot read --fields {item}: write ROLE=NAME, where ROLE is hyp, ref, src, "
                    "system, group, doc, id or lp"
                )
            fields.setdefault(role, []).extend(filter(None, [(name if equals else key).strip()]))
    return fields


def plain_name(name: str) -> str:
    """`segid` for `seg_id`, `Seg ID` and `segId`."""
    return re.sub(r"[\W_]", "", name).lower()


def usual_role(name: str) -> str | None:
    plain = plain_name(name)
    return "reference" if _FURTHER_REFERENCE.fullmatch(plain) else _ROLES.get(plain)


def named_places(names: Sequence[str], wanted: Iterable[str]) -> list[int]:
    """Where the `wanted` names are. One spelled exactly so outranks one in another letter case."""
    places = []
    for name in wanted:
        exact = [i for i, own in enumerate(names) if own == name]
        places += exact or [i for i, own in enumerate(names) if own.lower() == name.lower()]
    return places


def role_places(names: Sequence[str], fields: Fields) -> dict[str, list[int]]:
    """For each role, the places of all the fields that could have it."""
    named = {role: named_places(names, wanted) for role, wanted in fields.items()}
    # A field that the user named as text has no other role, but a document may also be a group.
    taken = {place for role, places in named.items() if role != "group" for place in places}
    places = {}
    for role in _USUAL:
        usual = [i for i, name in enumerate(names) if usual_role(name) == role and i not in taken]
        if role == "pair" and not usual:
            usual = [i for i, n in enumerate(names) if _TARGET_LANGUAGE.fullmatch(plain_name(n))]
        if fields.get(role, True) and (found := named.get(role) or usual):
            places[role] = found
    return places


def find_fields(where: str, names: list[str], role: str, fields: Fields) -> dict[str, list[int]]:
    """`role_places` for a file that was given for `role`. Raises unless they are beyond doubt."""
    places = role_places(names, fields)
    listed = f"The fields are {', '.join(map(repr, names)):.500}"
    if role not in places:
        stand_ins = _stand_ins(names, role)
        if not stand_ins:
            raise ValueError(
                f"{where}: found no {role} field. {listed}: name it with --fields {role}=NAME"
            )
        if role != "group":
            places = {key: own for key, own in places.items() if own != stand_ins}
        places[role] = stand_ins
    if role != "hypothesis":
        places = {key: own for key, own in places.items() if key == role or key not in _TEXT_LISTS}
    for key, own in places.items():
        rivals = [names[i] for i in own]
        if key in _TEXT_LISTS and len(set(rivals)) == len(rivals):
            chosen = [name.lower() for name in fields.get(key, ())]
            rivals = [
                name
                for name in rivals
                if name.lower() not in chosen and not _FURTHER_REFERENCE.fullmatch(plain_name(name))
            ]
        if len(rivals) > 1:
            raise ValueError(
                f"{where}: {' and '.join(map(repr, rivals))} could each be the {key}. {listed}: "
                f"choose with --fields {key}=NAME"
            )
    return places


def _stand_ins(names: list[str], role: str) -> list[int]:
    filled = [i for i, name in enumerate(names) if name]
    unknown = [i for i in filled if not usual_role(names[i])]
    if text := [i for i in unknown if plain_name(names[i]) == "text"]:
        return text
    # Beside a field of unknown meaning, "target" may as well be the reference as the hypothesis.
    if role != "group" and any(not re.search("lang", names[i], re.IGNORECASE) for i in unknown):
        return []
    return [i for i in filled if plain_name(names[i]) in _STAND_INS.get(role, ())]


def make_record(where: str, places: dict[str, list[int]], values: list[Any]) -> Record:
    """As in plain text, white space at the end of a text is dropped. A null is a blank text."""
    found: dict[str, Any] = {}
    for role, own in places.items():
        texts = []
        for value in (values[place] for place in own):
            for item in value if role in _TEXT_LISTS and isinstance(value, list) else [value]:
                if not isinstance(item, str | None):
                    raise ValueError(f"{where}: the {role} should be text, not {item!r:.60}")
                texts.append((item or "").rstrip())
        if role == "reference":
            found[role] = tuple(filter(None, texts)) or ("",)
        elif role == "hypothesis":
            found[role] = tuple(texts) or ("",)
        else:
            found[role] = texts[0] if role == "source" else texts[0].lstrip() or None
    if "system" in found and not found["system"]:
        raise ValueError(f"{where}: the system's name is blank")
    if found.get("pair"):
        try:
            found["pair"] = _standard_pair(found["pair"])
        except ValueError as error:
            raise ValueError(f"{where}: {error}") from error
    return Record(**found)


_standard_pair = lru_cache(maxsize=1024)(standard_pair)

"""The translation units of XLIFF 1.2, XLIFF 2.x and TMX files.

ElementTree fetches no DTD and no external entity: a reference to such an entity is a parse error.
"""

import gzip
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from xml.etree.ElementTree import Element, ParseError, iterparse

from vecmetric.io.structured.fields import Record
from vecmetric.io.structured.pairs import pair_tags, same_language
from vecmetric.segments import is_gzip
from vecmetric.text.language_pairs import standard_pair

Attributes = dict[str, str]
Sides = tuple[list[Element], list[Element], str | None]
"""A unit's source elements, its target elements, and their language pair."""

_UNITS = {"xliff": ("trans-unit", "unit"), "tmx": ("tu",)}
# Inline tags that stand for a code of the original document. Any content is that code.
_CODES = {"x", "bx", "ex", "ph", "bpt", "ept", "it", "ut", "sc", "ec"}
# Inline tags that stand for an opening and a closing code, with text between them.
_PAIRED_CODES = {"g", "pc", "hi"}
# The attributes that tie a code in the target to the same code in the source.
_CODE_IDS = ("x", "id", "startRef", "rid", "i")
# Each is one character, so that a code weighs one word in BLEU and one character in chrF.
_PLACEHOLDERS = "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳"
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def read_units(path: str, role: str, language_pair: str | None) -> Iterator[Record]:
    """A record for each unit. Its target is the hypothesis or the reference, as `role` says."""
    if role == "group":
        raise ValueError(f"{path} holds no groups: give a file with one label on each line")
    count, untranslated, example = 0, 0, ""
    for unit, attributes in _units(path):
        if attributes.get("translate") == "no":
            continue
        count += 1
        if unit.tag == "tu":
            sources, targets, pair = _tmx_sides(path, unit, attributes, language_pair)
        else:
            sources, targets, pair = _xliff_sides(unit, attributes)
        codes: dict[tuple[str, object], int] = {}
        try:
            source, target = _text(sources, codes), _text(targets, codes)
        except (RecursionError, ValueError, OverflowError) as error:
            raise ValueError(f"{path}, unit {count}: cannot read its inline tags") from error
        unit_id = unit.get("tuid", unit.get("id"))
        if source and not target:
            untranslated, example = untranslated + 1, example or unit_id or f"number {count}"
        yield Record(
            hypothesis=(target,) if role == "hypothesis" else None,
            reference=(target,) if role == "reference" else None,
            source=source,
            id=unit_id,
            pair=pair,
            part=attributes.get("file"),
        )
    if untranslated and role != "source":
        if untranslated == count:
            raise ValueError(f"no unit of {path} has a target in the language to be scored")
        warnings.warn(
            f"{path}: the target is missing in {untranslated} of {count} units, which count as "
            f"blank. The first is unit {example}",
            stacklevel=2,
        )


def _units(path: str) -> Iterator[tuple[Element, Attributes]]:
    """Each unit, with the attributes that it has or inherits. Tags lose their namespaces."""
    parents: list[tuple[Element, Attributes]] = []
    unit_tags: tuple[str, ...] = ()
    unit = None
    for event, element in _events(path):
        if event == "start":
            element.tag = element.tag.rpartition("}")[2]
            unit_tags = unit_tags or _UNITS.get(element.tag, ())
            if not unit_tags:
                raise ValueError(f"{path} is not XLIFF or TMX: it starts with <{element.tag}>")
            if unit is not None:
                continue
            attributes = (parents[-1][1] if parents else {}) | element.attrib
            if element.tag == "file":
                attributes["file"] = element.get("id", element.get("original", ""))
            elif element.tag == "header":  # TMX names the source language here.
                parents[-1][1].update(element.attrib)
            parents.append((element, attributes))
            unit = element if element.tag in unit_tags else None
        elif unit is None or element is unit:
            finished = parents.pop()
            if element is unit:
                yield finished
                unit = None
            if parents:
                parents[-1][0].remove(element)  # So the tree never grows.


def _events(path: str) -> Iterator[tuple[str, Element]]:
    with gzip.open(path) if is_gzip(path) else open(path, "rb") as file:
        try:
            yield from iterparse(file, ("start", "end"))
        except (ParseError, ValueError, LookupError) as error:  # The last two are for encodings.
            hint = " (external entities are never read)" if "entity" in str(error) else ""
            raise ValueError(f"{path} cannot be read as XML: {error}{hint}") from error
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is cut short, damaged, or not gzip: {error}") from error


def _xliff_sides(unit: Element, attributes: Attributes) -> Sides:
    """The segments of an XLIFF 2 unit are joined, since two tools may cut a unit differently."""
    parts = [unit] if unit.tag == "trans-unit" else list(unit)
    sources, targets = [], []
    for part in parts:
        if part.tag not in ("trans-unit", "segment", "ignorable"):
            continue
        source, target = part.find("source"), part.find("target")
        if target is None and part.tag == "ignorable":
            target = source
        if source is not None:
            sources.append(source)
        if target is not None:
            order = target.get("order", "")
            targets.append((int(order) if order.isdecimal() else len(sources), target))
    pair = _pair(
        attributes.get("srcLang", attributes.get("source-language")),
        attributes.get("trgLang", attributes.get("target-language")),
    )
    return sources, [target for _, target in sorted(targets, key=lambda item: item[0])], pair


def _tmx_sides(path: str, unit: Element, attributes: Attributes, pair: str | None) -> Sides:
    """The target is in the language that -l names, or else the only one beside the source's."""
    variants = {
        variant.get(_XML_LANG, variant.get("lang", "")): variant.findall("seg")
        for variant in unit.findall("tuv")
    }
    source, target = pair_tags(pair)
    sources = _among(variants, source or attributes.get("srclang", ""))
    others = [language for language in variants if language not in sources]
    targets = _among(others, target) if target else others
    if len(targets) > 1 or len(sources) > 1 or not (sources or target):
        raise ValueError(
            f"{path} has a unit in {', '.join(variants) or 'no language'}: name the source and "
            "target languages with -l, as in -l en-de or -l en-pt_BR"
        )
    source, target = next(iter(sources), ""), next(iter(targets), "")
    return variants.get(source, []), variants.get(target, []), _pair(source, target)


def _among(languages: list[str] | dict[str, list[Element]], wanted: str) -> list[str]:
    """The `languages` that are spelled as `wanted`, or else those that may mean the same."""
    spelling = wanted.lower().replace("_", "-")
    exact = [language for language in languages if language.lower().replace("_", "-") == spelling]
    return exact or [language for language in languages if same_language(language, wanted)]


@lru_cache(maxsize=1024)
def _pair(source: str | None, target: str | None) -> str | None:
    """`None` for no target language, or for a private code such as `x-pseudo`."""
    tags = [tag.replace("-", "_") for tag in (source, target) if tag]
    try:
        return standard_pair("-".join(tags)) if target else None
    except ValueError:
        return None


def _text(elements: list[Element], codes: dict[tuple[str, object], int]) -> str:
    """Their text, with a placeholder for each inline code. `codes` numbers those seen so far."""
    unnamed: Counter[str] = Counter()

    def placeholder(element: Element, side: str) -> str:
        kind = element.tag + side
        name: object = next(filter(None, map(element.get, _CODE_IDS)), None)
        if name is None:
            name = unnamed[kind] = unnamed[kind] + 1
        return f" {_PLACEHOLDERS[codes.setdefault((kind, name), len(codes)) % len(_PLACEHOLDERS)]} "

    def content(element: Element) -> str:
        pieces = [element.text or ""]
        for child in element:
            if child.tag in _CODES:
                pieces.append(placeholder(child, ""))
            elif child.tag in _PAIRED_CODES:
                pieces += [placeholder(child, "open"), content(child), placeholder(child, "close")]
            elif child.tag == "cp":  # A character that XML forbids.
                pieces.append(chr(int(child.get("hex", ""), 16)))
            else:  # An annotation, such as <mrk>.
                pieces.append(content(child))
            pieces.append(child.tail or "")
        return "".join(pieces)

    return re.sub(r"[ \t\r\n]+", " ", " ".join(map(content, elements))).strip()

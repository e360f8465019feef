"""Checks what callers pass to a metric, and brings it into one shape."""

import sys
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

_ONE_REFERENCE = np.arange(2)


@dataclass(eq=False, slots=True)
class References:
    """Segment i has the references `texts[offsets[i]:offsets[i + 1]]`, at least one."""

    texts: list[str]
    offsets: np.ndarray

    @classmethod
    def single(cls, texts: list[str]) -> "References":
        """One reference for each segment."""
        return cls(texts, np.arange(len(texts) + 1))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, segment: int) -> list[str]:
        return self.texts[self.offsets[segment] : self.offsets[segment + 1]]

    @property
    def segments(self) -> np.ndarray:
        """The segment of each of `texts`."""
        segments = np.arange(len(self.offsets) - 1)
        one_each = len(segments) == len(self.texts)
        return segments if one_each else np.repeat(segments, np.diff(self.offsets))

    @property
    def count(self) -> int:
        """References per segment, or -1 where that varies (sacreBLEU's `num_refs`)."""
        counts = np.diff(self.offsets)
        return int(counts[0]) if (counts == counts[0]).all() else -1

    def same_as(self, other: "References") -> bool:
        return self.texts == other.texts and np.array_equal(self.offsets, other.offsets)

    def slice(self, start: int, stop: int) -> "References":
        offsets = self.offsets[start : stop + 1]
        return References(self.texts[offsets[0] : offsets[-1]], offsets - offsets[0])


def is_blank(text: str) -> bool:
    return not text or text.isspace()


def is_missing(value: Any) -> bool:
    """True for `None`, and for what pandas puts in an empty cell: NaN or `pd.NA`."""
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or value is getattr(sys.modules.get("pandas"), "NA", None)


def as_list(values: Any, what: str, expected: str = "a list of strings") -> list[Any]:
    """Any ordered collection as a list. A string is refused: it would be read by character."""
    if type(values) is list:
        return values
    if hasattr(values, "columns"):
        raise TypeError(f"{what} should be {expected}, not a table: pass its columns")
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise TypeError(f"{what} should be {expected}, not {_describe(values)}")
    if getattr(values, "ndim", 1) == 0:
        raise TypeError(f"{what} should be {expected}, not a single value")
    return values.tolist() if hasattr(values, "tolist") else list(values)


def choose(what: str, value: Any, choices: Any) -> Any:
    """`value`, if it is one of `choices`."""
    if value not in choices:
        raise ValueError(f"unknown {what} {value!r}: choose from {', '.join(map(str, choices))}")
    return value


def check_text(text: Any, what: str, limit: int) -> str:
    """`text`, if it is a string of at most `limit` characters."""
    if not isinstance(text, str):
        hint = "; join tokens into one string" if isinstance(text, list | tuple) else ""
        raise TypeError(f"{what} should be a string, not {_describe(text)}{hint}")
    if len(text) > limit:
        raise ValueError(
            f"{what} has {len(text):,} characters, and this metric's limit is {limit:,} for one "
            "segment: split it into sentences or paragraphs"
        )
    return text


def check_texts(values: Any, what: str, limit: int, *, optional: bool = False) -> list[Any]:
    """`values` as a list of strings, with `None` for each missing one if `optional`."""
    texts = as_list(values, what)
    if set(map(type, texts)) != {str} or max(map(len, texts)) > limit:
        if optional:
            texts = [None if is_missing(text) else text for text in texts]
        for index, text in enumerate(texts):
            if not (optional and text is None):
                check_text(text, f"{what}[{index}] (segment {index + 1})", limit)
    return texts


def check_alternatives(values: Any, limit: int, *, keep_blank: bool) -> References:
    """The references that count, from one segment's flat list."""
    if type(values) is list and len(values) == 1 and type(values[0]) is str:  # The usual call.
        return References([check_text(values[0], "references[0]", limit)], _ONE_REFERENCE)
    texts = [
        check_text(text, f"references[{index}]", limit)
        for index, text in enumerate(as_list(values, "references"))
        if not is_missing(text)
    ]
    if not texts:
        raise ValueError("the segment has no reference: pass a list of at least one string")
    texts = texts if keep_blank else _without_blanks(texts)
    return References(texts, np.array([0, len(texts)]))


def check_sources(values: Any, limit: int, segments: int | None) -> list[str]:
    """One source for each of `segments`, where that number is known."""
    texts = check_texts(values, "sources", limit)
    if segments not in (None, len(texts)):
        raise ValueError(
            f"there are {len(texts)} sources but {segments} segments: pass one source per segment"
        )
    return texts


def check_references(
    values: Any, limit: int, *, keep_blank: bool, segments: int | None = None
) -> References:
    """References laid out `[stream][segment]`, for `segments` hypotheses where that is known."""
    expected = "a list of streams, each a list with one string per segment"
    streams = as_list(values, "references", expected)
    if any(isinstance(stream, str) for stream in streams):
        raise TypeError(f"references should be {expected}, not a flat list: pass [references]")
    streams = [as_list(stream, f"references[{i}]") for i, stream in enumerate(streams)]
    _check_shape([len(stream) for stream in streams], segments)
    streams = [
        check_texts(stream, f"references[{i}]", limit, optional=True)
        for i, stream in enumerate(streams)
    ]
    if len(streams) == 1 and None not in streams[0]:
        return References.single(streams[0].copy())

    texts: list[str] = []
    offsets = [0]
    for number, alternatives in enumerate(zip(*streams, strict=True), 1):
        present = [text for text in alternatives if text is not None]
        if not present:
            raise ValueError(f"segment {number} (index {number - 1}) has no reference, only None")
        texts += present if keep_blank else _without_blanks(present)
        offsets.append(len(texts))
    return References(texts, np.array(offsets))


def _check_shape(lengths: list[int], segments: int | None) -> None:
    if not any(lengths):
        raise ValueError("references is empty: pass at least one stream with one segment")
    if set(lengths) == {lengths[0] if segments is None else segments}:
        return
    shortest, longest = min(lengths), max(lengths)
    if shortest == longest:
        shape = f"references have shape ({len(lengths)}, {longest})"
    else:
        shape = f"the {len(lengths)} reference streams have {shortest} to {longest} segments"
    if segments is not None:
        shape = f"hypotheses have shape ({segments},) but {shape}"
    remedy = "give every stream one entry per segment, with None where a reference is missing"
    if len(lengths) == segments:
        remedy = "transpose them with list(itertools.zip_longest(*references))"
    raise ValueError(f"{shape}. References are laid out [stream][segment]: {remedy}")


def _without_blanks(texts: list[str]) -> list[str]:
    return [text for text in texts if not is_blank(text)] or texts


def _describe(value: Any) -> str:
    return "None" if value is None else f"{type(value).__name__} {value!r:.40}"

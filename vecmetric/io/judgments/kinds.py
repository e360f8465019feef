"""The two kinds of judgment: a score for one translation, and a ranking of two."""

import sys
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from vecmetric.core import inputs
from vecmetric.text.language_pairs import standard_pair

_MOST_PAIRS = 10_000_000  # Each array over the pairs then takes at most 80 MB.


class _Rows:
    """Columns of equal length, one entry per judgment. Optional columns may be `None`."""

    references: list[str] | None
    sources: list[str] | None
    language_pairs: list[str] | None

    def __len__(self) -> int:
        return len(self.references or self.sources or ())

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} rows of {', '.join(self._columns())}>"

    def take(self, indices: Any) -> Self:
        """The rows at `indices`: whole numbers, a Boolean mask or a slice."""
        rows = np.arange(len(self))[indices]
        taken = {name: _take(column, rows) for name, column in vars(self).items()}
        return replace(self, **taken)  # type: ignore[type-var]

    def by_language_pair(self) -> dict[str, Self]:
        """The rows of each language pair, in order of appearance; under "" if none is named."""
        if self.language_pairs is None:
            return {"": self}
        numbers = number_keys(self.language_pairs)
        names = dict.fromkeys(self.language_pairs)
        return {name: self.take(numbers == number) for number, name in enumerate(names)}

    def segments(self) -> np.ndarray:
        """`(n,)`: numbers from 0, equal for the rows that translate one source segment."""
        blank = [""] * len(self)
        sides = zip(self.sources or blank, self.references or blank, strict=True)
        texts = [source or reference for source, reference in sides]
        ids = getattr(self, "segment_ids", None) or blank
        return number_keys(zip(self.language_pairs or blank, ids, texts, strict=True))

    def _columns(self) -> dict[str, Any]:
        """The standard columns that are present."""
        return {name: c for name, c in vars(self).items() if c is not None and name != "columns"}

    def _check_columns(self, judged: str, values: np.ndarray) -> None:
        """Store `values` as the column `judged`, and every other column as a list of strings."""
        if self.references is None and self.sources is None:
            raise ValueError("judgments need references, sources or both")
        for name, column in self._columns().items():
            if name == judged:
                column = values
            elif name in ("systems", "segment_ids"):
                column = [str(value) for value in inputs.as_list(column, name)]
            else:
                column = inputs.check_texts(column, name, sys.maxsize)
            if name == "language_pairs":
                standard = {pair: standard_pair(pair) for pair in set(column)}
                column = [standard[pair] for pair in column]
            object.__setattr__(self, name, column)
        lengths = {name: len(column) for name, column in self._columns().items()}
        if values.ndim != 1 or len(set(lengths.values())) > 1:
            raise ValueError(f"each column needs one entry per judgment; they have {lengths}")


@dataclass(frozen=True, eq=False, repr=False)
class Scores(_Rows):
    """Translations with a reference or a source, and one human score each. Higher is better."""

    hypotheses: list[str]
    references: list[str] | None
    scores: np.ndarray
    sources: list[str] | None = None
    systems: list[str] | None = None
    segment_ids: list[str] | None = None
    language_pairs: list[str] | None = None
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    """Further numbers for each row, such as a published metric's scores. A missing one is NaN."""

    def __post_init__(self) -> None:
        scores = np.array(self.scores, dtype=np.float64, ndmin=1)
        self._check_columns("scores", scores)
        if len(bad := np.flatnonzero(~np.isfinite(scores))):
            raise ValueError(f"scores[{bad[0]}] is {scores[bad[0]]}: leave unrated rows out")
        columns = {name: np.array(values, np.float64) for name, values in self.columns.items()}
        if wrong := [name for name, values in columns.items() if values.shape != scores.shape]:
            raise ValueError(f"columns[{wrong[0]!r}] needs {len(self)} numbers, one per judgment")
        object.__setattr__(self, "columns", columns)

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The row numbers of every two translations of one segment that share their reference."""
        references = self.references or [""] * len(self)
        groups = number_keys(zip(self.segments().tolist(), references, strict=True))
        order = np.argsort(groups, kind="stable")
        later = np.cumsum(np.bincount(groups))[groups[order]] - np.arange(len(self)) - 1
        if later.sum() > _MOST_PAIRS:
            raise ValueError(
                f"the translations of each source make {later.sum():,} pairs, and the limit is "
                f"{_MOST_PAIRS:,}: use fewer rows, or tell unrelated rows apart with seg_id"
            )
        first = np.repeat(np.arange(len(self)), later)
        steps = np.arange(len(first)) - np.repeat(np.cumsum(later) - later, later) + 1
        first, second = order[first], order[first + steps]
        # Two ratings of one system's output are not two translations.
        systems = number_keys(
            name or row for row, name in enumerate(self.systems or [""] * len(self))
        )
        distinct = systems[first] != systems[second]
        return first[distinct], second[distinct]

    def repeats(self) -> np.ndarray:
        """`(n,)`: whether an earlier row of the same segment has the same texts."""
        references = self.references or [""] * len(self)
        keys = number_keys(zip(self.segments().tolist(), references, self.hypotheses, strict=True))
        return np.unique(keys, return_index=True)[1][keys] != np.arange(len(self))

    def to_rankings(self, margin: float = 0.0) -> "Rankings":
        """The `pairs` whose scores differ by at least `margin`, as in WMT's daRR. No ties."""
        if not margin >= 0:
            raise ValueError(f"margin should be 0 or more, not {margin}")
        first, second = self.pairs()
        labels = gap_labels(self.scores[first] - self.scores[second], margin)
        clear = labels != 0
        a, b, labels = self.take(first[clear]), self.take(second[clear]), labels[clear]
        return Rankings(
            a.hypotheses, b.hypotheses, a.references, labels, a.sources, a.language_pairs
        )


@dataclass(frozen=True, eq=False, repr=False)
class Rankings(_Rows):
    """Pairs of translations. A label is 1 if `first` is better, -1 if `second` is, 0 for a tie."""

    first: list[str]
    second: list[str]
    references: list[str] | None
    labels: np.ndarray
    sources: list[str] | None = None
    language_pairs: list[str] | None = None

    def __post_init__(self) -> None:
        labels = np.array(self.labels, ndmin=1)
        if len(bad := np.flatnonzero(~np.isin(labels, (1, 0, -1)))):
            value = labels.ravel().tolist()[bad[0]]
            raise ValueError(f"labels[{bad[0]}] is {value!r}: a label is 1, 0 or -1")
        self._check_columns("labels", labels.astype(np.int64))


Judgments = Scores | Rankings


def _take(column: Any, rows: np.ndarray) -> Any:
    if isinstance(column, dict):
        return {name: values[rows] for name, values in column.items()}
    return column[rows] if isinstance(column, np.ndarray) else column and [column[i] for i in rows]


def judgment_sets(judgments: Judgments | Iterable[Judgments]) -> list[Judgments]:
    """What a `fit` was given, as a list of the sets that have rows: at least one."""
    expected = "what read_judgments returns, or a list of those"
    if isinstance(judgments, Judgments):
        judgments = [judgments]
    sets = inputs.as_list(judgments, "judgments", expected)
    for item in sets:
        if not isinstance(item, Judgments):
            raise TypeError(f"judgments should be {expected}, not {item!r:.60}")
    if not any(sets):
        raise ValueError("judgments is empty")
    return [item for item in sets if item]


def gap_labels(gaps: np.ndarray, margin: float) -> np.ndarray:
    """The sign of each gap between two human scores, or 0 for a gap of less than `margin`."""
    return np.sign(gaps).astype(np.int64) * (np.abs(gaps) >= margin)


def number_keys(keys: Iterable[Hashable]) -> np.ndarray:
    """Equal keys get equal numbers, counted from 0 in order of appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)

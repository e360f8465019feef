"""Chooses the rows of a table of scores on which all metrics and columns are judged alike."""

import warnings
from fnmatch import fnmatchcase

import numpy as np

from vecmetric.io.judgments import Judgments, Scores


def check_choices(sets: list[Judgments], columns: list[str], excluded: list[str]) -> None:
    """Raise for a column that no set has, and warn of a pattern that matches no system."""
    tables = [judged for judged in sets if isinstance(judged, Scores)]
    known = dict.fromkeys(name for table in tables for name in table.columns)
    if missing := [name for name in columns if name not in known]:
        raise ValueError(
            f"the judgments have no column of numbers named {missing[0]!r}: "
            f"they have {', '.join(known) or 'none beside the score'}"
        )
    systems = {system for table in tables for system in table.systems or ()}
    for pattern in excluded:
        if not any(fnmatchcase(system, pattern) for system in systems):
            warnings.warn(f"no system matches {pattern!r}, so it leaves none out", stacklevel=3)


def select(
    data: str, judged: Scores, columns: list[str], excluded: list[str]
) -> tuple[Scores, list[str]]:
    """The rows of the set `data` to judge, and those of `columns` that have any value on them.

    A row that lacks a value in one of those columns is left out for every metric, since
    statistics on different rows could not be compared.
    """
    systems = judged.systems or [""] * len(judged)
    dropped = [s for s in set(systems) if s and any(fnmatchcase(s, p) for p in excluded)]
    judged = judged.take(~np.isin(systems, dropped)) if dropped else judged
    filled = {c: np.isfinite(judged.columns[c]) for c in columns if c in judged.columns}
    filled = {name: rows for name, rows in filled.items() if rows.any()}
    if gaps := [name for name, rows in filled.items() if not rows.all()]:
        kept = np.all(list(filled.values()), axis=0)
        warnings.warn(
            f"{data}: {(~kept).sum():,} of {len(kept):,} rows lack a value in "
            f"{' or '.join(gaps)}, and are left out for every metric",
            stacklevel=3,
        )
        judged = judged.take(kept)
    if not len(judged):
        raise ValueError(f"no row is left in {data}: exclude fewer systems, or name fewer columns")
    return judged, list(filled)

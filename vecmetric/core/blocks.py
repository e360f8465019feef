"""Cuts work into blocks of bounded size: `cut` for a list, and `batches` for a stream."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
Bounds = tuple[int, int]
Row = tuple[Any, ...]
"""One segment: each system's hypothesis, then each reference, then the source if there is one."""

_END = object()
# What a string costs in memory beside its characters.
_OVERHEAD = 64


class Block(NamedTuple):
    """Consecutive segments of a corpus, the first of which has the index `start`."""

    start: int
    systems: list[list[str]]
    references: list[list[str]]
    sources: list[str] | None

    @property
    def segments(self) -> int:
        return len(self.systems[0])


def make_block(rows: Sequence[Row], systems: int, references: int, start: int = 0) -> Block:
    """At least one row, with that many systems and reference streams, as columns."""
    columns = [list(column) for column in zip(*rows, strict=True)]
    stop = systems + references
    sources = columns[stop] if len(columns) > stop else None
    return Block(start, columns[:systems], columns[systems:stop], sources)


def cut_blocks(rows: Iterable[Row], systems: int, references: int, size: int) -> Iterator[Block]:
    """`rows` in blocks of about `size` characters."""
    start = 0
    for batch in batches(rows, size, text_size):
        yield make_block(batch, systems, references, start)
        start += len(batch)


def block_size(metrics: Iterable[Any]) -> int:
    """Characters per block. An encoder gets few, so that progress shows and work spreads."""
    return 1 << 17 if any(metric.runs_encoder for metric in metrics) else 1 << 22


def text_size(texts: Sequence[Any]) -> int:
    """About how many bytes the strings among `texts` take."""
    return sum([len(text) for text in texts if isinstance(text, str)]) + _OVERHEAD * len(texts)


def cut(ends: Any, size: int) -> list[Bounds]:
    """`(start, stop)` of near-equal runs of about `size`. `ends` is the items' cumulative size."""
    total = int(ends[-1])
    if total <= size:
        return [(0, len(ends))]
    count = -(-total // size)  # This form of division rounds up.
    # Run k ends before the first item that passes k / count of the total.
    cuts = {bisect_left(ends, 1 - (-k * total // count)) for k in range(1, count)}
    return list(pairwise(sorted({0, *cuts, len(ends)})))


def batches(items: Iterable[T], size: int, weigh: Callable[[T], int]) -> Iterator[list[T]]:
    """Consecutive items in lists, each of which ends at the item that takes it to `size`."""
    batch: list[T] = []
    weight = 0
    for item in items:
        batch.append(item)
        if (weight := weight + weigh(item)) >= size:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def aligned(streams: Sequence[tuple[str, Iterable[Any]]]) -> Iterator[Row]:
    """`zip` over named streams. If their lengths differ, a `ValueError` with names and counts."""
    iterators = [iter(stream) for _, stream in streams]
    for done, row in enumerate(zip_longest(*iterators, fillvalue=_END)):
        if any([item is _END for item in row]):  # noqa: C419 (a list is the faster, per segment)
            check_counts(
                (name, done + (item is not _END) + sum(1 for _ in rest))
                for (name, _), item, rest in zip(streams, row, iterators, strict=True)
            )
        yield row


def check_counts(counts: Iterable[tuple[str, int]]) -> None:
    """Raise unless all the named streams have the same number of segments."""
    (first, expected), *others = counts
    for name, count in others:
        if count != expected:
            raise ValueError(
                f"{first} has {expected} segments but {name} has {count}: each needs one entry "
                "per segment, and blank lines count"
            )

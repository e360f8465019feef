"""Progress on standard error, for work that turns out to be long."""

import sys
import time
from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

T = TypeVar("T")

_SILENT_SECONDS = 2.0


def with_progress(
    items: Iterable[T], total: int | None, count: Callable[[T], int], *, quiet: bool
) -> Generator[T, None, None]:
    """`items`, each of which stands for `count(item)` of `total` segments."""
    remaining, done = iter(items), 0
    deadline = time.monotonic() + _SILENT_SECONDS
    for item in remaining:
        yield item
        done += count(item)
        if not quiet and done != total and time.monotonic() > deadline:
            break
    else:
        return

    from tqdm import tqdm

    # A log file keeps every update, so it gets few.
    interval = 0.2 if sys.stderr.isatty() else 10.0
    with tqdm(
        total=total, initial=done, unit=" segments", mininterval=interval, leave=False
    ) as bar:
        for item in remaining:
            yield item
            bar.update(count(item))

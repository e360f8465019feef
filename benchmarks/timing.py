"""Side-by-side timing, shared by the benchmarks."""

import gc
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def side_by_side(
    *calls: Callable[[], Any],
    before: Callable[[], Any] = lambda: None,
    rounds: int = 7,
    seconds: float = 3.0,
) -> list[float]:
    """The best wall time of each call, in seconds.

    The calls take turns, so that all meet the same load. `before` runs untimed ahead of each, to
    empty caches. A call drops out once it has used `seconds`. Warm up before calling this.
    """
    times: list[list[float]] = [[] for _ in calls]
    gc.collect()
    for _ in range(rounds):
        for call, taken in zip(calls, times, strict=True):
            if sum(taken) < seconds:
                before()
                start = time.perf_counter()
                call()
                taken.append(time.perf_counter() - start)
    return [min(taken) for taken in times]


def empty_sacrebleu_caches() -> None:
    """sacreBLEU's tokenizers remember each line, which would make a second run nearly free."""
    from sacrebleu.tokenizers.tokenizer_base import BaseTokenizer

    for tokenizer in BaseTokenizer.__subclasses__():
        getattr(tokenizer.__call__, "cache_clear", lambda: None)()


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Prints a Markdown table, each row as soon as it is measured."""
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)

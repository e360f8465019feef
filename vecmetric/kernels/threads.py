"""Runs kernels on a thread pool. numba's own `parallel=True` does not survive `fork`."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

T = TypeVar("T")
_MOST_THREADS = 16
_nested = ContextVar("nested", default=False)


def thread_count() -> int:
    """`VECMETRIC_THREADS`, or else the cores that this process may use."""
    if asked := os.environ.get("VECMETRIC_THREADS"):
        if not asked.strip().isdecimal():
            raise ValueError(f"VECMETRIC_THREADS is {asked!r}: set it to a number, such as 4")
        return max(1, int(asked))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="vecmetric")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def map_slices(work: Callable[[int, int], T], count: int, grain: int) -> list[T]:
    """`work(start, stop)` over consecutive slices of `range(count)`, results in order.

    A slice has `grain` to `2 * grain` items, so a small job stays on the calling thread, and an
    error or Ctrl-C waits for no more than one slice. Calls from inside `work` use no more threads.
    """
    if count < 2 * grain:
        return [work(0, count)]
    slices = count // grain
    waiting = deque(range(slices))
    results: dict[int, T] = {}

    def drain() -> None:
        outside = _nested.set(True)
        try:
            while True:
                try:
                    i = waiting.popleft()
                except IndexError:
                    return
                results[i] = work(count * i // slices, count * (i + 1) // slices)
        finally:
            waiting.clear()
            _nested.reset(outside)

    spare = 0 if _nested.get() else thread_count() - 1
    helpers = []
    with suppress(RuntimeError):  # No thread starts at exit: the caller then does it all.
        for _ in range(min(spare, slices - 1)):
            helpers.append(_pool(spare).submit(drain))
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[i] for i in range(slices)]

"""Runs kernels on a thread pool. numba's own `parallel=True` does not survive `fork`."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")
_MOST_THREADS = 16


def thread_count() -> int:
    """`VECMETRIC_THREADS`, or else the cores that this process may use."""
    if asked := os.environ.get("VECMETRIC_THREADS"):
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

    A slice has at least `grain` items, so small jobs stay on the calling thread. `work` must not
    call `map_slices` itself.
    """
    if count < 2 * grain or (threads := thread_count()) == 1:
        return [work(0, count)]
    slices = min(count // grain, 4 * threads)
    bounds = [count * i // slices for i in range(slices + 1)]
    return list(_pool(threads).map(lambda bound: work(*bound), pairwise(bounds)))

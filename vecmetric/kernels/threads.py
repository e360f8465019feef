"""Runs kernels on a thread pool. numba's own `parallel=True` does not survive `fork`."""

import os
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from threading import RLock, current_thread, main_thread
from typing import TypeVar

import numpy as np

T = TypeVar("T")
_MAX_THREADS = 16  # The Python between kernels holds the GIL, which limits what more could gain.
# Inside `map_slices`: the flag that its outermost call sets when it fails or is interrupted.
_cancel_flag: ContextVar[np.ndarray] = ContextVar("cancel_flag")
NEVER_CANCELLED = np.zeros(1, bool)


class ProcessLock:
    """Holds a module's `lock`. A forked child gets a new one, as it lacks the holder's thread."""

    def __init__(self) -> None:
        self._renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self.lock = RLock()


def thread_count() -> int:
    """`VECMETRIC_THREADS`, or else the cores that this process may use."""
    if asked := os.environ.get("VECMETRIC_THREADS"):
        if not asked.strip().isdecimal():
            raise ValueError(f"VECMETRIC_THREADS is {asked!r}: set it to a number, such as 4")
        return max(1, int(asked))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_THREADS)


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
    cuts = [count * i // slices for i in range(slices + 1)]
    if _cancel_flag.get(None) is not None:
        return list(map(work, cuts, cuts[1:]))
    waiting, cancelled = iter(range(slices)), np.zeros(1, bool)
    results: dict[int, T] = {}

    def drain() -> None:
        outside = _cancel_flag.set(cancelled)
        try:
            for i in waiting:
                results[i] = work(cuts[i], cuts[i + 1])
        finally:
            list(waiting)  # After an error, no thread starts another slice.
            _cancel_flag.reset(outside)

    other_threads, futures = thread_count() - 1, []
    try:
        with suppress(RuntimeError):  # No thread starts at exit: the caller then does it all.
            for _ in range(min(other_threads, slices - 1)):
                futures.append(_pool(other_threads).submit(drain))
        drain()
        for future in futures:
            if not future.cancel():
                future.result()
    finally:
        cancelled[0] = True
    return [results[i] for i in range(slices)]


def run_interruptibly(work: Callable[[np.ndarray], T], is_long: bool) -> T:
    """`work(cancelled)`, whose kernel returns early once Ctrl-C has set `cancelled[0]`.

    Python handles signals only on the main thread and outside kernels, so long work moves off it.
    """
    # The main thread is no longer alive at exit, when no thread can start.
    if is_long and current_thread() is main_thread() and main_thread().is_alive():
        cancelled = np.zeros(1, bool)
        with ThreadPoolExecutor(1) as worker:
            try:
                return worker.submit(work, cancelled).result()
            finally:
                cancelled[0] = True
    cancelled = _cancel_flag.get(NEVER_CANCELLED)
    result = work(cancelled)
    if cancelled[0]:
        raise CancelledError  # The result is incomplete, and nobody waits for it.
    return result
